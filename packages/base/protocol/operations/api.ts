import * as z from "zod";
import { operation, optionalText, pageInput, type Reach, text, toggle } from "../operation.ts";

export interface KeyRow {
  id: string;
  thread: string | null;
  read_only: boolean;
  wide: boolean;
  created: string;
  expires: string | null;
}

export interface OperationSchema {
  op: string;
  summary: string;
  access: "read" | "write" | "admin";
  /** What a narrow key gets of it. Null for `admin`, which no key may run. */
  reach: Reach | null;
  /** The JSON Schema of a command, `op` included. */
  schema: Record<string, unknown>;
}

export const apiOperations = {
  unread: operation<{ waiting: number }>()({
    summary: "Count the messages that wait for you, up to 1,000, and take none",
    access: "read",
    reach: "own",
    input: z.strictObject({}),
  }),
  schema: operation<OperationSchema[]>()({
    summary: "Print every operation, or one, with its JSON Schema",
    example: "claim",
    access: "read",
    reach: "open",
    positionals: ["name"],
    input: z.strictObject({ name: optionalText("OP", "One operation, such as thread.add") }),
  }),
  /** `key` is null in a replayed answer, because it is never stored. */
  "key.create": operation<KeyRow & { key: string | null }>()({
    summary: "Print a new key for the HTTP API",
    example: "--thread ci > ci.key",
    access: "admin",
    // A key whose answer was lost is stored only as a hash, so nobody can use it.
    effect: "repeatable",
    input: z.strictObject({
      thread: optionalText("THREAD", "The thread that it acts as; a read-only key needs none"),
      read_only: toggle("It can look, and change nothing"),
      wide: toggle("It also reaches other threads' mail, claims and tasks"),
      expires: optionalText("DURATION", "How long it lasts (default 90d), or never"),
    }),
  }),
  "key.list": operation<KeyRow[]>()({
    summary: "List the keys of the HTTP API",
    access: "admin",
    effect: "none",
    input: pageInput,
  }),
  "key.revoke": operation<KeyRow>()({
    summary: "Refuse a key from now on, and end its open calls",
    example: "3f9a1c07b2de",
    access: "admin",
    positionals: ["id"],
    input: z.strictObject({ id: text("ID", "The key's id, from `key list`") }),
  }),
};
