import { hash } from "node:crypto";
import { parse } from "smol-toml";
import * as z from "zod";
import { attempt, BusError } from "../../../base/core/index.ts";
import { parseAs } from "../../../base/protocol/index.ts";
import { type Addition, MARK, readIfThere } from "./edit.ts";
import type { InstalledHook } from "./hook-settings.ts";

const mcpServer = z.object({
  command: z.string().default(""),
  args: z.array(z.string()).default([]),
  env_vars: z.array(z.unknown()).optional(),
});
const hookState = z.object({
  trusted_hash: z.string().optional(),
  enabled: z.boolean().optional(),
});
const config = z.object({
  features: z.record(z.string(), z.unknown()).optional(),
  hooks: z.object({ state: z.record(z.string(), hookState).optional() }).optional(),
  mcp_servers: z.record(z.string(), mcpServer).optional(),
});
type CodexConfig = z.infer<typeof config>;

/** These say which server to call, and as whom. Codex gives an MCP server only those it lists. */
const VARIABLES = [
  "BUS_HOME",
  "XDG_STATE_HOME",
  "BUS_THREAD",
  "BUS_URL",
  "BUS_API_KEY",
  "BUS_CA_FILE",
  "BUS_ALLOW_PLAINTEXT",
];

export function readCodexConfig(file: string, text: string = readIfThere(file) ?? ""): CodexConfig {
  const toml = attempt(() => parse(text.replace(/^\uFEFF/, ""), { integersAsBigInt: "asNeeded" }));
  // The parser's own message quotes the input, which may hold a token.
  if (!toml) throw new BusError("invalid", `${file} is not TOML. Nothing was changed`);
  return parseAs(config, toml, file);
}

/** Codex runs a hook only while its place in the file and its text are those that the user trusted. */
export function isTrusted({ hooks }: CodexConfig, file: string, hook: InstalledHook): boolean {
  const event_name = hook.event.replace(/(?<=.)[A-Z]/g, "_$&").toLowerCase();
  const { command, timeout, type } = hook.handler;
  const handlers = [{ async: false, command, timeout, type }];
  const identity = JSON.stringify({ event_name, hooks: handlers, matcher: hook.matcher });
  const state = hooks?.state?.[`${file}:${event_name}:${hook.group}:${hook.index}`];
  return state?.trusted_hash === `sha256:${hash("sha256", identity)}` && state.enabled !== false;
}

interface Unlisted {
  server: string;
  hasList: boolean;
  variables: string;
  remedy: string;
}

/** The entries that run `bus mcp`, and do not list every variable. */
function unlistedIn(file: string, text?: string): Unlisted[] {
  return Object.entries(readCodexConfig(file, text).mcp_servers ?? {}).flatMap(
    ([server, { command, args, env_vars }]) => {
      const isOurs = /\bbus(?:\.cjs)? mcp\b/.test([command, ...args].join(" "));
      const missing = VARIABLES.filter((name) => !env_vars?.includes(name));
      const variables = missing.map((name) => `"${name}"`).join(", ");
      const remedy = `in ${file}, add ${variables} to the env_vars of the MCP server ${server}`;
      return isOurs && variables ? { server, hasList: !!env_vars, variables, remedy } : [];
    },
  );
}

function filled(text: string, { server, hasList, variables }: Unlisted): string {
  const header = [...text.matchAll(/^\s*\[mcp_servers\.["']?(.*?)["']?\].*(\r?\n)/gm)].find(
    ([, name]) => name === server,
  );
  if (!header) return text;
  const at = header.index + header[0].length;
  const [before, table] = [text.slice(0, at), text.slice(at)];
  return hasList
    ? before + table.replace(/^\s*env_vars\s*=\s*\[/m, `$&${variables}, `)
    : `${before}env_vars = [${variables}] # ${MARK}${header[2]}${table}`;
}

/** Says so, if Codex would start `bus mcp` without the variables that choose its server. */
export function withheldVariables(file: string): string | undefined {
  const [unlisted] = unlistedIn(file);
  return (
    unlisted &&
    `Codex withholds the variables that say which server to call. Run \`bus install codex\` or, ${unlisted.remedy}. Then start Codex again`
  );
}

/** Has `bus mcp` reach the server that the hooks and the shell reach. It adds no MCP server. */
export function mcpVariables(file: string): Addition {
  return {
    file,
    what: "the variables that `bus mcp` needs",
    add(before: string | null): string | null {
      if (before === null) return null;
      const after = unlistedIn(file, before).reduce(filled, before);
      const [left] = unlistedIn(file, after);
      if (!left) return after;
      throw new BusError("conflict", `${left.remedy}, then run this again`);
    },
  };
}
