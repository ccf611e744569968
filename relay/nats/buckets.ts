import type { JetStreamManager } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import { Objm } from "@nats-io/obj";
import type { ServerInfo } from "@nats-io/transport-node";
import { requireFitServer, requireLastingStream } from "./requirements.ts";
import { SnapshotStore } from "./snapshots.ts";
import { createSized } from "./stream-size.ts";

/** Opens the relay's buckets, making those that are missing and checking those that are not. */
export class Buckets {
  /** Only rises, so a relay that was given fewer never starts a store that is weaker than the last. */
  private replicas: number;

  constructor(
    private readonly manager: JetStreamManager,
    private readonly server: ServerInfo,
    replicas: number,
  ) {
    this.replicas = replicas;
  }

  async keys(name: string, mostBytes: number): Promise<KV> {
    const { manager, replicas } = this;
    const bucket = await createSized(manager, { replicas, mostBytes }, (size) =>
      // Without direct reads only the leader answers, which is rarely behind.
      new Kvm(manager.jetstream()).create(name, {
        history: 1,
        replicas,
        allow_direct: false,
        ...size,
      }),
    );
    await this.vet(`KV_${name}`);
    return bucket;
  }

  async snapshots(name: string, mostBytes: number): Promise<SnapshotStore> {
    const { manager, replicas } = this;
    const objects = await createSized(manager, { replicas, mostBytes }, (size) =>
      new Objm(manager.jetstream()).create(name, { replicas, ...size }),
    );
    await this.vet(`OBJ_${name}`);
    return new SnapshotStore(name, objects, manager.streams);
  }

  /** The name of the node that takes the writes to these keys. */
  async leaderOf(name: string): Promise<string | undefined> {
    return (await this.manager.streams.info(`KV_${name}`)).cluster?.leader;
  }

  /** Nobody can write to these keys again. */
  async seal(name: string): Promise<void> {
    const { config } = await this.manager.streams.info(`KV_${name}`);
    config.sealed = true;
    await this.manager.streams.update(config.name, config);
  }

  private async vet(stream: string): Promise<void> {
    const { streams } = this.manager;
    const { config } = await streams.info(stream);
    requireLastingStream(config);
    this.replicas = Math.max(this.replicas, config.num_replicas);
    requireFitServer(this.server, this.replicas);
    if (config.num_replicas < this.replicas) {
      await streams.update(stream, { num_replicas: this.replicas });
    }
  }
}
