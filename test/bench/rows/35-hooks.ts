import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { payloadsOf } from "../../agents/agent.ts";
import { BUS } from "../../support/world.ts";
import { suite } from "../frame/suite.ts";
import { bareNode, wholeProcess } from "../measure/process.ts";
import { startHome } from "../ours/servers.ts";

const HOOK = [BUS, "hook", "claude"];
const CALLS = {
  "before a shell command": "PreToolUse Bash",
  "before an edit": "PreToolUse Write",
  "after a tool": "PostToolUse Bash",
};

export default suite({
  async start(bench) {
    const { env, client } = await startHome(bench);
    const cwd = bench.directory();
    // Another thread's path, so that an edit is really checked.
    await client.call("claim", { resource: `path:${cwd}/docs`, reason: "edit" });
    const tool_input = { command: "npm test", file_path: join(cwd, "src/a.ts") };
    const payload = (kind: string) => {
      const recorded = payloadsOf("claude")[kind];
      const input = Object.entries(tool_input).filter(
        ([name]) => name in (recorded.tool_input ?? {}),
      );
      return JSON.stringify({
        ...recorded,
        session_id: "bench",
        cwd,
        tool_input: Object.fromEntries(input),
      });
    };
    const input = payload("SessionStart startup");
    execFileSync(process.execPath, HOOK, { env: { ...process.env, ...env }, input });
    return { env, cwd, payload };
  },
  rows: Object.entries(CALLS).map(([when, kind]) => ({
    name: `the hook ${when}, as a whole process`,
    unit: "ms",
    atMost: 1.5,
    sides: ({ env, cwd, payload }) => ({
      ours: wholeProcess("bus hook", () => [process.execPath, ...HOOK], {
        env,
        cwd,
        input: payload(kind),
      }),
      baselines: [bareNode()],
    }),
  })),
});
