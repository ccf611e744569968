import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { parseAs, readJson } from "../../protocol/parse.ts";
import type { Part } from "./edit.ts";

const handler = z.looseObject({ command: z.string().optional() });
const group = z.looseObject({ hooks: z.array(handler).optional() });
const settings = z.looseObject({ hooks: z.record(z.string(), z.array(group)).optional() });
export type Group = z.infer<typeof group>;
type Settings = z.infer<typeof settings>;

const BOM = /^\uFEFF/;

function isOurs({ command = "" }: z.infer<typeof handler>): boolean {
  return /(?:^|[\s/])bus(?:\.cjs)?'? hook (?:claude|codex)(?: --wake)?$/.test(command);
}

function withoutOurs(groups: Group[]): Group[] {
  return groups.flatMap((one): Group[] => {
    const hooks = one.hooks?.filter((each) => !isOurs(each));
    if (hooks?.length === one.hooks?.length) return [one];
    return hooks?.length ? [{ ...one, hooks }] : [];
  });
}

/** The settings as they are written: what zod returns has its keys in another order. */
function read(text: string, file: string): Settings {
  const json = readJson(text.replace(BOM, "").trim() || "{}", file);
  parseAs(settings, json, file);
  return json as Settings;
}

/** Makes `wanted` our only hooks in `text`, in that file's own layout. */
function rewrite(text: string, file: string, wanted: Record<string, Group>): string {
  const before = read(text, file);
  const hooks = { ...before.hooks };
  for (const event of Object.keys({ ...hooks, ...wanted })) {
    const groups = hooks[event] ?? [];
    const ours = [wanted[event] ?? []].flat();
    // Codex trusts a hook by its place in the list, so one that is right stays where it is.
    if (
      isDeepStrictEqual(
        groups.filter((one) => one.hooks?.some(isOurs)),
        ours,
      )
    ) {
      continue;
    }
    hooks[event] = [...withoutOurs(groups), ...ours];
    if (hooks[event].length === 0) delete hooks[event];
  }
  if (isDeepStrictEqual(hooks, before.hooks ?? {})) return text;
  const after = { ...before, hooks: Object.keys(hooks).length > 0 ? hooks : undefined };
  const json = `${JSON.stringify(after, null, /\n([ \t]+)"/.exec(text)?.[1] ?? 2)}\n`;
  return (
    (BOM.exec(text)?.[0] ?? "") + (text.includes("\r\n") ? json.replaceAll("\n", "\r\n") : json)
  );
}

/** Our hooks in the settings of Claude Code or Codex, which nest them alike. */
export function hookSettings(file: string, wanted: Record<string, Group>): Part {
  return {
    file,
    what: "the hooks",
    empty: "{}\n",
    add: (text: string | null): string => rewrite(text ?? "", file, wanted),
    remove(text: string): string | null {
      const rest = rewrite(text, file, {});
      return rest !== text && rest.trim() === "{}" ? null : rest;
    },
  };
}
