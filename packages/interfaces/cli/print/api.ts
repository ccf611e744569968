import type {
  apiOperations,
  hookOperations,
  KeyRow,
  namingOperations,
  ResultOf,
} from "../../../base/protocol/index.ts";
import { orElse, type PrintersFor } from "./printer.ts";

function keyLine({ id, thread, read_only, created, expires }: KeyRow): string {
  const words = [id, thread ?? "(no thread)", read_only && "read-only", `created ${created}`];
  return [...words, expires && `expires ${expires}`].filter(Boolean).join("  ");
}

export const apiPrinters: PrintersFor<typeof apiOperations> = {
  unread: ({ waiting }: ResultOf<"unread">): string[] => [`${waiting} waiting`],
  schema: (schemas: ResultOf<"schema">): string[] => JSON.stringify(schemas, null, 2).split("\n"),
  "key.create": ({ key }: ResultOf<"key.create">): string[] => (key === null ? [] : [key]),
  "key.list": (rows: KeyRow[]): string[] => orElse(rows.map(keyLine), "no keys"),
  "key.revoke": (row: KeyRow): string[] => [`revoked ${keyLine(row)}`],
};

const asItIs = (result: unknown): string[] => [JSON.stringify(result)];

export const agentPrinters: PrintersFor<typeof namingOperations & typeof hookOperations> = {
  "thread.name": ({ thread }: { thread: string }): string[] => [thread],
  "hook.event": asItIs,
  "hook.wait": asItIs,
  "hook.guard": asItIs,
};
