import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../../packages/base/core/errors.ts";

/** The files under `directory` that have `text` in them. One that is deleted meanwhile has none. */
export function filesWith(directory: string, text: string) {
  return readdirSync(directory, { recursive: true, encoding: "utf8" }).filter((name) =>
    attempt(() => readFileSync(join(directory, name)).includes(text)),
  );
}
