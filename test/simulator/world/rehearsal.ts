import type { Cluster } from "./cluster.ts";
import type { Machine } from "./machine.ts";
import { Nats } from "./nats.ts";
import { RelayHost, registryOf, tokenFor } from "./relay-host.ts";

/**
 * Starts a relay beside the live ones, points `machine` at it, and shuts it down. Its store is a
 * copy of NATS's `files`, or else a new one, as `relay restore` makes. The machine is left
 * pointing at it.
 */
export async function rehearse(
  cluster: Cluster,
  machine: Machine,
  files?: Nats["data"],
  meanwhile?: () => Promise<unknown>,
) {
  const { scheduler, shape, history } = cluster;
  const nats = new Nats(scheduler, shape.slots);
  nats.restartOn(files);
  const registry = registryOf(cluster.machines.map(({ server }) => server));
  const drill = new RelayHost(cluster, `drill${cluster.reachable.length}`, registry, nats);
  cluster.reachable.push(drill);
  drill.start();
  machine.isAway = true;
  await scheduler.sleep(100);
  const from = scheduler.instant();
  history.displaced.push({ machine, at: from });
  if (files) history.filesRehearsedAt = Math.min(history.filesRehearsedAt, from);
  const copiedStore = drill.relay.term?.storeId;
  await machine.call(null, "connect", { url: drill.url, token: tokenFor(machine.server) });
  if (meanwhile) await meanwhile();
  await scheduler.sleep(scheduler.random.between(0, 300));
  // A copy that was not found out has given the machine's claims more time than they have.
  if (files && drill.relay.term?.storeId === copiedStore) {
    history.visits.push({ machine, from, until: scheduler.instant() });
  }
  drill.crash();
  await scheduler.sleep(10);
  machine.isAway = false;
}
