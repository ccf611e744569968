import assert from "node:assert/strict";
import { z } from "zod";
import { freePort } from "../../support/ports.ts";
import type { Bench } from "../frame/bench.ts";
import type { Locker } from "../measure/locks.ts";
import { type Disk, onDisk } from "../measure/slow-sync.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import { connectGrpc } from "./etcd-grpc.ts";
import { lockRpc, stockLock, txnOverGrpc, txnOverHttp, watchQueue } from "./etcd-locks.ts";
import { findEtcd } from "./install.ts";

const LEASE_SECONDS = 4 * 3600;

const Status = z.object({ header: z.object({ member_id: z.string() }), leader: z.string() });

export interface Etcd {
  stock: Locker;
  /** Every way to take a free key, the stock lock included. */
  lockers: Locker[];
  /** The ways that wait in turn for a held key. */
  queues: Locker[];
}

async function leaderAmong(addresses: string[]): Promise<string> {
  for (const address of addresses) {
    const request = { method: "POST", body: "{}", signal: AbortSignal.timeout(2000) };
    const response = await fetch(`http://${address}/v3/maintenance/status`, request);
    const { header, leader } = Status.parse(await response.json());
    if (header.member_id === leader) return address;
  }
  throw new Error("no leader yet");
}

/** etcd with its defaults, under which it syncs its log before it answers. */
export async function startEtcd(
  bench: Bench,
  options: Disk & { nodes?: 1 | 3; oneThread?: boolean } = {},
): Promise<Etcd> {
  const { command, version } = await findEtcd();
  const members = await Promise.all(
    Array.from({ length: options.nodes ?? 1 }, async (_, index) => ({
      name: `node${index}`,
      client: `127.0.0.1:${await freePort()}`,
      peer: `http://127.0.0.1:${await freePort()}`,
    })),
  );
  const cluster = members.map(({ name, peer }) => `${name}=${peer}`).join(",");
  const env = { PATH: process.env.PATH, GOMAXPROCS: options.oneThread ? "1" : undefined };
  const [first] = members.map(({ name, client, peer }) => {
    const argv = [
      ...command,
      `--name=${name}`,
      `--data-dir=${bench.directory()}`,
      `--listen-client-urls=http://${client}`,
      `--advertise-client-urls=http://${client}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=${cluster}`,
      "--logger=zap",
      "--log-level=error",
    ];
    return bench.spawn(onDisk(options, argv), { env });
  });
  assert(first);
  const address = await first.ready(() => leaderAmong(members.map(({ client }) => client)));
  const rpc = await connectGrpc(bench, address);
  const leases = await Promise.all(
    Array.from({ length: IN_FLIGHT }, () => rpc.grant({ TTL: LEASE_SECONDS })),
  );
  const leaseOf = (lane: number) => leases[lane]?.ID ?? assert.fail(`no lease for lane ${lane}`);
  const label = `etcd ${version} x${members.length}${options.oneThread ? " on one thread" : ""}`;
  const session = { bench, label, address, rpc, leaseOf };
  const stock = await stockLock(session);
  return {
    stock,
    lockers: [stock, lockRpc(session), txnOverGrpc(session), txnOverHttp(session)],
    queues: [lockRpc(session), await watchQueue(session)],
  };
}
