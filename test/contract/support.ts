import { expect } from "vitest";
import { type Bus, type Machine, type Ran, succeed } from "../support/world.ts";

export const TS = String.raw`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z`;

let serial = 0;

export function unique(prefix: string) {
  return `${prefix}${++serial}`;
}

export interface Agent {
  run: Bus;
  thread: string;
  /** How others name it: with its server once it has joined. */
  address: string;
  /** Every message sent to it, with `fields` parsed. Looking marks nothing as read. */
  // biome-ignore lint/suspicious/noExplicitAny: tests assert on the shape
  mail(): Promise<any[]>;
  /** The reasons in the bus's notices to it. */
  notices(): Promise<string[]>;
}

export async function newAgent(
  machine: Machine,
  options: { joined?: boolean; cwd?: string } = {},
): Promise<Agent> {
  const thread = unique("thr_");
  const run = machine.as(thread, options.cwd);
  await succeed(options.joined ? run("join", "--description", "a test") : run("status"));
  const mail = async () => {
    const rows = (await machine.bus("log", "--to", thread, "-n", "1000", "--json")).json;
    return rows.map((row: { fields: string }) => ({ ...row, fields: JSON.parse(row.fields) }));
  };
  const notices = async () =>
    (await mail())
      .filter((row) => row.from_thread === "bus")
      .map((row) => row.fields.reason ?? row.body);
  return {
    run,
    thread,
    address: options.joined ? `${thread}@${machine.name}` : thread,
    mail,
    notices,
  };
}

export function expectRefusal(result: Ran, cause: string | RegExp, code = 1) {
  expect(result.stderr).toMatch(cause);
  expect(result.stderr).toMatch(/^bus: /);
  expect(result).toMatchObject({ code, stdout: "" });
}

/** A pattern for whole output, in which `ts` stands for a timestamp. */
export function lines(...expected: string[]) {
  const escaped = expected.join("\n").replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\bts\b/g, TS)}\n$`);
}
