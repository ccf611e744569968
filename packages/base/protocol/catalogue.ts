import type { z } from "zod";
import { BusError, excerpt } from "../core/index.ts";
import type { Operation } from "./operation.ts";
import { hookOperations, namingOperations } from "./operations/agents.ts";
import { apiOperations } from "./operations/api.ts";
import { attentionOperations } from "./operations/attention.ts";
import { claimOperations, holderOperations, holdOperations } from "./operations/claims.ts";
import { eventOperations } from "./operations/events.ts";
import { historyOperations } from "./operations/history.ts";
import { messageOperations } from "./operations/messages.ts";
import { serverOperations } from "./operations/server.ts";
import { spaceOperations } from "./operations/space.ts";
import { taskOperations } from "./operations/tasks.ts";
import { webhookOperations } from "./operations/webhooks.ts";

// Every operation of a local server. A dot in a name is a space on the command line.
// To add one, define it in a file of `operations/`. The compiler then demands its handler (see
// `local-server/handlers.ts`) and its printer (see `cli/printers.ts`). Flags, help, completion, the
// HTTP API, MCP, the typed client and the reference all derive from the definition.

const definitions = {
  ...messageOperations,
  ...claimOperations,
  ...holderOperations,
  ...historyOperations,
  ...holdOperations,
  ...spaceOperations,
  ...taskOperations,
  ...eventOperations,
  ...attentionOperations,
  ...serverOperations,
  ...namingOperations,
  ...hookOperations,
  ...apiOperations,
  ...webhookOperations,
};

/** The same operations, under the headings of the overview. */
export const SECTIONS: Record<string, Record<string, Operation>> = {
  Messages: messageOperations,
  Claims: { ...claimOperations, ...holderOperations, ...historyOperations },
  "The shared space": spaceOperations,
  "The work board": taskOperations,
  Events: eventOperations,
  Alerts: webhookOperations,
  "For programs": apiOperations,
  "Agents outside bb": namingOperations,
  "This server": { ...attentionOperations, ...serverOperations },
};

type Definitions = typeof definitions;
export type OperationName = keyof Definitions;
/** What a caller passes. */
export type ArgumentsOf<Name extends OperationName> = z.input<Definitions[Name]["input"]>;
/** What a handler gets, once that is parsed. */
export type InputOf<Name extends OperationName> = z.output<Definitions[Name]["input"]>;
export type ResultOf<Name extends OperationName> = Exclude<Definitions[Name]["result"], undefined>;

export const catalogue: Record<OperationName, Operation> = definitions;

export function isOperationName(name: string): name is OperationName {
  return Object.hasOwn(catalogue, name);
}

export const OPERATION_NAMES: OperationName[] = Object.keys(catalogue).filter(isOperationName);

export function parseOperationName(name: string): OperationName {
  if (isOperationName(name)) return name;
  throw new BusError("invalid", `${excerpt(name)} is not an operation. See: bus schema`);
}

function effectOf(name: string): "none" | "repeatable" | undefined {
  if (!isOperationName(name)) return undefined;
  return catalogue[name].access === "read" ? "none" : catalogue[name].effect;
}

export function isRead(name: string): boolean {
  return effectOf(name) === "none";
}

/** Whether an operation whose answer was lost may be sent again without an idempotency key. */
export function isSafeToRepeat(name: string): boolean {
  return effectOf(name) !== undefined;
}

export function schemaOf<Name extends OperationName>(name: Name): z.ZodType<InputOf<Name>> {
  // The compiler cannot follow one name through two lookups.
  return catalogue[name].input as z.ZodType as z.ZodType<InputOf<Name>>;
}
