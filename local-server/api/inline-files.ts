import { type CallerFiles, readBody } from "../files/index.ts";

/** `input`, with what its files hold in place of their names. One that has both is left to be refused. */
export async function inlineFiles<Input extends object>(
  input: Input,
  files: () => CallerFiles,
): Promise<Input> {
  if ("body_file" in input && typeof input.body_file === "string" && !("body" in input)) {
    return { ...input, body_file: undefined, body: await readBody(files(), input.body_file) };
  }
  const isPlan = "project" in input && "file" in input && !("tasks" in input);
  if (isPlan && typeof input.file === "string") {
    // Loaded late: a `bus` that calls a server elsewhere needs zod for nothing else.
    const { readPlan } = await import("../board/plan-file.ts");
    return { ...input, file: undefined, tasks: await readPlan(files(), input.file) };
  }
  return input;
}
