import type { z } from "zod";
import { BusError } from "../../base/core/index.ts";
import {
  eventOperations,
  idempotencyKey,
  type OperationName,
  parseInput,
  postedEnvelope,
  readJson,
  STREAMS,
} from "../../base/protocol/index.ts";
import { readRequest } from "../../base/system/index.ts";
import { type Api, queryOf } from "./api.ts";
import { type App, sendAnswer, sendJson } from "./reply.ts";

/** An operation under a path of its own. The fields that the path and the body lack are its query. */
export interface EventRoute {
  method: "get" | "post";
  path: string;
  op: OperationName;
  fixed?: Record<string, string>;
  body?: z.ZodObject;
}

export const EVENT_ROUTES: EventRoute[] = [
  ...STREAMS.flatMap((stream): EventRoute[] => {
    const fixed = { stream };
    const keyed = { idempotency_key: idempotencyKey };
    const envelope = postedEnvelope.extend(keyed);
    const ids = eventOperations["stream.ack"].input.pick({ ids: true }).extend(keyed);
    return [
      { method: "post", path: `/${stream}`, op: "publish", fixed, body: envelope },
      { method: "get", path: `/consume/${stream}`, op: "stream.consume", fixed },
      { method: "post", path: `/consume/${stream}/ack`, op: "stream.ack", fixed, body: ids },
    ];
  }),
  { method: "get", path: "/snapshot", op: "snapshot" },
  { method: "get", path: "/deadletter/recent", op: "deadletter.list" },
];

/** These answer with the bare result. A failure looks as it does on every route. */
export function eventRoutes(app: App, api: Api): void {
  for (const { method, path, op, fixed, body } of EVENT_ROUTES) {
    app.on(method, path, async (c, next) => {
      const { incoming: request, outgoing: response } = c.env;
      // Hono routes HEAD like GET, which would take entries and show them to nobody.
      if (request.method === "HEAD") return next();
      const key = api.keyOf(request);
      const query = queryOf(request);
      const misplaced = Object.keys({ ...fixed, ...body?.shape }).find((name) => name in query);
      if (misplaced !== undefined) {
        throw new BusError("invalid", `${misplaced} does not go in the query of ${path}`);
      }
      const posted =
        body && parseInput(body, readJson(await readRequest(request), "the body"), "the body");
      const input = { ...query, ...posted, ...fixed };
      const { answer } = await api.call(key, response, { op, input });
      if (!answer.ok) return sendAnswer(c, answer);
      const { result, replayed } = answer;
      return sendJson(c, 200, replayed ? Object.assign({ replayed }, result) : result);
    });
  }
}
