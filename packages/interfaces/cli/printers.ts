import type { OperationName } from "../../base/protocol/index.ts";
import { agentPrinters, apiPrinters } from "./print/api.ts";
import { claimPrinters } from "./print/claims.ts";
import { eventPrinters } from "./print/events.ts";
import { messagePrinters } from "./print/messages.ts";
import type { Printer } from "./print/printer.ts";
import { projectPrinters } from "./print/projects.ts";
import { serverPrinters, spacePrinters } from "./print/server.ts";
import { taskPrinters } from "./print/tasks.ts";

export const printers: { [Name in OperationName]: Printer<Name> } = {
  ...messagePrinters,
  ...claimPrinters,
  ...agentPrinters,
  ...spacePrinters,
  ...projectPrinters,
  ...taskPrinters,
  ...eventPrinters,
  ...serverPrinters,
  ...apiPrinters,
};

/** Tells an operation from a command, without loading the catalogue. */
export function hasPrinter(name: string): name is OperationName {
  return Object.hasOwn(printers, name);
}
