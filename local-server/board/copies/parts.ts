import { takeTurns } from "../../../packages/base/system/index.ts";
import type { Foundation } from "../../base/index.ts";
import type { LocalClaims } from "../../claims/index.ts";
import type { Streams } from "../../events/index.ts";
import type { Link } from "../../link/index.ts";
import type { SharedView } from "../../shared-claims/index.ts";
import type { Board } from "../board.ts";
import type { TakenAnswers } from "../taken-answers.ts";

export interface CopyParts extends Foundation {
  streams: Streams;
  link: Link;
  claims: LocalClaims;
  shared: SharedView;
  board: Board;
  takenAnswers: TakenAnswers;
}

/** Lets other calls run in the middle of a long job. Rejects if this server has stopped meanwhile. */
export async function giveWay({ store, clock }: Foundation): Promise<void> {
  await takeTurns(clock);
  await store.durable();
}
