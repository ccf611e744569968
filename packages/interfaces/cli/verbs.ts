import { type Syntax, VERB_SECTIONS } from "./syntax.ts";

export const VERBS: ReadonlyMap<string, Syntax> = new Map(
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
