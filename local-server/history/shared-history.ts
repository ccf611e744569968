import type { HistoryFilter, PlacedEntry } from "../../packages/base/core/history/index.ts";
import { BusError } from "../../packages/base/core/index.ts";
import { crossingPart } from "../../packages/base/core/resources/index.ts";
import type { Call } from "../base/index.ts";
import type { Link } from "../link/index.ts";

/** What passes `filter` at the relay and comes before the place `from`, newest first. */
export async function* searchShared(
  { resource: named, ...filter }: HistoryFilter,
  from: number | undefined,
  limit: number,
  call: Call<{ link: Link }>,
): AsyncGenerator<PlacedEntry, undefined> {
  const resource = named && crossingPart(named);
  for (let [before, left] = [from, limit]; before !== 0; ) {
    if (call.signal().aborted) throw new BusError("unavailable", "the search was cut short");
    const reply = await call.services.link
      .read({ op: "history", ...filter, resource, before, limit: left })
      .catch(suggestLocal);
    if (reply.lost > 0) {
      call.notes.push(`the relay could not store ${reply.lost} entries, which are missing here`);
    }
    yield* reply.entries;
    before = reply.before;
    left -= reply.entries.length;
  }
}

function suggestLocal(error: unknown): never {
  if (!(error instanceof BusError)) throw error;
  const message = `${error.message}. For this server's local claims alone, add --local`;
  throw new BusError(error.code, message, error.details);
}
