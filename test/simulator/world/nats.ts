import { deferred } from "../../../packages/base/system/deferred.ts";
import type { Backend, JournalStore, Slot, StoredSnapshot } from "../../../relay/journal/store.ts";
import type { Process } from "./process.ts";
import type { Scheduler } from "./scheduler.ts";

const TIMEOUT_MS = 2_000;

export const TROUBLES = ["lost", "unanswered", "late", "false conflict", "stale", "slow"] as const;
export type Trouble = (typeof TROUBLES)[number];

interface Bucket {
  id: string;
  awaited: string[];
  generation: number;
  base: number;
  unsealed: number;
  revision: number;
  /** Each slot's value, then the one before it, which is what a stale replica shows. */
  slots: Map<number, [Slot, Slot | null]>;
  /** Newest first. */
  snapshots: StoredSnapshot[];
  segments: Map<string, Uint8Array>;
  history: Map<string, Uint8Array>;
}

const nameOf = ({ id, generation }: Bucket) => `${id}-${generation}`;

interface Data {
  current: string | undefined;
  buckets: Map<string, Bucket>;
  /** When these files were copied, if they are a backup. */
  copiedAt?: number;
}

/** What the relays share: a store with compare-and-swap, and a way to ask who is active. */
export class Nats {
  data: Data = { current: undefined, buckets: new Map() };
  down = false;
  /** The leader is gone. Requests are refused at once if it was killed, and lost if it froze. */
  leaderless: "killed" | "frozen" | undefined;
  /** How many messages a new store has in the clear. With any, it is rewritten as one of format 1 is. */
  unsealed = 0;
  /** Each relay takes the others for dead, though all can write. */
  probesLost = false;
  /** What may go wrong with a request, and how often. */
  weather: { troubles: readonly Trouble[]; odds: number } = { troubles: [], odds: 0 };
  /** Called when a new store becomes the current one, or an old copy takes a new id. */
  renamed = () => {};
  readonly connections = new Set<NatsConnection>();

  constructor(
    readonly scheduler: Scheduler,
    readonly slots: number,
  ) {}

  async connect(process: Process): Promise<Backend> {
    if (this.down) throw new Error("NATS cannot be reached");
    return new NatsConnection(this, process);
  }

  dropConnections() {
    for (const connection of this.connections) connection.drop();
  }

  backUp(): Data {
    const buckets = [...this.data.buckets].map(([id, bucket]): [string, Bucket] => [
      id,
      {
        ...bucket,
        slots: new Map(bucket.slots),
        segments: new Map(bucket.segments),
        history: new Map(bucket.history),
      },
    ]);
    return { ...this.data, buckets: new Map(buckets), copiedAt: this.scheduler.now };
  }

  /** Restarts on other files: a backup, or none at all. */
  restartOn(data: Data = { current: undefined, buckets: new Map() }) {
    this.dropConnections();
    this.data = data;
  }
}

class NatsConnection implements Backend {
  private readonly closing = deferred<string>();
  readonly closed = this.closing.promise;
  announced = false;
  private answerAdmin: ((request: string) => Promise<string>) | undefined;
  /** A request that is still on its way when NATS restarts lands on the old files. */
  private readonly data: Data;

  constructor(
    private readonly nats: Nats,
    private readonly process: Process,
  ) {
    this.data = nats.data;
    nats.connections.add(this);
    process.exited.on((how) =>
      nats.scheduler.after(how === "killed" ? 1 : 6_000, () => this.drop()),
    );
  }

  async openStore(known: string[]): Promise<JournalStore> {
    const bucket = await this.ask(() => this.current() ?? this.nameNewStore(known));
    if (bucket.generation > 0) await this.deleteReplaced(bucket);
    return this.open(bucket);
  }

  private open(bucket: Bucket): JournalStore {
    const ask = <T>(apply: (stale: boolean) => T) =>
      this.ask((stale) => {
        if (!this.data.buckets.has(nameOf(bucket))) throw new Error("stream not found");
        return apply(stale);
      });
    const segmentsIn = (files: Map<string, Uint8Array>): JournalStore["segments"] => ({
      write: (name, bytes) => this.ask(() => void files.set(name, bytes)),
      read: (name) => this.ask((stale) => (stale ? null : (files.get(name) ?? null))),
      list: () => this.ask(() => [...files.keys()]),
      remove: (name) => this.ask(() => void files.delete(name)),
    });
    return {
      id: bucket.id,
      patienceMs: 12_000,
      awaited: bucket.awaited,
      base: bucket.base,
      unsealed: bucket.unsealed,
      rewrite: (first, unsealed) => this.rewrite(bucket, first, unsealed),
      slots: this.nats.slots,
      read: (slot) => ask((stale) => bucket.slots.get(slot)?.[Number(stale)] ?? null),
      write: (slot, bytes, revision) =>
        ask(() => {
          const old = bucket.slots.get(slot)?.[0] ?? null;
          if ((old?.revision ?? 0) !== revision) throw new Error("wrong last sequence");
          bucket.slots.set(slot, [{ bytes, revision: ++bucket.revision }, old]);
          return bucket.revision;
        }),
      segments: segmentsIn(bucket.segments),
      history: segmentsIn(bucket.history),
      newestSnapshot: () => ask((stale) => bucket.snapshots[Number(stale)] ?? null),
      saveSnapshot: async (batch, chunks) => {
        const parts: Uint8Array[] = [];
        for await (const chunk of chunks) parts.push(chunk);
        await ask(() => {
          const all = [{ batch, bytes: Buffer.concat(parts) }, ...bucket.snapshots];
          bucket.snapshots = all.sort((a, b) => b.batch - a.batch).slice(0, 2);
        });
      },
    };
  }

