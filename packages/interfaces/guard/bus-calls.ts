import { attempt } from "../../base/core/errors.ts";
import type { Claimed } from "../../base/protocol/operations/agents.ts";
import { parseArgv } from "../cli/argv.ts";
import { programOf, type Word } from "./words.ts";

const CLAIM_VERBS = ["claim", "check", "hold", "release"] as const;

export interface BusCall {
  verb: (typeof CLAIM_VERBS)[number];
  claims: Claimed[];
  /** What a `hold` runs. */
  command: Word[];
}

function argvOf(words: Word[]): Word[] {
  if (programOf(words[0]) === "bus") return words.slice(1);
  return programOf(words[0]) === "bb" && words[1]?.text === "bus" ? words.slice(2) : [];
}

/** Whether a call of `bus` takes a claim, or a thread with its claims, from another. */
export function forces(words: Word[]): boolean {
  const argv = argvOf(words).map(({ text }) => text);
  const own = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
  return own.some((text) => /^--force\b|"force"\s*:\s*true/.test(text));
}

/** Reads a call of `bus` or `bb bus` that takes, checks or releases claims, as `bus` itself would. */
export function busCallOf(words: Word[], cwd: string | null): BusCall | undefined {
  const argv = argvOf(words);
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
  const { resource = [], resources = [], local } = call.input;
  // Without a flag, a claim is shared wherever it has to be, but a check passes on a local one too.
  const shared = call.input.shared === true || (verb !== "check" && !local);
  const claims = [resource, resources]
    .flat()
    .map((one) => ({ resource: String(one), shared, cwd }));
  return { verb, claims, command };
}
