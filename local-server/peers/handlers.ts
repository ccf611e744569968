import {
  BusError,
  boundedText,
  EXIT_CODES,
  LIMITS,
  parseRole,
  parseRoles,
} from "../../packages/base/core/index.ts";
import type {
  FleetRow,
  InputOf,
  PeerRow,
  ResultOf,
  spaceOperations,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { Call, HandlersFor } from "../base/index.ts";
import { BEFORE_THE_RELAY } from "../claims/index.ts";
import { connect } from "../link/index.ts";
import type { Membership } from "./membership.ts";
import type { BareRow } from "./peer-list.ts";
import { type PeerRowNeeds, reachableRows, withHolds } from "./rows.ts";

interface PeerNeeds extends PeerRowNeeds {
  membership: Membership;
}
type PeerCall = Call<PeerNeeds>;

function parseDescription(text: string): string {
  const description = boundedText("--description", text, LIMITS.descriptionChars);
  if (!/[\n\r\p{Zl}\p{Zp}]/u.test(description)) return description;
  throw new BusError("invalid", "--description must be one line");
}

async function join(input: InputOf<"join">, call: PeerCall): Promise<ResultOf<"join">> {
  const { link, threads, membership } = call.services;
  const thread = call.thread();
  const had = threads.get(thread);
  const roles = input.role ? parseRoles(input.role) : (had?.roles ?? []);
  const given = input.description === undefined ? undefined : parseDescription(input.description);
  if (input.role && !link.config) {
    // It is no peer, so nothing of it crosses when this server is connected later.
    threads.update(thread, { roles });
    return { address: thread, description: given ?? "", roles };
  }
  const description = given ?? (input.role && (had?.description ?? roles[0]));
  if (!description) throw new BusError("invalid", "--description is missing: give it, or a --role");
  return { address: await membership.join(thread, description, roles), description, roles };
}

async function leave(_input: InputOf<"leave">, call: PeerCall): Promise<ResultOf<"leave">> {
  const { link, threads, membership } = call.services;
  const thread = call.thread();
  if (!threads.isJoined(thread) && threads.get(thread)?.roles.length) {
    threads.update(thread, { roles: [] });
    return { left: true, released: 0 };
  }
  link.requireConfigured();
  if (!threads.isJoined(thread)) return { left: false, released: 0 };
  let endedHere: number | undefined;
  const stored = (released: number): void => {
    endedHere = released;
    call.decided({ left: true, released }, BEFORE_THE_RELAY);
  };
  const tryLeave = async (): Promise<number> => {
    if (endedHere !== undefined) return link.afterReconciling(endedHere);
    await link.ready().catch(ignore);
    return membership.depart(thread, "left", stored);
  };
  const released = await link.repeating(tryLeave).catch((error: unknown) => {
    if (!(error instanceof BusError)) throw error;
    throw new BusError(
      error.code,
      `${error.message}. You have left, and the relay is told when it is back`,
    );
  });
  return { left: true, released };
}

/** Whether the relay said who is online. If it is down, the call says how old its list is. */
async function refresh(call: PeerCall): Promise<boolean> {
  const { link, peers } = call.services;
  try {
    await peers.refresh();
    return true;
  } catch (error) {
    if (!(error instanceof BusError) || error.code !== "unavailable") throw error;
    call.exitCode = EXIT_CODES.unavailable;
    call.notes.push(error.message, `the relay is down, ${link.checkpoint.age("this list is")}`);
    return false;
  }
}

async function peers(input: InputOf<"peers">, call: PeerCall): Promise<PeerRow[]> {
  const { services } = call;
  const role = input.role === undefined ? undefined : parseRole(input.role);
  const rows = (): BareRow[] => reachableRows(services, call.caller.thread);
  // Without a relay, only the threads that have a role can be listed.
  if (services.link.config || (role === undefined && rows().length === 0)) await refresh(call);
  const wanted = rows().filter(({ roles }) => role === undefined || roles.includes(role));
  return withHolds(services, call.page(wanted, input));
}

async function servers(_input: InputOf<"servers">, call: PeerCall): Promise<FleetRow[]> {
  return call.services.peers.fleet(await refresh(call));
}

async function disconnect(
  _input: InputOf<"disconnect">,
  call: PeerCall,
): Promise<ResultOf<"disconnect">> {
  if (!call.services.link.config) return { disconnected: false };
  // The next relay may be one that should not see every agent.
  if (call.services.settings.get("autoJoin")) call.services.settings.set("autoJoin", "");
  if (!(await call.services.membership.disconnect())) {
    call.notes.push(
      "the relay could not be told, so it keeps this server's claims until they expire",
    );
  }
  return { disconnected: true };
}

export const spaceHandlers: HandlersFor<typeof spaceOperations, PeerNeeds> = {
  join,
  leave,
  peers,
  servers,
  connect,
  disconnect,
};
