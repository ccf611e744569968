import * as z from "zod";
import {
  COMMANDS_PATH,
  catalogue,
  commandSchema,
  confirmation,
  failedSchema,
  HANDOVER_HEADER,
  HANDOVERS_PATH,
  jsonSchemaOf,
  OPERATION_NAMES,
  successSchema,
} from "../../base/protocol/index.ts";
import { EVENT_ROUTES, type EventRoute } from "./events.ts";
import { STATUSES } from "./reply.ts";

type Json = Record<string, unknown>;

const pointer = (name: string): string => `#/components/schemas/${name}`;
const content = (schema: Json): Json => ({ content: { "application/json": { schema } } });
const body = (schema: Json): Json => ({ required: true, ...content(schema) });

const NAMES = OPERATION_NAMES.filter((name) => catalogue[name].access !== "admin");
const TEXT = { schema: { type: "string" } };

/** The responses of a route whose success is `description`. */
function responses(description: string, success?: Json): Json {
  const statuses = Object.entries(STATUSES).map(([code, status]) => `${code}: ${status}`);
  return {
    200: { description, ...success },
    default: { description: statuses.join(", "), ...content({ $ref: pointer("Failure") }) },
  };
}

function post(operationId: string, summary: string, parameters: Json[], schema: Json): Json {
  const either = content({
    oneOf: ["Success", "Failure"].map((name) => ({ $ref: pointer(name) })),
  });
  const answers = {
    ...responses("Done, with exit_code 0", content({ $ref: pointer("Success") })),
    409: {
      description: "A failure, or a result with exit_code 75, such as a busy claim",
      ...either,
    },
    503: { description: "A failure, or a stale result with exit_code 69", ...either },
  };
  return {
    post: { operationId, summary, parameters, requestBody: body(schema), responses: answers },
  };
}

function header(name: string, description: string): Json {
  return { name, in: "header", description, ...TEXT };
}

function eventPath({ method, path, op, fixed, body: posted }: EventRoute): [string, Json] {
  const { summary, input } = catalogue[op];
  const elsewhere = { ...fixed, ...posted?.shape };
  const parameters = Object.entries(input.shape)
    .filter(([name]) => !(name in elsewhere))
    .map(([name, field]) => {
      const { $schema, ...schema } = z.toJSONSchema(field, { io: "input" });
      return { name, in: "query", required: !(field instanceof z.ZodOptional), schema };
    });
  const described = {
    operationId: path.slice(1).replaceAll("/", "."),
    summary,
    parameters,
    requestBody: posted && body(jsonSchemaOf(posted.shape)),
    responses: responses(`The result of ${op}`),
  };
  return [path, { [method]: described }];
}

function paths(): Json {
  const mapping = Object.fromEntries(NAMES.map((name) => [name, pointer(name)]));
  const oneOf = NAMES.map((name) => ({ $ref: pointer(name) }));
  const health = { operationId: "health", summary: "Say whether this server works", security: [] };
  return {
    [COMMANDS_PATH]: post(
      "command",
      "Run one operation",
      [
        header("Idempotency-Key", "The same as the field idempotency_key"),
        header(HANDOVER_HEADER, "With `confirm`, messages count only once you confirm them"),
      ],
      { oneOf, discriminator: { propertyName: "op", mapping } },
    ),
    [`${HANDOVERS_PATH}/{id}`]: post(
      "confirm",
      `Confirm or give back the messages of an answer that had a ${HANDOVER_HEADER} header`,
      [{ name: "id", in: "path", required: true, ...TEXT }],
      jsonSchemaOf(confirmation.shape),
    ),
    ...Object.fromEntries(EVENT_ROUTES.map(eventPath)),
    "/metrics": {
      get: {
        operationId: "scrape",
        summary: catalogue.metrics.summary,
        responses: responses("Prometheus's text format"),
      },
    },
    "/health": { get: { ...health, responses: responses("It does") } },
  };
}

export function openApiDocument(version: string): Json {
  const commands = NAMES.map((name) => [
    name,
    { description: catalogue[name].summary, ...commandSchema(name) },
  ]);
  return {
    openapi: "3.1.0",
    info: { title: "bus", version },
    security: [{ key: [] }],
    paths: paths(),
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
      schemas: {
        ...Object.fromEntries(commands),
        Success: z.toJSONSchema(successSchema, { io: "input" }),
        Failure: z.toJSONSchema(failedSchema, { io: "input" }),
      },
    },
  };
}
