import type { hookOperations, namingOperations } from "../../../base/protocol/operations/agents.ts";
import type { PrintersFor } from "./printer.ts";

const asItIs = (result: unknown): string[] => [JSON.stringify(result)];

export const agentPrinters: PrintersFor<typeof namingOperations & typeof hookOperations> = {
  "thread.name": ({ thread }: { thread: string }): string[] => [thread],
  "hook.event": asItIs,
  "hook.wait": asItIs,
  "hook.guard": asItIs,
};
