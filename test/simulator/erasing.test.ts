import { expect, test } from "vitest";
import { encodeSnapshot } from "../../relay/journal/format.ts";
import { SharedState } from "../../relay/state/state.ts";
import { times } from "../guards/frames.ts";
import { Cluster } from "./world/cluster.ts";
import { Scheduler } from "./world/scheduler.ts";

// A store with mail in the clear, as format 1 left it, is rewritten while relays crash.

function storeWithMailFor(server: string, body: string) {
  const state = new SharedState();
  const said = { kind: "note", ref: null, refKey: null, fields: {}, body, ackOf: null };
  const copies = [{ number: ++state.lastNumber, to: `t@${server}` }];
  const message = { uid: "1", content: JSON.stringify(said), from: "t@gone", sentAt: 0, copies };
  const item = { type: "message", messageId: "gone 1" } as const;
  state.apply({ table: "message", id: item.messageId, value: message });
  state.apply({ table: "mail", id: "1", value: { id: ++state.lastMailId, to: server, item } });
  const snapshots = [{ batch: 0, bytes: Buffer.concat([...encodeSnapshot(0, state.whole(0))]) }];
  const files = { revision: 0, slots: new Map(), snapshots };
  const bucket = { id: "old", awaited: [], generation: 0, base: 0, unsealed: Infinity, ...files };
  return { current: "old-0", buckets: new Map([["old-0", bucket]]) };
}

test.each(times(60, (steps) => steps))(
  "a relay that crashes %i steps after the upgrade loses nothing, and the text is erased",
  async (steps) => {
    const shape = { relays: 2, servers: 1, threads: ["t"], slots: 8, batchBytes: 1 << 19 };
    const cluster = new Cluster(new Scheduler(steps + 1), shape);
    const { nats, scheduler, relays, machines } = cluster;
    const [[first, second], [a]] = [relays, machines];
    nats.restartOn(storeWithMailFor("a", "left waiting"));
    // It is down until the first has crashed.
    second.start();
    second.crash();
    first.start();
    first.process.afterSteps(steps, () => {
      first.crash();
      second.start();
    });
    a.start();
    await cluster.ask(a, null, "thread.add", { thread: "t" });
    while (!(await cluster.finish(cluster.connect(a))).answer?.ok) await scheduler.runFor(100);
    await scheduler.runFor(15_000);

    expect(a.messages()).toMatchObject([{ body: "left waiting", failed_at: null }]);
    const files = [...nats.data.buckets.values()].flatMap(({ slots, snapshots }) => [
      ...[...slots.values()].flat(),
      ...snapshots,
    ]);
    expect(files.map((file) => Buffer.from(file?.bytes ?? "")).join()).not.toContain(
      "left waiting",
    );
    expect(cluster.active?.relay.term?.storeId).toBe("old");
    expect(cluster.history.surprises).toEqual([]);
    cluster.close();
  },
);
