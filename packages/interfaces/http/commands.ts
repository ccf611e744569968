import type { ServerResponse } from "node:http";
import { BusError } from "../../base/core/index.ts";
import {
  COMMANDS_PATH,
  confirmation,
  HANDOVER_HEADER,
  HANDOVERS_PATH,
  type Handover,
  parseCommand,
  parseJson,
} from "../../base/protocol/index.ts";
import { ignore, readRequest, systemClock } from "../../base/system/index.ts";
import { type Api, onceClosed } from "./api.ts";
import { Handovers } from "./handovers.ts";
import { type App, sendAnswer } from "./reply.ts";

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

export function commandRoutes(app: App, api: Api): void {
  const unconfirmed = new Handovers(systemClock);
  api.closing.on(() => unconfirmed.abandonAll());

  app.post(COMMANDS_PATH, async (c) => {
    const { incoming: request, outgoing: response } = c.env;
    // First, so that a caller without a key is refused before any of its body is kept.
    const key = api.keyOf(request);
    const command = parseCommand(await readRequest(request));
    const { answer, handover } = await api.call(key, response, command);
    const confirms = request.headers[HANDOVER_HEADER] === "confirm" && !response.destroyed;
    if (handover && confirms) {
      response.setHeader(HANDOVER_HEADER, unconfirmed.keep(key.id, handover));
    } else if (handover) handOver(response, handover);
    return sendAnswer(c, answer);
  });

  app.post(`${HANDOVERS_PATH}/:id`, async (c) => {
    const key = api.keyOf(c.env.incoming);
    const body = await readRequest(c.env.incoming);
    const { written, count } = parseJson(confirmation, body, "the confirmation");
    const handover = unconfirmed.take(key.id, c.req.param("id"));
    if (!handover) {
      throw new BusError("not_found", "that handover has ended. Unconfirmed messages come again");
    }
    if (written) await handover.written(count);
    else handover.abandoned();
    return sendAnswer(c, { ok: true, result: null, exit_code: 0, notes: [] });
  });
}
