import { spawn } from "node:child_process";

// Plays an agent's process: runs each command that it is sent as a child, and reports how it went.
process.on("message", ({ id, command, env, cwd, input }) => {
  const child = spawn("/bin/sh", ["-c", command], { env, cwd });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"])
    child[name].on("data", (text) => {
      output[name] += text;
    });
  child.stdin.on("error", () => {}).end(input);
  child.on("close", (code) => process.send({ id, code, ...output }));
});
process.on("disconnect", () => process.exit());
