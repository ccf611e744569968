import { once } from "node:events";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import {
  CallToolRequestSchema,
  ErrorCode,
  type JSONRPCMessage,
  ListToolsRequestSchema,
  McpError,
  type RequestId,
} from "@modelcontextprotocol/sdk/types.js";
import type { Client } from "../client/client.ts";
import { excerpt } from "../core/text.ts";
import type { Handover } from "../protocol/operation.ts";
import { withOwnKey } from "../protocol/own-key.ts";
import { ignore } from "../system/deferred.ts";
import { runTool } from "./run.ts";
import { INSTRUCTIONS, TOOLS } from "./tools.ts";

/** Confirms the messages in a result once stdout has taken it. */
class ConfirmingTransport extends StdioServerTransport {
  readonly handovers = new Map<RequestId, Handover>();
  /** Resolves when the latest confirmation is stored. */
  confirmed: Promise<void> = Promise.resolve();

  override async send(message: JSONRPCMessage): Promise<void> {
    const id = "result" in message ? message.id : "";
    const handover = this.handovers.get(id);
    this.handovers.delete(id);
    const written = new Promise((resolve) =>
      process.stdout.write(serializeMessage(message), resolve),
    );
    if (handover) {
      this.confirmed = written.then((failure) =>
        failure ? handover.abandoned() : handover.written().catch(ignore),
      );
    }
    await written;
  }
}

/** Serves the tools on stdin and stdout, until stdin ends. */
export async function serveMcp(client: Client, version: string, ownThread: boolean): Promise<void> {
  const transport = new ConfirmingTransport();
  const server = new Server(
    { name: "bus", version },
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
