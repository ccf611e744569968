import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import * as z from "zod";
import { attempt, systemCodeOf } from "../../packages/base/core/index.ts";
import type { AgentProgram } from "../../packages/base/protocol/index.ts";

export const agentProcess = z.object({
  pid: z.number(),
  /** Tells it from a later process with the same pid. */
  started: z.string(),
  executable: z.string(),
  /** A `server` runs many conversations. A `daemon` does too, in the first one's environment. */
  role: z.enum(["own", "server", "daemon"]),
});
export type AgentProcess = z.infer<typeof agentProcess>;

interface Running {
  parent: number;
  started: string;
  argv: string[];
}

/** Shells and wrapper scripts may stand between an agent and its hook. */
const ANCESTORS = 4;
const EXECUTABLES: Record<AgentProgram, RegExp> = {
  claude: /(?:^|\/)claude(?:\.exe)?$|\/claude\/versions\/|\/claude-code\/cli\.js$/,
  codex: /(?:^|\/)codex(?:-(?:x86_64|aarch64)[\w-]*)?$/,
};

/** The agent that ran a hook. Null when this server cannot see it, as from another container. */
export function agentAbove(pid: number, ppid: number, program: AgentProgram): AgentProcess | null {
  if (describe(pid)?.parent !== ppid) return null;
  for (let depth = 0, ancestor = ppid; depth < ANCESTORS; depth++) {
    const running = describe(ancestor);
    if (!running) return null;
    const { argv, started } = running;
    const [executable = "", script = ""] = argv;
    if (EXECUTABLES[program].test(script.endsWith("/cli.js") ? script : executable)) {
      const serves = argv.includes("app-server") ? "server" : "own";
      const role = argv.includes("--managed-daemon") ? "daemon" : serves;
      return { pid: ancestor, started, executable, role };
    }
    ancestor = running.parent;
  }
  return null;
}

/** From the parent of `pid` upwards, as far as this server can see. */
export function* ancestorsOf(pid: number): Generator<number> {
  for (let up = describe(pid)?.parent; up; up = describe(up)?.parent) yield up;
}

export function isRunning({ pid, started }: AgentProcess): boolean {
  return describe(pid)?.started === started;
}

/** Cheap enough to ask every second. Between two such looks a pid is not used again. */
export function isStillRunning(agent: AgentProcess): boolean {
  if (process.platform === "linux") return isRunning(agent);
  return attempt(() => process.kill(agent.pid, 0)) ?? false;
}

/** Undefined for a process that has exited, whether or not its parent has noticed. */
function describe(pid: number): Running | undefined {
  try {
    return process.platform === "linux" ? fromProc(pid) : fromPs(pid);
  } catch (error) {
    // Running out of descriptors must not pass for an agent's death. `ps` fails without a code.
    const code = systemCodeOf(error);
    if (!code || /^(?:ENOENT|ESRCH|EACCES|EPERM)$/.test(String(code))) return undefined;
    throw error;
  }
}

function fromProc(pid: number): Running | undefined {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const [state, parent, ...rest] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (state === "Z") return undefined;
  const argv = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
  return { parent: Number(parent), started: rest[17] ?? "", argv };
}

function fromPs(pid: number): Running | undefined {
  const ps = (columns: string): string =>
    execFileSync("/bin/ps", ["-ww", "-o", columns, "-p", String(pid)], {
      encoding: "utf8",
      env: { LC_TIME: "C", LC_CTYPE: "en_US.UTF-8", TZ: "UTC" },
    }).trim();
  // Only the last column comes whole, so each of these needs a call of its own.
  return readPs(ps("state=,ppid=,lstart=,args="), ps("comm="));
}

/** `ps` joins the arguments with spaces. On macOS `comm` is the first, and so says where that ends. */
export function readPs(row: string, comm: string): Running | undefined {
  const [, state = "Z", parent, started = "", args = ""] =
    /^(\S+)\s+(\d+)\s+((?:\S+\s+){4}\S+)\s*(.*)$/s.exec(row) ?? [];
  if (state.startsWith("Z")) return undefined;
  const executable = `${args} `.startsWith(`${comm} `) ? comm : args.replace(/ .*/s, "");
  const rest = args.slice(executable.length).trim();
  const word = /(?:^|\/)node$/.test(executable) ? /^\/.*?\/cli\.js\b|\S+/g : /\S+/g;
  const argv = [executable, ...(rest.match(word) ?? [])];
  return { parent: Number(parent), started: started.replace(/\s+/g, " "), argv };
}
