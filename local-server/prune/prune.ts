import { BusError, excerpt, parseMoment, timestamp } from "../../packages/base/core/index.ts";
import type { InputOf, Pruned } from "../../packages/base/protocol/index.ts";
import { takeTurns } from "../../packages/base/system/index.ts";
import type { Call } from "../base/index.ts";
import { pruneTasks } from "../board/index.ts";
import {
  type PruneNeeds,
  type PruneSteps,
  pruneClaims,
  pruneMessages,
  pruneThreads,
} from "./old-rows.ts";
import { databaseBytes, makeRoom, shrink } from "./shrink.ts";

const TURN_MS = 10;

/** Each step leaves the home whole, so one that is cut short needs only to be run again. */
export async function prune(
  input: InputOf<"server.prune">,
  call: Call<PruneNeeds>,
): Promise<Pruned> {
  const { services } = call;
  const { store, clock, streams, board } = services;
  const { older_than: typed, dry_run: dryRun = false } = input;
  if (/^\s*\d+ ?m\s*$/i.test(typed)) {
    const forms = "write min for minutes, or give days, such as 90d";
    throw new BusError(
      "invalid",
      `--older-than ${excerpt(typed)} may be minutes or months: ${forms}`,
    );
  }
  const before = parseMoment("--older-than", typed, clock.wall());
  if (before > clock.wall()) {
    throw new BusError("invalid", `--older-than ${excerpt(typed)} is in the future`);
  }
  const job = { services, before, dryRun, needed: 0 };
  const bytes = databaseBytes(store);
  const deleted = {
    messages: await run(pruneMessages(job), call),
    claims: await run(pruneClaims(job), call),
    threads: await run(pruneThreads(job), call),
    tasks: await run(pruneTasks({ store, board, before, dryRun }), call),
  };
  const { needed } = job;
  if (needed > 0) call.notes.push(`${needed} old message(s) stay, as undelivered or unanswered`);
  if (!dryRun) {
    if (Object.values(deleted).some(Boolean)) {
      streams.events.record("bus.server.pruned", null, { before: timestamp(before), ...deleted });
    }
    if (deleted.tasks > 0) await run(board.index.compact(), call);
    await run(shrink(store), call);
  }
  const sizes = { bytes_before: bytes, bytes_after: databaseBytes(store) };
  return { before: timestamp(before), dry_run: dryRun, ...deleted, ...sizes };
}

/** Takes turns with other calls, and adds up what the steps deleted. */
async function run(steps: PruneSteps, call: Call<PruneNeeds>): Promise<number> {
  const { store, clock } = call.services;
  makeRoom(store);
  let [total, until] = [0, clock.steady() + TURN_MS];
  for (const count of steps) {
    total += count;
    if (clock.steady() < until) continue;
    await store.durable();
    await takeTurns(clock);
    if (call.signal().aborted) throw new BusError("internal", "pruning was stopped. Run it again");
    // The calls that have just come in are answered first.
    await store.durable();
    await takeTurns(clock);
    makeRoom(store);
    until = clock.steady() + TURN_MS;
  }
  return total;
}
