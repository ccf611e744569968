import { BusError } from "../../base/core/index.ts";
import { type Answered, isOperationName, type Printed } from "../../base/protocol/index.ts";
import { printError, runArgv, usage, VERBS } from "../cli/index.ts";
import { adviceForBb } from "./advice.ts";
import type { BbApi, CallContext } from "./api.ts";
import { PROGRAM } from "./host.ts";
import { handOver, type PluginServer } from "./plugin-server.ts";
import type { Service } from "./service.ts";

/** bb throws away a longer answer whole. */
const OUTPUT_BYTES = 1024 * 1024;

export function registerCommand(bb: BbApi, service: Service): void {
  bb.cli.register({
    name: "bus",
    summary: "Message other threads, and claim what only one may do at a time",
    commands: [...VERBS]
      .filter(([name]) => isOperationName(name))
      .map(([name, operation]) => ({
        name: name.replaceAll(".", "-"),
        summary: operation.summary,
        usage: usage(PROGRAM, name, operation),
      })),
    rendersHelp: true,
    run: (argv: string[], context: CallContext): Promise<Printed> =>
      service
        .use((server) => run(argv, context, server))
        .catch((error: unknown) => printError(error, argv)),
  });
}

async function run(argv: string[], context: CallContext, server: PluginServer): Promise<Printed> {
  const { printed: plain, answered } = await runArgv(argv, PROGRAM, async (name, input) =>
    (await server.performerFor(context))(name, input),
  );
  // Any other result may hold what threads wrote, which must stay as it is.
  const isOurs = answered?.answer.ok === false || argv[0] === "status";
  const stdout = isOurs ? adviceForBb(plain.stdout) : plain.stdout;
  const whole = { ...plain, stdout, stderr: adviceForBb(plain.stderr) };
  if (!answered) return whole;
  const { printed, count } =
    bytesOf(whole) > OUTPUT_BYTES ? await shorten(argv, answered, whole) : { printed: whole };
  await handOver(answered.handover, context, count);
  return printed;
}

function bytesOf({ stdout, stderr }: Printed): number {
  return Buffer.byteLength(stdout) + Buffer.byteLength(stderr);
}

/** Prints as many whole rows as fit, so that JSON stays JSON. */
async function shorten(
  argv: string[],
  { answer, handover }: Answered,
  whole: Printed,
): Promise<{ printed: Printed; count?: number }> {
  const cap = "bb takes answers of up to 1 MiB";
  const remedy = handover ? "Run it again for more" : "Ask for less, or run `bus` in a terminal";
  if (!answer.ok || !Array.isArray(answer.result)) {
    handover?.abandoned();
    throw new BusError("limit", `${cap}, and this one is longer. ${remedy}`);
  }
  const all: unknown[] = answer.result;
  // `log` ends with the newest, which are what it was asked for.
  const end = argv[0] === "log" && !handover ? "last" : "first";
  let [count, printed] = [all.length, whole];
  while (bytesOf(printed) > OUTPUT_BYTES && count > 0) {
    count = Math.floor((0.95 * count * OUTPUT_BYTES) / bytesOf(printed));
    const result = end === "last" ? all.slice(all.length - count) : all.slice(0, count);
    const note = `${cap}, so this was cut to the ${end} ${count} of ${all.length} rows. ${remedy}`;
    const cut = { answer: { ...answer, result, notes: [...answer.notes, note] } };
    ({ printed } = await runArgv(argv, PROGRAM, async () => cut));
  }
  return { printed, count };
}
