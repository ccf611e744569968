import type { TypedStep } from "../../packages/base/core/board/graph.ts";
import { attempt } from "../../packages/base/core/errors.ts";
import { LIMITS, pastLimit } from "../../packages/base/core/limits.ts";
import { excerpt } from "../../packages/base/core/text.ts";
import { parseInput } from "../../packages/base/protocol/input.ts";
import { taskSteps } from "../../packages/base/protocol/operations/task-fields.ts";
import { readJson } from "../../packages/base/protocol/parse.ts";
import { type CallerFiles, readText } from "../files/caller-files.ts";

/** Reads a JSON array of tasks, one task, or one task on each line. */
export async function readPlan(files: CallerFiles, typed: string): Promise<TypedStep[]> {
  const file = excerpt(typed);
  const text = await readText(files, typed, LIMITS.frameBytes);
  if (text === null) throw pastLimit(file, LIMITS.frameBytes, "bytes (1 MiB)");
  // No line of JSON starts as a Markdown fence does.
  const lines = text.split(/\r\n?|\n/).map((line) => (line.startsWith("```") ? "" : line));
  const first = lines.find((line) => line.trim() !== "")?.trim();
  if (!first?.startsWith("{") || attempt(() => JSON.parse(first)) === undefined) {
    return [readJson(lines.join("\n"), file)]
      .flat()
      .map((task, index) => parseInput(taskSteps.element, task, `task ${index + 1} of ${file}`));
  }
  return lines.flatMap((line, index) => {
    const what = `line ${index + 1} of ${file}`;
    return line.trim() === "" ? [] : [parseInput(taskSteps.element, readJson(line, what), what)];
  });
}
