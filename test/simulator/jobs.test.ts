import { expect, test } from "vitest";
import { LINK_REQUESTS } from "../../packages/base/protocol/link-requests.ts";
import { DirectClient } from "../guards/direct.ts";
import { Beliefs } from "./checks/beliefs.ts";
import { durable } from "./checks/claims.ts";
import { tracesOfJobs } from "./checks/jobs.ts";
import { resultOf } from "./history.ts";
import { a, b, claim, cluster, heardBy, LOCK, lease, pass, start } from "./script.ts";
import { HOLD, JOB_INVITE, Job } from "./world/job.ts";
import { rehearse } from "./world/rehearsal.ts";

const { resource } = LOCK;

async function holdingJob(more = {}) {
  const job = new Job(cluster);
  expect(await cluster.finish(job.take(resource, more))).toBe(true);
  return job;
}

const holds = async (job: Job) =>
  resultOf(await cluster.ask(job, HOLD, "watch", LOCK)).state === "held";

test.each(["crash", "freeze"] as const)(
  "jobs keep their claim and their turn through a relay's %s",
  async (fault) => {
    await start({ relays: 2 });
    const holder = await holdingJob();
    const order: Job[] = [];
    const waiters: Job[] = [];
    for (let n = 0; n < 3; n++) {
      const job = new Job(cluster);
      waiters.push(job);
      void job.take(resource, { wait: true }).then(() => order.push(job) && job.finish(resource));
      await pass(100);
    }
    cluster.active[fault]();
    await pass(60_000);
    expect(await holds(holder)).toBe(true);
    await cluster.finish(holder.finish(resource));
    await pass(1_000);
    expect(order.map(({ name }) => name)).toEqual(waiters.map(({ name }) => name));
  },
);

test("a rehearsal that passes for a rollback ends a job's claim, and no machine's", async () => {
  await start();
  const [relay] = cluster.relays;
  const files = cluster.nats.backUp();
  a.uplink.partition([relay]);
  relay.crash();
  await pass(10);
  relay.start();
  await pass(2_000);
  await cluster.finish(rehearse(cluster, a, files));
  const job = await holdingJob();
  await claim(b, "t", { resource: "lock:other" });
  a.uplink.mend();
  await cluster.finish(cluster.connect(a, true));
  await pass(2_000);
  expect(heardBy(job, HOLD)).toEqual([expect.stringContaining("LOST")]);
  expect(heardBy(b, "t")).toEqual([]);
  expect(await claim(b, "t")).toBe("unavailable");
  expect([...durable(new Beliefs(cluster.history))]).toEqual([]);
});

test("a job that starts during a failover gets its claim", async () => {
  await start({ relays: 2 });
  cluster.active.freeze();
  await holdingJob();
});

test.each([
  ["killed", 11_000],
  ["vanished", 24_000],
] as const)("a waiting job that has %s blocks the queue for under %i ms", async (how, ms) => {
  await start();
  const holder = await holdingJob();
  const dead = new Job(cluster);
  void dead.take(resource, { wait: true });
  await pass(100);
  expect(await claim(a, "t", { wait: true })).toBe("waiting");
  dead.crash(how);
  await cluster.finish(holder.finish(resource));
  await pass(ms);
  expect((await lease()).claim).toMatchObject({ holder_server: "a" });
  expect(tracesOfJobs(cluster)).toEqual([]);
});

test("a killed job's claim ends with its ttl, and nothing is left of it", async () => {
  await start();
  const job = await holdingJob({ ttl: "2m" });
  await cluster.ask(job, "job", "done", { to: ["t@a"], ref: "lock:m", evidence: "m1" });
  job.crash();
  await pass(110_000);
  expect(await claim(a, "t")).toBe("busy");
  await cluster.ask(a, "t", "recv");
  await pass(11_000);
  expect((await lease()).held).toBe(false);
  expect(heardBy(a, "t")).toEqual([expect.stringContaining("m1")]);
  expect(tracesOfJobs(cluster)).toEqual([]);
});

