import { setTimeout as sleep } from "node:timers/promises";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { currentStore, monitor, type NatsNode } from "../support/nats.ts";
import type { Deployment } from "./deployment.ts";

const BARE_WRITE_EVERY_MS = 20;
/** What we may add to an outage of NATS itself. */
const TARGET_MS = 1_000;

/** A fault that stays unrepaired while the clock runs. `node` is the one of NATS that it strikes. */
type Outage = (
  deployment: Deployment,
) => Promise<{ node?: NatsNode; begin(): unknown; repair(): unknown }>;
type Signal = "SIGKILL" | "SIGSTOP";

const signalRelay =
  (signal: Signal): Outage =>
  async (deployment) => {
    const relay = await deployment.activeRelay(10_000);
    if (!relay) throw new Error("no relay is active");
    return {
      begin: () => relay.child?.kill(signal),
      repair: () => relay.stop("SIGKILL").then(() => deployment.startRelay(relay)),
    };
  };

/** Strikes the node through which the relay writes, having made sure that it `leads` or does not. */
const signalNode =
  (signal: Signal, { leads }: { leads: boolean }): Outage =>
  async (deployment) => {
    const { cluster } = deployment;
    let node = await nodeInUse(deployment);
    while ((node === (await cluster.journalLeader())) !== leads) {
      await changeLeader(deployment);
      node = await nodeInUse(deployment);
    }
    return {
      node,
      begin: () => node.kill(signal),
      repair: () => node.restart().then(() => cluster.settled()),
    };
  };

const OUTAGES: [name: string, aim: Outage][] = [
  ["the active relay is killed", signalRelay("SIGKILL")],
  ["the active relay freezes", signalRelay("SIGSTOP")],
  ["the NATS leader is killed", signalNode("SIGKILL", { leads: true })],
  ["the NATS leader freezes", signalNode("SIGSTOP", { leads: true })],
  ["another NATS node freezes", signalNode("SIGSTOP", { leads: false })],
];

/** Times each fault, alone and unrepaired, until the relay has answered every server. */
export async function* measureRecovery(deployment: Deployment, trials: number) {
  for (const [name, aim] of trials > 0 ? OUTAGES : []) {
    const measured = [];
    while (measured.length < trials) measured.push(await timeOutage(deployment, aim));
    yield { name, targetMs: TARGET_MS, measured };
  }
}

async function timeOutage(deployment: Deployment, aim: Outage) {
  // The proxies run in this process, so checking a long history was an outage too.
  await sleep(2_000);
  await deployment.serves();
  const { node, begin, repair } = await aim(deployment);
  const bare = node && (await bareWriter(deployment, node));
  const start = performance.now();
  await begin();
  // A signal takes a moment to stop every thread of a process.
  await sleep(20);
  const election = bare?.().then(() => performance.now() - start);
  const input = { resource: "lock:probe", shared: true };
  const first = await Promise.all(deployment.servers.map((one) => one.call(null, "lease", input)));
  const failed = first.filter((answer) => !answer?.ok).length;
  const isBack = failed === 0 || (await deployment.serves());
  const backMs = isBack ? performance.now() - start : Infinity;
  const electionMs = (await election) ?? 0;
  await repair();
  return { backMs, electionMs, failed };
}

/**
 * What NATS alone costs: the returned function writes to a spare key of the journal's own stream,
 * which has the same election, and resolves at the first acknowledgement. No write waits for the last.
 */
async function bareWriter({ cluster }: Deployment, struck: NatsNode) {
  const servers = cluster.nodes.filter((node) => node !== struck).map(({ url }) => url);
  const connection = await connect({ servers, token: cluster.token });
  const subject = `$KV.bus-${await currentStore(connection)}.bare`;
  const stream = jetstream(connection);
  return async () => {
    let timer: NodeJS.Timeout | undefined;
    await new Promise((resolve) => {
      const write = () => stream.publish(subject).then(resolve, () => {});
      timer = setInterval(write, BARE_WRITE_EVERY_MS);
    });
    clearInterval(timer);
    void connection.close();
  };
}

/** The node that gets the most messages from relays while they are kept busy. */
async function nodeInUse(deployment: Deployment) {
  const { nodes } = deployment.cluster;
  const received = async (node: NatsNode) => {
    const { connections } = await monitor(node, "/connz");
    return connections.reduce((sum, { in_bytes }) => sum + in_bytes, 0);
  };
  const before = await Promise.all(nodes.map(received));
  for (let round = 0; round < 50; round++) await deployment.serves();
  const gains = (await Promise.all(nodes.map(received))).map((bytes, i) => bytes - before[i]);
  return nodes[gains.indexOf(Math.max(...gains))];
}

async function changeLeader({ cluster }: Deployment) {
  const connection = await connect({ servers: cluster.urls, token: cluster.token });
  const stream = `KV_bus-${await currentStore(connection)}`;
  await connection.request(`$JS.API.STREAM.LEADER.STEPDOWN.${stream}`, "", { timeout: 5_000 });
  await connection.close();
  await sleep(500);
}
