import { expect } from "vitest";
import { VERBS } from "../../packages/interfaces/cli/verbs.ts";
import { connect } from "../../packages/interfaces/client/connect.ts";
import { TOOLS } from "../../packages/interfaces/tools/tools.ts";
import type { Machine } from "../support/world.ts";
import { mcpOf } from "./mcp-client.ts";
import { clientOf, httpOf } from "./support.ts";

// Each way in, as a function from an operation and its input to an answer.

// biome-ignore lint/suspicious/noExplicitAny: tests assert on the shape
export type Run = (op: string, input?: Record<string, unknown>) => Promise<any>;
type Route = (machine: Machine) => Promise<(thread: string) => Run | Promise<Run>>;

function toArgv({ world }: Machine, op: string, { body, ...input }: Record<string, unknown>) {
  if (body !== undefined) input.body_file = world.file(crypto.randomUUID(), String(body));
  const verb = VERBS.get(op);
  const words = Object.entries(input).flatMap(([field, value]) => {
    const { name = `--${field}`, type } = verb.flags.find((flag) => flag.field === field) ?? {};
    if (verb.positionals?.includes(field)) return String(value);
    if (type === "toggle") return name;
    if (type === "json") return [name, JSON.stringify(value)];
    const values = type === "pairs" ? Object.entries(value).map((pair) => pair.join("=")) : [value];
    return values.flat().flatMap((one) => [name, String(one)]);
  });
  return [...op.split("."), ...words, "--json"];
}

const cli: Route =
  async (machine) =>
  (thread) =>
  async (op, input = {}) => {
    const { code: exit_code, json } = await machine.as(thread)(...toArgv(machine, op, input));
    if (json.error?.code) return { ok: false, error: json.error, exit_code };
    const rows = [json].flat();
    const replayed = rows[0]?.replayed;
    for (const row of rows) delete row.replayed;
    return { ok: true, result: json, exit_code, replayed };
  };

const json: Route = async (machine) => (thread) => async (op, input) => {
  const { code, json } = await machine.as(thread)("call", JSON.stringify({ op, ...input }));
  expect(code).toBe(json.exit_code);
  return json;
};

const http: Route = async (machine) => {
  const api = await httpOf(machine);
  return async (thread) => {
    const key = await api.key({ thread });
    return async (op, { idempotency_key, ...input } = {}) => {
      const headers = idempotency_key ? { "idempotency-key": idempotency_key } : {};
      const answer = await api.post(key, { op, ...input }, headers);
      expect(answer.status === 200).toBe(answer.exit_code === 0);
      return answer;
    };
  };
};

const client: Route = async (machine) => {
  const bus = await clientOf(machine);
  return (thread) => (op, input) => bus.as(thread).request(op, input);
};

const clientOverHttp: Route = async (machine) => {
  const api = await httpOf(machine);
  return async (thread) => {
    const bus = await connect({ url: api.url, key: await api.key({ thread }) });
    machine.world.onClose(() => bus.close());
    return (op, input) => bus.request(op, input);
  };
};

/** The tool made for an operation, where there is one. */
function toolCall(op: string, input: object) {
  const tool = TOOLS.find(({ inputSchema }) => inputSchema.properties.op?.enum?.includes(op));
  if (tool) return { name: tool.name, arguments: { op, ...input } };
  if (op === "send" || op === "recv") return { name: `bus_${op}`, arguments: input };
  return { name: "bus_call", arguments: { op, input } };
}

const mcp: Route = async (machine) => async (thread) => {
  const session = await mcpOf(machine, "--thread", thread);
  return async (op, input = {}) => {
    const { structuredContent, content, isError } = await session.callTool(toolCall(op, input));
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    expect(isError).toBe(!structuredContent.ok);
    return structuredContent;
  };
};

export const ROUTES = { cli, json, http, client, "client-http": clientOverHttp, mcp };