test.each(["wiped", "put back"])(
  "when the store is %s, a job that is cut off gives up before another gains",
  async (how) => {
    await start();
    const backup = how === "wiped" ? undefined : cluster.nats.backUp();
    await claim(b, "t", { resource: "lock:b" });
    const job = await holdingJob();
    job.uplink.partition();
    cluster.loseStore(backup);
    await pass(20_000);
    expect([await holds(job), await claim(a, "t")]).toEqual([true, "unavailable"]);
    await pass(7_000);
    expect([await holds(job), await claim(a, "t")]).toEqual([false, "unavailable"]);
    await pass(8_000);
    expect(await claim(a, "t")).toBe("held");
    expect(tracesOfJobs(cluster)).toEqual([]);
  },
);

test("a new store does not wait for a job that has ended, or was killed a while ago", async () => {
  await start();
  (await holdingJob()).crash();
  await pass(32_000);
  const job = new Job(cluster);
  await cluster.finish(job.take("lock:b").then(() => job.finish("lock:b")));
  await pass(100);
  cluster.loseStore();
  await pass(3_000);
  expect(await claim(a, "t")).toBe("held");
});

test("a waiting job gives up when its invite has expired", async () => {
  await start();
  await claim(a, "t");
  const job = new Job(cluster, { expiresAt: cluster.relays[0].process.clock.wall() + 5_000 });
  const outcome = job.take(resource, { wait: true });
  await pass(12_000);
  expect(await Promise.race([outcome, "still waiting"])).toBe(false);
  expect(cluster.history.calls.at(-1).answer.error.message).toContain("the invite has expired");
});

test("the relay gives a job only what is listed, whatever it asks for", async () => {
  await start();
  await claim(a, "t");
  await cluster.ask(a, "t", "done", { to: ["t@b"], ref: "lock:m", evidence: "m1" });
  const other = await DirectClient.connect(cluster, JOB_INVITE, { home: "other" });
  const taking = {
    op: "claim",
    thread: "t",
    key: "lock:j",
    spelled: "lock:j",
    reason: "r",
    ttlMs: 60_000,
    maxWaitMs: null,
  };
  await other.ask([taking]);

  const job = await DirectClient.connect(cluster, JOB_INVITE, { home: "a", takeOver: true });
  expect(job.items[0]).toMatchObject({ server: expect.stringMatching(/^ci\.[0-9a-f]{16}$/) });
  const forbidden = { error: { code: "forbidden" } };
  expect(
    await job.ask([
      taking,
      { op: "release", thread: "t", key: "lock:j", forceReason: null },
      { op: "release", thread: "t", key: resource, forceReason: "stuck" },
      { op: "lease", key: "task:AG-1@a" },
    ]),
  ).toMatchObject([
    { value: { result: "busy" } },
    { value: { result: "not_held" } },
    forbidden,
    forbidden,
  ]);

  const listed =
    "ping confirm reconciled join leave claim heartbeat release withdraw lease send reseal";
  const unlisted = Object.keys(LINK_REQUESTS).filter((op) => !listed.split(" ").includes(op));
  expect(unlisted).toEqual(expect.arrayContaining(["peers", "boards", "board", "rotate"]));
  expect(await job.ask(unlisted.map((op) => ({ op })))).toMatchObject(
    unlisted.map(() => forbidden),
  );

  await claim(b, "t", { resource: "lock:b" });
  await pass(1_000);
  const pushed = job.items.flatMap((item) => item.change?.table ?? item.mail?.type ?? []);
  expect(new Set(pushed)).toEqual(new Set(["key"]));
  const write = { to: [`t@${job.items[0].server}`], ref: "lock:m", evidence: "m2" };
  expect((await cluster.ask(a, "t", "done", write)).answer.error.code).toBe("unknown_address");
});
