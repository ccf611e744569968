import { z } from "zod";
import { catalogue, type OperationName } from "../protocol/catalogue.ts";
import { jsonSchemaOf } from "../protocol/commands.ts";
import { postedEnvelope, STREAMS } from "../protocol/envelope.ts";
import { eventOperations } from "../protocol/operations/events.ts";
import { parseJson } from "../protocol/parse.ts";
import type { Api } from "./api.ts";
import { bodyOf } from "./commands.ts";
import { FAILURE_RESPONSE, jsonContent } from "./openapi.ts";
import { queryFor } from "./query.ts";
import { sendAnswer, sendJson } from "./reply.ts";

/** An operation under a path of its own. The fields that the path and the body lack are its query. */
interface Route {
  method: "get" | "post";
  path: string;
  op: OperationName;
  fixed?: Record<string, string>;
  body?: z.ZodObject;
}

const ROUTES: Route[] = [
  ...STREAMS.flatMap((stream): Route[] => {
    const fixed = { stream };
    const ids = eventOperations["stream.ack"].input.pick({ ids: true });
    return [
      { method: "post", path: `/${stream}`, op: "publish", fixed, body: postedEnvelope },
      { method: "get", path: `/consume/${stream}`, op: "stream.consume", fixed },
      { method: "post", path: `/consume/${stream}/ack`, op: "stream.ack", fixed, body: ids },
    ];
  }),
  { method: "get", path: "/snapshot", op: "snapshot" },
  { method: "get", path: "/deadletter/recent", op: "deadletter.list" },
];

function describe({ method, path, op, fixed, body }: Route): unknown {
  const { summary, input } = catalogue[op];
  const elsewhere = { ...fixed, ...body?.shape };
  const parameters = Object.entries(input.shape)
    .filter(([name]) => !(name in elsewhere))
    .map(([name, field]) => {
      const { $schema, ...schema } = z.toJSONSchema(field, { io: "input" });
      return { name, in: "query", required: !(field instanceof z.ZodOptional), schema };
    });
  return {
    [method]: {
      operationId: path.slice(1).replaceAll("/", "."),
      summary,
      parameters,
      requestBody: body && { required: true, ...jsonContent(jsonSchemaOf(body.shape)) },
      responses: { 200: { description: `The result of ${op}` }, default: FAILURE_RESPONSE },
    },
  };
}

/** These answer with the bare result. A failure looks as it does on every route. */
export function eventRoutes(api: Api): void {
  for (const route of ROUTES) {
    const { method, path, op, fixed, body } = route;
    api.paths[path] = describe(route);
    api.app[method](path, async (c) => {
      const { incoming, outgoing } = c.env;
      const posted = body && parseJson(body, await bodyOf(api, c), "the body");
      const { answer } = await api.call(c, op, { ...queryFor(op, incoming), ...posted, ...fixed });
      if (!answer.ok) return sendAnswer(outgoing, answer);
      const { result, replayed } = answer;
      return sendJson(outgoing, 200, replayed ? Object.assign({ replayed }, result) : result);
    });
  }

  // A probe has no key, so this tells nothing but whether the store works.
  const responses = { 200: { description: "It does" }, default: FAILURE_RESPONSE };
  const summary = "Say whether this server works";
  api.paths["/health"] = { get: { operationId: "health", summary, security: [], responses } };
  api.app.get("/health", async (c) => {
    await api.server.services.store.durable();
    return sendJson(c.env.outgoing, 200, { ok: true });
  });
}
