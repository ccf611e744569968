import { z } from "zod";
import { parseArgv } from "../cli/argv.ts";
import type { Claimed } from "../protocol/operations/agents.ts";
import { programOf, type Word } from "./words.ts";

export interface BusCall {
  verb: "claim" | "check" | "hold" | "release";
  claims: Claimed[];
  /** What a `hold` runs. */
  command: Word[];
}

const invocation = z.object({
  name: z.enum(["claim", "check", "hold", "release"]),
  input: z.object({
    resource: z.string().optional(),
    resources: z.array(z.string()).default([]),
    shared: z.boolean().default(false),
    command: z.array(z.string()).default([]),
    // Another's token says nothing of what the caller holds.
    token: z.undefined().optional(),
  }),
});

/** Reads a call of `bus` or `bb bus` that takes, checks or releases claims, as `bus` itself would. */
export function busCallOf(words: Word[]): BusCall | undefined {
  const inBb = programOf(words[0]) === "bb" && words[1]?.text === "bus";
  if (!inBb && programOf(words[0]) !== "bus") return undefined;
  const argv = words.slice(inBb ? 2 : 1);
  try {
    const { name, input } = invocation.parse(
      parseArgv(
        argv.map(({ text }) => text),
        "bus",
      ),
    );
    const { resource = [], resources, shared, command } = input;
    const claims = [resource, resources].flat().map((one) => ({ resource: one, shared }));
    return { verb: name, claims, command: argv.slice(argv.length - command.length) };
  } catch {
    // A variable may yet make a hold valid, so its command is still looked at.
    const start = argv.findIndex(({ text }) => text === "--") + 1;
    return argv[0]?.text === "hold"
      ? { verb: "hold", claims: [], command: argv.slice(start) }
      : undefined;
  }
}
