import { apiCommands } from "../cli/api-commands.ts";
import { connect } from "../client/connect.ts";
import { parseThread } from "../core/names.ts";
import { serveMcp } from "../mcp/server.ts";
import { buildStamp } from "./build-stamp.ts";
import { type Command, command } from "./command.ts";

export const commands: Record<"mcp", Command> = {
  mcp: command(apiCommands.mcp, async ({ thread }, { executable }) => {
    const named = thread === undefined ? undefined : parseThread(thread);
    const client = await connect({ thread: named, executable });
    const ownThread = Boolean(named ?? process.env.BB_THREAD_ID);
    await serveMcp(client, buildStamp.version, ownThread).finally(() => client.close());
  }),
};
