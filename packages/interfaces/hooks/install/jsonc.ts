import {
  createScanner,
  type Node,
  type ParseError,
  parse,
  parseTree,
  stripComments,
} from "jsonc-parser";
import { BusError } from "../../../base/core/index.ts";

// The library's own `modify` lays out afresh each line that it touches, and drops comments. These
// edits use only its positions, so that every other byte stays.

type Path = (string | number)[];

const LENIENT = { allowTrailingComma: true };

/** The parser knows no byte order mark. A space in its place keeps every offset. */
function readable(text: string): string {
  return text.replace(/^\uFEFF/, " ");
}

export function readJsonc(text: string, file: string): unknown {
  const errors: ParseError[] = [];
  const value: unknown = parse(readable(text), errors, LENIENT);
  if (!errors[0]) return value;
  const line = text.slice(0, errors[0].offset).split("\n").length;
  throw new BusError("invalid", `${file} is not JSON, at line ${line}. Nothing was changed`);
}

function nodeAt(text: string, path: Path): Node {
  let node = parseTree(readable(text), [], LENIENT);
  for (const step of path) {
    const members = node?.children;
    // Of two equal names, the last counts.
    node =
      typeof step === "number"
        ? members?.[step]
        : members?.findLast(({ children }) => children?.[0]?.value === step)?.children?.[1];
  }
  if (!node) throw new Error(`nothing is at ${path.join(".")}`);
  return node;
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}

function splice(text: string, from: number, to: number, inserted = ""): string {
  return text.slice(0, from) + inserted + text.slice(to);
}

function commaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  const at = scanner.getTokenOffset();
  return text[at] === "," ? at : undefined;
}

function spansLines(text: string, node: Node): boolean {
  return text.slice(node.offset, endOf(node)).includes("\n");
}

/** What starts a new line as deep as the one that `node` starts on. */
function newLineLike(text: string, { offset }: Node): string {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1, offset);
  return (text.includes("\r\n") ? "\r\n" : "\n") + (/^[ \t]*/.exec(line)?.[0] ?? "");
}

function indentOf(text: string): string {
  return /\n([ \t]+)"/.exec(text)?.[1] ?? "  ";
}

/** All on one line, if `newLine` is empty. */
function written(value: unknown, text: string, newLine: string): string {
  return JSON.stringify(value, null, newLine && indentOf(text)).replaceAll("\n", newLine);
}

/** Adds a last item to a list or, with `name`, a last member to an object. */
export function append(text: string, path: Path, value: unknown, name?: string): string {
  const parent = nodeAt(text, path);
  const last = parent.children?.at(-1);
  const outer = newLineLike(text, parent);
  const isOneLine = !spansLines(text, parent);
  const newLine = isOneLine && last ? "" : outer + indentOf(text);
  const label = name === undefined ? "" : `${JSON.stringify(name)}: `;
  const member = newLine + label + written(value, text, newLine);
  const at = text.slice(0, endOf(parent) - 1).trimEnd().length;
  if (!last) return splice(text, at, at, member + (isOneLine ? outer : ""));
  if (commaAfter(text, last) !== undefined) return splice(text, at, at, `${member},`);
  return splice(splice(text, at, at, member), endOf(last), endOf(last), ",");
}

export function replace(text: string, path: Path, value: unknown): string {
  const node = nodeAt(text, path);
  const newLine = spansLines(text, node) ? newLineLike(text, node) : "";
  return splice(text, node.offset, endOf(node), written(value, text, newLine));
}

/** Undoes `append`, and takes out each list or object that is left with nothing, not even a comment. */
export function remove(text: string, path: Path): string {
  const parent = nodeAt(text, path.slice(0, -1));
  const inside = text.slice(parent.offset + 1, endOf(parent) - 1);
  const isAlone = parent.children?.length === 1 && stripComments(inside) === inside;
  if (isAlone && path.length > 1) return remove(text, path.slice(0, -1));
  const value = nodeAt(text, path);
  const member = value.parent?.type === "property" ? value.parent : value;
  if (inside.trim().length === member.length) {
    return splice(text, parent.offset + 1, endOf(parent) - 1);
  }
  const own = commaAfter(text, member);
  const rest = own === undefined ? text : splice(text, own, own + 1);
  const [before, after] = [rest.slice(0, member.offset), rest.slice(endOf(member))];
  // The line before may end in a comment, which must not take in what follows.
  const mayJoin = !/\/\/.*\s*$/.test(before) || /^[ \t]*\r?\n/.test(after);
  const without = (mayJoin ? before.trimEnd() : before) + after;
  const previous = own === undefined ? parent.children?.at(-2) : undefined;
  const spare = previous && commaAfter(text, previous);
  return spare === undefined ? without : splice(without, spare, spare + 1);
}
