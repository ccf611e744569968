import type { PlannedTask } from "../../packages/base/core/board/index.ts";
import { attempt, excerpt, LIMITS, pastLimit } from "../../packages/base/core/index.ts";
import { parseInput, plannedTask, readJson } from "../../packages/base/protocol/index.ts";
import { type CallerFiles, readText } from "../files/index.ts";

/** Reads a JSON array of tasks, one task, or one task on each line. */
export async function readPlan(files: CallerFiles, typed: string): Promise<PlannedTask[]> {
  const file = excerpt(typed);
  const text = await readText(files, typed, LIMITS.frameBytes);
  if (text === null) throw pastLimit(file, LIMITS.frameBytes, "bytes (1 MiB)");
  // No line of JSON starts as a Markdown fence does.
  const lines = text.split(/\r\n?|\n/).map((line) => (line.startsWith("```") ? "" : line));
  const first = lines.find((line) => line.trim() !== "")?.trim();
  if (!first?.startsWith("{") || attempt(() => JSON.parse(first)) === undefined) {
    return [readJson(lines.join("\n"), file)]
      .flat()
      .map((task, index) => parseInput(plannedTask, task, `task ${index + 1} of ${file}`));
  }
  return lines.flatMap((line, index) => {
    const what = `line ${index + 1} of ${file}`;
    return line.trim() === "" ? [] : [parseInput(plannedTask, readJson(line, what), what)];
  });
}
