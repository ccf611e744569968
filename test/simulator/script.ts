import { afterEach, expect } from "vitest";
import { check } from "./checks/all.ts";
import { type CallRecord, codeOf, type Input, resultOf } from "./history.ts";
import { Cluster, type Shape } from "./world/cluster.ts";
import type { Machine } from "./world/machine.ts";

// For tests that script their own faults. Each ends with a check of every guarantee.

export const LOCK = { resource: "lock:a", shared: true };
export let cluster: Cluster;
export let a: Machine;
export let b: Machine;

export async function start(shape?: Partial<Shape>, seed?: number) {
  cluster = await Cluster.scripted(shape, seed);
  [a, b] = cluster.machines;
}

afterEach(() => {
  const violations = check(cluster);
  cluster.close();
  expect(violations).toEqual([]);
});

export const pass = (ms: number) => cluster.scheduler.runFor(ms);
export const startClaim = (machine: Machine, thread: string, more?: Input) =>
  machine.call(thread, "claim", { ...LOCK, reason: "work", ttl: "30m", ...more });
export const outcomeOf = (call: CallRecord) => resultOf(call)?.result ?? codeOf(call);
export const claim = async (machine: Machine, thread: string, more?: Input) =>
  outcomeOf(await cluster.finish(startClaim(machine, thread, more)));
export const lease = async () => resultOf(await cluster.ask(b, null, "lease", LOCK));
export const send = (machine: Machine, to: string) =>
  cluster.ask(machine, "t", "done", { to: [to], ref: "lock:m", evidence: "m1" });
export const heardBy = (machine: Machine, thread: string) =>
  machine.messages().flatMap(({ recipient, fields }) => (recipient === thread ? [fields] : []));
export const cableOf = ({ uplink: { cable } }: Machine) => cable ?? expect.unreachable();

/** The relay gets the call, but `machine` hears nothing of any relay until the call has failed. */
export async function unanswered(machine: Machine, call: () => Promise<CallRecord>) {
  cableOf(machine).down.silent = true;
  for (const relay of cluster.relays) machine.uplink.unreachable.add(relay);
  const record = await cluster.finish(call());
  machine.uplink.mend();
  expect(codeOf(record)).toBe("unavailable");
  await pass(5_000);
}
