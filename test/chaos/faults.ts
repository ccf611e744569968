import { cpSync, existsSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../simulator/world/random.ts";
import type { NatsNode } from "../support/nats.ts";
import type { LinkFault } from "../support/proxy.ts";
import type { ServerProcess } from "../support/server.ts";
import type { RelayProcess } from "../support/world.ts";
import { cloneHome, rehearseRestore } from "./copies.ts";
import type { Deployment } from "./deployment.ts";

/** A fault aimed at its target. Two with the same `subject` never run together. */
export interface Strike {
  subject: unknown;
  target: string;
  /** Causes the fault, leaves it for `ms`, and repairs what an operator would. Text is a breach. */
  run(ms: number): Promise<unknown>;
}

export interface FaultKind {
  weight: number;
  aim(deployment: Deployment, random: Random): Strike | Promise<Strike>;
  replacesStore?: boolean;
  /** Never in a round that replaces the store, which then cannot tell a copy from its original. */
  needsStore?: boolean;
  /** Its target loses its shared claims. */
  displaces?: boolean;
  needsDisks?: boolean;
}

type Aim<T> = (deployment: Deployment, random: Random) => T | Promise<T>;
type Harm<T> = (victim: T, ms: number, deployment: Deployment) => Promise<unknown>;

const anyServer: Aim<ServerProcess> = ({ servers }, random) => random.pick(servers);
const anyRelay: Aim<RelayProcess> = ({ relays }, random) => random.pick(relays);
const activeRelay: Aim<RelayProcess> = async (d, random) =>
  (await d.activeRelay()) ?? anyRelay(d, random);
const natsLeader = ({ cluster }: Deployment) => cluster.journalLeader();
const natsFollower: Aim<NatsNode> = async (d, random) => {
  const leader = await natsLeader(d);
  return random.pick(d.cluster.nodes.filter((node) => node !== leader));
};
const allNodes: Aim<NatsNode[]> = ({ cluster }) => cluster.nodes;

function fault<T>(weight: number, aim: Aim<T>, harm: Harm<T>, more = {}): FaultKind {
  const aimed = async (deployment: Deployment, random: Random): Promise<Strike> => {
    const victim = await aim(deployment, random);
    const { subject, target } = describe(victim, deployment);
    return { subject, target, run: (ms) => harm(victim, ms, deployment) };
  };
  return { weight, aim: aimed, ...more };
}

function describe(victim, { cluster }: Deployment) {
  if ("machine" in victim) return { subject: victim, target: victim.machine.name };
  if ("data" in victim) return { subject: victim, target: basename(victim.data) };
  return { subject: cluster, target: victim.name ?? "every node" };
}

async function during(ms: number, begin: () => unknown, end: () => unknown) {
  await begin();
  await sleep(ms);
  await end();
}

const freeze: Harm<ServerProcess | RelayProcess> = ({ child }, ms) =>
  during(
    ms,
    () => child?.kill("SIGSTOP"),
    () => child?.kill("SIGCONT"),
  );

const stepClock: Harm<ServerProcess> = ({ child }, ms) => {
  const step = () => child?.kill("SIGUSR2");
  return during(ms, step, step);
};

/** Half the servers move to the successor, so that for a moment two relays have requests. */
const depose: Harm<RelayProcess> = async (relay, _ms, deployment) => {
  const { servers, relays, links } = deployment;
  relay.child?.kill("SIGSTOP");
  const patience = AbortSignal.timeout(5_000);
  while (!patience.aborted && !(await deployment.activeRelay(200))) await sleep(50);
  for (const server of servers.slice(0, servers.length / 2)) {
    const proxy = links.get(server)?.[relays.indexOf(relay)];
    proxy?.set("cut");
    proxy?.set("none");
  }
  await sleep(300);
  relay.child?.kill("SIGCONT");
};

const killServer: Harm<ServerProcess> = (server, ms) =>
  during(
    ms / 4,
    () => server.kill(),
    () => server.start(),
  );

const killRelay: Harm<RelayProcess> = (relay, ms, deployment) =>
  during(
    ms / 2,
    () => relay.stop("SIGKILL"),
    () => deployment.startRelay(relay),
  );

const killNode: Harm<NatsNode> = (node, ms) =>
  during(
    ms,
    () => node.kill(),
    () => node.restart(),
  );

const freezeNode: Harm<NatsNode> = (node, ms) =>
  during(
    2 * ms,
    () => node.kill("SIGSTOP"),
    () => node.kill("SIGCONT"),
  );

/** The links are a subject of their own, so their owner may meet another fault meanwhile. */
function spoilLinks(weight: number, aim: Aim<ServerProcess | RelayProcess>, how: LinkFault) {
  const aimed = async (deployment: Deployment, random: Random): Promise<Strike> => {
    const owner = await aim(deployment, random);
    const proxies = deployment.links.get(owner);
    const set = (state: LinkFault) => () => proxies?.map((proxy) => proxy.set(state));
    const { target } = describe(owner, deployment);
    return { subject: proxies, target, run: (ms) => during(ms, set(how), set("none")) };
  };
  return { weight, aim: aimed };
}

/** The local server must come back by itself. */
const fillHome: Harm<ServerProcess> = ({ machine }, ms, { disks }) =>
  during(
    ms,
    () => disks.get(machine.home)?.fill(),
    () => disks.get(machine.home)?.free(),
  );

/** A node that runs out of space turns its storage off until it is restarted. */
const fillNodes: Harm<NatsNode | NatsNode[]> = (victims, ms, { disks }) =>
  Promise.all(
    [victims].flat().map(async (node) => {
      const disk = disks.get(node.store);
      await during(
        ms,
        () => disk?.fill(),
        () => disk?.free(),
      );
      await node.restart();
    }),
  );

/** Kills the nodes, lets `change` at each one's files, and starts them again. */
const whileDown =
  (change: (files: string, copy: string) => void): Harm<NatsNode | NatsNode[]> =>
  async (victims, _ms, { world }) => {
    const nodes = [victims].flat();
    await Promise.all(nodes.map((node) => node.kill()));
    for (const { store, name } of nodes) {
      change(join(store, "jetstream"), join(world.dir, "backup", name));
    }
    await Promise.all(nodes.map((node) => node.restart()));
  };

const remove = (path: string) => rmSync(path, { recursive: true, force: true });
function replace(path: string, source: string) {
  remove(path);
  if (existsSync(source)) cpSync(source, path, { recursive: true });
}

export const wipe = whileDown(remove);
export const backUp = whileDown((files, copy) => replace(copy, files));
export const restore = whileDown(replace);

export const FAULTS: Record<string, FaultKind> = {
  "kill a local server": fault(14, anyServer, killServer),
  "freeze a local server": fault(10, anyServer, freeze),
  "step a local server's clock": fault(6, anyServer, stepClock),
  "fill a local server's disk": fault(6, anyServer, fillHome, { needsDisks: true }),
  "clone a local server": fault(3, anyServer, cloneHome, { needsStore: true }),
  "point a server at a rehearsed restore": fault(2, anyServer, rehearseRestore, {
    displaces: true,
  }),
  "cut a server's links": spoilLinks(10, anyServer, "cut"),
  "silence a server's links": spoilLinks(7, anyServer, "silent"),
  "drop the replies to a server": spoilLinks(10, anyServer, "deaf"),
  "kill the active relay": fault(9, activeRelay, killRelay),
  "freeze the active relay": fault(5, activeRelay, freeze),
  "freeze the active relay until it is replaced": fault(4, activeRelay, depose),
  "kill either relay": fault(3, anyRelay, killRelay),
  "freeze either relay": fault(3, anyRelay, freeze),
  "cut the active relay from NATS": spoilLinks(4, activeRelay, "cut"),
  "silence the active relay's links to NATS": spoilLinks(3, activeRelay, "silent"),
  "drop NATS's replies to the active relay": spoilLinks(4, activeRelay, "deaf"),
  "kill the NATS leader": fault(3, natsLeader, killNode),
  "freeze the NATS leader": fault(3, natsLeader, freezeNode),
  "kill a NATS follower": fault(3, natsFollower, killNode),
  "freeze a NATS follower": fault(3, natsFollower, freezeNode),
  "wipe a NATS follower": fault(1, natsFollower, wipe),
  "fill the NATS leader's disk": fault(1, natsLeader, fillNodes, { needsDisks: true }),
  "fill every NATS disk": fault(1, allNodes, fillNodes, { needsDisks: true }),
  "kill every NATS node, and copy its files": fault(2, allNodes, backUp),
  "restore NATS's files from the copy": fault(2, allNodes, restore, { replacesStore: true }),
  "wipe the store": fault(1, allNodes, wipe, { replacesStore: true }),
};
