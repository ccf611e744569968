import { z } from "zod";
import { field, optionalText, type Verb } from "../../base/protocol/operation.ts";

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

export const apiCommands = {
  mcp: {
    summary: "Serve the bus as MCP tools, on stdin and stdout",
    example: "--thread reviewer",
    input: z.strictObject({
      thread: optionalText("THREAD", "Who the agent is (default: as for any other verb)"),
    }),
  },
  completion: {
    summary: "Print the completion script for a shell",
    example: "bash > ~/.local/share/bash-completion/completions/bus",
    positionals: ["shell"],
    input: z.strictObject({
      shell: field(z.enum(["bash", "zsh", "fish"]), "bash, zsh or fish", { value: "SHELL" }),
    }),
  },
} satisfies Record<string, Verb>;
