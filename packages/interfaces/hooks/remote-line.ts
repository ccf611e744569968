import { resultOf } from "../../base/protocol/answer.ts";
import type { ArgumentsOf, ResultOf } from "../../base/protocol/catalogue.ts";
import { connect } from "../client/connect.ts";
import type { Answered, HookOperation } from "./server-line.ts";

/** One call to the server at `$BUS_URL`, as the key's thread. The process ends the connection. */
export async function askRemotely<Name extends HookOperation>(
  op: Name,
  input: ArgumentsOf<Name>,
): Promise<Answered<ResultOf<Name>>> {
  const { answer, handover } = await (await connect()).exchange<ResultOf<Name>>(op, input);
  return { result: resultOf(answer), written: async (): Promise<void> => handover?.written() };
}
