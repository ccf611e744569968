import { OPERATION_NAMES } from "../../base/protocol/index.ts";
import { spell } from "../cli/index.ts";
import { PROGRAM } from "./host.ts";

/** `events --follow` needs a terminal, as do the verbs that are no operations. */
const SUGGESTED_COMMAND = new RegExp(
  `(?<=: |\`|[Rr]un )bus(?= (?:${OPERATION_NAMES.map(spell).join("|")})\\b(?! --follow))`,
  "g",
);

/**
 * An error that arises far from any caller, such as the link's, gives its remedy for the `bus`
 * executable. This gives it for bb, which passes no variable but its own on to a plugin.
 */
export function adviceForBb(text: string): string {
  return text.replace(SUGGESTED_COMMAND, PROGRAM).replaceAll("BUS_THREAD", "BB_THREAD_ID");
}
