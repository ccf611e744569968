import { z } from "zod";
import { field, optionalText, text, toggle, type Verb } from "../protocol/operation.ts";
import { sharedField } from "../protocol/operations/claims.ts";

export const holdCommands = {
  hold: {
    summary: "Run a command while holding resources, and stop it before they are lost",
    example: "lock:deploy --reason 'release 1.4' --shared --wait -- ./deploy.sh",
    positionals: ["resources"],
    trailing: "command",
    input: z.strictObject({
      resources: field(z.array(z.string()).min(1).max(100), "What to claim: all of it, or none", {
        value: "RESOURCE",
      }),
      reason: text("TEXT", "Why you want it; others see this"),
      shared: sharedField,
      wait: toggle("If anything is busy, block until it is all yours"),
      max_wait: optionalText("DURATION", "Give up waiting after this long (default: never)"),
      ttl: optionalText("DURATION", "How long each renewal lasts (default 30m)"),
      grace: optionalText("DURATION", "Between SIGTERM and SIGKILL (default 10s, or ttl / 4)"),
      command: field(z.array(z.string()).min(1), "What to run, with BUS_TOKEN set", {
        value: "COMMAND",
      }),
    }),
  },
} satisfies Record<string, Verb>;
