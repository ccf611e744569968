import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { Pool } from "undici";
import { freePort } from "../../support/ports.ts";
import type { Bench } from "../frame/bench.ts";
import type { Side } from "../frame/suite.ts";
import { atDistance } from "../measure/distance.ts";
import type { Disk } from "../measure/slow-sync.ts";
import { forMs, IN_FLIGHT, inLanes, latency, perSecond, throughput } from "../measure/timing.ts";
import { type RelaySetUp, startNats, startScript } from "./servers.ts";

// What the hops and syncs alone allow: the same processes and libraries, doing nothing else.

const SHARED = "floor: servers and a relay that only store and pass on";
const LOCAL = "floor: a server that only stores each frame in SQLite";
/** Less than the record of one claim takes. */
const CLAIM = "x".repeat(200);
const RELEASE = "!";

async function startBareRelay(bench: Bench, setUp: RelaySetUp, TO_ALL = ""): Promise<string> {
  const { env, cluster } = await startNats(bench, setUp);
  const access = cluster && { servers: cluster.urls, token: cluster.token, replicas: 3 };
  const port = await freePort();
  await startScript(bench, new URL("bare-relay.ts", import.meta.url), {
    ...env,
    DATA: bench.directory(),
    PORT: String(port),
    TO_ALL,
    NATS_ACCESS: JSON.stringify(access),
  });
  return `ws://127.0.0.1:${await atDistance(bench, port, setUp)}`;
}

async function startBareHome(bench: Bench, RELAY: string, disk: Disk = {}): Promise<Socket> {
  const DATA = bench.directory();
  await startScript(bench, new URL("bare-home.ts", import.meta.url), { DATA, RELAY }, disk);
  const client = connect(join(DATA, "socket"));
  bench.defer(() => client.destroy());
  await once(client, "connect");
  return client;
}

async function echo(client: Socket, text: string) {
  client.write(text);
  const [answer] = await once(client, "data");
  assert.equal(answer.length, text.length);
}

export async function floors(bench: Bench, setUp: RelaySetUp, shared: boolean) {
  const relay = shared ? await startBareRelay(bench, setUp) : "";
  const client = await startBareHome(bench, relay, setUp);
  const name = shared ? SHARED : LOCAL;
  const write = (text: string) => echo(client, text);
  /** At best the lanes of each server share one write to claim, and one to release. */
  const cycles = (lanes: number, clients = [client]): Side => {
    const each = lanes / clients.length;
    const cycle = (at: number) =>
      echo(clients[at], CLAIM.repeat(each)).then(() => echo(clients[at], RELEASE.repeat(each)));
    const rounds = (ms: number) => inLanes(clients.length, forMs(ms), cycle);
    return { name, measure: (ms) => perSecond(async () => each * (await rounds(ms))) };
  };
  return {
    cycles: cycles(IN_FLIGHT),
    overTwoServers: async () =>
      cycles(IN_FLIGHT, [client, await startBareHome(bench, relay, setUp)]),
    oneCaller: cycles(1),
    /** At best all the lanes share one write to add their tasks, or to finish them and take the next. */
    tasks: {
      name,
      measure(ms) {
        const texts = () => Array.from({ length: IN_FLIGHT }, () => bench.inputs.text()).join();
        const rounds = () => inLanes(1, forMs(ms), () => write(texts()));
        return perSecond(async () => IN_FLIGHT * (await rounds()));
      },
    } satisfies Side,
    /** The next holder can release only once it has heard, so each is a write of its own. */
    handOffs: throughput(name, () => write(CLAIM), 1),
  };
}

/** A request for each claim and each release, from the same HTTP client as ours. */
export async function floorOfHttp(bench: Bench): Promise<Side> {
  const PORT = String(await freePort());
  await startScript(bench, new URL("bare-http.ts", import.meta.url), {
    DATA: bench.directory(),
    PORT,
  });
  const pool = new Pool(`http://127.0.0.1:${PORT}`, { connections: IN_FLIGHT });
  bench.defer(() => pool.destroy());
  const post = async (body: string) =>
    assert.equal(await (await pool.request({ path: "/", method: "POST", body })).body.text(), body);
  const cycle = () => post(CLAIM).then(() => post(RELEASE));
  return throughput("floor: an HTTP server that only stores each body in SQLite", cycle);
}

export async function floorOfCrossing(bench: Bench): Promise<Side> {
  const relay = await startBareRelay(bench, {}, "yes");
  // The relay writes to its connections in this order, and ours serves the recipient first.
  const recipient = await startBareHome(bench, relay);
  const sender = await startBareHome(bench, relay);
  return latency(
    SHARED,
    async () => {
      const answered = once(sender, "data");
      sender.write(bench.inputs.text());
      await once(recipient, "data");
      return { answered };
    },
    ({ answered }) => answered,
  );
}
