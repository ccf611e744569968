import { isRemote } from "../../../packages/base/core/index.ts";
import { resultOf } from "../history.ts";
import type { Cluster } from "../world/cluster.ts";

export const FLEET = { fleet: true, minutes: 0 };

/** Once faults have stopped, the relay lists just those asks that are open at their senders. */
export function* listedAsks({ history }: Cluster) {
  const listings = history.calls.filter(
    ({ input, start }) => input.fleet && start > history.settledAt,
  );
  for (const listing of listings) {
    const { server } = listing.machine;
    const listed = (resultOf(listing) ?? [])
      .filter(({ from_server }) => from_server === server)
      .map(({ seq, to_addr }) => `${seq} to ${to_addr}`);
    const open = listing.machine
      .messages()
      .filter((one) => one.ack_required && !one.answered_at && isRemote(one.recipient))
      .map(({ xn, recipient }) => `x${xn} to ${recipient}`);
    if (listed.toSorted().join() !== open.toSorted().join()) {
      yield `${server} has [${open}] open, and the relay lists [${listed}]`;
    }
  }
}
