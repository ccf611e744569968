import { BusError, boundedText, EXIT_CODES, LIMITS } from "../../packages/base/core/index.ts";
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
import { connect, type Link } from "../link/index.ts";
import type { Membership } from "./membership.ts";
import type { PeerList } from "./peer-list.ts";

interface PeerNeeds {
  link: Link;
  peers: PeerList;
  membership: Membership;
}
type PeerCall = Call<PeerNeeds>;

async function join(input: InputOf<"join">, call: PeerCall): Promise<ResultOf<"join">> {
  const description = boundedText("--description", input.description, LIMITS.descriptionChars);
  if (/[\n\r\p{Zl}\p{Zp}]/u.test(description)) {
    throw new BusError("invalid", "--description must be one line");
  }
  return { address: await call.services.membership.join(call.thread(), description), description };
}

async function leave(_input: InputOf<"leave">, call: PeerCall): Promise<ResultOf<"leave">> {
  const { link, threads, membership } = call.services;
  const thread = call.thread();
  link.requireConfigured();
  if (!threads.isJoined(thread)) return { left: false, released: 0 };
  const stored = (released: number): void =>
    call.decided({ left: true, released }, BEFORE_THE_RELAY);
  await link.ready().catch(ignore);
  const released = await membership.depart(thread, "left", stored).catch((error: unknown) => {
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
  await refresh(call);
  return call.page(call.services.peers.rows(call.caller.thread), input);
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
