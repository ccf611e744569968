import type { Actor } from "../../packages/base/core/board/index.ts";
import type { Call } from "../base/index.ts";
import type { ClaimNeeds } from "../claim-verbs/index.ts";
import type { Sealer } from "../crossed-mail/index.ts";
import type { Streams } from "../events/index.ts";
import type { Mailbox } from "../messages/index.ts";
import type { PeerList } from "../peers/index.ts";
import type { Board } from "./board.ts";
import type { Copies } from "./copies/index.ts";
import type { StoredProject } from "./projects.ts";
import type { SharedVerbs } from "./shared/verbs.ts";
import type { TakenAnswers } from "./taken-answers.ts";

export interface BoardNeeds extends ClaimNeeds {
  peers: PeerList;
  board: Board;
  copies: Copies;
  sharedVerbs: SharedVerbs;
  takenAnswers: TakenAnswers;
  streams: Streams;
  mailbox: Mailbox;
  sealer: Sealer;
}

export type BoardCall = Call<BoardNeeds>;
export type BoardHandler<Input, Result> = (input: Input, call: BoardCall) => Result;

/** The caller, as it acts on a local project. */
export function actorOf({ caller, services }: BoardCall): Actor {
  return {
    address: caller.thread,
    program: caller.program,
    server: services.link.server,
    bare: true,
  };
}

/** The caller, as it reads a local project or a copy. */
export function readerOf({ caller, services }: BoardCall, { key }: StoredProject): Actor {
  return services.board.actorFor(key, caller);
}
