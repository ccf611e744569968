import { BusError } from "../../base/core/index.ts";
import {
  type Answer,
  type Answered,
  type OperationName,
  type Printed,
  parseCommand,
  type ResultOf,
} from "../../base/protocol/index.ts";
import { parseArgv } from "./argv.ts";
import { asJson, asNotes, asText, printError, printFailure, printWhole } from "./output.ts";
import type { PrintContext } from "./print/printer.ts";
import { printers } from "./printers.ts";
import { spell } from "./verbs.ts";

/**
 * Runs a command line: argv to an operation, and its answer to text. `call` performs the operation.
 * This never rejects, and its caller must end the handover in `answered`.
 */
export async function runArgv(
  argv: string[],
  program: string,
  call: (name: string, input: Record<string, unknown>) => Promise<Answered>,
  width?: number,
): Promise<{ printed: Printed; answered?: Answered }> {
  try {
    const invocation = parseArgv(argv, program);
    if ("help" in invocation) {
      return { printed: { exitCode: 0, stdout: invocation.help, stderr: "" } };
    }
    const { name, input, json } = invocation;
    if (name === "call") {
      const { op, input: fields } = parseCommand(String(input.command ?? ""));
      const answered = await call(op, fields);
      return { printed: printWhole(answered.answer), answered };
    }
    if (!hasPrinter(name)) {
      throw new BusError(
        "invalid",
        `this runs as a program of its own. In a terminal, run: bus ${spell(name)}`,
      );
    }
    const answered = await call(name, input);
    return {
      printed: printAnswer(name, answered.answer, json, { program, input, width }),
      answered,
    };
  } catch (error) {
    return { printed: printError(error, argv) };
  }
}

/** Tells an operation from a command, without loading the catalogue. */
function hasPrinter(name: string): name is OperationName {
  return Object.hasOwn(printers, name);
}

function printAnswer<Name extends OperationName>(
  name: Name,
  answer: Answer,
  json: boolean,
  context: PrintContext,
): Printed {
  if (!answer.ok) return printFailure(answer.error, json);
  // An answer's type follows from the name that was called.
  const result = answer.result as ResultOf<Name>;
  const stdout = json
    ? asJson(answer.replayed ? markReplayed(result) : result)
    : asText([printers[name](result, context)].flat());
  return { exitCode: answer.exit_code, stdout, stderr: asNotes(answer.notes) };
}

/** `--json` prints the result alone, so the mark goes on it, or on each of its rows. */
function markReplayed(result: unknown): unknown {
  return Array.isArray(result)
    ? result.map(markReplayed)
    : Object.assign({}, result, { replayed: true });
}
