import { taskNamedBy } from "../../packages/core/board/keys.ts";
import type { Holding } from "../../packages/core/claims/records.ts";
import { BusError, EXIT_CODES } from "../../packages/core/errors.ts";
import { formatAddress, isRemote, serverOf } from "../../packages/core/names.ts";
import { covers } from "../../packages/core/resources/cover.ts";
import type { Resource } from "../../packages/core/resources/resource.ts";
import { shellWord } from "../../packages/core/text.ts";
import type { InputOf } from "../../packages/protocol/catalogue.ts";
import type { CheckResult, checkOperations } from "../../packages/protocol/operations/check.ts";
import type { Call, HandlersFor } from "../call.ts";
import type { Services } from "../services.ts";
import { claimView } from "./views.ts";

/** Who holds `resource`, or something that overlaps it. A shared answer is never from a cache. */
export async function freshHoldings(
  { claims, link, shared: view }: Services,
  resource: Resource,
  shared: boolean,
): Promise<Holding[]> {
  if (!shared) return claims.catchUp().holdersOf(resource);
  const { holding } = await (await link.ready()).request({ op: "lease", key: resource.key });
  if (!holding) return [];
  // This server ends its threads' claims a moment before the relay does.
  const endedHere =
    serverOf(holding.owner) === link.server &&
    view.own.catchUp().live(holding.key)?.token !== holding.token;
  return endedHere ? [] : [holding];
}

/** The owners whose claims count as the caller's: its thread, and each `bus hold` around it. */
export function ownersOf({ caller, services }: Call, shared: boolean): string[] {
  const threads = [caller.thread ?? [], caller.holds ?? []].flat();
  return shared ? threads.map((thread) => services.shared.addressOf(thread)) : threads;
}

/** The command that gets the caller a resource. A board's task is leased, and not claimed. */
export function claimCommand(
  { caller, services }: Call,
  spelled: string,
  { reason, shared, wait }: { reason: string; shared: boolean; wait: boolean },
): string {
  const task = taskNamedBy(spelled);
  if (task && services.work.board.projects.get(task.project)) {
    const home = isRemote(caller.thread ?? "") ? services.link.server : null;
    return `${caller.program} task take ${formatAddress(`${task.project}-${task.number}`, home)}`;
  }
  const flags = `${shared ? " --shared" : ""}${wait ? " --wait" : ""}`;
  return `${caller.program} claim ${shellWord(spelled)} --reason ${shellWord(reason)}${flags}`;
}

async function check(
  { resource: spelled, token, shared = false }: InputOf<"check">,
  call: Call,
): Promise<CheckResult> {
  if (token === undefined && ownersOf(call, false).length === 0) {
    throw new BusError("invalid", "this needs a --token, or a thread: export BUS_THREAD=my-name");
  }
  const resource = await call.resource(spelled, shared);
  const holdings = await freshHoldings(call.services, resource, shared);
  const owners = ownersOf(call, shared);
  const own = holdings.find(
    (holding) =>
      (token === undefined ? owners.includes(holding.owner) : holding.token === token) &&
      covers(holding, resource),
  );
  const shown = own ?? holdings[0];
  if (!own) {
    call.exitCode = EXIT_CODES.busy;
    const who = token === undefined ? "you do" : `token ${token} does`;
    const why = shown ? `${shown.owner} holds ${shown.spelled}` : "nobody does";
    const next = claimCommand(call, resource.spelled, { reason: "<why>", shared, wait: true });
    call.notes.push(`${who} not hold ${resource.spelled}: ${why}. To get it: ${next}`);
  }
  const claim = shown ? claimView(shown, [], call.services.link.server) : null;
  return { schema: "bb-bus.check.v1", held: !!own, resource: resource.spelled, shared, claim };
}

export const checkHandlers: HandlersFor<typeof checkOperations> = { check };
