import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import { finished, ROOT, succeed } from "./world.ts";

/** Compiles a user's `.mts` file strictly, runs it to its end, and gives all that it printed. */
export async function runTyped(
  file: string,
  env = { PATH: process.env.PATH },
  node = process.execPath,
) {
  const cwd = dirname(file);
  const flags = ["--strict", "--module", "nodenext", "--types", "node", "--typeRoots"];
  const args = [...flags, join(ROOT, "node_modules/@types"), file];
  await succeed(finished(spawn(join(ROOT, "node_modules/.bin/tsc"), args, { cwd })));
  const program = spawn(node, [file.replace(/ts$/, "js")], { cwd, env });
  const { stdout, stderr } = await succeed(finished(program));
  return stdout + stderr;
}

/** It ends only if `close` leaves nothing running. */
export const EMBEDDING_PROGRAM = `
import { BusError, type Client, workflow } from "bb-plugin-bus";
import { embed } from "bb-plugin-bus/embedded";

const bus = await embed({ home: "state", thread: "app" });
const other: Client = bus.as("other");
await bus.call("task.project.add", { project: "AG" });
const plan = workflow().step("a", { title: "A" }).step("b", { title: "B", blocked_by: ["a"] });
const keys = plan.keysOf(await other.call("task.add-many", { project: "AG", tasks: plan.tasks() }));
// @ts-expect-error: the home is missing
const refusal = await embed({}).catch((error) => error);
await bus.close().then(() => console.log(keys.b, refusal instanceof BusError));
`;
