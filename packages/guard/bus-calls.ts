import { parseArgv } from "../cli/argv.ts";
import { attempt } from "../core/errors.ts";
import type { Claimed } from "../protocol/operations/agents.ts";
import { programOf, type Word } from "./words.ts";

const CLAIM_VERBS = ["claim", "check", "hold", "release"] as const;

export interface BusCall {
  verb: (typeof CLAIM_VERBS)[number];
  claims: Claimed[];
  /** What a `hold` runs. */
  command: Word[];
}

/** Reads a call of `bus` or `bb bus` that takes, checks or releases claims, as `bus` itself would. */
export function busCallOf(words: Word[]): BusCall | undefined {
  const inBb = programOf(words[0]) === "bb" && words[1]?.text === "bus";
  if (!inBb && programOf(words[0]) !== "bus") return undefined;
  const argv = words.slice(inBb ? 2 : 1);
  const texts = argv.map(({ text }) => text);
  const verb = CLAIM_VERBS.find((name) => name === texts[0]);
  if (verb === undefined) return undefined;
  // A variable may yet make a hold valid, so its command is looked at even if it does not parse.
  const command = verb === "hold" ? argv.slice(texts.indexOf("--") + 1) : [];
  const call = attempt(() => parseArgv(texts, "bus"));
  // Another's token says nothing of what the caller holds.
  if (!call || "help" in call || "token" in call.input) {
    return verb === "hold" ? { verb, claims: [], command } : undefined;
  }
  const { resource = [], resources = [], shared = false } = call.input;
  const claims = [resource, resources]
    .flat()
    .map((one) => ({ resource: String(one), shared: shared === true }));
  return { verb, claims, command };
}
