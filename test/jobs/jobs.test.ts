import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { worldForFile, worldForTest } from "../support/lifetime.ts";
import { BUS, succeed } from "../support/world.ts";
import { expectTurns, holding, inviteJobs, PR, runningJob } from "./support.ts";

const world = worldForFile();
const relay = await world.relay();
const laptop = await world.machine("laptop").connect(relay);
const agent = laptop.as("agent");
await succeed(agent("join", "--description", "reviews"));
const env = await inviteJobs(relay);
const job = (...args: string[]) => world.run(args, env);
const serversOf = ({ data }: typeof relay) => readdirSync(join(data, "servers"));

test("a job holds, checks and sends, without its command getting the invite, and leaves nothing", async () => {
  const before = readdirSync(world.dir);
  const script = `set -e; bus() { "${process.execPath}" "${BUS}" "$@"; }; env
    bus check '${PR}'; bus done --to agent@laptop --ref '${PR}' --evidence merged; exit 7`;
  const { code, stdout, stderr } = await job(...holding(PR, "--", "sh", "-c", script));
  expect([code, stderr]).toEqual([7, ""]);
  expect(stdout).toMatch(/^BUS_TOKEN=\d+$/m);
  expect(stdout + relay.log).not.toContain(env.BUS_INVITE.slice(5, 40));
  expect((await agent("recv", "--wait", "20s")).stdout).toMatch(/job@ci\.[0-9a-f]{16}.*merged/s);

  expect((await job("lease", PR)).json).toMatchObject({ held: false });
  expect(readdirSync(world.dir)).toEqual(before);
  await expect.poll(() => serversOf(relay)).not.toContain("ci.jobs");
  for (const args of [["status"], ["peers"]]) {
    expect((await agent(...args, "--json")).stdout).not.toContain("ci.");
  }
  expect((await relay.admin("servers")).stdout).not.toContain("ci.");
});

test("a job's question can be answered after the job has gone", async () => {
  await succeed(job("question", "--to", "agent@laptop", "--ref", PR, "--ask", "why?"));
  const [{ seq }] = (await agent("recv", "--wait", "20s", "--json")).json;
  expect(await agent("ack", "--ack-of", seq, "--answer", "so")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("will not see the answer"),
  });
});

test("jobs exclude each other, in turn", () => expectTurns(world, relay, 4));

test("a lock is shared unasked, and a killed job's claim ends with its ttl", async () => {
  const running = await runningJob(world, env, "lock:deploy", "--ttl", "3s");
  const claim = ["claim", "lock:deploy", "--shared", "--reason", "mine", "--wait"];
  expect(await agent(...claim)).toMatchObject({ code: 75 });
  running.child.kill("SIGKILL");
  await succeed(agent("watch", "lock:deploy", "--shared"));
  await succeed(agent(...claim));
});

test("what a job cannot do, and a bad invite, are refused with the cause", async () => {
  const ofMachine = (await succeed(relay.admin("invite", "box"))).stdout;
  const cases: [string[], object, string][] = [
    [["log"], {}, "A job can hold"],
    [["claim", PR, "--reason", "r"], {}, "A job can hold"],
    [["lease", "task:AG-1@laptop"], {}, "a board's task is refused"],
    [["mcp"], {}, "A job can hold"],
    [holding(PR, "--local", "--", "true"), {}, "would keep nobody out"],
    [holding(PR, "--", "true"), { BUS_INVITE: "" }, "BUS_INVITE is empty"],
    [["lease", PR], { BUS_INVITE: env.BUS_INVITE.slice(0, -20) }, "cut short"],
    [["lease", PR], { BUS_INVITE: ofMachine }, "is for a machine"],
    [["lease", PR], { BUS_URL: "http://127.0.0.1:1" }, "not both"],
  ];
  for (const [args, more, cause] of cases) {
    const { code, stderr } = await world.run(args, { ...env, ...more });
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
    expect(stderr).not.toMatch(/bus1_\w/);
  }
  expect((await laptop.bus("connect", env.BUS_INVITE)).stderr).toContain("is for jobs");
  expect((await relay.admin("invite", "laptop", "--jobs")).stderr).toContain("is a machine's");
  for (const name of ["ci", "ci.jobs"]) expect((await relay.admin("token", name)).code).toBe(1);
});

test("a job cannot hold a shared task beside its lease, or report it as free", async () => {
  await succeed(agent("task", "project", "add", "AG"));
  await succeed(agent("task", "add", "AG", "--title", "t"));
  await succeed(agent("task", "share", "AG"));
  await succeed(agent("task", "next", "AG"));
  for (const args of [holding("task:ag-1", "--", "echo", "ran"), ["lease", "task:AG-1"]]) {
    const stderr = expect.stringContaining("a shared board's task");
    expect(await job(...args)).toMatchObject({ stdout: "", stderr });
  }
  await succeed(job(...holding("task:JIRA-1", "--", "true")));
});

test("invites are listed, expire and are revoked", async () => {
  const brief = await inviteJobs(relay, "brief", "--expires", "1s");
  const nightly = await inviteJobs(relay, "nightly");
  const running = await runningJob(world, { BUS_INVITE: `"${nightly.BUS_INVITE}"\r\n` }, "lock:n");
  const listed = async (name: string) =>
    (await relay.admin("invites", "--json")).json.find((row) => row.name === name);
  expect(await listed("nightly")).toMatchObject({ state: "valid", running: 1 });
  await succeed(relay.admin("revoke", "nightly", "--release"));
  expect(await running.ended).toMatchObject({ code: 75 });
  expect(await listed("nightly")).toMatchObject({ state: "revoked", running: 0 });
  await expect.poll(() => listed("brief")).toMatchObject({ state: "expired" });

  const attempt = (invite: object) => world.run(holding("lock:n", "--", "echo", "ran"), invite);
  const refused = (why: string) => ({ code: 1, stdout: "", stderr: expect.stringContaining(why) });
  expect(await attempt(nightly)).toMatchObject(refused("its invite was revoked"));
  expect(await attempt(brief)).toMatchObject(refused("has expired"));
  expect(await attempt(await inviteJobs(relay, "nightly"))).toMatchObject({ stdout: "ran\n" });
});

test("no restore waits for a job that has ended, and a running one survives a restart but no restore", async () => {
  const world = worldForTest();
  const relay = await world.relay();
  const env = await inviteJobs(relay);
  const backup = join(world.dir, "relay.backup");
  const restore = async () => {
    await relay.stop();
    await succeed(relay.admin("restore", backup));
    await relay.start();
  };
  const first = await runningJob(world, env, PR);
  await succeed(relay.admin("backup", backup));
  await succeed(first.finish());
  await expect.poll(() => serversOf(relay)).toEqual([]);
  await restore();

  const second = await runningJob(world, env, PR);
  await relay.stop("SIGKILL");
  const ended = second.finish();
  await relay.start();
  expect(await ended).toMatchObject({ code: 0 });

  const third = await runningJob(world, env, PR);
  await restore();
  const stopped = { code: 75, stderr: expect.stringContaining("Stopping the command") };
  expect(await third.ended).toMatchObject(stopped);
});
