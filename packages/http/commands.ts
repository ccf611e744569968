import type { ServerResponse } from "node:http";
import { MINUTE } from "../core/duration.ts";
import { BusError } from "../core/errors.ts";
import { parseCommand } from "../protocol/commands.ts";
import { COMMANDS_PATH, confirmation, HANDOVER_HEADER, HANDOVERS_PATH } from "../protocol/http.ts";
import type { Handover } from "../protocol/operation.ts";
import { parseJson } from "../protocol/parse.ts";
import { ignore } from "../system/deferred.ts";
import { readRequest } from "../system/read-request.ts";
import { type Api, type Exchange, onceClosed } from "./api.ts";
import { sendAnswer } from "./reply.ts";

const CONFIRM_MS = MINUTE;

/** The body of a request. A caller without a key is refused before any of it is kept. */
export function bodyOf(api: Api, { env: { incoming } }: Exchange): Promise<string> {
  api.gate.keyOf(incoming);
  return readRequest(incoming);
}

/** Ends `handover` by whether the response reaches the network. Call it before writing that. */
function handOver(response: ServerResponse, handover: Handover): void {
  const { socket } = response.req;
  let written = false;
  // A response also finishes when its connection breaks.
  response.prependOnceListener("finish", () => {
    written = !socket.destroyed && !socket.errored;
  });
  onceClosed(response, () => (written ? handover.written().catch(ignore) : handover.abandoned()));
}

export function commandRoutes(api: Api): void {
  const unconfirmed = new Map<string, () => Handover>();

  /** Keeps a handover for its reader to confirm. The id is as hard to guess as a key. */
  const lend = (handover: Handover): string => {
    const id = crypto.randomUUID();
    const take = (): Handover => {
      clearTimeout(timer);
      cancel();
      unconfirmed.delete(id);
      return handover;
    };
    const timer = setTimeout(() => take().abandoned(), CONFIRM_MS);
    const cancel = api.closing.on(() => take().abandoned());
    unconfirmed.set(id, take);
    return id;
  };

  api.app.post(COMMANDS_PATH, async (c) => {
    const { incoming, outgoing } = c.env;
    const { op, input } = parseCommand(await bodyOf(api, c));
    const { answer, handover } = await api.call(c, op, input);
    const confirms = incoming.headers[HANDOVER_HEADER] === "confirm" && !outgoing.destroyed;
    if (handover && confirms) outgoing.setHeader(HANDOVER_HEADER, lend(handover));
    else if (handover) handOver(outgoing, handover);
    return sendAnswer(outgoing, answer);
  });

  api.app.post(`${HANDOVERS_PATH}/:id`, async (c) => {
    const { written, count } = parseJson(confirmation, await bodyOf(api, c), "the confirmation");
    const handover = unconfirmed.get(c.req.param("id"))?.();
    if (!handover)
      throw new BusError("not_found", "that handover has ended. Unconfirmed messages come again");
    if (written) await handover.written(count);
    else handover.abandoned();
    return sendAnswer(c.env.outgoing, { ok: true, result: null, exit_code: 0, notes: [] });
  });
}
