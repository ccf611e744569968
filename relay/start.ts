import { once } from "node:events";
import type { ListenAddress } from "../packages/base/protocol/transport.ts";
import { systemClock as clock } from "../packages/base/system/clock.ts";
import { deferred, ignore } from "../packages/base/system/deferred.ts";
import type { Log } from "../packages/base/system/log.ts";
import { Metrics } from "./admin/metrics.ts";
import { jsonPage, pagesOf } from "./admin/pages.ts";
import { serveAdmin } from "./admin/socket.ts";
import { reportForDuty } from "./admin/standby.ts";
import { DataDir } from "./auth/data-dir.ts";
import { tokenVerifier } from "./auth/tokens.ts";
import { finishRestore } from "./backup/restore.ts";
import type { Backend } from "./journal/backend.ts";
import { type ListenerOptions, listen } from "./link/listener.ts";
import type { NatsAccess } from "./nats/access.ts";
import { NatsSource } from "./nats/source.ts";
import { Relay } from "./relay.ts";

const STARTING = { role: "unavailable", writable: false };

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
    let pages: ListenerOptions["page"] = async () => jsonPage(503, STARTING);
    const listener = await listen({
      address,
      tls,
      relay: () => relay,
      page: (path) => pages(path),
    });
    cleanups.push(listener.close, () => nats.stop());
    const unfit = deferred<never>();
    let announced = false;
    const ready = (): void => {
      reportForDuty(running, registry, clock).then(() => {
        if (!announced) config.ready(listener.url);
        announced = true;
      }, unfit.reject);
    };
    const verify = tokenVerifier(registry.signingKey());
    const meter = new Metrics();
    const running: Relay = new Relay({ clock, log, registry, connect, verify, ready, meter });
    relay = running;
    pages = pagesOf(running, meter, clock);
    cleanups.push(() => running.stop());
    const serving = Promise.race([running.stopped, unfit.promise, aborted]);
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
