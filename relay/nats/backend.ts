import { jetstreamManager } from "@nats-io/jetstream";
import type { KV } from "@nats-io/kv";
import {
  AuthorizationError,
  connect,
  type Msg,
  type NatsConnection,
  type NodeConnectionOptions,
  RequestError,
  type ServerInfo,
  TimeoutError,
} from "@nats-io/transport-node";
import { z } from "zod";
import { attempt, BusError, messageOf } from "../../packages/base/core/errors.ts";
import { parseJson } from "../../packages/base/protocol/parse.ts";
import { deferred, ignore } from "../../packages/base/system/deferred.ts";
import type { Backend } from "../journal/backend.ts";
import { JOURNAL_FORMAT, requireKnownFormat } from "../journal/format.ts";
import type { Store } from "../journal/store.ts";
import { Buckets } from "./buckets.ts";
import { PAYLOAD_BYTES, requireFitServer } from "./requirements.ts";
import { NatsStore } from "./store.ts";
import { Writer } from "./writer.ts";

const RING_SLOTS = 8192;
/** A whole lap of full batches. */
const STORE_BYTES = RING_SLOTS * PAYLOAD_BYTES;
const ROOT_BYTES = 4 * 1024 * 1024;
const TIMEOUT_MS = 2_000;
const PROBE_TIMEOUT_MS = 1_000;
const ADMIN_TIMEOUT_MS = 8_000;
const PROBE_SUBJECT = "bus.relay.probe";
const ADMIN_SUBJECT = "bus.relay.admin";
const ROOT_BUCKET = "bus";
const CURRENT_STORE = "store";

const identity = z.object({
  format: z.number(),
  id: z.string(),
  slots: z.number(),
  awaited: z.array(z.string()),
});

/** What a new store starts with. */
export interface Beginning {
  awaited: string[];
  snapshot: Iterable<Uint8Array>;
}

export function newStoreId(): string {
  return crypto.randomUUID().replaceAll("-", "").slice(0, 20);
}

function bucketOf({ id }: { id: string }): string {
  return `bus-${id}`;
}

export async function connectNats(
  options: NodeConnectionOptions,
  replicas: number,
): Promise<NatsBackend> {
  // No reconnecting: a buffered write must never land on a store that was swapped meanwhile.
  const settings = {
    name: "bus relay",
    reconnect: false,
    timeout: TIMEOUT_MS,
    noAsyncTraces: true,
    pingInterval: 2_000,
  };
  const connection = await connect({ ...options, ...settings }).catch((error: unknown) => {
    if (!(error instanceof AuthorizationError)) {
      throw new Error(`NATS cannot be reached (${messageOf(error)})`);
    }
    throw new BusError("unauthorized", "NATS refused the relay's credentials");
  });
  try {
    const server = connection.info;
    if (!server) throw new Error("NATS closed the connection");
    requireFitServer(server, replicas);
    const manager = await jetstreamManager(connection, { timeout: TIMEOUT_MS, checkAPI: false });
    const buckets = new Buckets(manager, server, replicas);
    const connectEach = (): Promise<NatsBackend>[] =>
      [options.servers ?? []]
        .flat()
        .map((only) => connectNats({ ...options, servers: only }, replicas));
    return new NatsBackend(connection, server, buckets, connectEach);
  } catch (error) {
    await connection.close();
    throw error;
  }
}

export class NatsBackend implements Backend {
  readonly closed: Promise<string>;
  /** A relay that may not hear the probes of its standby would be taken for dead. */
  private readonly unheard = deferred<string>();

  constructor(
    private readonly connection: NatsConnection,
    readonly server: ServerInfo,
    private readonly buckets: Buckets,
    /** Connects to each of the nodes that were named. */
    private readonly connectEach: () => Promise<NatsBackend>[],
  ) {
    this.closed = Promise.race([
      connection.closed().then(() => "the relay lost its connection to NATS"),
      this.unheard.promise,
    ]);
  }

