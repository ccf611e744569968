import { execFileSync } from "node:child_process";
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";
import { type Agent, expectRefusal, newAgent } from "./support.ts";

const world = worldForFile();
const at = (path: string) => join(world.dir, path);
let machine: Machine;
let a: Agent;
let b: Agent;

const git = (repo: string, ...args: string[]) =>
  execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
    cwd: at(repo),
    env: world.env,
    stdio: "pipe",
  });

beforeAll(async () => {
  for (const file of [
    "README.md",
    "src/a.ts",
    "src/b.md",
    "src2/c.js",
    "app/[id]/page.tsx",
    "app/i/page.tsx",
    "app/(auth)/my page.tsx",
    "@types/x.d.ts",
    "odd.txt:12",
  ])
    world.file(`shop/${file}`);
  world.file("other/README.md");
  symlinkSync("src", at("shop/link"));
  symlinkSync("src/later.ts", at("shop/dangling"));
  for (const repo of ["shop", "other"]) {
    for (const step of ["init", "add .", "commit -m first"]) git(repo, ...step.split(" "));
  }
  git("shop", "worktree", "add", "../linked");
  machine = world.machine();
  [a, b] = await Promise.all([
    newAgent(machine, { cwd: at("shop") }),
    newAgent(machine, { cwd: at("linked/src2") }),
  ]);
});

/** Which of `tried` are busy for B, in a linked worktree, while A holds `held`. */
async function busyUnder(held: string, tried: string[]) {
  await succeed(a.run("claim", `path:${held}`, "--reason", "x"));
  const busy = [];
  for (const path of tried) {
    const { code, stderr } = await b.run("claim", `path:${path}`, "--reason", "x");
    if (code === 75) busy.push(path);
    else if (code === 0) await b.run("release", `path:${path}`);
    else throw new Error(stderr);
  }
  await succeed(a.run("release", `path:${held}`));
  return busy;
}

test.each([
  [
    "src",
    ["src/a.ts", "**/*.ts", "link/a.ts", "dangling", ".", "src/new/deep.ts"],
    ["src2", "*.ts"],
  ],
  [
    "README.md",
    ["./README.md", " README.md", "*.md", "src/../README.md"],
    ["**/*.ts", "../other/README.md"],
  ],
  [
    "src/*.ts",
    ["src/a.ts", "src/new.ts", "src/a*", "src/"],
    ["src/*.md", "src/*.{md,js}", "src/b.md"],
  ],
  ["new", ["new/x.ts", "new/*.ts", "n*"], ["**/*.ts", "newer"]],
  ["app/[id]/page.tsx", ["app/[id]", "app/[id]/*.tsx", "app/\\[id\\]/*.tsx"], ["app/i/page.tsx"]],
])("path:%s conflicts with what it overlaps", async (held, busy, free) => {
  expect(await busyUnder(held, [...busy, ...free])).toEqual(busy);
});

test("every spelling of a file has one key, in every worktree", async () => {
  for (const path of [
    "src/a.ts",
    "./src//a.ts/",
    "link/a.ts",
    at("linked/src/a.ts"),
    at("shop/link/a.ts"),
  ]) {
    expect((await b.run("lease", `path:${path}`)).json.key, path).toBe(
      `path:${at("shop/src/a.ts")}`,
    );
  }
});

test("a path is read as editors, chats and shells write it", async () => {
  const meant = {
    "src/a.ts:12:5": "src/a.ts",
    "src/a.ts#L3-L9": "src/a.ts",
    "src/a.ts(12,5)": "src/a.ts",
    "src/new.py::test_it": "src/new.py",
    "@src/a.ts": "src/a.ts",
    "`@src/new.ts:3`": "src/new.ts",
    "“src/a.ts”": "src/a.ts",
    "[a.ts](src/a.ts)": "src/a.ts",
    "{ src/a.ts, README.md }": "{src/a.ts,README.md}",
    ".\\src\\*.ts": "src/*.ts",
    "app/\\(auth\\)/my\\ page.tsx": "app/(auth)/my page.tsx",
    [`file://${at("shop/app/(auth)/my%20page.tsx")}`]: "app/(auth)/my page.tsx",
  };
  const literal = [
    "odd.txt:12",
    "@types/new.d.ts",
    "logs/10:30",
    "src/new notes.md",
    "{a.ts,b.ts}",
    "app/(site)/README.md",
    "src/icon@2x.png",
    "src/$id.tsx",
    "src/Smith, John.md",
    "[...slug]",
  ];
  for (const [typed, path] of [...Object.entries(meant), ...literal.map((one) => [one, one])]) {
    const { json, stderr } = await b.run("lease", `path:${typed}`);
    expect(stderr || json.key, typed).toBe(`path:${at("shop")}/${path}`);
  }
});

