import { createPublicKey } from "node:crypto";
import { once } from "node:events";
import { systemClock as clock, deferred, type Log } from "../packages/base/system/index.ts";
import { answerOperator, Metrics, pagesOf, serveAdmin } from "./admin/index.ts";
import { DataDir, verifyToken } from "./auth/index.ts";
import { finishRestore } from "./backup/index.ts";
import { BATCH_BYTES, type Backend } from "./journal/index.ts";
import { listen, type Port } from "./link/index.ts";
import { type NatsAccess, NatsSource } from "./nats/index.ts";
import { Relay } from "./relay.ts";

export interface StartOptions extends Port {
  dataDir: string;
  /** An outside cluster. Without one the relay runs its own nats-server. */
  nats: NatsAccess | undefined;
  log: Log;
  /** Called once, when the relay serves or stands by. */
  ready(url: string): void;
}

/** Runs a relay, and all that it needs, until `signal` aborts. */
export async function runRelay(config: StartOptions, signal: AbortSignal): Promise<void> {
  const { dataDir, log } = config;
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
    const ready = deferred();
    const metrics = new Metrics();
    const publicKey = createPublicKey(registry.signingKey());
    const relay = new Relay({
      clock,
      log,
      registry,
      metrics,
      batchBytes: BATCH_BYTES,
      connect,
      verify: (token) => verifyToken(publicKey, token),
      ready: ready.resolve,
    });
    const pages = pagesOf(relay, metrics, clock);
    const listener = await listen(config, pages, (socket) => relay.accept(socket));
    cleanups.push(
      listener.close,
      () => nats.stop(),
      () => relay.stop(),
    );
    const admin = await serveAdmin(dataDir, (text) =>
      answerOperator(text, relay.backend, nats.access),
    );
    cleanups.push(() => admin.close());
    void ready.promise.then(() => config.ready(listener.url));
    await Promise.race([relay.run(), aborted]);
    log.info({}, "draining");
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
  log.info({}, "stopped");
}
