import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { onPath } from "../../packages/base/system/paths.ts";
import { BEFORE_TOOL, GateFiles } from "../../packages/interfaces/gate/index.ts";
import { mayChangeFiles, mayNeedClaim } from "../../packages/interfaces/guard/index.ts";
import { BbMachine } from "../bb/bb-machine.ts";
import { bbThread } from "../bb/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";
import { AgentProcess, type Program, payloadsOf } from "./agent.ts";
import { DOES_HARM, MUST_NOT_PASS } from "./commands.ts";

const world = worldForFile();
const read = (name: string) => readFileSync(join(world.dir, name), "utf8");

describe.each(["sh", "bash", "zsh"].flatMap((name) => onPath(name).slice(0, 1)))(
  "in %s",
  (shell) => {
    const recorded = payloadsOf("claude");
    const call = (changes: object) =>
      JSON.stringify({ ...recorded["PreToolUse Bash"], ...changes });
    const running = (command: string) => call({ tool_input: { command, description: "git push" } });

    /** Those of `inputs` that the gate lets through. It must hand each other one on as it came. */
    function passed(inputs: string[], setUp = (_home: string) => {}, BUS_HOME = "~/a [b]") {
      const HOME = join(world.dir, crypto.randomUUID());
      const home = join(HOME, "a [b]");
      new GateFiles(home).open();
      mkdirSync(join(home, "path-holders"));
      setUp(home);
      writeFileSync(join(HOME, "gate"), BEFORE_TOOL);
      for (const [n, input] of inputs.entries()) writeFileSync(join(HOME, `${n}`), input);
      const each = `for n; do (. ./gate; IFS= read -r line; printf '>%s' "$line") <$n || exit; echo; done`;
      const args = ["-c", each, shell, ...inputs.map((_, n) => `${n}`)];
      const env = { HOME, BUS_HOME, LANG: "C.UTF-8" };
      const stdio = ["ignore", "pipe", "inherit"] as const;
      const lines = execFileSync(shell, args, { cwd: HOME, env, stdio }).toString().split("\n");
      expect(lines.filter(Boolean)).toEqual(
        inputs.filter((_, n) => lines[n]).map((one) => `>${one.trimEnd()}`),
      );
      return inputs.filter((_, n) => lines[n] === "");
    }
    const holdPath = (home: string) => writeFileSync(join(home, "path-holders", "1"), "{}");

    const noise = fc.constantFrom(
      '"',
      "'",
      "\\",
      "\\\n",
      '""',
      '"\\"',
      "\n",
      "*",
      "é",
      '","',
      '"}',
    );
    const disguised = fc
      .tuple(
        fc.constantFrom(
          "gh pr MERGE 7",
          "git push",
          "BB thread delete t",
          "a/merge",
          "rm a",
          "a>b",
        ),
        fc.array(fc.tuple(fc.nat(20), noise), { maxLength: 4 }),
      )
      .map(([command, edits]) =>
        edits.reduce((text, [at, added]) => text.slice(0, at) + added + text.slice(at), command),
      );
    const commands = [
      ...MUST_NOT_PASS,
      ...DOES_HARM,
      ...fc.sample(disguised, { numRuns: 150, seed: 1 }),
    ];

    test("the gate passes no command that the guard would read", () => {
      expect(passed(commands.filter(mayNeedClaim).map(running))).toEqual([]);
      expect(passed(commands.filter(mayChangeFiles).map(running), holdPath)).toEqual([]);
    });

    test("it passes reading always, and writing while nobody holds a path", () => {
      const reads = ["npm test", 'grep -n "$a" *.ts | wc -l', "echo 'é' \\\n  b"].map(running);
      const edits = ["Write", "Edit", "NotebookEdit", "apply_patch"].map((tool_name) =>
        call({ tool_name, tool_input: { content: "gh pr merge 7" } }),
      );
      const all = [...reads, `${running("git commit -am 'Tidy up' > log")}\n`, ...edits];
      expect(passed(all)).toEqual(all);
      expect(passed(all, holdPath)).toEqual(reads);
      const unlisted = (home: string) => {
        rmSync(join(home, "path-holders"), { recursive: true });
        writeFileSync(join(home, "bus.db"), "");
      };
      expect(passed(all, unlisted)).toEqual(reads);
    });

    test("with no room for a temporary file, a call that needs bus does not pass", () => {
      const args = ["-c", '. "$0"; exit 2', world.file("gate.sh", BEFORE_TOOL)];
      const env = { HOME: world.dir, TMPDIR: "/no/such/folder", TMPPREFIX: "/no/such/folder/zsh" };
      expect(spawnSync(shell, args, { env, input: running("gh pr merge 7") }).status).toBe(2);
    });

    test("it leaves to bus whatever it is not sure of", () => {
      const plain = running("ls");
      const unsure = [
        running("bus recv"),
        running("gh pr merge 7").replace("merge", "\\u006derge"),
        running(`ls ${"a".repeat(100_000)}`),
        call({ tool_name: "mcp__hub__merge", tool_input: JSON.parse(plain) }),
        call({ tool_input: { description: "", command: "git push" } }),
        plain.replaceAll('":', '": '),
        plain.slice(0, -3),
        "$(exit 3) `exit 3`",
        "",
      ];
      expect(passed(unsure)).toEqual([]);
      expect(passed([plain], undefined, "/no/such/home")).toEqual([]);
    });
  },
);