test.each([
  ["src/a.ts,README.md", "more than one path"],
  ["src src2", "more than one path"],
  ["src/*.ts src/*.md", "more than one path"],
  ["src/a.ts:12:const x", "more than one path"],
  ['["src/a.ts","README.md"]', "more than one path"],
  ["src/a.ts、README.md", "more than one path"],
  ["(src/a.ts)", "Write path:src/a.ts"],
  ["path:src/a.ts", "Write path:src/a.ts"],
  ["src/a.ts@12", "Write path:src/a.ts"],
  ["src/...", "Write path:src"],
  ["app/(auth)/my%20page.tsx", "Write 'path:app/(auth)/my page.tsx'"],
  ["$repo/src/a.ts", "no shell expanded it"],
  ["/src/new.ts", "Write path:src/new.ts"],
  ["c.js", "not from where you are"],
  ["b/src/a.ts", "Write path:src/a.ts"],
  ["acme/shop:src/a.ts", "Write path:acme/shop:/src/a.ts"],
  ["github.com/acme/shop:/src", "Write path:acme/shop:/src"],
  ["acme/shop:3rdparty/x", "Write path:acme/shop:/3rdparty/x"],
  ["acme/shop:/src,README.md", "more than one path"],
  ["acme/shop:/{a,b}.ts,{c,d}.ts", "more than one path"],
  ["acme/shop:/src/a.ts src/b.ts", "more than one path"],
  ["@new.ts", "path:./@new.ts"],
  ["$HOME/notes.md", "no shell expanded it"],
  ["https://github.com/acme/shop/blob/main/src/a.ts", "is a URL"],
])("path:%s would protect nothing, and is refused", async (typed, cause) => {
  expectRefusal(await b.run("claim", `path:${typed}`, "--reason", "x"), cause);
});

test.each(["Node.js guide.md", "core.dump:12"])(
  "a claim on %s keeps its key in a worktree that lacks the file, and once it is deleted",
  async (name) => {
    const claim = ["claim", `path:${name}`, "--reason", "x"];
    world.file(`shop/${name}`);
    await succeed(a.run(...claim));
    expect((await b.run(...claim)).code).toBe(75);
    rmSync(at(`shop/${name}`));
    await succeed(a.run("check", `path:${name}`));
    await succeed(a.run("release", `path:${name}`));
  },
);

test("a relative path is refused outside a repository, or when it starts with the repository's name", async () => {
  const outside = await newAgent(machine);
  expectRefusal(
    await outside.run("claim", "path:notes.txt", "--reason", "x"),
    `path:${at("notes.txt")}`,
  );
  expectRefusal(await a.run("claim", "path:shop/src/a.ts", "--reason", "x"), "write path:src/a.ts");
  expectRefusal(await b.run("claim", "path:shop/src/a.ts", "--reason", "x"), "write path:src/a.ts");
});

test("a submodule's worktrees meet in its checkout", async () => {
  git("shop", "worktree", "add", "../outer");
  git("outer", "-c", "protocol.file.allow=always", "submodule", "add", at("other"), "vendor");
  git("outer/vendor", "worktree", "add", at("vendor-fix"));
  for (const path of ["outer/vendor/README.md", "vendor-fix/README.md"]) {
    expect((await a.run("lease", `path:${at(path)}`)).json.key, path).toBe(
      `path:${at("shop/vendor/README.md")}`,
    );
  }
});

test("a claim outlives its worktree, and is released by the words that took it", async () => {
  git("shop", "worktree", "add", "../brief");
  const paths = ["path:src/a.ts", `path:${at("brief/src/b.md")}`];
  const agent = await newAgent(machine, { cwd: at("brief") });
  for (const path of paths) await succeed(agent.run("claim", path, "--reason", "x"));
  git("shop", "worktree", "remove", "../brief");
  expectRefusal(await machine.as(agent.thread, at("other"))("release", paths[0]), "nobody does");
  for (const path of paths) await succeed(machine.as(agent.thread)("release", path));
  expect((await a.run("lease", "path:src")).json.held).toBe(false);
});

test("claiming a path again, once it is a directory, covers what is in it", async () => {
  await succeed(a.run("claim", "path:made", "--reason", "x"));
  world.file("shop/made/x.go");
  expect(await busyUnder("made", ["**/*.go"])).toEqual(["**/*.go"]);
});
