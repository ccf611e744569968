import { isJob } from "../../../packages/base/core/jobs.ts";
import { serverOf } from "../../../packages/base/core/names.ts";
import type { Cluster } from "../world/cluster.ts";
import { JOB_INVITE } from "../world/job.ts";

/** What the active relay has of jobs, but for their confirmed claims and their messages on the way. */
export function tracesOfJobs({ active, relays, registry }: Cluster) {
  const state = active?.relay.term?.state;
  if (!state) return [];
  const { waiters, holdings } = state.claims;
  const over = [...holdings.values()].filter(({ lapsed, pickup }) => lapsed || pickup);
  const names = {
    row: [...state.jobs.keys()],
    mail: [...state.mailboxes.keys()],
    key: [...state.keys.keys()],
    record: [...state.servers.keys()].filter((name) => name !== JOB_INVITE),
    peer: [...state.peers.keys()].map(serverOf),
    claim: [...waiters.values(), ...over].map(({ owner }) => serverOf(owner)),
    awaited: state.grace?.awaited ?? [],
    // Simulated relays share a directory, and a standby's keeps the invite.
    directory: registry.knownServers().filter((name) => relays.length === 1 || name !== JOB_INVITE),
  };
  return Object.entries(names).flatMap(([what, all]) =>
    all.filter(isJob).map((name) => `${what} of ${name}`),
  );
}

export function* noJobIsLeft(cluster: Cluster) {
  if (cluster.history.settledAt === Infinity) return;
  for (const trace of tracesOfJobs(cluster)) yield `the relay still has the ${trace}`;
}
