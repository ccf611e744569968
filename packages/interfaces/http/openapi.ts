import { z } from "zod";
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
import { STATUSES } from "./reply.ts";

type Json = Record<string, unknown>;

const pointer = (name: string): string => `#/components/schemas/${name}`;

export function jsonContent(schema: Json): Json {
  return { content: { "application/json": { schema } } };
}

export const FAILURE_RESPONSE: Json = {
  description: Object.entries(STATUSES)
    .map(([code, status]) => `${code}: ${status}`)
    .join(", "),
  ...jsonContent({ $ref: pointer("Failure") }),
};

function commandPaths(names: string[]): Json {
  const header = (name: string, description: string): Json => {
    return { name, in: "header", description, schema: { type: "string" } };
  };
  const post = (operationId: string, summary: string, parameters: Json[], body: Json): Json => ({
    post: {
      operationId,
      summary,
      parameters,
      requestBody: { required: true, ...jsonContent(body) },
      responses: {
        200: {
          description: "Done. A busy or waiting claim is a result too, with exit_code 75",
          ...jsonContent({ $ref: pointer("Success") }),
        },
        default: FAILURE_RESPONSE,
      },
    },
  });
  const mapping = Object.fromEntries(names.map((name) => [name, pointer(name)]));
  return {
    [COMMANDS_PATH]: post(
      "command",
      "Run one operation",
      [
        header("Idempotency-Key", "The same as the field idempotency_key"),
        header(HANDOVER_HEADER, "With `confirm`, messages count only once you confirm them"),
      ],
      {
        oneOf: names.map((name) => ({ $ref: pointer(name) })),
        discriminator: { propertyName: "op", mapping },
      },
    ),
    [`${HANDOVERS_PATH}/{id}`]: post(
      "confirm",
      `Confirm or give back the messages of an answer that had a ${HANDOVER_HEADER} header`,
      [{ name: "id", in: "path", required: true, schema: { type: "string" } }],
      jsonSchemaOf(confirmation.shape),
    ),
  };
}

const HEALTH: Json = {
  operationId: "health",
  summary: "Say whether this server works",
  security: [],
  responses: { 200: { description: "It does" }, default: FAILURE_RESPONSE },
};

/** `paths` describes the routes beside those for commands and health. */
export function openApiDocument(version: string, paths: Json): Json {
  const names = OPERATION_NAMES.filter((name) => catalogue[name].access !== "admin");
  const commands = names.map((name) => [
    name,
    { description: catalogue[name].summary, ...commandSchema(name) },
  ]);
  return {
    openapi: "3.1.0",
    info: { title: "bus", version },
    security: [{ key: [] }],
    paths: { ...commandPaths(names), ...paths, "/health": { get: HEALTH } },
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
