import { JetStreamApiError, type JetStreamManager } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import { Objm, setSha256Backend } from "@nats-io/obj";
import type { ServerInfo } from "@nats-io/transport-node";
import { BusError } from "../../packages/base/core/index.ts";
import { requireFitServer, requireLastingStream } from "./requirements.ts";
import { SegmentBucket } from "./segments.ts";
import { SnapshotStore } from "./snapshots.ts";

const MEBIBYTE = 1024 * 1024;
/** Of an account's storage. The journals and snapshots of two stores fit, as a restore needs. */
const FRACTION_PER_STREAM = 1 / 5;
const SIZE_REQUIRED = 10113;
const NO_ROOM = 10047;

const STORE_STREAM = /^(?:KV|OBJ)_bus-([0-9a-f]{20})(?:-(\d+))?$/;

interface Generation {
  id: string;
  generation: number;
}

/** The name of a store's journal, and of its snapshots. */
export function bucketOf({ id, generation }: Generation): string {
  return generation === 0 ? `bus-${id}` : `bus-${id}-${generation}`;
}

type Create<T> = (settings: { replicas: number; max_bytes?: number }) => Promise<T>;

/** Opens the relay's buckets, making those that are missing and checking those that are not. */
export class Buckets {
  constructor(
    private readonly manager: JetStreamManager,
    private readonly server: ServerInfo,
    /** Rises to that of any bucket that is opened, so a new store is never weaker than the last. */
    private replicas: number,
  ) {}

  get isReplicated(): boolean {
    return this.replicas > 1;
  }

  keys(name: string, mostBytes: number): Promise<KV> {
    const kvm = new Kvm(this.manager.jetstream());
    // Without direct reads only the leader answers, which is rarely behind.
    return this.open(`KV_${name}`, mostBytes, (settings) =>
      kvm.create(name, { history: 1, allow_direct: false, ...settings }),
    );
  }

  async snapshots(name: string, mostBytes: number): Promise<SnapshotStore> {
    // The library's own hash is in JavaScript, and would be most of the work of a snapshot.
    setSha256Backend("native");
    const objm = new Objm(this.manager.jetstream());
    const objects = await this.open(`OBJ_${name}`, mostBytes, (settings) =>
      objm.create(name, settings),
    );
    return new SnapshotStore(name, objects, this.manager.streams);
  }

  segments(name: string, mostBytes: number): SegmentBucket {
    return new SegmentBucket(name, () => this.keys(name, mostBytes), this.manager.streams);
  }

  /** Nobody can write to these keys again. */
  async seal(name: string): Promise<void> {
    const { config } = await this.manager.streams.info(`KV_${name}`);
    config.sealed = true;
    await this.manager.streams.update(config.name, config);
  }

  /** Deletes the earlier generations of a store, and the stores that a restore has sealed. */
  async deleteReplaced(current: Generation): Promise<void> {
    const { streams } = this.manager;
    const found: (Generation & { name: string; sealed: boolean })[] = [];
    for await (const { config } of streams.list()) {
      const [name, id, generation = 0] = STORE_STREAM.exec(config.name) ?? [];
      if (name && id)
        found.push({ name, id, generation: Number(generation), sealed: config.sealed });
    }
    const isReplaced = ({ id, generation }: Generation): boolean =>
      id === current.id
        ? generation < current.generation
        : found.some((one) => one.id === id && one.sealed);
    // A sealed stream goes last, as it is what marks the others of its store.
    const replaced = found.filter(isReplaced).sort((a, b) => Number(a.sealed) - Number(b.sealed));
    for (const { name } of replaced) await streams.delete(name);
  }

  private async open<T>(stream: string, mostBytes: number, create: Create<T>): Promise<T> {
    const { streams } = this.manager;
    const bucket =
      (await unlessRefused(SIZE_REQUIRED, create({ replicas: this.replicas }))) ??
      (await this.createSized(mostBytes, create));
    const { config } = await streams.info(stream);
    requireLastingStream(config);
    this.replicas = Math.max(this.replicas, config.num_replicas);
    requireFitServer(this.server, this.replicas);
    if (config.num_replicas < this.replicas) {
      await streams.update(stream, { num_replicas: this.replicas });
    }
    return bucket;
  }

  /** For an account that demands a size: as much of `mostBytes` as it and the disks can spare. */
  private async createSized<T>(mostBytes: number, create: Create<T>): Promise<T> {
    const { replicas } = this;
    const account = await this.manager.getAccountInfo();
    const tier = account.tiers?.[`R${replicas}`];
    const { max_storage, storage_max_stream_bytes } = (tier ?? account).limits;
    // An account without tiers is charged for each replica.
    const fraction = (max_storage * FRACTION_PER_STREAM) / (tier ? 1 : replicas);
    const limits = [mostBytes, fraction, storage_max_stream_bytes].filter((limit) => limit > 0);
    for (let bytes = Math.min(...limits); bytes >= MEBIBYTE; bytes /= 2) {
      const bucket = await unlessRefused(
        NO_ROOM,
        create({ replicas, max_bytes: Math.floor(bytes) }),
      );
      if (bucket) return bucket;
    }
    throw new BusError(
      "invalid",
      "this NATS account demands a size for each stream, and has no room for one more. Raise its limits, or delete the streams of the relay's old stores",
    );
  }
}

function unlessRefused<T>(code: number, request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (error instanceof JetStreamApiError && error.code === code) return undefined;
    throw error;
  });
}
