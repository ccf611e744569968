import type { IncomingMessage } from "node:http";
import { VERBS } from "../cli/verbs.ts";
import { BusError } from "../core/errors.ts";
import { excerpt } from "../core/text.ts";
import type { OperationName } from "../protocol/catalogue.ts";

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