  probe() {
    return new Promise<"active" | "nobody" | "silent">((resolve, reject) => {
      if (!this.nats.connections.has(this)) return reject(new Error("connection closed"));
      const active = [...this.nats.connections].filter(({ announced }) => announced);
      const answers = active.some(({ process }) => process.alive && !process.frozen);
      const { probesLost, scheduler, weather } = this.nats;
      const troubled = scheduler.random.chance(weather.odds);
      if (active.length === 0 || probesLost) this.process.after(1, () => resolve("nobody"));
      else if (answers && !troubled) this.process.after(1, () => resolve("active"));
      else this.process.after(TIMEOUT_MS, () => resolve("silent"));
    });
  }

  announce(answerAdmin: (request: string) => Promise<string>) {
    this.announced = true;
    this.answerAdmin = answerAdmin;
  }

  askActive(request: string) {
    return new Promise<string>((resolve, reject) => {
      const { connections, probesLost } = this.nats;
      const active = [...connections].find(({ announced }) => announced);
      const cancel = this.process.after(TIMEOUT_MS, () => reject(new Error("timeout")));
      if (probesLost || !connections.has(this)) return;
      active?.process.after(1, async () => {
        const reply = await active.answerAdmin?.(request);
        cancel();
        this.process.after(1, () => resolve(String(reply)));
      });
    });
  }

  async close() {
    this.drop();
  }

  drop() {
    if (this.nats.connections.delete(this)) {
      this.process.after(1, () => this.closing.resolve("the relay lost its connection to NATS"));
    }
  }

  private async rewrite(old: Bucket, first: StoredSnapshot, unsealed: number) {
    const { data } = this;
    const files = { revision: 0, slots: new Map(), snapshots: [first] };
    const fresh = { ...old, ...files, generation: old.generation + 1, base: first.batch, unsealed };
    await this.ask(() => {
      if (data.current !== nameOf(old)) throw new Error("another relay has replaced the store");
      data.current = nameOf(fresh);
      data.buckets.set(data.current, fresh);
      this.nats.scheduler.note("nats", `store ${old.id} is rewritten at batch ${first.batch}`);
    });
    await this.deleteReplaced(fresh);
    return this.open(fresh);
  }

  private deleteReplaced({ id, generation }: Bucket) {
    const { buckets } = this.data;
    return this.ask(() => {
      for (const [name, one] of buckets) {
        if (one.id === id && one.generation < generation) buckets.delete(name);
      }
    }).catch(() => {});
  }

  private current() {
    return this.data.buckets.get(this.data.current ?? "");
  }

  private nameNewStore(awaited: string[]) {
    const id = this.nats.scheduler.random.id();
    const files = {
      revision: 0,
      slots: new Map(),
      snapshots: [],
      segments: new Map(),
      history: new Map(),
    };
    const bucket = { id, awaited, generation: 0, base: 0, unsealed: this.nats.unsealed, ...files };
    this.data.current = nameOf(bucket);
    this.data.buckets.set(this.data.current, bucket);
    this.nats.scheduler.note("nats", `store ${id} is current, and awaits [${awaited}]`);
    if (this.data === this.nats.data) this.nats.renamed();
    return bucket;
  }

  /** One request. Whether it takes effect and whether the relay hears so are separate matters. */
  private ask<T>(apply: (stale: boolean) => T) {
    const { scheduler, weather, connections } = this.nats;
    const { random } = scheduler;
    const trouble = random.chance(weather.odds) ? random.pick(weather.troubles) : undefined;
    return new Promise<T>((resolve, reject) => {
      const fail = (ms: number, why: string) =>
        this.process.after(ms, () => reject(new Error(why)));
      if (!connections.has(this)) return void fail(0, "connection closed");
      if (this.nats.leaderless === "killed") return void fail(1, "no node of NATS takes writes");
      if (this.nats.leaderless === "frozen") return void fail(TIMEOUT_MS, "timeout");
      const timesOut = trouble === "lost" || trouble === "unanswered" || trouble === "late";
      if (timesOut) fail(TIMEOUT_MS, "timeout");
      if (trouble === "false conflict") fail(random.between(0.1, 6), "wrong last sequence");
      if (trouble === "lost" || (trouble === "false conflict" && random.chance(0.5))) return;

      const longestMs = trouble === "late" ? 6_000 : trouble === "slow" ? 1_500 : 2;
      scheduler.after(random.between(0.1, longestMs), () => {
        let answer: () => void;
        try {
          const value = apply(trouble === "stale");
          answer = () => resolve(value);
        } catch (error) {
          answer = () => reject(error);
        }
        if (timesOut || trouble === "false conflict") return;
        if (connections.has(this)) this.process.after(random.between(0.1, 2), answer);
        else fail(1, "connection closed");
      });
    });
  }
}
