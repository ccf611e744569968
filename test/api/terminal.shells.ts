import { execFile } from "node:child_process";
import { chmodSync } from "node:fs";
import { promisify, stripVTControlCharacters } from "node:util";
import { describe, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { BUS } from "../support/world.ts";

const world = worldForFile();
chmodSync(world.file("bin/bus", `#!/bin/sh\nexec '${process.execPath}' '${BUS}' "$@"\n`), 0o755);
world.file("note-to-send.txt");
const env = {
  ...world.env,
  ...world.machine().env,
  PATH: `${world.dir}/bin:${process.env.PATH}`,
  BUS_THREAD: "a",
  TERM: "xterm",
};

async function shell(program: string, script: string, more = {}) {
  const options = { cwd: world.dir, env: { ...env, ...more }, timeout: 50_000 };
  return (await promisify(execFile)(program, ["-c", script], options)).stdout;
}

/** Types each line and a Tab into an interactive shell, and gives the words as they then stand. */
async function typeInto(program: string, setUp: string, lines: string[]) {
  const script = `
    zmodload zsh/zpty
    zpty terminal ${program}
    zpty -w terminal "$SET_UP"'; bus() { echo "<""$*>"; }; echo REA""DY'
    zpty -r terminal seen '*READY*'
    for line in \${(f)LINES_TO_TYPE}; do
      zpty -w terminal "$line"$'\\t'
      zpty -r terminal seen '*<*>*'
      print -r -- $seen
    done`;
  const seen = await shell("zsh", script, { SET_UP: setUp, LINES_TO_TYPE: lines.join("\n") });
  return [...seen.matchAll(/<([^<>]*)>/g)].map(([, words]) => `bus ${words}`);
}

const COMPLETED = {
  "bus unans": "bus unanswered",
  "bus thread arc": "bus thread archive",
  "bus claim lock:x --reason help --max": "bus claim lock:x --reason help --max-wait",
  "bus release --force lock:x --idem": "bus release --force lock:x --idempotency-key",
  "bus completion fi": "bus completion fish",
  "bus events --stream com": "bus events --stream commands",
  "bus note --body-file note-": "bus note --body-file note-to-send.txt",
};
const [typed, completed] = [Object.keys(COMPLETED), Object.values(COMPLETED)];

describe("Tab completes verbs, flags, choices and files", () => {
  test("in bash", async () => {
    const setUp = "source <(bus completion bash)";
    expect(await typeInto("bash --norc -i", setUp, typed)).toEqual(completed);
  });

  test.each([
    "autoload compinit; compinit -u -D; source <(bus completion zsh)",
    "bus completion zsh > bin/_bus; fpath=($PWD/bin $fpath); autoload compinit; compinit -u -D",
  ])("in zsh, after %s", async (setUp) => {
    expect(await typeInto("zsh -f -i", setUp, typed)).toEqual(completed);
  });

  test("in fish", async () => {
    const asks = typed.map((line) => `complete -C '${line}' | cut -f1`);
    const offered = await shell("fish", ["bus completion fish | source", ...asks].join("\n"));
    expect(offered.trim().split("\n")).toEqual(completed.map((line) => line.split(" ").at(-1)));
  });
});

test("there is colour on a terminal only, and never in JSON or users' text", async () => {
  const onTerminal = (command: string, more = {}) =>
    shell("zsh", 'zmodload zsh/zpty; zpty terminal "$RUN"; zpty -r terminal; true', {
      RUN: command,
      ...more,
    });
  const claim = "bus claim lock:x --reason 'busy held'";
  expect(await onTerminal(claim)).toContain("\x1b[32mheld\x1b[39m lock:x until");
  expect(await onTerminal("bus claims")).toContain("(busy held)");
  for (const plain of await Promise.all([
    shell("bash", claim, { FORCE_COLOR: "1" }),
    onTerminal(claim, { NO_COLOR: "1" }),
    onTerminal(claim, { TERM: "dumb" }),
    onTerminal(`${claim} --json`),
  ])) {
    expect(plain).toContain("held");
    expect(plain).toBe(stripVTControlCharacters(plain));
  }
});
