import { LONGEST_LEASE_MS, parseTags, redeclare } from "../../../packages/base/core/board/index.ts";
import { BusError, parseWait, SECOND } from "../../../packages/base/core/index.ts";
import type { InputOf, view, workOperations } from "../../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../../base/index.ts";
import type { BoardCall, BoardNeeds } from "../calls.ts";
import { type Performed, perform, verb } from "../perform.ts";
import { addComments } from "../views.ts";
import { pass } from "./pass.ts";

/** A poll is answered after this long, with or without a task. */
const POLL_MS = 3 * SECOND;

type Leasing = "task.next" | "task.take" | "task.done" | "task.done-many";

/** The lease stands, even if the comments on its task cannot be read now. */
async function withComments<Name extends Leasing>(
  call: BoardCall,
  performed: Performed<Name>,
): Promise<Performed<Name>["result"]> {
  const { result, actor } = performed;
  const { claimed }: Performed<Leasing>["result"] = result;
  const commented = [claimed ?? []].flat().filter((lease) => lease.comment_count > 0);
  if (commented.length === 0) return result;
  const leftOut = `the comments are left out. See: ${actor.program} task show ${commented[0]?.key}`;
  call.decided(result, leftOut);
  try {
    const rows = await performed.rows();
    for (const lease of commented) addComments(rows, actor, lease);
  } catch (error) {
    if (!(error instanceof BusError)) throw error;
    call.notes.push(leftOut);
  }
  return result;
}

/** A new lease that never reaches its caller is given back. */
function handOver(
  call: BoardCall,
  performed: Performed<"task.next" | "task.take">,
): Promise<view.NextResult> {
  const acquired = performed.events.find((event) => event.type === "acquired");
  if (acquired?.type === "acquired") {
    call.handover = {
      written: (): Promise<void> => Promise.resolve(),
      abandoned: (): void =>
        call.services.store.afterCommit(() => performed.withdraw(acquired.holding)),
    };
  }
  return withComments(call, performed);
}

async function next(input: InputOf<"task.next">, call: BoardCall): Promise<view.NextResult> {
  const { board, clock, store } = call.services;
  parseWait(input, LONGEST_LEASE_MS);
  const withoutWait = { ...input, wait: undefined, max_wait: undefined };
  for (const until = clock.steady() + POLL_MS; input.poll && clock.steady() < until; ) {
    const { wakes } = board.pollers;
    const tried = await perform("task.next", withoutWait, call);
    if (tried.result.claimed) return handOver(call, tried);
    call.notes.length = 0;
    if (board.pollers.wasWokenAfter(wakes, tried.project)) continue;
    await board.pollers.sleep(tried.project, until - clock.steady(), call.signal());
    // Rejects if the server has dropped this board meanwhile.
    await store.durable();
    if (call.signal().aborted) return { claimed: null };
  }
  return handOver(call, await perform("task.next", input, call));
}

async function take(input: InputOf<"task.take">, call: BoardCall): Promise<view.NextResult> {
  return handOver(call, await perform("task.take", input, call));
}

async function done(input: InputOf<"task.done">, call: BoardCall): Promise<view.DoneResult> {
  return withComments(call, await perform("task.done", input, call));
}

async function doneMany(input: InputOf<"task.done-many">, call: BoardCall): Promise<view.DoneMany> {
  return withComments(call, await perform("task.done-many", input, call));
}

function declare(input: InputOf<"task.capabilities">, call: BoardCall): string[] {
  const { board, threads } = call.services;
  const thread = call.thread();
  if (input.capabilities && input.none) {
    throw new BusError("invalid", "give capabilities or --none, not both");
  }
  if (!input.capabilities && !input.none) return threads.get(thread)?.capabilities ?? [];
  const capabilities = parseTags("the capability", input.capabilities ?? []);
  threads.update(thread, { capabilities });
  board.inEveryProject((step) => redeclare(step, thread, capabilities));
  board.announce("capabilities", thread, { capabilities });
  return capabilities;
}

export const workHandlers: HandlersFor<typeof workOperations, BoardNeeds> = {
  "task.next": next,
  "task.take": take,
  "task.done": done,
  "task.done-many": doneMany,
  "task.review": verb("task.review"),
  "task.release": verb("task.release"),
  "task.pass": pass,
  "task.block": verb("task.block"),
  "task.fail": verb("task.fail"),
  "task.unwait": verb("task.unwait"),
  "task.capabilities": declare,
};
