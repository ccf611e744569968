import { join } from "node:path";
import type { NodeConnectionOptions } from "@nats-io/transport-node";
import { BusError } from "../packages/core/errors.ts";
import type { ListenAddress } from "../packages/protocol/transport.ts";
import { systemClock } from "../packages/system/clock.ts";
import { tryLock } from "../packages/system/lock.ts";
import type { Log } from "../packages/system/log.ts";
import { serveAdmin } from "./admin-socket.ts";
import type { Backend } from "./backend.ts";
import { DataDir } from "./data-dir.ts";
import { type ListenerOptions, listen } from "./listener.ts";
import { connectNats } from "./nats/backend.ts";
import { type EmbeddedNats, startEmbeddedNats } from "./nats-server/embedded.ts";
import { Relay } from "./relay.ts";
import { tokenVerifier } from "./tokens.ts";

export interface RelayConfig {
  dataDir: string;
  address: ListenAddress;
  tls: ListenerOptions["tls"];
  /** An outside cluster. Without one the relay runs its own nats-server. */
  nats: NodeConnectionOptions | undefined;
  replicas: number;
  log: Log;
  progress(line: string): void;
  /** Called once, when the relay serves or stands by. */
  ready(url: string): void;
}

/** Runs a relay, and all that it needs, until `signal` aborts. */
export async function runRelay(config: RelayConfig, signal: AbortSignal): Promise<void> {
  const { dataDir, address, tls, replicas, log, progress } = config;
  const registry = new DataDir(dataDir);
  const lock = tryLock(join(dataDir, "relay.lock"));
  if (!lock) throw new BusError("conflict", `a relay is already running on ${dataDir}`);
  const cleanups: (() => unknown)[] = [(): void => lock.release()];

  let embedded: EmbeddedNats | undefined;
  const connect = async (): Promise<Backend> => {
    if (config.nats) return connectNats(config.nats, replicas);
    if (!embedded) {
      embedded = await startEmbeddedNats({ dataDir, progress });
      embedded.exited.then((why) => {
        embedded = undefined;
        if (!signal.aborted) log.error({ why }, "nats-server exited, and will be started again");
      });
    }
    return connectNats({ servers: embedded.url, token: embedded.token }, 1);
  };

  try {
    let relay: Relay | undefined;
    const listener = await listen({ address, tls, relay: () => relay });
    cleanups.push(listener.close, () => embedded?.stop());
    let announced = false;
    const ready = (): void => {
      if (!announced) config.ready(listener.url);
      announced = true;
    };
    const verify = tokenVerifier(registry.signingKey());
    const running = new Relay({ clock: systemClock, log, registry, connect, verify, ready });
    relay = running;
    cleanups.push(() => running.stop());
    const aborted = new Promise((resolve) =>
      signal.aborted ? resolve(undefined) : signal.addEventListener("abort", resolve),
    );
    const serving = Promise.race([running.stopped, aborted]);
    serving.catch(() => undefined);
    const admin = await serveAdmin(dataDir, running);
    cleanups.push(() => admin.close());
    await serving;
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}
