import { BusError } from "../../packages/core/errors.ts";
import { oneLine } from "../../packages/core/text.ts";
import type { Farewell } from "../../packages/protocol/link.ts";

/** Why a connection to the relay ended, whichever side ended it. */
export type Ending = Omit<Farewell, "type">;

/** Whether a connection that ended so is worth trying again as it is. */
export function isPassing({ cause }: Ending): boolean {
  return cause === "unavailable" || cause === "protocol";
}

export function failureOf(ending: Ending, url: string): BusError {
  const why = oneLine(ending.message);
  if (isPassing(ending)) {
    const hint = /certificate/i.test(why)
      ? ". If a private authority signed the relay's, name it with: bus connect URL --ca-file FILE"
      : "";
    return new BusError(
      "unavailable",
      `the relay at ${url} is unreachable: ${why}${hint}. Local work carries on; see: bus status`,
    );
  }
  const remedy =
    ending.cause === "version"
      ? ""
      : ". Get a token with `bus relay token NAME`, then run bus connect";
  return new BusError("unauthorized", `the relay at ${url} refused this server: ${why}${remedy}`);
}
