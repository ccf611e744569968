import type { ServerResponse } from "node:http";
import { BusError } from "../../base/core/errors.ts";
import { confirmation } from "../../base/protocol/commands.ts";
import { COMMANDS_PATH, HANDOVER_HEADER, HANDOVERS_PATH } from "../../base/protocol/http.ts";
import type { Handover } from "../../base/protocol/operation.ts";
import { parseCommand, parseJson } from "../../base/protocol/parse.ts";
import { systemClock } from "../../base/system/clock.ts";
import { ignore } from "../../base/system/deferred.ts";
import { readRequest } from "../../base/system/read-request.ts";
import { type Api, onceClosed, pathOf } from "./api.ts";
import { Handovers } from "./handovers.ts";
import { sendAnswer } from "./reply.ts";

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
  const unconfirmed = new Handovers(systemClock);
  api.closing.on(() => unconfirmed.abandonAll());

  api.routes.set(`POST ${COMMANDS_PATH}`, async (request, response) => {
    // First, so that a caller without a key is refused before any of its body is kept.
    const key = api.gate.keyOf(request);
    const command = parseCommand(await readRequest(request));
    const { answer, handover } = await api.call(key, response, command);
    const confirms = request.headers[HANDOVER_HEADER] === "confirm" && !response.destroyed;
    if (handover && confirms) {
      response.setHeader(HANDOVER_HEADER, unconfirmed.lend(key.id, handover));
    } else if (handover) handOver(response, handover);
    sendAnswer(response, answer);
  });

  api.routes.set(`POST ${HANDOVERS_PATH}/*`, async (request, response) => {
    const key = api.gate.keyOf(request);
    const body = await readRequest(request);
    const { written, count } = parseJson(confirmation, body, "the confirmation");
    const handover = unconfirmed.take(key.id, pathOf(request).slice(HANDOVERS_PATH.length + 1));
    if (!handover) {
      throw new BusError("not_found", "that handover has ended. Unconfirmed messages come again");
    }
    if (written) await handover.written(count);
    else handover.abandoned();
    sendAnswer(response, { ok: true, result: null, exit_code: 0, notes: [] });
  });
}
