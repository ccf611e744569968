import type { EventEmitter } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Bench } from "../frame/bench.ts";
import { npmPeers } from "./install.ts";

export interface TxnReply {
  succeeded?: boolean;
}

export interface DeleteReply {
  deleted?: string;
}

export interface WatchReply {
  canceled?: boolean;
  events?: { type?: number; kv: { key: Buffer } }[];
}

export interface EtcdRpc {
  grant(request: { TTL: number }): Promise<{ ID: string }>;
  txn(request: object): Promise<TxnReply>;
  put(request: { key: Buffer; lease: string }): Promise<unknown>;
  remove(request: { key: Buffer }): Promise<DeleteReply>;
  lock(request: { name: Buffer; lease: string }): Promise<{ key: Buffer }>;
  unlock(request: { key: Buffer }): Promise<unknown>;
  watch(): EventEmitter & { write(request: object): void; cancel(): void };
}

/** Bare gRPC calls, without the retry and namespace layers that the etcd3 package adds. */
export async function connectGrpc(bench: Bench, address: string): Promise<EtcdRpc> {
  const require = await npmPeers();
  const grpc = require("@grpc/grpc-js");
  const files = [
    require.resolve("etcd3/proto/rpc.proto"),
    fileURLToPath(new URL("etcd-lock.proto", import.meta.url)),
  ];
  const options = { keepCase: true, longs: String };
  const { etcdserverpb, v3lockpb } = grpc.loadPackageDefinition(
    require("@grpc/proto-loader").loadSync(files, options),
  );
  const [kv, leases, watches, locks] = [
    etcdserverpb.KV,
    etcdserverpb.Lease,
    etcdserverpb.Watch,
    v3lockpb.Lock,
  ].map((Service) => {
    const client = new Service(address, grpc.credentials.createInsecure(), {
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
      "grpc.enable_retries": 0,
    });
    bench.defer(() => client.close());
    return client;
  });
  return {
    grant: promisify(leases.LeaseGrant).bind(leases),
    txn: promisify(kv.Txn).bind(kv),
    put: promisify(kv.Put).bind(kv),
    remove: promisify(kv.DeleteRange).bind(kv),
    lock: promisify(locks.Lock).bind(locks),
    unlock: promisify(locks.Unlock).bind(locks),
    watch: () => watches.Watch(),
  };
}
