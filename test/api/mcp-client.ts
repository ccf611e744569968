import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { BUS, type Machine } from "../support/world.ts";

/** The SDK's own client, on a real `bus mcp`. */
export async function startMcp(env: NodeJS.ProcessEnv, ...flags: string[]) {
  const client = new Client({ name: "test", version: "0" });
  const args = [BUS, "mcp", ...flags];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
  return client;
}

export async function mcpOf({ world, env }: Machine, ...flags: string[]) {
  const client = await startMcp({ ...world.env, ...env }, ...flags);
  world.onClose(() => client.close());
  return client;
}
