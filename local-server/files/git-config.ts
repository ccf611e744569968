const SECTION = /^\s*\[([\w.-]+)(?:\s+"((?:[^"\\]|\\.)*)")?\]/;
const VARIABLE = /^\s*([a-z][\w-]*)\s*=(.*)/i;
/** A value, up to a comment that is not in quotes. */
const VALUE = /^(?:"(?:[^"\\]|\\.)*"|\\.|[^"\\#;])*/;

/** The variables of one config file in order, under names such as `remote.origin.url`. */
export function* variablesIn(text: string): Generator<[name: string, value: string]> {
  let section = "";
  for (const line of text.replace(/\\\r?\n/g, "").split(/\r?\n/)) {
    const [header = "", kind, subsection] = SECTION.exec(line) ?? [];
    if (kind) section = kind.toLowerCase() + (subsection === undefined ? "" : `.${subsection}`);
    const [, variable, rest = ""] = VARIABLE.exec(line.slice(header.length)) ?? [];
    if (!variable) continue;
    const value = (VALUE.exec(rest)?.[0] ?? "").trim().replace(/"|\\(.)/g, "$1");
    yield [`${section}.${variable.toLowerCase()}`, value];
  }
}
