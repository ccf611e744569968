import { execFileSync } from "node:child_process";
import { cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { expectRefusal } from "../contract/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { BbMachine } from "./bb-machine.ts";
import { bbThread, claim } from "./support.ts";

// One repository has the same path on bb's own machine, and on two others.

const world = worldForFile();
const machine = new BbMachine(world, "hub");
const repo = join(world.dir, "shop");
const onMac = (path: string, content: string | Uint8Array) =>
  world.file(`hub-data/disks/host_mac${path}`, content);
const on = (host: string, cwd = repo) => bbThread(machine, { host, cwd });

beforeAll(() => {
  world.file("shop/src/a.ts");
  world.file("shop/note.txt", "from the server");
  symlinkSync("src", join(repo, "link"));
  const git = ["-C", repo, "-c", "user.name=t", "-c", "user.email=t@example.com"];
  for (const step of ["init", "add .", "commit -m first", "worktree add ../linked"]) {
    execFileSync("git", [...git, ...step.split(" ")], { env: world.env, stdio: "pipe" });
  }
  for (const host of ["host_mac", "host_box"]) {
    for (const folder of [repo, join(world.dir, "linked")]) {
      const to = join(machine.dataDir, "disks", host, folder);
      cpSync(folder, to, { recursive: true, verbatimSymlinks: true });
    }
  }
});

test("a body file comes from the caller's machine", async () => {
  const a = await on("host_mac");
  const note = (file: string) => a.run("note", "--to", a.id, "--body-file", file);
  onMac(`${repo}/note.txt`, "\ufefffrom the\r\nmac");
  onMac(`${world.dir}/at-home.txt`, "café");
  onMac(`${repo}/latin1.txt`, Buffer.from("caf\xe9", "latin1"));
  onMac(`${repo}/long.txt`, "x".repeat(100_000));
  world.file("shop/server-only.txt", "private");
  for (const file of ["note.txt", "~/at-home.txt"]) await succeed(note(file));
  expect((await a.run("log", "--to", a.id, "--json")).json).toMatchObject([
    { body: "from the\nmac" },
    { body: "café" },
  ]);
  expectRefusal(await note("latin1.txt"), "is not UTF-8");
  expectRefusal(await note("long.txt"), "no override");
  expectRefusal(await note("server-only.txt"), "cannot read 'server-only.txt'");
});

test("equal paths on two machines are two resources, and on one machine every spelling is one", async () => {
  const [own, mac, box] = await Promise.all(
    ["host_own", "host_mac", "host_box"].map((host) => on(host)),
  );
  for (const thread of [own, mac, box]) await succeed(thread.run(...claim("path:src")));
  expect((await mac.run("lease", "path:src")).json.key).toBe(`path:host_mac:${repo}/src`);

  const neighbour = await on("host_mac", join(world.dir, "linked/src"));
  for (const path of ["src/a.ts", "link/a.ts", "**/*.ts", `${repo}/src/new.ts`, "/"]) {
    expect((await neighbour.run(...claim(`path:${path}`))).stdout, path).toMatch(`busy ${mac.id} `);
  }
  await succeed(neighbour.run(...claim("path:note.txt")));
  expect((await machine.terminal("shell")(...claim(`path:${repo}/src`))).stdout).toMatch(
    `busy ${own.id} `,
  );
});

test("when bb cannot reach a caller's files, a path is refused and a lock is not", async () => {
  const a = await on("host_mac");
  for (const method of ["environments.get", "hosts.pathsExist"]) {
    await machine.bb.fail(method, { status: 502, code: "host_unavailable" });
    expectRefusal(await a.run(...claim("path:other")), /could not reach your files.*Try again/);
    await succeed(a.run(...claim("lock:no-files")));
    await machine.bb.fail(method);
  }
});

test("on a server that runs no threads itself, every caller is remote", async () => {
  rmSync(join(machine.dataDir, "host-id"));
  const a = await on("host_own");
  expect((await a.run("lease", "path:src")).json.key).toBe(`path:host_own:${repo}/src`);
});
