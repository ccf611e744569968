import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { nodeFiles } from "./node-files.ts";
import { findRepository } from "./repository.ts";

function checkout() {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "bus-repository-")));
  onTestFinished(() => rmSync(top, { recursive: true }));
  const root = join(top, "work");
  const env = { PATH: process.env.PATH, HOME: top, GIT_CONFIG_NOSYSTEM: "1" };
  const settings = ["user.name=a", "user.email=a@example.com", "protocol.file.allow=always"];
  const git = (...words) =>
    execFileSync("git", [...settings.flatMap((one) => ["-c", one]), "-C", root, ...words], {
      env,
      stdio: "pipe",
    });
  execFileSync("git", ["init", "-q", root], { env });
  const find = (path = root) => findRepository(path, nodeFiles(null, top));
  return { top, root, git, find, name: async (path) => (await find(path))?.repository };
}

test.each([
  ["https://github.com/Acme/API.git", "acme/api"],
  ["https://user:p%40ss/word@github.com:443/acme/api/", "acme/api"],
  ["https://github.com/acme/api.git?token=secret", "acme/api"],
  ["git@github.com:acme/api.git", "acme/api"],
  ["github-work:acme/api", "acme/api"],
  ["ssh://git@ssh.github.com:443/acme/api.git/", "acme/api"],
  ["https://gitlab.com/group/acme/api.git", "acme/api"],
  ["https://org@dev.azure.com/org/My%20Project/_git/api", "my-project/api"],
  ["git@ssh.dev.azure.com:v3/org/My%20Project/api", "my-project/api"],
  ["https://org@dev.azure.com/org/_git/api", "api/api"],
  ["git@ssh.dev.azure.com:v3/org/api/api", "api/api"],
  ["https://review.example.com/a/api", "review.example.com/api"],
  ["ssh://me@review.example.com:29418/api", "review.example.com/api"],
  ["https://github.com/a/api", "a/api"],
  ["git@box:团队/后端.git", "团队/后端"],
  ["https://box/E%CC%81quipe/donn%C3%A9es", "équipe/données"],
  ["git@git.sr.ht:~acme/api", "acme/api"],
  ["git@box:api.git", "box/api"],
  ["https://user:secret@box/api", "box/api"],
  ["persistent-https::https://user:secret@box/api", "box/api"],
  ["box:/srv/git/api.git", "git/api"],
  ["/srv/git/api.git", "git/api"],
  ["file:///srv/git/api/.git", "git/api"],
])("the remote %s is %s", async (url, expected) => {
  const { git, name } = checkout();
  git("remote", "add", "origin", url);
  expect(await name()).toBe(expected);
});

test("the setting comes before upstream, upstream before origin, and origin before the rest", async () => {
  const { root, git, name } = checkout();
  expect(await name()).toBeNull();
  git("remote", "add", "github", "git@github.com:only/api");
  expect(await name()).toBe("only/api");
  git("remote", "add", "mirror", "git@github.com:mirror/api");
  expect(await name()).toBeNull();
  git("remote", "add", "origin", "git@github.com:me/api");
  git("remote", "set-url", "--add", "origin", "git@github.com:second/api");
  expect(await name()).toBe("me/api");
  const branches = Array.from({ length: 2000 }, (_, n) => `[branch "b${n}"]\n\tremote = origin\n`);
  appendFileSync(join(root, ".git/config"), branches.join(""));
  git("remote", "add", "upstream", "git@github.com:acme/api");
  expect(await name()).toBe("acme/api");
  git("config", "bus.repository", "Ours/API");
  expect(await name()).toBe("ours/api");
  appendFileSync(join(root, ".git/config"), '[Bus] Repository = "by/hand" ; why\r\n');
  expect(await name()).toBe("by/hand");
  writeFileSync(join(root, "team.config"), "[bus]\nrepository = from/team");
  git("config", "include.path", "../team.config");
  expect(await name()).toBe("from/team");
  appendFileSync(join(root, ".git/config"), "[bus]\nrepository = set/later");
  expect(await name()).toBe("set/later");
});

test("an included file adds to a remote's URLs, and one that cannot be found is passed over", async () => {
  const { root, git } = checkout();
  git("remote", "add", "origin", "git@github.com:acme/api");
  writeFileSync(join(root, "more"), '[remote "origin"]\nurl = https://mirror/other/name');
  for (const path of ["../more", "~/unknown", "missing"])
    git("config", "--add", "include.path", path);
  expect((await findRepository(root, nodeFiles(null, null)))?.repository).toBe("acme/api");
});

test("an abbreviation is written out, wherever git was told of it, and a mirror changes no name", async () => {
  const { top, git, name } = checkout();
  git("remote", "add", "origin", "work:api");
  git("config", "--global", "url.git@github.com:global/.insteadOf", "work:");
  expect(await name()).toBe("global/api");
  git("config", "--global", "includeIf.gitdir:~/.path", "~/more");
  const more = '[url "https://github.com/included/a"]\ninsteadOf = work:a';
  writeFileSync(join(top, "more"), more);
  expect(await name()).toBe("included/api");
  git("config", "url.https://github.com/own/api.insteadOf", "work:api");
  expect(await name()).toBe("own/api");
  git("remote", "set-url", "origin", "https://github.com/acme/api");
  git("config", "url./cache/1.git.insteadOf", "https://github.com/acme/api");
  expect(await name()).toBe("acme/api");
});

test("a worktree and a clone of a clone are of one repository, and a submodule of its own", async () => {
  const { top, root, git, find, name } = checkout();
  git("remote", "add", "origin", "https://github.com/acme/api");
  git("commit", "--allow-empty", "-m", "first");
  git("worktree", "add", "../linked");
  git("clone", ".", "../second");
  git("clone", "--depth", "1", `file://${top}/second`, "../third");
  git("submodule", "add", `${top}/second`, "lib");
  git("-C", "lib", "remote", "set-url", "origin", "https://github.com/acme/lib");

  expect(await find(join(top, "linked/src/New.ts"))).toEqual({
    repository: "acme/api",
    path: "src/New.ts",
  });
  expect(await name(join(top, "third"))).toBe("acme/api");
  expect(await find(join(root, "lib/a"))).toMatchObject({ repository: "acme/lib", path: "a" });
  expect(await find(top)).toBeUndefined();
});