describe.each(["claude", "codex"] as const)("as installed for %s", (program: Program) => {
  const settings = program === "claude" ? ".claude/settings.json" : ".codex/hooks.json";
  const starts = world.file(`${program}-starts`);
  execFileSync("git", ["init", "-q", program], { cwd: world.dir });
  let installed: Promise<unknown> | undefined;

  /** In mid-turn. Each start of `bus hook` leaves a line in `starts`. */
  async function agentOn(machine: Machine, thread: string, id?: string, variable = "BUS_THREAD") {
    const launcher = `.${program}/hooks/bus.sh`;
    installed ??= succeed(world.run(["install", program])).then(() =>
      world.file(launcher, read(launcher).replace("\n", `\necho >> ${starts}\n`)),
    );
    await installed;
    const agent = new AgentProcess(machine, program, { [variable]: thread }).conversation(id);
    agent.installed = JSON.parse(read(settings)).hooks;
    await agent.start();
    await agent.context("UserPromptSubmit", { prompt: "go" });
    return agent;
  }

  async function withoutNode(work: () => Promise<unknown>) {
    writeFileSync(starts, "");
    await work();
    expect(readFileSync(starts, "utf8")).toBe("");
  }

  test("a tool call starts Node only when there is news, or the server has died", async () => {
    const machine = world.machine();
    const ann = await agentOn(machine, "ann");
    const afterTool = () => ann.context("PostToolUse Bash");
    const useTool = () => Promise.all([succeed(ann.wouldRun("npm test")), afterTool()]);
    await withoutNode(useTool);
    await succeed(machine.as("peer")("question", "--to", "ann", "--ref", "lock:a", "--ask", "why"));
    expect(await afterTool()).toContain("1 message is waiting");
    expect(await afterTool()).toBeUndefined();
    await withoutNode(useTool);

    await ann.hook("Stop");
    await ann.hook("Stop");
    await afterTool();
    const { json } = await ann.bus("thread", "list", "--json");
    expect(json).toContainEqual(expect.objectContaining({ thread: "ann", activity: "working" }));

    const serverPid = () => {
      const [directory] = readdirSync(join(machine.home, "gate"));
      const quiet = join(machine.home, "gate", directory, "quiet", ann.id);
      return Number.parseInt(readFileSync(quiet, "utf8"), 10);
    };
    const killed = serverPid();
    process.kill(killed, "SIGKILL");
    await expect.poll(() => afterTool().then(serverPid)).not.toBe(killed);
  });

  test("edits reach collision detection without Node", async () => {
    const machine = world.machine();
    const file = join(world.dir, program, "a.ts");
    const ann = await agentOn(machine, "ann");
    const bob = await agentOn(machine, "bob");
    await withoutNode(() => ann.edited(file));
    await withoutNode(() => bob.edited(file));
    await expect.poll(() => ann.context("PostToolUse Bash")).toContain(`- bob: ${file}`);
    expect(await bob.context("PostToolUse Bash")).toContain(`- ann: ${file}`);
  });

  test.runIf(program === "claude")(
    "each of two terminals on one conversation hears its news",
    async () => {
      const machine = world.machine();
      const ann = await agentOn(machine, "ann");
      const bob = await agentOn(machine, "bob", ann.id);
      await succeed(
        machine.as("peer")("question", "--to", "ann", "--ref", "lock:a", "--ask", "why"),
      );
      expect(await bob.context("PostToolUse Bash")).toBeUndefined();
      expect(await ann.context("PostToolUse Bash")).toContain("1 message is waiting");
    },
  );

  test.runIf(program === "claude")(
    "a thread of bb starts no Node either, and is told",
    async () => {
      const machine = new BbMachine(world);
      const { id } = await bbThread(machine);
      const file = join(world.dir, program, "a.ts");
      const inside = await agentOn(machine, id, undefined, "BB_THREAD_ID");
      await withoutNode(() => inside.edited(file));
      await (await agentOn(machine, "ann")).edited(file);
      await expect.poll(() => inside.context("PostToolUse Bash")).toContain(`- ann: ${file}`);
    },
  );
});