  async openStore(known: string[]): Promise<Store> {
    const root = await this.buckets.keys(ROOT_BUCKET, ROOT_BYTES);
    const entry = await root.get(CURRENT_STORE);
    if (!entry) {
      await this.nameNewStore(root, known);
      return this.openStore(known);
    }
    const current = parseJson(identity, entry.string(), "the store's identity");
    requireKnownFormat(current.format, "the store");
    return this.open(current);
  }

  /** Any other node only passes writes on to the journal's leader, and its answers back. */
  async connectNearer(store: Store): Promise<NatsBackend | undefined> {
    const leader = await this.buckets.leaderOf(bucketOf(store));
    if (!leader || leader === this.server.server_name) return undefined;
    let found = false;
    const tries = this.connectEach().map(async (connecting) => {
      const backend = await connecting;
      if (found || backend.server.server_name !== leader) {
        await backend.close();
        throw new Error("it is not the leader");
      }
      found = true;
      return backend;
    });
    return Promise.any(tries).catch(() => undefined);
  }

  /**
   * Makes a store with this `id` current, unless it is already, whatever state the old one is in.
   * The old journal is sealed first, which stops a relay that still serves it.
   */
  async startOver(
    id: string,
    begin: (old: Store | undefined) => Promise<Beginning>,
  ): Promise<void> {
    const root = await this.buckets.keys(ROOT_BUCKET, ROOT_BYTES);
    const entry = await root.get(CURRENT_STORE);
    const named =
      entry && attempt(() => parseJson(identity, entry.string(), "the store's identity"));
    if (named?.id === id) return;
    const old = named ? await this.open(named) : undefined;
    if (old) await this.buckets.seal(bucketOf(old));
    const { awaited, snapshot } = await begin(old);
    const fresh = { format: JOURNAL_FORMAT, id, slots: RING_SLOTS, awaited };
    await (await this.open(fresh)).saveSnapshot(0, ReadableStream.from(snapshot));
    await root.put(CURRENT_STORE, JSON.stringify(fresh), { previousSeq: entry?.revision ?? 0 });
  }

  async probe(): Promise<"active" | "nobody" | "silent"> {
    try {
      await this.connection.request(PROBE_SUBJECT, "", { timeout: PROBE_TIMEOUT_MS });
      return "active";
    } catch (error) {
      if (error instanceof RequestError && error.isNoResponders()) return "nobody";
      if (error instanceof TimeoutError) return "silent";
      throw error;
    }
  }

  announce(answerAdmin: (request: string) => Promise<string>): void {
    const serve = (subject: string, answer: (request: string) => Promise<string>): void => {
      const callback = (error: Error | null, message: Msg): void => {
        if (error) return this.unheard.resolve(error.message);
        // A reply that cannot be sent is the asker's timeout.
        answer(message.string())
          .then((reply) => message.respond(reply))
          .catch(ignore);
      };
      this.connection.subscribe(subject, { callback });
    };
    serve(PROBE_SUBJECT, async () => "");
    serve(ADMIN_SUBJECT, answerAdmin);
  }

  async askActive(request: string): Promise<string> {
    return (
      await this.connection.request(ADMIN_SUBJECT, request, { timeout: ADMIN_TIMEOUT_MS })
    ).string();
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async open(named: z.infer<typeof identity>): Promise<Store> {
    const bucket = bucketOf(named);
    // One after the other, as each may be sized by the room that is left.
    const journal = await this.buckets.keys(bucket, STORE_BYTES);
    const snapshots = await this.buckets.snapshots(bucket, STORE_BYTES);
    return new NatsStore(
      named,
      journal,
      new Writer(this.connection, bucket, TIMEOUT_MS),
      snapshots,
    );
  }

  private async nameNewStore(root: KV, awaited: string[]): Promise<void> {
    const id = newStoreId();
    const value = JSON.stringify({ format: JOURNAL_FORMAT, id, slots: RING_SLOTS, awaited });
    await root.put(CURRENT_STORE, value, { previousSeq: 0 });
  }
}
