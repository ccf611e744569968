import { jetstreamManager } from "@nats-io/jetstream";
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
import * as z from "zod";
import { attempt, BusError, messageOf } from "../../packages/base/core/index.ts";
import { parseJson } from "../../packages/base/protocol/index.ts";
import { deferred, ignore, type Log } from "../../packages/base/system/index.ts";
import {
  type Backend,
  JOURNAL_FORMAT,
  type JournalStore,
  requireKnownFormat,
  type Slot,
  type StoredSnapshot,
} from "../journal/index.ts";
import { Buckets, bucketOf } from "./buckets.ts";
import { Nodes } from "./nodes.ts";
import { PAYLOAD_BYTES, requireFitServer } from "./requirements.ts";

const RING_SLOTS = 8192;
/** A whole lap of full batches. */
const STORE_BYTES = RING_SLOTS * PAYLOAD_BYTES;
/** Twice what the history of claims may grow to. */
const HISTORY_BYTES = 512 * 1024 * 1024;
const ROOT_BYTES = 4 * 1024 * 1024;
const TIMEOUT_MS = 2_000;
/** NATS elects a leader within 9 s, unless the vote is split. */
const ELECTION_MS = 12_000;
/** A lone server has no election to wait for. */
const HICCUP_MS = 3_000;
const ADMIN_TIMEOUT_MS = 8_000;
const PROBE_SUBJECT = "bus.relay.probe";
const ADMIN_SUBJECT = "bus.relay.admin";
const ROOT_BUCKET = "bus";
const CURRENT_STORE = "store";
/** More messages than any state has, so that a store with this many in the clear is rewritten at once. */
const UNCOUNTED = Number.MAX_SAFE_INTEGER;

/** The value of the key that says which store is current. */
const identity = z.object({
  format: z.number(),
  id: z.string(),
  slots: z.number(),
  awaited: z.array(z.string()),
  /** How often it has been rewritten. Each time it gets new buckets. */
  generation: z.number().default(0),
  base: z.number().default(0),
  /** Format 1 had all its mail in the clear. */
  unsealed: z.number().default(UNCOUNTED),
});
type Identity = z.infer<typeof identity>;

/** Says what a new store starts with, given the one that it replaces. */
type Begin = (old?: JournalStore) => Promise<{
  awaited: string[];
  snapshot: Iterable<Uint8Array>;
  segments: Map<string, Uint8Array>;
  history: Map<string, Uint8Array>;
  unsealed: number;
}>;

export function newStoreId(): string {
  return crypto.randomUUID().replaceAll("-", "").slice(0, 20);
}

function newIdentity(id: string, awaited: string[], unsealed: number): Identity {
  const format = JOURNAL_FORMAT;
  return { format, id, slots: RING_SLOTS, awaited, generation: 0, base: 0, unsealed };
}

function isUnanswered(error: unknown): boolean {
  return error instanceof RequestError && error.isNoResponders();
}

export async function connectNats(
  options: NodeConnectionOptions,
  replicas: number,
  log: Pick<Log, "warn"> = { warn: ignore },
): Promise<NatsBackend> {
  const servers = [options.servers ?? []].flat();
  const nodes = await Nodes.connect(servers, (server) =>
    connectNode({ ...options, servers: server }, replicas),
  );
  try {
    const { connection } = nodes;
    const server = connection.info;
    if (!server) throw new Error("NATS closed the connection");
    const manager = await jetstreamManager(connection, { timeout: TIMEOUT_MS, checkAPI: false });
    return new NatsBackend(nodes, server, new Buckets(manager, server, replicas), log);
  } catch (error) {
    await nodes.close();
    throw error;
  }
}

async function connectNode(
  options: NodeConnectionOptions,
  replicas: number,
): Promise<NatsConnection> {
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
    if (!connection.info) throw new Error("NATS closed the connection");
    requireFitServer(connection.info, replicas);
    return connection;
  } catch (error) {
    await connection.close();
    throw error;
  }
}

export class NatsBackend implements Backend {
  readonly closed: Promise<string>;
  /** A relay that is refused a subscription cannot answer probes, so it must not stay active. */
  private readonly refused = deferred<string>();
  private isProbeUnanswered = false;

  constructor(
    private readonly nodes: Nodes,
    readonly server: ServerInfo,
    private readonly buckets: Buckets,
    private readonly log: Pick<Log, "warn">,
  ) {
    this.closed = Promise.race([
      nodes.closed.then(() => "the relay lost its connection to NATS"),
      this.refused.promise,
    ]);
  }

  async openStore(known: string[]): Promise<JournalStore> {
    const root = await this.buckets.keys(ROOT_BUCKET, ROOT_BYTES);
    const entry = await root.get(CURRENT_STORE);
    if (!entry) {
      await root.create(CURRENT_STORE, JSON.stringify(newIdentity(newStoreId(), known, 0)));
      return this.openStore(known);
    }
    const current = parseJson(identity, entry.string(), "the store's identity");
    requireKnownFormat(current.format, "the store");
    const store = await this.open(current);
    // If it was rewritten meanwhile, opening it has made its deleted buckets again, empty.
    if ((await root.get(CURRENT_STORE))?.revision !== entry.revision) return this.openStore(known);
    if (current.generation > 0) await this.deleteReplaced(current);
    return store;
  }

