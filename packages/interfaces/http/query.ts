import type { IncomingMessage } from "node:http";
import { BusError } from "../../base/core/errors.ts";
import { excerpt } from "../../base/core/text.ts";
import type { OperationName } from "../../base/protocol/catalogue.ts";
import { VERBS } from "../cli/verbs.ts";

/** A request's query as input for `op`. What cannot be converted stays text, for `op` to refuse. */
export function queryFor(
  op: OperationName,
  { url = "" }: IncomingMessage,
): Record<string, unknown> {
  const flags = VERBS.get(op)?.flags ?? [];
  const input = new Map<string, unknown>();
  for (const [name, text] of new URLSearchParams(url.replace(/^[^?]*/, ""))) {
    if (input.has(name)) throw new BusError("invalid", `${excerpt(name)} is given twice`);
    const type = flags.find(({ field }) => field === name)?.type;
    const isLiteral =
      (type === "number" && /^\d+$/.test(text)) ||
      (type === "toggle" && /^(true|false)$/.test(text));
    input.set(name, !isLiteral ? text : type === "number" ? Number(text) : text === "true");
  }
  return Object.fromEntries(input);
}
