import { expect, test } from "vitest";
import { readPs } from "./processes.ts";

const CLAUDE = "/Users/me/Library/Application Support/Claude/claude";
const CODEX = "/Applications/Codex Beta.app/Contents/Resources/codex";
const NODE = "/Users/me/Library/Application Support/fnm/bin/node";
const SCRIPT = "/Users/me/My Tools/claude-code/cli.js";

test.each([
  [["claude"]],
  [[CLAUDE, "--resume"]],
  [[CODEX, "app-server", "--managed-daemon"]],
  [[NODE, SCRIPT, "-p"]],
  [["/bin/sh", "-c", "/usr/bin/claude"]],
])("what ps prints on macOS is read as %j", (argv) => {
  expect(readPs(`S+     412 Sat Jan  2 15:04:05 2027     ${argv.join(" ")}`, argv[0])).toEqual({
    parent: 412,
    started: "Sat Jan 2 15:04:05 2027",
    argv,
  });
});

test("a process that has exited, and has not been waited for, is not running", () => {
  expect(readPs("Z+   412 Sat Jan  2 15:04:05 2027 <defunct>", "<defunct>")).toBeUndefined();
});
