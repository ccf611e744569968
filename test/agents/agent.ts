import { type ChildProcess, spawn } from "node:child_process";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../packages/base/core/text.ts";
import { ps } from "../support/processes.ts";
import { BUS, type Machine, type Ran, ROOT, ran } from "../support/world.ts";

export type Program = "claude" | "codex";

/** What the real programs sent, as `npm run test:agents` recorded it. */
export function payloadsOf(program: Program) {
  return JSON.parse(readFileSync(join(ROOT, `test/agents/payloads/${program}.json`), "utf8"));
}

const bus = [process.execPath, BUS].map(shellWord).join(" ");

/** A process that looks like Claude Code's or Codex's. `args` can make it Codex's daemon. */
export class AgentProcess {
  readonly child: ChildProcess;
  private readonly env: NodeJS.ProcessEnv;
  private readonly answers = new Map<number, (result: Ran) => void>();
  private readonly queue: string;

  constructor(
    readonly machine: Machine,
    readonly program: Program,
    env: NodeJS.ProcessEnv = {},
    args: string[] = [],
  ) {
    this.env = env;
    const { world } = machine;
    // What the local server runs to wake Codex. It fails while there is a file `broken` beside it.
    const folder = `agent-${crypto.randomUUID()}`;
    const script = '#!/bin/sh\ncd "$(dirname "$0")" && [ ! -e broken ] && echo "$$ $*" >> queued\n';
    const argv0 = world.file(`${folder}/${program}`, script);
    chmodSync(argv0, 0o755);
    this.queue = join(world.dir, folder, "queued");
    const standIn = join(ROOT, "test/agents/stand-in.mjs");
    this.child = spawn(process.execPath, [standIn, ...args], { argv0, stdio: [0, 1, 2, "ipc"] });
    this.child.on("message", ({ id, code, stdout, stderr }: Ran & { id: number }) =>
      this.answers.get(id)?.(ran(code, stdout, stderr)),
    );
    world.onClose(() => this.child.kill());
  }

  get breaker() {
    return join(this.queue, "../broken");
  }

  /** Each `codex queue` so far, after its pid. */
  queued() {
    return existsSync(this.queue) ? readFileSync(this.queue, "utf8").trimEnd().split("\n") : [];
  }

  run(command: string, env: NodeJS.ProcessEnv, input = "") {
    const { world } = this.machine;
    const id = this.answers.size;
    const all = { ...world.env, ...this.machine.env, ...this.env, ...env };
    this.child.send({ id, command, env: all, cwd: world.dir, input });
    return new Promise<Ran>((resolve) => this.answers.set(id, resolve));
  }

  conversation(id: string = crypto.randomUUID()) {
    return new Conversation(this, id);
  }
}

export class Conversation {
  /** The `hooks` of the program's settings. Once set, they run in place of a bare `bus hook`. */
  installed: Record<string, { hooks: { command: string }[] }[]> | undefined;
  private wakes = 0;

  constructor(
    readonly agent: AgentProcess,
    readonly id: string,
  ) {}

  /** Runs the hook on a recorded payload, with `changes`. */
  hook(kind: string, changes: object = {}, flags = "") {
    const { program, machine } = this.agent;
    const recorded = payloadsOf(program)[kind];
    if (!recorded) throw new Error(`${program} was never seen to send ${kind}`);
    const payload = { ...recorded, session_id: this.id, cwd: machine.world.dir, ...changes };
    const env = program === "claude" ? { ...this.variables(), CLAUDE_CODE_ENTRYPOINT: "cli" } : {};
    const command = this.installed?.[payload.hook_event_name][0].hooks[0].command;
    const bare = `exec ${bus} hook ${program}`;
    return this.agent.run(`${command ?? bare} ${flags}`, env, JSON.stringify(payload));
  }

  /** What the hook adds to the model's context. */
  async context(kind: string, changes: object = {}): Promise<string | undefined> {
    const { code, stdout, stderr } = await this.hook(kind, changes);
    if (code !== 0) throw new Error(stderr);
    return stdout === "" ? undefined : JSON.parse(stdout).hookSpecificOutput.additionalContext;
  }

  async start(source = "startup") {
    await this.context(`SessionStart ${source}`);
    return this;
  }

  /** Runs `bus` as one of the conversation's shell commands. */
  bus(...args: string[]) {
    return this.agent.run(`${bus} ${args.map(shellWord).join(" ")}`, this.variables());
  }

  async thread() {
    return (await this.bus("thread", "name")).stdout.trim();
  }

  /** The guard's answer to a shell command. */
  wouldRun(command: string) {
    return this.hook("PreToolUse Bash", { tool_input: { command } });
  }

  /** Reports that its edit tool has written `file`, and returns what it is told. */
  edited(file: string, changes: object = {}) {
    if (this.agent.program === "claude") {
      return this.context("PostToolUse Write", { tool_input: { file_path: file }, ...changes });
    }
    const command = `*** Begin Patch\n*** Update File: ${file}\n@@\n+new\n*** End Patch\n`;
    return this.context("PostToolUse apply_patch", { tool_input: { command }, ...changes });
  }

  /** Resolves with the notice that next wakes it. */
  async woken(): Promise<string> {
    if (this.agent.program === "claude") {
      const { code, stderr } = await this.hook("Stop", {}, "--wake");
      return code === 2 ? stderr : `exit ${code}`;
    }
    for (;;) {
      const line = this.agent.queued().filter((one) => one.includes(this.id))[this.wakes];
      // The server counts a wake once it has seen the command exit.
      if (line && ps(Number.parseInt(line, 10), "pid") === "") {
        this.wakes++;
        return line;
      }
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
  }

  variables() {
    return {
      [this.agent.program === "claude" ? "CLAUDE_CODE_SESSION_ID" : "CODEX_THREAD_ID"]: this.id,
    };
  }
}
