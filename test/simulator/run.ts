import { messageOf } from "../../packages/base/core/errors.ts";
import { finishBoard } from "./board-wind-down.ts";
import { BoardWorkload } from "./board-workload.ts";
import { check, type Violation } from "./checks/all.ts";
import { FLEET } from "./checks/asks.ts";
import { readHistory } from "./checks/one-history.ts";
import { Faults } from "./faults.ts";
import { resultOf } from "./history.ts";
import { JOBS_GONE_MS, startJob } from "./job-workload.ts";
import { RoleWorkload } from "./role-workload.ts";
import { FORCE, Workload } from "./workload.ts";
import { Cluster } from "./world/cluster.ts";
import { Scheduler } from "./world/scheduler.ts";
import { newerRelay, newerServer, relayWithoutMail } from "./world/versions.ts";

const ACTIONS = 60;
const GAPS_MS = [0, 0, 1, 3, 10, 100, 600, 1_500];
/** The longest that a cluster may take to be whole again once faults stop. */
const SETTLE_MS = 22_000;

export interface Report {
  violations: Violation[];
  calls: number;
  faults: number;
}

/** One run. The same seed on the same code gives the same run, event for event. */
export async function simulate(seed: number, trace?: (line: string) => void): Promise<Report> {
  const scheduler = new Scheduler(seed);
  const { random } = scheduler;
  scheduler.trace = trace;
  const shape = {
    relays: random.pick([1, 2, 2, 3]),
    servers: random.pick([2, 2, 3]),
    threads: ["t", "u"],
    slots: random.pick([8, 16, 64]),
    batchBytes: random.pick([900, 1 << 19, 1 << 19]),
  };
  // One commit must fit in half the ring, which is 2 GiB in a real one.
  if (shape.batchBytes === 900) shape.slots = Math.max(shape.slots, 32);
  // The segments of a board's log are as large as a batch, and an upload is one commit.
  const hasBoard = seed % 5 < 2;
  if (hasBoard && random.chance(0.8)) shape.batchBytes = 900;
  if (hasBoard && shape.batchBytes === 900) shape.slots = 128;
  const cluster = new Cluster(scheduler, shape);
  scheduler.note("shape", JSON.stringify(cluster.shape));
  for (const { skew } of [...cluster.relays, ...cluster.machines]) {
    skew.offsetMs = random.pick([0, 600_000, 86_400_000]) * random.between(-1, 1);
    cluster.history.hasWrongClock ||= skew.offsetMs !== 0;
    skew.rate = random.between(0.9996, 1.0004);
  }

  // The relays are all of one version, and each server is of its own.
  const relayVersion = random.chance(0.05) ? relayWithoutMail : random.chance(0.15) && newerRelay;
  for (const { uplink } of cluster.machines) {
    uplink.version = relayVersion || (random.chance(0.15) ? newerServer : undefined);
  }

  // As after an upgrade, each store is rewritten at once, under whatever faults there are by then.
  if (scheduler.entropy.chance(0.2)) cluster.nats.unsealed = 1;

  let strikes = 0;
  try {
    await cluster.start();
    const workload = new Workload(cluster);
    const board = hasBoard ? new BoardWorkload(cluster) : undefined;
    await board?.start();
    const roles = seed % 4 === 2 ? new RoleWorkload(cluster, workload) : undefined;
    await roles?.start();
    const faults = new Faults(cluster);
    const faultOdds = random.pick([0.04, 0.1, 0.25]);
    const jobOdds = random.pick([0, 0, 0, 0.1]);
    for (let action = 0; action < ACTIONS; action++) {
      const actor = workload.nextActor();
      if (random.chance(faultOdds) && ++strikes) faults.strike(actor.machine);
      (board && random.chance(0.8) ? board : workload).act(actor);
      if (seed % 3 === 0 && random.chance(0.2)) {
        actor.machine.edit(actor.thread, `${random.pick(["a", "b", "c", "d"])}/edited.ts`);
      }
      if (action % 20 === 19) void readHistory(cluster.history, actor.machine, 7);
      if (roles && random.chance(0.4)) roles.act(actor.machine);
      if (random.chance(jobOdds)) startJob(cluster, workload.resources);
      await scheduler.runFor(random.pick(GAPS_MS) * random.next());
    }
    scheduler.note("fault", "no more faults");
    faults.heal();
    await windDown(cluster, workload, roles);
    if (board) await finishBoard(cluster);
    if (relayVersion !== relayWithoutMail) await listAsks(cluster);
    for (const machine of cluster.machines.slice(0, shape.servers)) {
      await cluster.finish(readHistory(cluster.history, machine, 25));
    }
  } catch (error) {
    cluster.history.surprises.push(error instanceof Error ? `${error.stack}` : messageOf(error));
  }
  const violations = check(cluster);
  cluster.close();
  return { violations, calls: cluster.history.calls.length, faults: strikes };
}

async function listAsks(cluster: Cluster) {
  await cluster.scheduler.runFor(200);
  for (const machine of cluster.machines.slice(0, cluster.shape.servers)) {
    await cluster.ask(machine, null, "unanswered", FLEET);
  }
}

/** Makes the calls that show whether all is well: who holds what, and whether everything ends. */
async function windDown(cluster: Cluster, workload: Workload, roles?: RoleWorkload) {
  const { scheduler, history, shape } = cluster;
  const machines = cluster.machines.slice(0, shape.servers);
  await scheduler.runFor(SETTLE_MS);
  if (cluster.jobs.length > 0) {
    // Those that are cut off have had time to give up, and their rivals to gain.
    await scheduler.runFor(JOBS_GONE_MS);
    for (const job of cluster.jobs) job.crash();
    await scheduler.runFor(SETTLE_MS + JOBS_GONE_MS);
  }
  history.settledAt = scheduler.instant();

  const [first] = machines;
  const scopes = [
    { machine: first, shared: true },
    ...machines.map((machine) => ({ machine, shared: false })),
  ].filter(({ machine, shared }) =>
    history.calls.some(
      (call) => call.input.shared === shared && (shared || call.machine === machine),
    ),
  );
  /** Returns whether there was a holder to release. */
  const releaseHolder = async ({ machine, shared }: (typeof scopes)[0], resource: string) => {
    const claim = resultOf(
      await machine.call(null, "lease", { resource, shared, local: !shared }),
    )?.claim;
    if (!claim) return false;
    const home = shared ? machines.find(({ server }) => server === claim.holder_server) : machine;
    const input = { resource: claim.resource, shared, local: !shared };
    if (home) await home.call(claim.holder_thread, "release", input);
    else {
      // The holder is on a twin or a job, which is gone for good.
      await first.call("janitor", "join", { description: "tidies" });
      await first.call("janitor", "release", { ...input, ...FORCE });
    }
    return true;
  };
  for (let round = 0, busy = true; busy && round < 30; round++) {
    const tries = scopes.flatMap((scope) =>
      workload.resources.map((resource) => releaseHolder(scope, resource)),
    );
    busy = (await cluster.finish(Promise.all(tries))).includes(true);
    await scheduler.runFor(100);
  }

  await roles?.finish();

  // The second reading takes the answers to the questions that the first one found.
  for (let round = 0; round < 2; round++) {
    for (const machine of machines) {
      for (const thread of shape.threads) void workload.read(machine, thread);
    }
    await scheduler.runFor(300);
  }
}
