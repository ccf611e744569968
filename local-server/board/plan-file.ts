import type { TypedStep } from "../../packages/core/board/graph.ts";
import { LIMITS, pastLimit } from "../../packages/core/limits.ts";
import { excerpt } from "../../packages/core/text.ts";
import { taskSteps } from "../../packages/protocol/operations/task-fields.ts";
import { parseJson } from "../../packages/protocol/parse.ts";
import { type CallerFiles, readText } from "../files/caller-files.ts";

/** Reads a JSON array of tasks, or one task on each line. */
export async function readPlan(files: CallerFiles, typed: string): Promise<TypedStep[]> {
  const file = excerpt(typed);
  const text = await readText(files, typed, LIMITS.frameBytes);
  if (text === null) throw pastLimit(file, LIMITS.frameBytes, "bytes (1 MiB)");
  if (text.trimStart().startsWith("[")) return parseJson(taskSteps, text, file);
  return text
    .split("\n")
    .flatMap((line, index) =>
      line.trim() === ""
        ? []
        : [parseJson(taskSteps.element, line, `line ${index + 1} of ${file}`)],
    );
}
