import { attempt } from "../../base/core/index.ts";
import type { Claimed } from "../../base/protocol/index.ts";
import { parseArgv } from "../cli/index.ts";
import { programOf, type Word } from "./words.ts";

/** What a call of `bus` or `bb bus` does to claims. */
export interface BusCall {
  /** What the caller holds if it succeeds or, for a `hold`, while its command runs. */
  takes: Claimed[];
  releases: Claimed[];
  /** Whether it takes a claim, or a thread with its claims, from another. */
  forces: boolean;
  /** The command of a `hold`. */
  runs: Word[] | undefined;
}

export function busCallOf(words: Word[], cwd: string | null): BusCall | undefined {
  const isInBb = programOf(words[0]) === "bb" && words[1]?.text === "bus";
  if (!isInBb && programOf(words[0]) !== "bus") return undefined;
  const args = words.slice(isInBb ? 2 : 1);
  const argv = args.map(({ text }) => text);
  const [verb = ""] = argv;
  const dashes = argv.indexOf("--");
  const own = dashes < 0 ? argv : argv.slice(0, dashes);
  return {
    takes: /^(?:claim|check|hold)$/.test(verb) ? claimsIn(argv, cwd) : [],
    releases: verb === "release" ? claimsIn(argv, cwd) : [],
    forces: own.some((text) => /^--force\b|"force"\s*:\s*true/.test(text)),
    // A variable may yet make a hold valid, so its command is looked at even if it does not parse.
    runs: verb === "hold" ? args.slice(dashes + 1) : undefined,
  };
}

/** Reads the arguments as `bus` itself would. */
function claimsIn(argv: string[], cwd: string | null): Claimed[] {
  const call = attempt(() => parseArgv(argv, "bus"));
  // Another's token says nothing of what the caller holds.
  if (!call || "help" in call || "token" in call.input) return [];
  const { resource = [], resources = [], local } = call.input;
  // Without a flag, a claim is shared wherever it has to be, but a check passes on a local one too.
  const shared = call.input.shared === true || (argv[0] !== "check" && !local);
  return [resource, resources].flat().map((one) => ({ resource: String(one), shared, cwd }));
}
