import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { Plugin } from "esbuild";

// A part's index.ts tells the reader what the part offers. But a bundler that follows it takes in
// the whole part, and then `bus claim` would load zod, and the client SQLite. So the build imports
// each name from the file that declares it.

const ENTRY_IMPORT = /^(import|export) \{([^}]*)\} from "(\..*\/index\.ts)";/gm;
const RE_EXPORT = /^export (?:type )?(\*|\* as \w+|\{[^}]*\}) from "(.+)";/gm;

const read = (file: string): string => readFileSync(file, "utf8");

function declares(file: string, name: string): boolean {
  return new RegExp(`^export [a-z* ]+ ${name}\\b`, "m").test(read(file));
}

/** The statement that takes `name` as `alias` from where `entry` gets it. */
function direct(keyword: string, name: string, alias: string, entry: string): string {
  for (const [, names = "", from = ""] of read(entry).matchAll(RE_EXPORT)) {
    const file = resolve(dirname(entry), from);
    if (!(names === "*" ? declares(file, name) : names.split(/\W+/).includes(name))) continue;
    if (basename(file) === "index.ts") return direct(keyword, name, alias, file);
    const taken = names.startsWith("* as") ? `* as ${alias}` : `{ ${name} as ${alias} }`;
    return `${keyword} ${taken} from ${JSON.stringify(file)};`;
  }
  throw new Error(`${entry} does not export ${name}`);
}

function withDirectImports(file: string): string {
  return read(file).replace(ENTRY_IMPORT, (_all, keyword: string, names: string, from: string) =>
    names
      .split(",")
      .map((each) => each.trim().split(" "))
      .filter(([name]) => name !== "" && name !== "type")
      .map(([name = "", , alias = name]) =>
        direct(keyword, name, alias, resolve(dirname(file), from)),
      )
      .join(""),
  );
}

export const skipEntryFiles: Plugin = {
  name: "skip-entry-files",
  setup({ onLoad }): void {
    onLoad({ filter: /\.tsx?$/ }, ({ path }) => ({
      contents: withDirectImports(path),
      loader: "default",
    }));
  },
};
