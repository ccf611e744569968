import { once } from "node:events";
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

export async function startBareRelay(bench: Bench, setUp: RelaySetUp = {}): Promise<string> {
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
