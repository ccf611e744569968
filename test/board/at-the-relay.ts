import { expect, onTestFinished } from "vitest";
import { SECOND } from "../../packages/base/core/duration.ts";
import { Client } from "../../packages/interfaces/client/client.ts";
import { Cluster } from "../simulator/world/cluster.ts";
import { Process } from "../simulator/world/process.ts";
import { Scheduler } from "../simulator/world/scheduler.ts";
import type { Stage } from "./in-process.ts";

/** Long enough for all that a call causes, and too short for any clock to show. */
const QUIET_MS = 0.02;
/** So small that closed tasks soon leave the relay's memory, and have to be recalled. */
const BATCH_BYTES = 4_096;

/** A server and a relay in simulated time. Every project is shared as soon as it is added. */
export async function atTheRelay(start: Date): Promise<Stage> {
  const scheduler = new Scheduler(1);
  // No frame and no write takes any time, so that a test can count milliseconds.
  scheduler.random.between = () => 0;
  const shape = { relays: 1, servers: 1, threads: [], slots: 4_096, batchBytes: BATCH_BYTES };
  const cluster = new Cluster(scheduler, shape);
  const [[machine], [relay]] = [cluster.machines, cluster.relays];
  onTestFinished(() => {
    cluster.close();
    expect(cluster.history.surprises).toEqual([]);
  });

  const pass = (ms: number) => scheduler.runFor(ms + QUIET_MS);
  const setClock = (time: Date) => {
    const aheadMs = +time - new Process(scheduler, relay.skew).clock.wall();
    for (const { skew } of [machine, relay]) skew.offsetMs += aheadMs;
  };
  const ask = (thread: string | null, op: string, input: unknown) => {
    const signal = () => new AbortController().signal;
    return machine.program.call(op, input, { thread, program: "bus", files: null, signal });
  };
  const askAndShare = async (thread: string | null, op: string, input) => {
    const answered = await ask(thread, op, input);
    if (op === "task.project.add" && answered.answer.ok) {
      const { answer } = await ask(null, "task.share", { project: input.project });
      expect(answer).toMatchObject({ ok: true });
    }
    return answered;
  };

  // Only one thing at a time may make time pass.
  let turn: Promise<unknown> = Promise.resolve();
  const inTurn = <T>(work: () => Promise<T>) => {
    const done = turn.then(work);
    turn = done;
    return done;
  };
  const finish = <T>(work: Promise<T>) =>
    inTurn(() => cluster.finish(work).finally(() => scheduler.runFor(QUIET_MS)));
  let restarted = turn;
  const send = async ({ thread }, op: string, input: unknown) => {
    await restarted;
    const { answer, handover } = await finish(askAndShare(thread, op, input));
    if (!handover) return { answer };
    const written = (count?: number) => finish(handover.written(count));
    return { answer, handover: { written, abandoned: () => handover.abandoned() } };
  };

  setClock(new Date(+start - SECOND));
  await cluster.start();
  await pass(SECOND - scheduler.now);
  return {
    bus: new Client({ send, close() {} }, { thread: null, cwd: null, userHome: null }),
    db: machine.disk.db,
    services: () => machine.program.services,
    setClock,
    pass: (ms) => inTurn(() => pass(ms)),
    restart(downMs = 0) {
      restarted = inTurn(async () => {
        machine.crash();
        relay.crash();
        await pass(downMs);
        relay.start();
        await scheduler.runUntil(() => cluster.active !== undefined);
        // The relay's first alarm rings, and no server is back in the very millisecond.
        await pass(1);
        machine.start();
        await cluster.ask(machine, null, "lease", { resource: "lock:probe", shared: true });
      });
    },
  };
}
