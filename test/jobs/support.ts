import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { finished, type RelayProcess, succeed, type World } from "../support/world.ts";

export const PR = "pr:acme/api#27";

export async function inviteJobs(relay: RelayProcess, name = "ci", ...flags: string[]) {
  return { BUS_INVITE: (await succeed(relay.admin("invite", name, "--jobs", ...flags))).stdout };
}

export const holding = (resource: string, ...rest: string[]) => [
  "hold",
  resource,
  "--reason",
  "merge",
  ...rest,
];

/** A job whose command has started, and runs until `finish`. */
export async function runningJob(world: World, env: object, resource: string, ...flags: string[]) {
  const child = world.spawn(
    holding(resource, ...flags, "--", "sh", "-c", "echo held; read _"),
    env,
  );
  world.onClose(() => child.kill());
  const ended = finished(child);
  await Promise.race([once(child.stdout, "data"), succeed(ended)]);
  const finish = () => {
    child.stdin.end("\n");
    return ended;
  };
  return { child, ended, finish };
}

/** Queues `count` jobs behind a machine's claim, lets them go, and checks that they ran one by one, in turn. */
export async function expectTurns(world: World, relay: RelayProcess, count: number) {
  const env = await inviteJobs(relay, "crowd");
  const first = (await world.machine("first").connect(relay)).as("t");
  const resource = "pr:acme/api#50";
  await succeed(first("claim", resource, "--reason", "first"));
  const log = world.file("turns.log");
  const script = `echo "in $BUS_HOLDS $BUS_TOKEN" >> "$0"; sleep 0.02; echo "out $BUS_HOLDS $BUS_TOKEN" >> "$0"`;
  const jobs = Array.from({ length: count }, () =>
    world.run(holding(resource, "--wait", "--", "sh", "-c", script, log), env),
  );
  const waiters = async () => (await first("lease", resource)).json.claim.waiters;
  await expect.poll(waiters, { interval: 500 }).toHaveLength(count);
  const queue = await waiters();
  expect(new Set(queue.map(({ server }) => server)).size).toBe(count);
  await succeed(first("release", resource));
  for (const job of jobs) await succeed(job);

  const lines = readFileSync(log, "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(" "));
  expect(lines.map(([side, thread]) => `${side} ${thread}`)).toEqual(
    // The relay has each hold's name with the id of its key at the end.
    queue.flatMap(({ thread }) => ["in", "out"].map((side) => `${side} ${thread.slice(0, 17)}`)),
  );
  const tokens = lines.map(([, , token]) => Number(token));
  expect(tokens).toEqual(tokens.toSorted((a, b) => a - b));
  expect(new Set(tokens).size).toBe(count);
}
