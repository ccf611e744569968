import type { CallerFiles } from "../../../local-server/files/caller-files.ts";

// Every machine has a clone of one repository. Its threads name a path as it is in that clone, and
// the history has it as it is in the repository, so that the checks know one name for it.

const IN_CLONE = "path:/clone/";
const IN_REPOSITORY = "path:o/r:/";
const FOLDERS = ["/", "/clone", "/clone/.git", "/clone/src"];
const FILES = {
  "/clone/.git/config": '[remote "origin"]\nurl = git@localhost:O/r.git\n',
  "/clone/src/a.ts": "",
  "/clone/src/b.ts": "",
  "/clone/src/c.md": "",
};

/** The files that each path covers, written out so that no check rests on the rule that it tests. */
export const PATHS: Record<string, string[]> = {
  "path:o/r:/src": ["a.ts", "b.ts", "c.md"],
  "path:o/r:/src/*.ts": ["a.ts", "b.ts"],
  "path:o/r:/src/a.ts": ["a.ts"],
  "path:o/r:/src/c.md": ["c.md"],
};

export const CLONE: CallerFiles = {
  cwd: "/clone",
  userHome: null,
  machine: null,
  read: async (path) => Buffer.from(FILES[path]),
  async find(realPath) {
    if (realPath in FILES) return { realPath, shape: "file" };
    return FOLDERS.includes(realPath) ? { realPath, shape: "directory" } : null;
  },
  foldsCase: async () => false,
};

export const inClone = <T>(value: T) => replaced(value, IN_REPOSITORY, IN_CLONE);
export const inRepository = <T>(value: T) => replaced(value, IN_CLONE, IN_REPOSITORY);

function replaced<T>(value: T, from: string, to: string): T {
  const text = JSON.stringify(value);
  return text.includes(from) ? JSON.parse(text.replaceAll(from, to)) : value;
}
