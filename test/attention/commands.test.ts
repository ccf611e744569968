import { spawn } from "node:child_process";
import { chmodSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { BUS, finished, type Machine, succeed } from "../support/world.ts";

// Each item's command is pasted into a shell, and must make the item go.

const world = worldForFile();
const script = world.file("bin/bus", `#!/bin/sh\nexec '${process.execPath}' '${BUS}' "$@"\n`);
chmodSync(script, 0o755);

async function open(machine: Machine) {
  const admin = await clientOf(machine);
  for (const name of ["Board", "Ask", "Claim", "Offline"]) {
    await admin.call("config.set", { key: `attention${name}`, value: "0s" });
  }
  const items = async (kind?: string) => (await admin.call("attention", { kind })).items;
  const paste = (command: string) => {
    const env = { ...world.env, ...machine.env, PATH: `${dirname(script)}:${world.env.PATH}` };
    return succeed(finished(spawn("sh", ["-c", command], { env, cwd: world.dir })));
  };
  return { machine, admin, items, paste };
}
type Desk = Awaited<ReturnType<typeof open>>;

/** Waits for the one item of a kind, and runs its command at `where`. */
async function dealWith(desk: Desk, kind: string, summary: string, where = desk) {
  await expect.poll(() => desk.items(kind)).toMatchObject([{ summary }]);
  const [{ command, server }] = await desk.items(kind);
  expect(server).toBe(where === desk ? null : where.machine.name);
  await where.paste(command.replace("<one line>", "yes"));
  await expect.poll(() => desk.items(kind)).toEqual([]);
}

const home = await open(world.machine());
const worker = home.admin.as("worker");
const idle = (desk: Desk, thread: string) =>
  desk.admin.call("hook.event", {
    ...{ program: "claude", id: `talk-${thread}`, event: "start", cause: null, env: {} },
    ...{ inherited: { thread, conversations: [], hosted: false }, pid: 1, ppid: 1 },
  });

test("tasks that failed, are blocked or await review are listed oldest first, and by status", async () => {
  expect((await home.machine.bus("attention")).stdout).toBe("nothing needs a person\n");
  await home.admin.call("task.project.add", { project: "AG" });
  for (const [verb, input] of [
    ["review", {}],
    ["fail", { reason: "no \x1b[2Jdisk" }],
    ["block", { reason: "needs a key" }],
  ] as const) {
    const { key } = await home.admin.call("task.add", { project: "AG", title: verb, attempts: 1 });
    await worker.call("task.take", { key });
    await worker.call(`task.${verb}`, { key, ...input });
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  const { stdout } = await home.machine.bus("attention");
  expect(stdout.match(/^AG-\d/gm)).toEqual(["AG-1", "AG-2", "AG-3"]);
  expect(stdout).toContain("  > block: needs a key\n  bus task move AG-3 ready\n");
  expect(stdout).not.toContain("\x1b");
  expect((await home.machine.bus("status")).stdout).toContain("NEEDED for 3,");
  await dealWith(home, "task_in_review", "AG-1 awaits review");
  await dealWith(home, "task_failed", "AG-2 has failed");
  await dealWith(home, "task_blocked", "AG-3 is blocked");
});

test("a board that nobody can work on says why", async () => {
  const stuck = (project: string, why: string) =>
    dealWith(home, "board_stuck", `nobody can take any task of ${project}: ${why}`);
  const add = async (project: string, ...tasks: object[]) => {
    await home.admin.call("task.project.add", { project });
    for (const task of tasks) await home.admin.call("task.add", { project, title: "t", ...task });
  };
  await add("PA", {});
  await home.admin.call("task.pause", { project: "PA" });
  await stuck("PA", "it is paused");
  await add("CA", { requires: ["gpu"] });
  await stuck("CA", "CA-1 needs a thread that can do: gpu");
  await add("SI", { signal: "approved" });
  await stuck("SI", "SI-1 waits for the signal approved");
  await add("BL", { backlog: true }, { blocked_by: ["BL-1"] }, { blocked_by: ["BL-2"] });
  await stuck("BL", "BL-2 waits for BL-1 (backlog)");
  await add("CH", {}, { backlog: true, parent: "CH-1" });
  await stuck("CH", "CH-1 waits for CH-2 (backlog)");
});

test("an ask is answered in its recipient's place", async () => {
  await home.admin.call("thread.add", { thread: "mute" });
  const [{ seq }] = await worker.call("question", { to: "mute", ref: "pr:o/r#1", ask: "well?" });
  expect(await home.items("ask_unanswered")).toMatchObject([
    { detail: expect.stringContaining("well?") },
  ]);
  const [{ command }] = await home.items("ask_unanswered");
  await expect(home.paste(command)).rejects.toThrow("write your answer in place of <one line>");
  await dealWith(home, "ask_unanswered", `mute has not answered #${seq} from worker`);
  expect(await worker.call("recv")).toContainEqual(expect.objectContaining({ kind: "ack" }));
});

test("an idle holder's claim goes to the next in turn, whatever its name", async () => {
  const claim = { resource: "lock:it's$(x)", reason: "work" };
  await idle(home, "dozer");
  await home.admin.as("dozer").call("claim", claim);
  expect(await home.items("claim_stuck")).toEqual([]);
  await worker.call("claim", { ...claim, wait: true });
  await dealWith(
    home,
    "claim_stuck",
    `${claim.resource} has a queue, and its holder dozer is idle`,
  );
  expect((await worker.call("claim", claim)).result).toBe("held");
});

test("dead mail is dropped, and a dead entry is retried", async () => {
  await home.admin.call("thread.add", { thread: "leaver" });
  await worker.call("done", { to: "leaver", ref: "pr:o/r#1", evidence: "e" });
  await home.admin.call("thread.archive", { thread: "leaver" });
  const oldest = "1 dead letter waits, and the oldest is";
  await dealWith(home, "dead_letters", `${oldest} mail that was not delivered`);

  const group = { stream: "commands", group: "g", consumer: "c" } as const;
  await worker.call("publish", { stream: "commands", type: "t", payload: 1 });
  await worker.call("stream.consume", { ...group, max_tries: 1, ack_within: "1s" });
  await dealWith(home, "dead_letters", `${oldest} an entry that nobody acked`);

  await worker.call("stream.consume", group);
  await expect.poll(() => home.items("dead_letters")).toHaveLength(1);
  await worker.call("stream.forget", { stream: "commands", group: "g" });
  await dealWith(home, "dead_letters", `${oldest} an entry that cannot be tried again`);
});

test("across servers: a shared claim, an offline server and its task, and a relay that is down", async () => {
  const relay = await world.relay();
  const desks = ["here", "there"].map(async (name) =>
    open(await world.machine(name).connect(relay)),
  );
  const [here, there] = await Promise.all(desks);
  const [a, b] = [here.admin.as("a"), there.admin.as("b")];
  await idle(there, "b");
  for (const client of [a, b]) await client.call("join", { description: "works" });

  for (const resource of ["pr:o/r#7", "branch:o/r:main"]) {
    const claim = { resource, reason: "merge", shared: true };
    await b.call("claim", claim);
    await a.call("claim", { ...claim, wait: true });
    await dealWith(here, "claim_stuck", `${resource} has a queue, and its holder b@there is idle`);
  }

  const [{ seq }] = await b.call("question", { to: "a@here", ref: "pr:o/r#7", ask: "well?" });
  await expect
    .poll(() => here.items("ask_unanswered"))
    .toMatchObject([{ threads: ["b@there", "a"], detail: expect.stringContaining("well?") }]);
  await dealWith(here, "ask_unanswered", `a has not answered ${seq} from b@there`, there);

  await here.admin.call("task.project.add", { project: "SH" });
  await succeed(here.machine.bus("task", "share", "SH"));
  await a.call("task.add", { project: "SH", title: "t", assignee: "b@there" });
  expect(await here.items("board_stuck")).toEqual([]);

  const [asked] = await b.call("question", { to: "a@here", ref: "pr:o/r#7", ask: "still?" });
  await expect.poll(() => here.items("ask_unanswered")).toHaveLength(1);

  await there.machine.stop();
  await a.call("ack", { ack_of: asked.seq, answer: "yes" });
  expect(await here.items("ask_unanswered")).toEqual([]);
  const why = "SH-1@here is assigned to b@there, who is away";
  await dealWith(here, "board_stuck", `nobody can take any task of SH@here: ${why}`);
  await dealWith(here, "server_offline", "there is offline, with 1 message(s) waiting", there);

  await relay.stop();
  await expect.poll(() => here.items()).toMatchObject([{ kind: "relay_down" }]);
  const [{ command }] = await here.items();
  await expect(here.paste(command)).rejects.toThrow(relay.url);
});
