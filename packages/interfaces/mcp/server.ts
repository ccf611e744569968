import { once } from "node:events";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import {
  CallToolRequestSchema,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
} from "@modelcontextprotocol/sdk/types.js";
import { excerpt } from "../../base/core/index.ts";
import { withOwnKey } from "../../base/protocol/index.ts";
import { buildStamp, ignore } from "../../base/system/index.ts";
import type { Client } from "../client/index.ts";
import { INSTRUCTIONS, runTool, TOOLS } from "../tools/index.ts";
import { StdioTransport } from "./transport.ts";

interface McpOptions {
  /** Whether the thread was given, and is not the calling conversation's. */
  ownThread: boolean;
  /** Why a call from Codex must not be made, if it must not. */
  unfitForCodex: string | undefined;
}

/** Serves the tools on stdin and stdout, until stdin ends. */
export async function serveMcp(client: Client, options: McpOptions): Promise<void> {
  const { ownThread, unfitForCodex } = options;
  const transport = new StdioTransport();
  const server = new Server(
    { name: "bus", version: buildStamp.version },
    { capabilities: { tools: {} }, instructions: INSTRUCTIONS },
  );
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: TOOLS.map(({ name, description, inputSchema, readOnly }) => {
      return { name, description, inputSchema, annotations: { readOnlyHint: readOnly } };
    }),
  }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, requestId }) => {
    const tool = TOOLS.find(({ name }) => name === params.name);
    if (!tool) throw new McpError(ErrorCode.InvalidParams, `${excerpt(params.name)} is not a tool`);
    // Codex names the conversation in each call, and not in the environment.
    const conversation = params._meta?.threadId;
    if (conversation !== undefined && unfitForCodex !== undefined) {
      throw new McpError(ErrorCode.InvalidRequest, unfitForCodex);
    }
    const caller =
      typeof conversation === "string" && !ownThread ? client.inConversation(conversation) : client;
    const { result, handover } = await runTool(tool, params.arguments ?? {}, (op, input) =>
      caller.exchange(op, withOwnKey(input), signal),
    );
    // The SDK sends no answer to a call that was cancelled.
    if (handover && signal.aborted) handover.abandoned();
    else if (handover) transport.handovers.set(requestId, handover);
    return result;
  });

  const ended = Promise.race([once(process.stdin, "end"), once(process.stdout, "error")]);
  await server.connect(transport);
  await ended.catch(ignore);
  await transport.confirmed;
  await server.close();
}
