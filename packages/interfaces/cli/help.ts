import { type Flag, type Syntax, VERB_SECTIONS } from "./syntax.ts";
import { spell, VERBS, verbsUnder } from "./verbs.ts";

type Row = [left: string, right: string];

function columns(rows: Row[]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}\n`).join("");
}

export function overview(program: string): string {
  const isBus = program === "bus";
  const sections = Object.entries(VERB_SECTIONS).flatMap(([heading, verbs]) => {
    const all = Object.entries(verbs).filter(([, verb]) => isBus || !verb.needsExecutable);
    if (all.length === 0) return [];
    const rows = all
      .filter(([, { minor }]) => !minor)
      .map(([name, { summary }]): Row => [spell(name), summary]);
    const groups = all.filter(([, { minor }]) => minor).map(([name]) => name.split(".")[0]);
    for (const group of new Set(groups)) {
      const count = groups.filter((other) => other === group).length;
      rows.push([`${group} --help`, `List ${count} more`]);
    }
    return `${heading}\n${columns(rows)}`;
  });
  return [
    `usage: ${program} VERB [FLAGS]\n\nMessages and claims for coding agents, on one machine or on several.\n`,
    `  ${program} claim 'pr:acme/api#27' --reason merge --wait\n` +
      `  ${program} question --to thr_b --ref task:MX-838 --ask 'which account?'\n`,
    ...sections,
    "Every verb takes --help and --json.\n" +
      "Exit codes: 0 done, 1 refused, 2 lease has no fresh answer, 69 relay unreachable, 75 busy or waiting.\n",
  ].join("\n");
}

export function groupHelp(program: string, group: string): string {
  const rows = verbsUnder(group).map((name): Row => [spell(name), VERBS.get(name)?.summary ?? ""]);
  return `usage: ${program} ${spell(group)} VERB [FLAGS]\n\n${columns(rows)}`;
}

/** A flag or a positional as it is typed, such as `--ttl DURATION`. */
export function typedForm(verb: Syntax, flag: Flag): string {
  const repeats = flag.type === "list" || flag.type === "pairs" ? "…" : "";
  if (flag.field === verb.trailing) return `-- ${flag.value}${repeats}`;
  if (verb.positionals?.includes(flag.field)) return flag.value + repeats;
  return flag.type === "toggle" ? flag.name : `${flag.name} ${flag.value}${repeats}`;
}

export function shownFlags(verb: Syntax): Flag[] {
  return verb.flags.filter(({ refusal }) => refusal === undefined);
}

export function usage(program: string, name: string, verb: Syntax): string {
  const words = shownFlags(verb)
    .filter(({ field }) => field !== "idempotency_key")
    .map((flag) => (flag.required ? typedForm(verb, flag) : `[${typedForm(verb, flag)}]`));
  return [program, spell(name), ...words].join(" ");
}

export function verbHelp(program: string, name: string, verb: Syntax): string {
  const flags = shownFlags(verb).map((flag): Row => [typedForm(verb, flag), flag.description]);
  const example =
    verb.example === undefined ? "" : `  ${program} ${spell(name)} ${verb.example}\n\n`;
  return `usage: ${usage(program, name, verb)}\n\n${verb.summary}.\n\n${example}${columns([...flags, ["--json", "Answer in JSON"]])}`;
}
