import * as z from "zod";
import { printableJson } from "../../base/core/index.ts";
import { failureAnswer, parseAs } from "../../base/protocol/index.ts";
import { runTool, TOOLS, type Tool } from "../tools/index.ts";
import { adviceForBb } from "./advice.ts";
import type { BbApi, CallContext, ToolAnswer } from "./api.ts";
import { handOver, type PluginServer } from "./plugin-server.ts";
import type { Service } from "./service.ts";

const BOARD_TOOLS = ["bus_work", "bus_board"];
/** Every thread pays for each word of a schema. The server checks these, and bb repeats no call. */
const LEFT_OUT = [
  "idempotency_key",
  "minimum",
  "exclusiveMinimum",
  "maximum",
  "minItems",
  "propertyNames",
];
/** In place of the list of all operations, which a thread can get from the command's help. */
const CALL_DESCRIPTION =
  'Run any other verb of `bb bus --help`, such as "join" or "task.add". For its fields, first ' +
  'run op "schema" with input {"name": OP}.';

const toolArguments = z.record(z.string(), z.unknown());

/** The tools of `bus mcp`, so that a field or a body need not pass through a shell. */
export function registerTools(bb: BbApi, service: Service): void {
  for (const tool of TOOLS) {
    bb.agents.registerTool({
      name: tool.name,
      description: tool.name === "bus_call" ? CALL_DESCRIPTION : tool.description,
      parameters: JSON.parse(JSON.stringify(tool.inputSchema), (key, value) =>
        LEFT_OUT.includes(key) ? undefined : value,
      ),
      execute: (args: unknown, context: CallContext): Promise<ToolAnswer> =>
        service
          .use((server) => execute(tool, args, context, server))
          .catch((error: unknown) => ({
            content: [{ type: "text", text: printableJson(failureAnswer(error)) }],
            isError: true,
          })),
    });
  }
  bb.agents.configure(() => {
    const hasBoard = Boolean(service.current?.services.board.projects.all.length);
    const tools = TOOLS.filter(({ name }) => hasBoard || !BOARD_TOOLS.includes(name));
    return { tools: tools.map(({ name }) => name), skills: ["bus"] };
  });
}

async function execute(
  tool: Tool,
  args: unknown,
  context: CallContext,
  server: PluginServer,
): Promise<ToolAnswer> {
  const input = parseAs(toolArguments, args ?? {}, `the input of ${tool.name}`);
  const { result, handover } = await runTool(tool, input, await server.performerFor(context));
  await handOver(handover, context);
  const { content, isError } = result;
  if (!isError) return { content, isError };
  return { content: content.map((part) => ({ ...part, text: adviceForBb(part.text) })), isError };
}
