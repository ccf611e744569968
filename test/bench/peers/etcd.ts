import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { freePort } from "../../support/ports.ts";
import type { Bench } from "../frame/bench.ts";
import type { Side } from "../frame/suite.ts";
import { atDistance, type Distance } from "../measure/distance.ts";
import { CONTENDERS } from "../measure/locks.ts";
import { type Disk, onDisk } from "../measure/slow-sync.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import { buildEtcdClient, findEtcd } from "./install.ts";

const Status = z.object({ header: z.object({ member_id: z.string() }), leader: z.string() });

/** Each is measured by etcd's own client, in `etcd-client.go`. */
export interface Etcd {
  cycles: Side;
  oneCaller: Side;
  mutexHandOffs: Side;
  queueHandOffs: Side;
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

type Options = Disk & Distance & { nodes?: 1 | 3; oneThread?: boolean };

/** etcd with its defaults, under which it syncs its log before it answers. */
async function startMembers(bench: Bench, options: Options) {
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
  const servers = members.map(({ name, client, peer }) => {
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
    return { address: client, ...bench.spawn(onDisk(options, argv), { env }) };
  });
  const [first] = servers;
  assert(first);
  const address = await first.ready(() => leaderAmong(members.map(({ client }) => client)));
  return { members: servers, address, version };
}

/** For how many milliseconds three nodes take no write, once their leader has had `signal`. */
export async function timeEtcdOutage(bench: Bench, signal: NodeJS.Signals): Promise<number> {
  const { members, address } = await startMembers(bench, { nodes: 3 });
  const leader = members.find((member) => member.address === address);
  const others = members.filter((member) => member !== leader).map((member) => member.address);
  const { child } = bench.spawn([await buildEtcdClient(), ...others]);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  child.stdin.write("outage 1 200\noutage 1 6000\n");
  await lines.next();
  await sleep(500);
  leader?.child.kill(signal);
  const ms = Number((await lines.next()).value);
  leader?.child.kill("SIGKILL");
  return ms;
}

export async function startEtcd(bench: Bench, options: Options = {}): Promise<Etcd> {
  const { members, address, version } = await startMembers(bench, options);
  // The leader's, which saves etcd a hop.
  const port = await atDistance(bench, Number(address.split(":")[1]), options);
  const { child } = bench.spawn([await buildEtcdClient(), `127.0.0.1:${port}`]);
  const rates = createInterface(child.stdout)[Symbol.asyncIterator]();
  const label = `etcd ${version} x${members.length}${options.oneThread ? " on one thread" : ""}`;
  const side = (how: string, work: string, lanes: number): Side => ({
    name: `${label}, ${how}`,
    async measure(ms) {
      child.stdin.write(`${work} ${lanes} ${ms}\n`);
      return { value: Number((await rates.next()).value) };
    },
  });
  return {
    cycles: side("bare transactions", "cycles", IN_FLIGHT),
    oneCaller: side("bare transactions", "cycles", 1),
    mutexHandOffs: side("its mutex", "mutex-hand-offs", CONTENDERS),
    queueHandOffs: side("a queue on a standing watch", "queue-hand-offs", CONTENDERS),
  };
}
