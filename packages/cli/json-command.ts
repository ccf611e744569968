import { z } from "zod";
import { optionalText, type Verb } from "../protocol/operation.ts";

/** `call` is no operation: it names one, and `run.ts` answers it in JSON. */
export const jsonCommand = {
  call: {
    summary: "Run an operation given as JSON, and answer in JSON",
    example: `'{"op":"claim","resource":"branch:main","reason":"deploy"}'`,
    positionals: ["command"],
    input: z.strictObject({
      command: optionalText(
        "JSON",
        "An op and its fields, as `schema` lists them (default: stdin)",
      ),
    }),
  },
} satisfies Record<string, Verb>;
