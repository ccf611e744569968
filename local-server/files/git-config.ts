const SECTION = /^\s*\[([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\]/;
const VARIABLE = /^\s*([a-z][\w-]*)\s*=(.*)/i;
/** A value, up to a comment that is not in quotes. */
const VALUE = /^(?:"(?:[^"\\]|\\.)*"|\\.|[^"\\#;])*/;

/** Each variable's values in order, under a name such as `remote.origin.url`. */
export type GitConfig = Map<string, string[]>;

/** Reads the text of one config file. It follows no `include`. */
export function parseGitConfig(text: string): GitConfig {
  const config: GitConfig = new Map();
  let section = "";
  for (const line of text.replace(/\\\r?\n/g, "").split(/\r?\n/)) {
    const [header = "", kind, subsection] = SECTION.exec(line) ?? [];
    if (kind) section = kind.toLowerCase() + (subsection === undefined ? "" : `.${subsection}`);
    const [, variable, rest = ""] = VARIABLE.exec(line.slice(header.length)) ?? [];
    if (!variable) continue;
    const name = `${section}.${variable.toLowerCase()}`;
    const value = (VALUE.exec(rest)?.[0] ?? "").trim().replace(/"|\\(.)/g, "$1");
    config.set(name, [...(config.get(name) ?? []), value]);
  }
  return config;
}
