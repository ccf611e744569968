import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { openDatabase } from "../../packages/base/sqlite/index.ts";
import { expectRefusal, lines } from "../contract/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type RelayProcess, succeed } from "../support/world.ts";
import { AgentProcess } from "./agent.ts";

// Three clones of one repository on three servers: a full one, a shallow one and a fork.

const world = worldForFile();
const [desk, laptop, box] = ["desk", "laptop", "box"].map((name) => world.machine(name));
const at = (path: string) => join(world.dir, path);
const ann = desk.as("ann", at("full"));
const bob = laptop.as("bob", at("shallow/src"));
const cat = box.as("cat", at("fork"));
const claim = (path: string, ...flags: string[]) => [
  "claim",
  `path:${path}`,
  "--reason",
  "edit",
  ...flags,
];
let relay: RelayProcess;

function shell(script: string, cwd: string, env = {}) {
  const options = { cwd: at(cwd), env: { ...world.env, ...env }, encoding: "utf8" } as const;
  return spawnSync("/bin/sh", ["-ec", script], options);
}

const commit = (path: string, cwd = "fork", env = { ...box.env, BUS_THREAD: "cat" }) =>
  shell(`echo more >> ${path}; git commit -qm more ${path}`, cwd, env);
const holderFiles = ({ home }) => readdirSync(join(home, "path-holders"));
const heardOf = (key: string, machine) =>
  expect.poll(async () => (await machine.bus("claims")).stdout).toContain(key);

beforeAll(async () => {
  world.file(".gitconfig", "[user]\nname = Me\nemail = me@example.invalid\n");
  for (const name of ["src/Schema.ts", "src/api/a.ts", "docs/a.md", "[id].ts", "README.md"]) {
    world.file(`source/${name}`);
  }
  const made = shell(
    `git -C source init -q; git -C source add .; git -C source commit -qm first
    for name in full second fork doomed other; do git clone -q source $name; done
    git clone -q --depth 1 "file://$PWD/source" shallow
    for name in full second doomed; do git -C $name remote set-url origin git@localhost:Acme/API.git; done
    git -C shallow remote set-url origin https://bob:hunter2@localhost/acme/api
    git -C fork remote set-url origin https://localhost/cat/api
    git -C fork remote add upstream work:api.git
    git config --global url.ssh://git@localhost/acme/.insteadOf work:
    git -C other remote set-url origin https://localhost/acme/web`,
    ".",
  );
  expect(made.status, made.stderr).toBe(0);
  relay = await world.relay();
  await Promise.all([desk, laptop, box].map((machine) => machine.connect(relay)));
  await Promise.all([ann, bob, cat].map((one) => succeed(one("join", "--description", "edits"))));
});

test("a shared path is one resource in every clone, with a wait list", async () => {
  expect((await ann(...claim("src", "--shared"))).stdout).toMatch(
    lines(
      "held path:src (shared) until ts",
      "  a path of the repository acme/api, in every clone.",
    ),
  );
  const busy = await bob(...claim(at("shallow/SRC/schema.ts"), "--shared", "--wait", "--json"));
  expect(busy.json).toMatchObject({
    result: "waiting",
    repository: "acme/api",
    claim: { resource: "path:acme/api:/src", spelled: "path:acme/api:/src", holder_thread: "ann" },
  });
  expect((await cat(...claim("**/*.ts", "--shared"))).stdout).toMatch(/^busy ann@desk /);
  await succeed(box.as("cat", at("other"))(...claim("src", "--shared")));
  await succeed(cat("release", "path:acme/web:/src"));
  await succeed(ann("check", "path:src/api/a.ts"));
  expect((await cat("lease", "path:src/api")).json.claim.holder_thread).toBe("ann");

  await succeed(ann("release", "path:src"));
  expect((await bob("watch", "path:src/schema.ts")).stdout).toMatch(/^held/);
  await succeed(bob("release", "path:src/Schema.ts"));

  const { entries } = (await cat("history", "path:src/Schema.ts", "--json")).json;
  expect(entries.map(({ thread, event }) => `${thread} ${event}`).join()).toBe(
    "ann acquired,bob queued,ann ended,bob granted,bob ended",
  );
  expect((await ann("events", "--ref", "path:src")).stdout).toContain("bus.claim.acquired");

  // Nothing has told the relay where a clone is, or how its remote is reached.
  const stored = readdirSync(relay.data, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.name.endsWith(".blk"))
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"))
    .join();
  expect(stored).toContain("path:acme/api:/src/schema.ts");
  expect(stored).not.toMatch(/hunter2|shallow|full/);
});

