import assert from "node:assert/strict";
import { once } from "node:events";
import { Pool } from "undici";
import type { Bench } from "../frame/bench.ts";
import type { Locker } from "../measure/locks.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import type { DeleteReply, EtcdRpc, TxnReply, WatchReply } from "./etcd-grpc.ts";
import { npmPeers } from "./install.ts";

// By number, since the HTTP gateway and the etcd3 package spell these names differently.
const EQUAL = 0;
const CREATE_REVISION = 1;
const DELETE_EVENT = 1;

export interface EtcdSession {
  bench: Bench;
  label: string;
  /** The leader's, which saves etcd a hop. */
  address: string;
  rpc: EtcdRpc;
  /** Each lane keeps one lease for the whole run. */
  leaseOf(lane: number): string;
}

/** What the etcd3 package gives its users: a lease for each lock, revoked to release it. */
export async function stockLock({ bench, label, address }: EtcdSession): Promise<Locker> {
  const { Etcd3 } = (await npmPeers())("etcd3");
  const client = new Etcd3({ hosts: address, grpcOptions: { "grpc.enable_http_proxy": 0 } });
  bench.defer(() => client.close());
  return {
    name: `${label}, stock lock`,
    async claim(key) {
      const lock = await client.lock(key).acquire();
      return () => lock.release();
    },
  };
}

export function lockRpc({ label, rpc, leaseOf }: EtcdSession): Locker {
  return {
    name: `${label}, Lock RPC`,
    async claim(name, lane) {
      const { key } = await rpc.lock({ name: Buffer.from(name), lease: leaseOf(lane) });
      assert(key.toString().startsWith(name), "etcd granted another lock");
      return () => rpc.unlock({ key });
    },
  };
}

interface Transport<Key> {
  encode(key: string): Key;
  txn(request: object): Promise<TxnReply>;
  remove(request: { key: Key }): Promise<DeleteReply>;
}

/** The least that etcd can do: create if absent, then delete without checking the owner. */
function txnLock<Key>(session: EtcdSession, over: string, transport: Transport<Key>): Locker {
  return {
    name: `${session.label}, txn over ${over}`,
    async claim(name, lane) {
      const key = transport.encode(name);
      const { succeeded } = await transport.txn({
        compare: [{ key, target: CREATE_REVISION, result: EQUAL, create_revision: "0" }],
        success: [{ request_put: { key, lease: session.leaseOf(lane) } }],
      });
      assert(succeeded, "etcd refused the claim");
      return async () => assertDeleted(await transport.remove({ key }));
    },
  };
}

function assertDeleted({ deleted }: DeleteReply): void {
  assert(deleted === "1", "etcd released nothing");
}

export function txnOverGrpc(session: EtcdSession): Locker {
  return txnLock(session, "gRPC", { ...session.rpc, encode: (key) => Buffer.from(key) });
}

export function txnOverHttp(session: EtcdSession): Locker {
  const pool = new Pool(`http://${session.address}`, { connections: IN_FLIGHT });
  session.bench.defer(() => pool.destroy());
  const post = (path: string) => async (request: object) => {
    const response = await pool.request({ method: "POST", path, body: JSON.stringify(request) });
    const text = await response.body.text();
    assert(response.statusCode === 200, text);
    return JSON.parse(text);
  };
  return txnLock(session, "HTTP", {
    encode: (key) => Buffer.from(key).toString("base64"),
    txn: post("/v3/kv/txn"),
    remove: post("/v3/kv/deleterange"),
  });
}

/**
 * Waiters put a key each, and the oldest key holds the lock. One watch, opened ahead and shared by
 * all of them, follows the order, which avoids the Lock RPC's read and new watch for every wait.
 */
export async function watchQueue({ bench, label, rpc, leaseOf }: EtcdSession): Promise<Locker> {
  const lines = new Map<string, Set<string>>();
  const waiting = new Map<string, { resolve(): void; reject(error: unknown): void }>();
  const watch = rpc.watch();
  bench.defer(() => watch.cancel());
  watch.on("error", (error) => {
    for (const waiter of waiting.values()) waiter.reject(error);
  });
  watch.on("data", ({ events = [] }: WatchReply) => {
    for (const { type, kv } of events) {
      const entry = kv.key.toString();
      const name = entry.slice(0, entry.lastIndexOf("/"));
      const line = lines.get(name) ?? new Set();
      if (type === DELETE_EVENT) line.delete(entry);
      else line.add(entry);
      const [first] = line;
      if (first === undefined) {
        lines.delete(name);
        continue;
      }
      lines.set(name, line);
      waiting.get(first)?.resolve();
      waiting.delete(first);
    }
  });
  watch.write({ create_request: { key: Buffer.from("queue/"), range_end: Buffer.from("queue0") } });
  const [created]: WatchReply[] = await once(watch, "data");
  assert(!created?.canceled, "etcd refused the watch");
  let tickets = 0;
  return {
    name: `${label}, queue on a standing watch`,
    async claim(name, lane) {
      const entry = `queue/${name}/${tickets++}`;
      const key = Buffer.from(entry);
      await new Promise<void>((resolve, reject) => {
        waiting.set(entry, { resolve, reject });
        rpc.put({ key, lease: leaseOf(lane) }).catch(reject);
      });
      return async () => assertDeleted(await rpc.remove({ key }));
    },
  };
}
