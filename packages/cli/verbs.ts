import { SECTIONS } from "../protocol/catalogue.ts";
import type { Verb } from "../protocol/operation.ts";
import { jsonCommand } from "./api-commands.ts";
import { COMMAND_SECTIONS } from "./commands.ts";

/** Every verb by heading: the server's operations, and the commands that `bus` runs itself. */
export const VERB_SECTIONS: Record<string, Record<string, Verb>> = {};
const sources = [SECTIONS, { "For programs": jsonCommand }, COMMAND_SECTIONS];
for (const [heading, verbs] of sources.flatMap(Object.entries)) {
  VERB_SECTIONS[heading] = { ...VERB_SECTIONS[heading], ...verbs };
}

export const VERBS: ReadonlyMap<string, Verb> = new Map(
  Object.values(VERB_SECTIONS).flatMap(Object.entries),
);

/** `thread.add` as it is typed. */
export function spell(name: string): string {
  return name.replaceAll(".", " ");
}

/** The verbs that start with `group`, such as `thread`. */
export function verbsUnder(group: string): string[] {
  return [...VERBS.keys()].filter((name) => name.startsWith(`${group}.`));
}
