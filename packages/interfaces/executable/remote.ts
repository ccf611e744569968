import { inlineFiles, nodeFiles, STANDALONE_PROGRAM } from "../../../local-server/index.ts";
import { BusError, type ErrorCode } from "../../base/core/index.ts";
import { type Answered, failureAnswer, withOwnKey } from "../../base/protocol/index.ts";
import { runArgv } from "../cli/index.ts";
import { connect, processOrigin } from "../client/index.ts";
import { readPipes } from "./pipes.ts";
import { showAndExit, terminalWidth } from "./show.ts";

const NO_FRESH_ANSWER: ErrorCode[] = ["unavailable", "unauthorized", "forbidden", "internal"];

/** Runs a command line on the server at `$BUS_URL`. It is parsed here, and its files are read here. */
export async function runRemotely(argv: string[]): Promise<never> {
  const { cwd, userHome } = processOrigin();
  const send = async (op: string, input: Record<string, unknown>): Promise<Answered> => {
    const client = await connect();
    const files = { ...nodeFiles(cwd, userHome), piped: await readPipes(argv) };
    return client.exchange(op, withOwnKey(await inlineFiles(input, () => files)));
  };
  const call: typeof send = async (op, input) => {
    const sent: Answered = await send(op, input).catch((error) => ({
      answer: failureAnswer(error),
    }));
    const { answer } = sent;
    const blind =
      op === "lease" && input.shared && !answer.ok && NO_FRESH_ANSWER.includes(answer.error.code);
    if (!blind) return sent;
    const why = `lease is blind: ${answer.error.message}`;
    return { answer: failureAnswer(new BusError("blind", why)) };
  };
  const { printed, answered } = await runArgv(argv, STANDALONE_PROGRAM, call, terminalWidth());
  return showAndExit({ printed, handover: answered?.handover });
}
