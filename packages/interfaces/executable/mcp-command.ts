import { join } from "node:path";
import { attempt, parseThread } from "../../base/core/index.ts";
import { connect } from "../client/index.ts";
import { homeOf, withheldVariables } from "../hooks/index.ts";
import { serveMcp } from "../mcp/index.ts";
import type { Invocation } from "./command.ts";

/**
 * Without its variables, this may have reached another server than the agent's shell does. That
 * server knows no conversation, so only a thread that was named here could claim on it.
 */
function unfitForCodex(named: string | undefined): string | undefined {
  const { BUS_HOME, BUS_URL, BUS_THREAD } = process.env;
  if (BUS_HOME || BUS_URL || !(named || BUS_THREAD)) return undefined;
  return [homeOf("codex"), ".codex"]
    .map((directory) => attempt(() => withheldVariables(join(directory, "config.toml"))))
    .find(Boolean);
}

export async function mcp({ input, executable }: Invocation<"mcp">): Promise<void> {
  const named = input.thread === undefined ? undefined : parseThread(input.thread);
  const client = await connect({ thread: named, executable });
  const ownThread = Boolean(named ?? process.env.BB_THREAD_ID);
  const options = { ownThread, unfitForCodex: unfitForCodex(named) };
  await serveMcp(client, options).finally(() => client.close());
}
