import { BusError, printableJson, readDuration } from "../../base/core/index.ts";
import {
  type Answer,
  type Answered,
  type Command,
  failureAnswer,
  type Handover,
  type ResultOf,
} from "../../base/protocol/index.ts";
import { LONGEST_WAIT, type Tool } from "./tools.ts";

/** Agent programs cut a long result short, which would lose the messages at its end. */
const MESSAGE_CHARS = 24_000;
/** The SDK's client hangs up on a message of 10 MiB, which holds the answer twice. */
const ANSWER_BYTES = 2 * 1024 * 1024;

export type Perform = (op: string, input: Record<string, unknown>) => Promise<Answered>;

export type ToolResult = {
  content: { type: "text"; text: string }[];
  /** `unread` counts the messages that still wait. */
  structuredContent: Answer & { unread?: number; notice?: string };
  isError: boolean;
};

/** Runs a tool. It never rejects. End the handover once the result is on its way to the model. */
export async function runTool(
  tool: Tool,
  args: Record<string, unknown>,
  perform: Perform,
): Promise<{ result: ToolResult; handover: Handover | undefined }> {
  const { answer, handover, taken } = await answerTo(tool, args, perform).catch(
    (error: unknown): Taken => ({ answer: failureAnswer(error), taken: 0 }),
  );
  const unread = Math.max(0, (await countWaiting(perform)) - taken);
  const notice = `${unread} message(s) wait for you. Take them with bus_recv`;
  const structuredContent = unread > 0 ? { ...answer, unread, notice } : answer;
  const content = [{ type: "text", text: printableJson(structuredContent) } as const];
  return { result: { content, structuredContent, isError: !answer.ok }, handover };
}

async function countWaiting(perform: Perform): Promise<number> {
  const counted = await perform("unread", {}).catch(() => undefined);
  // An answer's type follows from the name that was called.
  return counted?.answer.ok ? (counted.answer.result as ResultOf<"unread">).waiting : 0;
}

interface Taken extends Answered {
  /** How many messages are in the answer, and still count as waiting. */
  taken: number;
}

async function answerTo(
  tool: Tool,
  args: Record<string, unknown>,
  perform: Perform,
): Promise<Taken> {
  const { op, input } = boundWait(tool.command(args));
  const { answer, handover } = await perform(op, input);
  if (!answer.ok || !handover || !Array.isArray(answer.result)) {
    if (Buffer.byteLength(printableJson(answer)) > ANSWER_BYTES) {
      handover?.abandoned();
      throw new BusError("limit", "the answer is past 2 MiB. Ask for less, with n or a filter");
    }
    return { answer, handover, taken: 0 };
  }
  const taken = countThatFit(answer.result);
  return {
    answer: { ...answer, result: answer.result.slice(0, taken) },
    handover: { ...handover, written: (): Promise<void> => handover.written(taken) },
    taken: answer.result.slice(0, taken).filter((row) => row.state === "stored").length,
  };
}

/** An agent program gives up on a tool after about a minute. */
function boundWait({ op, input }: Command): Command {
  const { wait } = input;
  const tooLong =
    typeof wait === "string"
      ? (readDuration(wait) ?? 0) > (readDuration(LONGEST_WAIT) ?? 0)
      : op === "watch" && (wait ?? undefined) === undefined;
  return { op, input: tooLong ? { ...input, wait: LONGEST_WAIT } : input };
}

/** At least one. */
function countThatFit(messages: unknown[]): number {
  let chars = 0;
  const over = messages.findIndex((message) => {
    chars += JSON.stringify(message).length;
    return chars > MESSAGE_CHARS;
  });
  return over < 0 ? messages.length : Math.max(1, over);
}
