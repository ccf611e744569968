import { z } from "zod";
import { printableJson } from "../core/text.ts";
import { runTool, type ToolResult } from "../mcp/run.ts";
import { TOOLS, type Tool } from "../mcp/tools.ts";
import { failureAnswer } from "../protocol/answer.ts";
import { parseAs } from "../protocol/parse.ts";
import type { BbApi, CallContext } from "./api.ts";
import type { Service } from "./service.ts";
import { handOver, type Tenure } from "./tenure.ts";

type Result = Pick<ToolResult, "content" | "isError">;

const toolArguments = z.record(z.string(), z.unknown());

/** The tools of `bus mcp`, so that a field or a body need not pass through a shell. */
export function registerTools(bb: BbApi, service: Service): void {
  for (const tool of TOOLS) {
    bb.agents.registerTool({
      name: tool.name,
      description: tool.description,
      parameters: tool.inputSchema,
      execute: (args: unknown, context: CallContext): Promise<Result> =>
        service
          .use((tenure) => execute(tool, args, context, tenure))
          .catch((error: unknown) => ({
            content: [{ type: "text", text: printableJson(failureAnswer(error)) }],
            isError: true,
          })),
    });
  }
}

async function execute(
  tool: Tool,
  args: unknown,
  context: CallContext,
  tenure: Tenure,
): Promise<Result> {
  const input = parseAs(toolArguments, args ?? {}, `the input of ${tool.name}`);
  const { result, handover } = await runTool(tool, input, await tenure.performerFor(context));
  await handOver(handover, context);
  return { content: result.content, isError: result.isError };
}
