import { printAttention } from "./print/attention.ts";
import { printBoard } from "./print/board.ts";
import { claimPrinters } from "./print/claims.ts";
import { eventPrinters } from "./print/events.ts";
import { printHistory } from "./print/history.ts";
import { messagePrinters } from "./print/messages.ts";
import type { Printers } from "./print/printer.ts";
import { projectPrinters } from "./print/projects.ts";
import { serverPrinters } from "./print/server.ts";
import { taskPrinters } from "./print/tasks.ts";
import { webhookPrinters } from "./print/webhooks.ts";

export const printers: Printers = {
  ...messagePrinters,
  ...claimPrinters,
  history: printHistory,
  ...projectPrinters,
  ...taskPrinters,
  "task.board": printBoard,
  ...eventPrinters,
  attention: printAttention,
  ...serverPrinters,
  ...webhookPrinters,
};
