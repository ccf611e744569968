import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { readSecrets } from "../../local-server/link/secrets.ts";
import { inspectDatabase } from "../../local-server/store/home.ts";
import { ServerProcess } from "../support/server.ts";
import { type Machine, succeed } from "../support/world.ts";
import type { Deployment } from "./deployment.ts";

// Faults that make a second of something: of a home, or of the relay.

const RETRY_MS = 100;

const secretsOf = ({ home }: Machine) => inspectDatabase(join(home, "bus.db"), readSecrets);

async function until(isDone: () => unknown) {
  while (!(await isDone())) await sleep(RETRY_MS);
}

/** Starts a machine from an image of a running one. Returns what is wrong, if it is served. */
export async function cloneHome(original: ServerProcess, ms: number, { world }: Deployment) {
  const { machine, child } = original;
  const copy = new ServerProcess(world.machine());
  child?.kill("SIGSTOP");
  // A signal takes a moment to stop every thread of a process.
  await sleep(50);
  cpSync(machine.home, copy.machine.home, {
    recursive: true,
    filter: (path) => path === machine.home || /^bus\.db(-wal)?$/.test(basename(path)),
  });
  child?.kill("SIGCONT");
  // Until the relay has heard of a new secret, a copy passes for an original that is cut off.
  const copied = secretsOf(copy.machine);
  const work = async () =>
    (await original.shared("image", "claim", "pr:o/image#1", { ttl: "1s" })).result;
  await until(async () => (await work()) && !isDeepStrictEqual(secretsOf(machine), copied));
  await until(async () => /held|busy/.test(await work()));

  await copy.start();
  let result = "unavailable";
  await until(async () => {
    ({ result } = await copy.shared("t0", "claim", "lock:copy"));
    return result !== "unavailable";
  });
  await sleep(ms);
  await copy.kill();
  return result === "unauthorized" ? undefined : `a copy of ${machine.name} was answered ${result}`;
}

/** Restores a backup beside the live relays, and points one server at it and back. */
export async function rehearseRestore(server: ServerProcess, ms: number, deployment: Deployment) {
  const { world, relays } = deployment;
  const drill = await world.unstartedRelay();
  const file = `${drill.data}.backup`;
  await until(async () => (await relays[0].admin("backup", file)).code === 0);
  await succeed(drill.admin("restore", file));
  await drill.start();
  await succeed(deployment.connect(server, drill.url));
  await sleep(ms);
  const live = deployment.urlsOf(server);
  await deployment.connect(server, live);
  await until(async () => (await deployment.connect(server, live, "--take-over")).code === 0);
  await drill.stop();
}
