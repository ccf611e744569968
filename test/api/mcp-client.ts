import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { BUS, type Machine } from "../support/world.ts";

/** The SDK's own client, on a real `bus mcp`. */
export const startMcp = (env: NodeJS.ProcessEnv, ...flags: string[]) =>
  mcpClientOf([BUS, "mcp", ...flags], env);

/** `args` are Node's. */
export async function mcpClientOf(args: string[], env: NodeJS.ProcessEnv) {
  const client = new Client({ name: "test", version: "0" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
  return client;
}

export async function mcpOf({ world, env }: Machine, ...flags: string[]) {
  const client = await startMcp({ ...world.env, ...env }, ...flags);
  world.onClose(() => client.close());
  return client;
}
