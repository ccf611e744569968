import { z } from "zod";
import { field, operation, optionalText } from "../operation.ts";
import { resourceField, scopeFields } from "./claims.ts";

export interface WatchResult {
  state: "held" | "waiting" | "none";
  token: number | null;
}

export const watchOperations = {
  watch: operation<WatchResult>()({
    summary: "Block while you wait for a resource, then say whether you hold it",
    example: "branch:main --wait 10m",
    access: "read",
    positionals: ["resource"],
    input: z.strictObject({
      resource: resourceField,
      token: field(z.int().optional(), "Instead, block while you hold it with this token", {
        value: "N",
      }),
      wait: optionalText("DURATION", "How long to block at most (default 4h)"),
      ...scopeFields,
    }),
  }),
};
