import { once } from "node:events";
import { messageOf } from "../packages/base/core/index.ts";
import { formatListen, type ListenAddress } from "../packages/base/protocol/index.ts";
import { systemClock as clock, deferred, type Log } from "../packages/base/system/index.ts";
import { answerOperator, Metrics, pagesOf, serveAdmin } from "./admin/index.ts";
import { DataDir, DirectoryKeyring } from "./auth/index.ts";
import { finishRestore } from "./backup/index.ts";
import { BATCH_BYTES, type Backend } from "./journal/index.ts";
import { guessUrls, listen, type TlsIdentity } from "./link/index.ts";
import { type NatsAccess, NatsSource } from "./nats/index.ts";
import { Relay } from "./relay.ts";

export interface StartOptions {
  address: ListenAddress;
  /** With "own", the relay makes its certificate. */
  tls: TlsIdentity | "own" | undefined;
  /** Where servers reach it, if the operator has said. */
  urls: string[] | undefined;
  dataDir: string;
  /** An outside cluster. Without one the relay runs its own nats-server. */
  nats: NatsAccess | undefined;
  keepHistoryMs: number | undefined;
  log: Log;
  /** Called once, when the relay serves or stands by. */
  ready(url: string): void;
}

/** Runs a relay, and all that it needs, until `signal` aborts. */
export async function runRelay(config: StartOptions, signal: AbortSignal): Promise<void> {
  const { dataDir, tls, log } = config;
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
    const keys = new DirectoryKeyring(registry);
    const [scheme, isPinned] = [tls ? "wss" : "ws", tls === "own"] as const;
    const urls = (): string[] =>
      config.urls ?? guessUrls(scheme, listener.address, tls === "own" ? undefined : tls?.cert);
    const relay: Relay = new Relay({
      clock,
      log,
      registry,
      metrics,
      batchBytes: BATCH_BYTES,
      keepHistoryMs: config.keepHistoryMs,
      connect,
      keys,
      urls,
      ready: ready.resolve,
    });
    const pages = pagesOf(relay, metrics, clock);
    const identity = tls === "own" ? await keys.certificate() : tls;
    const listener = await listen(config.address, identity, pages, (socket) =>
      relay.accept(socket),
    );
    if (isPinned) followKeys(keys, listener.present, log);
    cleanups.push(
      listener.close,
      () => nats.stop(),
      () => relay.stop(),
    );
    const admin = await serveAdmin(dataDir, (text) =>
      answerOperator(text, relay.backend, {
        store: nats.access ?? null,
        address: { urls: urls(), isPinned },
      }),
    );
    cleanups.push(() => admin.close());
    void ready.promise.then(() => config.ready(`${scheme}://${formatListen(listener.address)}`));
    await Promise.race([relay.run(), aborted]);
    log.info({}, "draining");
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
  log.info({}, "stopped");
}

/** Presents a new certificate whenever the signing key is replaced. */
function followKeys(keys: DirectoryKeyring, present: (tls: TlsIdentity) => void, log: Log): void {
  keys.changed.on((id) => {
    keys
      .certificate()
      .then((made) => id === keys.id && present(made))
      .catch((error: unknown) => log.error({ why: messageOf(error) }, "cannot make a certificate"));
  });
}
