import { z } from "zod";
import { field, operation } from "../operation.ts";
import { type ClaimView, resourceField, scopeFields } from "./claims.ts";

export interface CheckResult {
  schema: "bb-bus.check.v1";
  /** Whether the caller, or the token, holds it. */
  held: boolean;
  resource: string;
  shared: boolean;
  /** Whoever has it, or something that overlaps it. */
  claim: ClaimView | null;
}

export const checkOperations = {
  check: operation<CheckResult>()({
    summary: "Exit 0 only if you hold a resource right now: a fence for just before you act",
    example: "'pr:acme/api#27' && gh pr merge 27 -R acme/api",
    access: "read",
    positionals: ["resource"],
    input: z.strictObject({
      resource: resourceField,
      token: field(z.int().positive().optional(), "Ask about this token, whoever has it", {
        value: "N",
      }),
      ...scopeFields,
    }),
  }),
};
