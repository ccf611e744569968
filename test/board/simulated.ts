import { expect, onTestFinished } from "vitest";
import { type Input, resultOf } from "../simulator/history.ts";
import { Cluster } from "../simulator/world/cluster.ts";
import type { Machine } from "../simulator/world/machine.ts";

/** Three servers and a relay in simulated time, with the project AG on `a`. */
export async function openCluster(seed = 1, shape: Partial<Cluster["shape"]> = {}) {
  const cluster = await Cluster.scripted({ servers: 3, ...shape }, seed);
  const [a, b, c] = cluster.machines;
  const [relay] = cluster.relays;
  let isOpen = true;
  const close = () => {
    if (isOpen) cluster.close();
    isOpen = false;
    expect(cluster.history.surprises).toEqual([]);
  };
  onTestFinished(close);

  const pass = (ms: number) => cluster.scheduler.runFor(ms);
  const answer = async (machine: Machine, thread: string | null, op: string, input?: Input) =>
    (await cluster.ask(machine, thread, op, input)).answer;
  const call = async (machine: Machine, thread: string | null, op: string, input?: Input) => {
    const record = await cluster.ask(machine, thread, op, input);
    expect(record.answer, `${op} on ${machine.name}`).toMatchObject({ ok: true });
    return resultOf(record);
  };
  const plan = (machine: Machine, verb: string, input?: Input) =>
    call(machine, null, `task.${verb}`, input);
  await plan(a, "project.add", { project: "AG" });

  return {
    cluster,
    a,
    b,
    c,
    relay,
    pass,
    answer,
    call,
    plan,
    close,
    add: (machine: Machine, title: string, project = "AG") =>
      plan(machine, "add", { project, title }),
    titles: async (machine: Machine, project = "AG") =>
      (await plan(machine, "list", { project, all: true })).tasks.map(({ title }) => title),
    /** The keys of its projects as they are stored: a copy's has `@`. */
    stored: (machine: Machine) =>
      machine.disk.db.prepare("SELECT key FROM projects ORDER BY key").pluck().all(),
    heard: (machine: Machine, thread: string) =>
      machine.messages().flatMap(({ recipient, fields }) => (recipient === thread ? [fields] : [])),
    cutOff(machine: Machine) {
      machine.uplink.unreachable.add(relay);
      machine.uplink.cable?.cut();
    },
    /** Starts the relay again on a backup of its store, or on nothing. */
    loseStore(backup?: Parameters<Cluster["loseStore"]>[0]) {
      relay.crash();
      cluster.loseStore(backup);
      relay.start();
    },
    /** Lets `events` things happen, or fewer if `isOver` comes first. Returns whether it has. */
    async runEvents(events: number, isOver: () => boolean) {
      let left = events;
      await cluster.scheduler.runUntil(() => isOver() || left-- === 0);
      return isOver();
    },
  };
}

export type Simulated = Awaited<ReturnType<typeof openCluster>>;
