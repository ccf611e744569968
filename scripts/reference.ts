// Writes docs/reference.md from the catalogue. With --check it fails if that page is out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { LIMITS } from "../packages/base/core/limits.ts";
import { shownFlags, typedForm } from "../packages/interfaces/cli/help.ts";
import { type Syntax, VERB_SECTIONS } from "../packages/interfaces/cli/syntax.ts";
import { spell } from "../packages/interfaces/cli/verbs.ts";

const PAGE = "docs/reference.md";
const figure = (limit: number): string => limit.toLocaleString("en-US");
const cell = (text: string): string => text.replaceAll("|", "\\|");

const PREAMBLE = `# Reference

\`npm run reference\` writes this page from the catalogue that \`--help\` reads.

Flags are \`--name value\` or \`--name=value\`, and every verb takes \`--help\` and \`--json\`. Results go to stdout,
and explanations to stderr. With \`--json\` a failure prints \`{"error": {"code", "message"}}\`.

| exit code | meaning |
| --- | --- |
| 0 | done; also a queued send, an empty list, and a lease that nobody holds |
| 1 | refused: bad input, an unknown address, not joined, no relay configured, a bad token, or not the holder |
| 2 | \`lease\` of a shared claim has no fresh answer. Stdout is empty |
| 69 | the relay, or its store, cannot be reached |
| 75 | busy, waiting, or renewal refused |

| limit | |
| --- | --- |
| characters in a body, field, reason, resource, description | ${[LIMITS.bodyChars, LIMITS.fieldChars, LIMITS.reasonChars, LIMITS.resourceChars, LIMITS.descriptionChars].map(figure).join("; ")} |
| recipients of a message | ${figure(LIMITS.recipients)} |
| waiters for a resource | ${figure(LIMITS.waitersPerResource)} |
| bytes in a request | ${figure(LIMITS.frameBytes)} |
| undelivered messages that the relay keeps for a server | ${figure(LIMITS.undeliveredPerServer)} |
| rows of a listing | ${figure(LIMITS.listRows)} |
`;

function describe([name, verb]: [string, Syntax]): string {
  const rows = shownFlags(verb).map(
    (flag) =>
      `| \`${cell(typedForm(verb, flag))}\` | ${flag.required ? "Required. " : ""}${cell(flag.description)} |\n`,
  );
  const example = verb.example === undefined ? "" : ` \`bus ${spell(name)} ${verb.example}\``;
  const table = rows.length === 0 ? "" : `\n| argument | |\n| --- | --- |\n${rows.join("")}`;
  return `### ${spell(name)}\n\n${verb.summary}.${example}\n${table}`;
}

const sections = Object.entries(VERB_SECTIONS).flatMap(([heading, verbs]) => [
  `## ${heading}\n`,
  ...Object.entries(verbs).map(describe),
]);
const page = [PREAMBLE, ...sections].join("\n");
if (!process.argv.includes("--check")) writeFileSync(PAGE, page);
else if (readFileSync(PAGE, "utf8") !== page) {
  console.error(`${PAGE} is out of date. Run: npm run reference`);
  process.exitCode = 1;
}
