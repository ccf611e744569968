import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { WebSocket } from "ws";
import { freePort } from "../../support/ports.ts";
import type { Bench } from "../frame/bench.ts";
import type { Side } from "../frame/suite.ts";
import { forMs, IN_FLIGHT, inLanes, latency, perSecond, throughput } from "../measure/timing.ts";
import { type RelaySetUp, startNats, startScript } from "./servers.ts";

// What the hops and syncs alone allow: the same processes and libraries, doing nothing else.

const NAME = "floor: a relay that only writes each frame to NATS";
/** Less than the record of one claim takes. */
const CLAIM_BYTES = 200;

async function startBareRelay(bench: Bench, setUp: RelaySetUp = {}): Promise<string> {
  const { env, cluster } = await startNats(bench, setUp);
  const access = cluster && { servers: cluster.urls, token: cluster.token, replicas: 3 };
  const port = await freePort();
  await startScript(bench, new URL("bare-relay.ts", import.meta.url), {
    ...env,
    DATA: bench.directory(),
    PORT: String(port),
    NATS_ACCESS: JSON.stringify(access),
  });
  return `ws://127.0.0.1:${port}`;
}

export async function claimFloors(bench: Bench, setUp: RelaySetUp) {
  const socket = new WebSocket(await startBareRelay(bench, setUp));
  bench.defer(() => socket.terminate());
  await once(socket, "open");
  const write = (bytes: number) => {
    socket.send(Buffer.allocUnsafe(bytes).fill("x"));
    return once(socket, "message");
  };
  const cycleAll = async () => {
    await write(IN_FLIGHT * CLAIM_BYTES);
    await write(IN_FLIGHT);
  };
  return {
    claim: latency(NAME, () => write(CLAIM_BYTES)),
    /** The next holder can release only once it has heard, so each is a write of its own. */
    handOffs: throughput(NAME, () => write(CLAIM_BYTES), 1),
    /** At best all the lanes share one write to claim, and one to release. */
    cycles: {
      name: NAME,
      measure: (ms) => perSecond(async () => IN_FLIGHT * (await inLanes(1, forMs(ms), cycleAll))),
    },
  } satisfies Record<string, Side>;
}

/** From one client to another, through two bare local servers and the bare relay. */
export async function crossingFloor(bench: Bench): Promise<Side> {
  const RELAY = await startBareRelay(bench);
  const startBareHome = async () => {
    const DATA = bench.directory();
    await startScript(bench, new URL("bare-home.ts", import.meta.url), { DATA, RELAY });
    const client = connect(join(DATA, "socket"));
    bench.defer(() => client.destroy());
    await once(client, "connect");
    return client;
  };
  // The relay writes to its connections in this order, and ours serves the recipient first.
  const recipient = await startBareHome();
  const sender = await startBareHome();
  return latency(
    "floor: servers and a relay that only store and pass on",
    async () => {
      const answered = once(sender, "data");
      sender.write(bench.inputs.text());
      await once(recipient, "data");
      return { answered };
    },
    ({ answered }) => answered,
  );
}
