import { z } from "zod";
import { LIMITS } from "../core/limits.ts";

/** Why `value` would not come back as it was sent, if it would not. */
function flawIn(value: unknown, level: number): string | undefined {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    return "a number beyond 2^53 would lose digits: send it as a string";
  }
  if (typeof value !== "object" || value === null) return undefined;
  if (level === LIMITS.jsonLevels) return `it is nested more than ${LIMITS.jsonLevels} deep`;
  for (const part of Object.values(value)) {
    const flaw = flawIn(part, level + 1);
    if (flaw !== undefined) return flaw;
  }
  return undefined;
}

/** A caller's own data. It is shallow enough for whatever walks it to have the stack for that. */
export const jsonValue = z.unknown().check((context) => {
  const message = context.value === undefined ? "it is missing" : flawIn(context.value, 0);
  if (message !== undefined) context.issues.push({ code: "custom", message, input: context.value });
});
