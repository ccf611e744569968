import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { parseAs } from "../../../base/protocol/index.ts";
import type { Addition } from "./edit.ts";
import { append, readJsonc, remove, replace } from "./jsonc.ts";

const handler = z.looseObject({ command: z.string().optional() });
const group = z.looseObject({ matcher: z.string().optional(), hooks: z.array(handler).optional() });
const settings = z.looseObject({ hooks: z.record(z.string(), z.array(group)).optional() });
type HookHandler = z.infer<typeof handler>;
export type HookGroup = z.infer<typeof group>;

/** One of our handlers, and where it stands. */
export interface InstalledHook {
  event: string;
  group: number;
  index: number;
  matcher: string | undefined;
  handler: HookHandler;
}

const EMPTY = "{}\n";

function isOurs({ command = "" }: HookHandler): boolean {
  return /(?:^|[\s/])bus(?:\.cjs|\.sh)?'? hook (?:claude|codex)(?: --wake| \|\| .*bus-fallback.*)?$/.test(
    command,
  );
}

function hooksIn(text: string, file: string): Record<string, HookGroup[]> | undefined {
  return text.trim() === "" ? undefined : parseAs(settings, readJsonc(text, file), file).hooks;
}

export function installedHooks(text: string, file: string): InstalledHook[] {
  return Object.entries(hooksIn(text, file) ?? {}).flatMap(([event, groups]) =>
    groups.flatMap(({ matcher, hooks = [] }, group) =>
      hooks.flatMap((handler, index) =>
        isOurs(handler) ? { event, group, index, matcher, handler } : [],
      ),
    ),
  );
}

/** Takes out one handler, or its whole group if it is the only one there. */
function without(text: string, file: string, { event, group, index }: InstalledHook): string {
  const isAlone = hooksIn(text, file)?.[event]?.[group]?.hooks?.length === 1;
  return remove(text, ["hooks", event, group, ...(isAlone ? [] : ["hooks", index])]);
}

function isAllOurs({ hooks = [] }: HookGroup): boolean {
  return hooks.length > 0 && hooks.every(isOurs);
}

/** Codex trusts a hook by its place in the list, so ours is replaced where it stands. */
function put(text: string, file: string, event: string, wanted: HookGroup): string {
  const hooks = hooksIn(text, file);
  const groups = hooks?.[event];
  if (!hooks) return append(text, [], { [event]: [wanted] }, "hooks");
  if (!groups) return append(text, ["hooks"], [wanted], event);
  const at = groups.findIndex(isAllOurs);
  if (at < 0) return append(text, ["hooks", event], wanted);
  return isDeepStrictEqual(groups[at], wanted) ? text : replace(text, ["hooks", event, at], wanted);
}

/** Makes `wanted` our only hooks in `text`. */
function rewrite(text: string, file: string, wanted: Record<string, HookGroup>): string {
  const filled = Object.entries(wanted).reduce(
    (soFar, [event, group]) => put(soFar, file, event, group),
    text,
  );
  const hooks = hooksIn(filled, file);
  return installedHooks(filled, file)
    .filter(({ event, group }) => !wanted[event] || hooks?.[event]?.findIndex(isAllOurs) !== group)
    .reduceRight((soFar, spare) => without(soFar, file, spare), filled);
}

/** Our hooks in the settings of Claude Code or Codex, which nest them alike. */
export function hookSettings(file: string, wanted: Record<string, HookGroup>): Addition {
  return {
    file,
    what: "the hooks",
    empty: EMPTY,
    add: (text: string | null): string => rewrite(text?.trim() ? text : EMPTY, file, wanted),
    remove: (text: string): string => rewrite(text, file, {}),
  };
}
