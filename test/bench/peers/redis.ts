import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { freePort } from "../../support/ports.ts";
import type { Bench } from "../frame/bench.ts";
import type { Locker } from "../measure/locks.ts";
import type { QueueService } from "../measure/queues.ts";
import { type Disk, onDisk } from "../measure/slow-sync.ts";
import { bullMq } from "./bullmq.ts";
import { findRedis, npmPeers } from "./install.ts";

const TTL_MS = 60_000;
const RELEASE_IF_OWNER =
  "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0";

export interface Redis {
  /** It refuses a held key, so it has no part in hand-offs. */
  locker: Locker;
  bullMq: QueueService;
  bullMqInBulk: QueueService;
}

/** Redis that syncs before it answers, and spends nothing on snapshots or log rewrites. */
export async function startRedis(bench: Bench, disk: Disk = {}): Promise<Redis> {
  const { command, version } = await findRedis();
  const { Redis: Client } = (await npmPeers())("ioredis");
  const address = { host: "127.0.0.1", port: await freePort() };
  const server = bench.spawn(
    onDisk(disk, [
      ...command,
      ...["--bind", address.host, "--port", String(address.port), "--dir", bench.directory()],
      ...["--appendonly", "yes", "--appendfsync", "always"],
      ...["--save", "", "--auto-aof-rewrite-percentage", "0"],
    ]),
  );
  await server.ready(async () => {
    const socket = connect(address);
    await once(socket, "connect");
    socket.destroy();
  });
  // Without auto-pipelining, which measures slower here and for BullMQ.
  const client = new Client(address);
  bench.defer(() => client.disconnect());
  const release = await client.script("LOAD", RELEASE_IF_OWNER);
  const label = `Redis ${version} (appendfsync always)`;
  return {
    locker: {
      name: `${label}, SET NX + Lua`,
      async claim(key, lane) {
        assert(
          (await client.set(key, lane, "PX", TTL_MS, "NX")) === "OK",
          "Redis refused the claim",
        );
        return async () =>
          assert((await client.evalsha(release, 1, key, lane)) === 1, "Redis released nothing");
      },
    },
    bullMq: await bullMq(bench, label, address),
    bullMqInBulk: await bullMq(bench, label, address, true),
  };
}