test("a plain path stays in its checkout, and it and a shared one block each other", async () => {
  const dan = desk.as("dan", at("second"));
  await Promise.all([dan, cat].map((one) => succeed(one(...claim("docs/a.md")))));
  const barred = await ann(...claim("docs", "--shared"));
  expect(barred.stdout).toMatch(/^busy dan /);
  expect(barred.stderr).toContain(`bus claim path:${at("second/docs/a.md")} `);
  await succeed(dan("release", "path:docs/a.md"));
  await succeed(dan(...claim(world.dir)));
  expect((await ann(...claim("docs", "--shared"))).stdout).toMatch(/^busy dan /);
  await succeed(dan("release", `path:${world.dir}`));

  await succeed(ann(...claim("docs", "--shared")));
  expect((await cat("recv", "--wait", "20s")).stdout).toContain("LOST: your claim was local");
  const rivals = [dan(...claim("docs/a.md")), dan(...claim(world.dir)), cat(...claim("docs/b.md"))];
  for (const rival of rivals) expect((await rival).stdout).toMatch(/^busy ann@desk /);
  expect((await rivals[2]).stderr).toContain("ann@desk holds path:acme/api:/docs SHARED");
  await succeed(ann("release", "path:docs"));

  await succeed(ann(...claim("acme/api:/[id].ts")));
  expect((await dan(...claim("[id].ts"))).stdout).toMatch(/^busy ann@desk /);
  await succeed(ann("release", "path:acme/api:/[id].ts"));
});

test("a claim is released after its clone has changed its name or gone", async () => {
  const doomed = desk.as("ann", at("doomed"));
  for (const path of ["README.md", at("doomed/docs")]) {
    await succeed(doomed(...claim(path, "--shared")));
  }
  shell("git config bus.repository acme/renamed", "doomed");
  await succeed(doomed("heartbeat", "path:README.md", "--shared"));
  await succeed(doomed("release", "path:README.md"));
  rmSync(at("doomed"), { recursive: true });
  await succeed(desk.as("ann")("release", `path:${at("doomed/docs")}`, "--shared"));
});

test("a folder in brackets is one resource, also for a clone that lacks it", async () => {
  world.file("full/app/[slug]/page.tsx");
  await succeed(ann(...claim("app/[slug]/page.tsx", "--shared")));
  expect((await cat(...claim("app/[slug]", "--shared"))).stdout).toMatch(/^busy ann@desk /);
  await succeed(ann("release", "path:app/[slug]/page.tsx"));
});

test("a file with a comma in its name is reached by the key that is listed", async () => {
  for (const clone of ["full", "fork"]) world.file(`${clone}/a,b.txt`);
  await succeed(ann(...claim("a,b.txt", "--shared")));
  await heardOf("path:acme/api:/a,b.txt", box);
  expect((await cat(...claim("acme/api:/a,b.txt"))).stdout).toMatch(/^busy ann@desk /);
  await succeed(
    cat("question", "--to", "ann@desk", "--ref", "path:acme/api:/a,b.txt", "--ask", "Done?"),
  );
  expect((await cat("log", "--ref", "path:a,b.txt")).stdout).toContain("Done?");
  await succeed(ann("release", "path:acme/api:/a,b.txt"));
});

test("the guard's advice at a push serves a thread that has yet to join", async () => {
  await succeed(ann("claim", "branch:acme/api:main", "--shared", "--reason", "land"));
  const pusher = await new AgentProcess(box, "claude").conversation().start();
  const { stdout, stderr } = await pusher.wouldRun("git -C fork push upstream HEAD:main");
  expect(stdout + stderr).toMatch(/bus join .* && bus claim branch:acme\/api:main /);
  await succeed(ann("release", "branch:acme/api:main"));
});

