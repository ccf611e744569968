import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { connect } from "../../../packages/interfaces/client/connect.ts";

// An MCP server that only passes each call to the typed client, with no key and no count of messages.

const client = await connect({ home: process.env.BUS_HOME, thread: "bench" });
const server = new Server({ name: "bare", version: "0" }, { capabilities: { tools: {} } });
server.setRequestHandler(CallToolRequestSchema, async ({ params: { arguments: call } }) => ({
  content: [],
  structuredContent: await client.request(call.op, call.input),
}));
process.stdin.on("end", () => client.close());
await server.connect(new StdioServerTransport());
