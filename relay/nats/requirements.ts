import { DiscardPolicy, PersistMode, StorageType, type StreamConfig } from "@nats-io/jetstream";
import type { ServerInfo } from "@nats-io/transport-node";
import { BusError } from "../../packages/base/core/index.ts";
import { BATCH_BYTES } from "../journal/index.ts";
import { isAtLeast, OLDEST_EMBEDDED } from "../nats-server/index.ts";

// What the guarantees need of NATS, as far as NATS shows it to a client.

/** A batch, with room for its own header and NATS's. */
export const PAYLOAD_BYTES = BATCH_BYTES + 1024;

export function requireFitServer(server: ServerInfo, replicas: number): void {
  const { version, cluster, max_payload } = server;
  const floor = replicas > 1 ? "2.12.8" : "2.10.23";
  if (!isAtLeast(version, floor)) {
    const danger =
      replicas > 1 ? "with replicas it can let two writers win" : "it can lose acknowledged writes";
    throw new BusError(
      "invalid",
      `nats-server ${version} is too old: ${danger}. Use ${floor} or later`,
    );
  }
  if (replicas > 1 && !cluster) {
    throw new BusError(
      "invalid",
      `this nats-server is not in a cluster, so it cannot keep ${replicas} replicas. Leave out --replicas`,
    );
  }
  if (max_payload < PAYLOAD_BYTES) {
    throw new BusError(
      "invalid",
      `this nats-server takes messages of up to ${max_payload} bytes, too few for a full batch. Set its max_payload to 1MB`,
    );
  }
}

/** The relay makes its buckets, but an operator may have made one first, or changed it since. */
export function requireLastingStream(config: StreamConfig): void {
  const isCapped = config.max_bytes > 0 || config.max_msgs > 0;
  const faults = [
    config.storage !== StorageType.File && "is kept in memory",
    config.persist_mode === PersistMode.Async && "is written to disk only after it answers",
    (config.max_age > 0 || (isCapped && config.discard !== DiscardPolicy.New)) &&
      "drops what is old",
  ].filter((fault) => fault !== false);
  if (faults.length === 0) return;
  throw new BusError(
    "invalid",
    `the NATS stream ${config.name} ${faults.join(" and ")}, so it can lose claims. Change or delete it: the relay makes its own`,
  );
}

/** What an operator should know of an outside server, though it is no reason to refuse. */
export function cautionsAbout(server: ServerInfo, replicas: number): string[] {
  return [
    "NATS does not tell a client whether it syncs each write. Unless every node has " +
      "`sync_interval: always`, a power cut can give one claim to two threads",
    !isAtLeast(server.version, OLDEST_EMBEDDED) &&
      `before ${OLDEST_EMBEDDED}, NATS can lose a write in a power cut even when it syncs. Upgrade it`,
    !server.jetstream && "this nats-server has JetStream turned off, or has run out of disk space",
    replicas === 1 &&
      server.cluster !== undefined &&
      "with one replica the relay stops when that node does. Pass --replicas 3",
  ].filter((caution) => caution !== false);
}