test("what names no repository, or would hold up the relay, is refused", async () => {
  expectRefusal(await desk.as("ann", at("source"))(...claim("src", "--shared")), "bus.repository");
  expectRefusal(await ann(...claim("acme/api:/src", "--local")), "not --local");
  expectRefusal(await ann(...claim("{1..99999999}/*", "--shared")), "limit of 256 characters");
});

test("a server that was stopped is started for an edit, and hears of a path that was claimed meanwhile", async () => {
  const editor = await new AgentProcess(laptop, "claude").conversation().start();
  await expect.poll(() => holderFiles(laptop)).toEqual([]);
  await laptop.stop();
  await succeed(ann(...claim("README.md", "--shared")));
  const tool_input = { file_path: at("shallow/README.md"), content: "" };
  // A slow machine may need longer to connect than an edit waits.
  await expect
    .poll(async () => (await editor.hook("PreToolUse Write", { tool_input })).stderr)
    .toContain("under ann@desk's claim");
  await succeed(ann("release", "path:README.md"));
});

test("the guard and the commit check stop a second editor, also with the relay away", async () => {
  await succeed(cat("install", "git"));
  const editor = await new AgentProcess(laptop, "claude").conversation().start();
  const write = (path: string) =>
    editor.hook("PreToolUse Write", { tool_input: { file_path: at(path), content: "" } });
  for (const machine of [desk, laptop, box]) {
    await expect.poll(() => holderFiles(machine)).toEqual([]);
  }

  await succeed(ann(...claim("src/*.ts", "--shared")));
  await Promise.all([laptop, box].map((machine) => heardOf("path:acme/api:/src/*.ts", machine)));
  await relay.stop();
  await laptop.crash();

  const stopped = await write("shallow/src/Schema.ts");
  expect(stopped.stdout + stopped.stderr).toMatch(/under ann@desk's claim.* --shared --wait/);
  const removal = await editor.wouldRun("rm -r shallow/src");
  expect(removal.stdout + removal.stderr).toContain("under ann@desk's claim");
  expect(commit("src/Schema.ts").stderr).toContain("under ann@desk's claim");

  const free = [write("shallow/src/api/a.ts"), write("other/src/Schema.ts")];
  free.push(editor.wouldRun("rm -rf shallow"), editor.wouldRun("git -C shallow reset --hard"));
  for (const call of free) expect(await call).toMatchObject({ code: 0, stdout: "" });
  expect(commit("README.md").status).toBe(0);
  await succeed(ann("install", "git"));
  const atDesk = (thread: string) =>
    commit("src/Schema.ts", "full", { ...desk.env, BUS_THREAD: thread });
  expect(atDesk("dan").stderr).toContain("under ann@desk's claim");
  expect(atDesk("ann").status).toBe(0);
});

test("the guard honours a claim that a crash has left in doubt", async () => {
  await relay.start();
  await succeed(ann("release", "path:src/*.ts"));
  await expect.poll(() => holderFiles(desk)).toEqual([]);
  relay.child?.kill("SIGSTOP");
  const asked = ann(...claim("docs", "--shared"));
  const db = openDatabase(join(desk.home, "bus.db"));
  await expect.poll(() => db.prepare("SELECT key FROM intents").all()).toHaveLength(1);
  db.close();
  await desk.crash();
  await relay.stop("SIGKILL");
  expect((await asked).stderr).toContain("you may or may not have path:docs");

  const atDesk = (thread: string) =>
    commit("docs/a.md", "full", { ...desk.env, BUS_THREAD: thread });
  expect(atDesk("dan").stderr).toContain("under ann@desk's claim");
  expect(atDesk("ann").status).toBe(0);
  await ann("release", "path:docs");
  expect(holderFiles(desk)).toEqual([]);
  expect(atDesk("dan").status).toBe(0);
});
