import { once } from "node:events";
import type { ListenAddress } from "../packages/protocol/transport.ts";
import { systemClock } from "../packages/system/clock.ts";
import { ignore } from "../packages/system/deferred.ts";
import type { Log } from "../packages/system/log.ts";
import { serveAdmin } from "./admin-socket.ts";
import type { Backend } from "./backend.ts";
import { finishRestore } from "./backup/restore.ts";
import { DataDir } from "./data-dir.ts";
import { type ListenerOptions, listen } from "./listener.ts";
import type { NatsAccess } from "./nats-access.ts";
import { NatsSource } from "./nats-source.ts";
import { Relay } from "./relay.ts";
import { tokenVerifier } from "./tokens.ts";

export interface RelayConfig {
  dataDir: string;
  address: ListenAddress;
  tls: ListenerOptions["tls"];
  /** An outside cluster. Without one the relay runs its own nats-server. */
  nats: NatsAccess | undefined;
  log: Log;
  /** Called once, when the relay serves or stands by. */
  ready(url: string): void;
}

/** Runs a relay, and all that it needs, until `signal` aborts. */
export async function runRelay(config: RelayConfig, signal: AbortSignal): Promise<void> {
  const { dataDir, address, tls, log } = config;
  const aborted = signal.aborted ? Promise.resolve() : once(signal, "abort");
  const registry = new DataDir(dataDir);
  const lock = registry.lock("Give a second one another --data");
  const nats = new NatsSource(dataDir, config.nats, log);
  const cleanups: (() => unknown)[] = [(): void => lock.release()];

  const connect = async (): Promise<Backend> => {
    const backend = await nats.connect();
    try {
      await finishRestore(registry, backend, log);
      return backend;
    } catch (error) {
      await backend.close();
      throw error;
    }
  };

  try {
    let relay: Relay | undefined;
    const listener = await listen({ address, tls, relay: () => relay });
    cleanups.push(listener.close, () => nats.stop());
    let announced = false;
    const ready = (): void => {
      if (!announced) config.ready(listener.url);
      announced = true;
    };
    const verify = tokenVerifier(registry.signingKey());
    const running = new Relay({ clock: systemClock, log, registry, connect, verify, ready });
    relay = running;
    cleanups.push(() => running.stop());
    const serving = Promise.race([running.stopped, aborted]);
    serving.catch(ignore);
    const admin = await serveAdmin(dataDir, running, () => nats.access);
    cleanups.push(() => admin.close());
    await serving;
    log.info({}, "draining");
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
  log.info({}, "stopped");
}