  /**
   * Makes a store with this `id` current, unless it is already, whatever state the old one is in.
   * The old journal is sealed first, which stops a relay that still serves it.
   */
  async startOver(id: string, begin: Begin): Promise<void> {
    const root = await this.buckets.keys(ROOT_BUCKET, ROOT_BYTES);
    const entry = await root.get(CURRENT_STORE);
    const named = entry && attempt(() => identity.parse(entry.json()));
    if (named?.id === id) return;
    const old = named ? await this.open(named) : undefined;
    if (named) await this.buckets.seal(bucketOf(named));
    const { awaited, snapshot, segments, history, unsealed } = await begin(old);
    // A rewrite deletes the replaced store too, so one that has text in the clear makes it due.
    const fresh = newIdentity(id, awaited, named?.unsealed ? UNCOUNTED : unsealed);
    const store = await this.open(fresh);
    for (const [name, bytes] of segments) await store.segments.write(name, bytes);
    for (const [name, bytes] of history) await store.history.write(name, bytes);
    await store.saveSnapshot(0, ReadableStream.from(snapshot));
    await root.put(CURRENT_STORE, JSON.stringify(fresh), { previousSeq: entry?.revision ?? 0 });
  }

  async probe(): Promise<"active" | "nobody" | "silent"> {
    // The silence may be that of our own node.
    if (this.isProbeUnanswered) this.nodes.rotate();
    this.isProbeUnanswered = true;
    try {
      await this.nodes.connection.request(PROBE_SUBJECT, "", { timeout: TIMEOUT_MS });
      this.isProbeUnanswered = false;
      return "active";
    } catch (error) {
      if (isUnanswered(error)) {
        this.isProbeUnanswered = false;
        return "nobody";
      }
      if (error instanceof TimeoutError) return "silent";
      throw error;
    }
  }

  announce(answerAdmin: (request: string) => Promise<string>): void {
    const answering =
      (answer: (request: string) => Promise<string>) =>
      (error: Error | null, message: Msg): void => {
        if (error) return this.refused.resolve(error.message);
        // A reply that cannot be sent is the asker's timeout.
        answer(message.string())
          .then((reply) => message.respond(reply))
          .catch(ignore);
      };
    // As a queue group, so that just one of the connections gets each request.
    const queue = crypto.randomUUID();
    this.nodes.onEach((connection) => {
      connection.subscribe(PROBE_SUBJECT, { callback: answering(async () => "") });
      connection.subscribe(ADMIN_SUBJECT, { callback: answering(answerAdmin), queue });
    });
  }

  async askActive(request: string): Promise<string> {
    const options = { timeout: ADMIN_TIMEOUT_MS };
    return (await this.nodes.connection.request(ADMIN_SUBJECT, request, options)).string();
  }

  close(): Promise<void> {
    return this.nodes.close();
  }

  private async rewrite(
    old: Identity,
    first: StoredSnapshot,
    unsealed: number,
  ): Promise<JournalStore> {
    const generation = old.generation + 1;
    const fresh = { ...old, format: JOURNAL_FORMAT, generation, base: first.batch, unsealed };
    const root = await this.buckets.keys(ROOT_BUCKET, ROOT_BYTES);
    const entry = await root.get(CURRENT_STORE);
    if (!entry || bucketOf(identity.parse(entry.json())) !== bucketOf(old)) {
      throw new Error("another relay has replaced the store");
    }
    const store = await this.open(fresh);
    await store.saveSnapshot(first.batch, ReadableStream.from([first.bytes]));
    await root.put(CURRENT_STORE, JSON.stringify(fresh), { previousSeq: entry.revision });
    await this.deleteReplaced(fresh);
    return store;
  }

  /** Each start tries again, so the relay need not stop if this fails. */
  private async deleteReplaced(current: Identity): Promise<void> {
    await this.buckets.deleteReplaced(current).catch((error: unknown) => {
      const what = "cannot delete the store's old streams, which may have mail in the clear";
      this.log.warn({ why: messageOf(error), inUse: bucketOf(current) }, what);
    });
  }

  /** The journal is in a KV bucket, and its snapshots in an object store. */
  private async open(named: Identity): Promise<JournalStore> {
    const { id, slots, awaited, base, unsealed } = named;
    // One after the other, as each may be sized by the room that is left.
    const journal = await this.buckets.keys(bucketOf(named), STORE_BYTES);
    const snapshots = await this.buckets.snapshots(bucketOf(named), STORE_BYTES);
    let lastSlot: number | undefined;
    return {
      id,
      patienceMs: this.buckets.isReplicated ? ELECTION_MS : HICCUP_MS,
      slots,
      awaited,
      base,
      unsealed,
      // They hold no mail, so they stay where they are when the store is rewritten.
      segments: this.buckets.segments(`bus-${id}-boards`, STORE_BYTES),
      history: this.buckets.segments(`bus-${id}-history`, HISTORY_BYTES),
      async read(slot: number): Promise<Slot | null> {
        const entry = await journal.get(String(slot));
        return entry && { bytes: entry.value, revision: entry.revision };
      },
      // This is `update`, but it takes revision 0 too. After a timeout `create` would wait for a
      // read as well, and it would overwrite a deleted key.
      write: (slot: number, bytes: Uint8Array, revision: number): Promise<number> => {
        // The last try has failed or is slow, which may be the fault of its node.
        if (slot === lastSlot) this.nodes.rotate();
        lastSlot = slot;
        const options = { previousSeq: revision };
        return journal.put(String(slot), bytes, options).catch(explainWriteFailure);
      },
      newestSnapshot: snapshots.newest.bind(snapshots),
      saveSnapshot: snapshots.save.bind(snapshots),
      rewrite: this.rewrite.bind(this, named),
    };
  }
}

/** The library says "jetstream is not enabled" of a bucket that has no leader, or is gone. */
function explainWriteFailure(error: unknown): never {
  const isLeaderless = error instanceof Error && isUnanswered(error.cause);
  throw isLeaderless ? new Error("no node of NATS takes writes") : error;
}
