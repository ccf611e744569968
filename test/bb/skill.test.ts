import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { ROOT, succeed } from "../support/world.ts";
import { BbMachine } from "./bb-machine.ts";

const world = worldForFile();
const skill = readFileSync(join(ROOT, "skills/bus/SKILL.md"), "utf8");
const commands = [...skill.matchAll(/^```sh\n(.*?)^```/gms)].flatMap(([, block]) =>
  block.trim().split("\n"),
);

/** The arguments that a shell would make of a line, without the merge that may follow. */
function wordsOf(line: string) {
  const script = `printf '%s\\0' ${line.replace(/ && gh .*/, "")}`;
  return execFileSync("sh", ["-c", script], { encoding: "utf8" }).split("\0").slice(0, -1);
}

test("the skill has the front matter that bb reads, and no command outside its blocks", () => {
  expect(skill).toMatch(/^---\nname: bus\ndescription: .{100,1024}\n---\n/);
  expect(skill.match(/\bbb bus /g)).toHaveLength(
    commands.filter((line) => line.startsWith("bb bus ")).length,
  );
});

test("every command in the skill succeeds, in order", async () => {
  const machine = new BbMachine(world);
  const relay = await world.relay();
  const [laptop] = await Promise.all([
    world.machine("laptop").connect(relay),
    machine.connect(relay),
  ]);
  const [reader, b] = [machine.as("thr_a"), machine.as("thr_b")];
  await succeed(reader("status"));
  await succeed(b("question", "--to", "thr_a", "--ref", "task:MX-838", "--ask", "which account?"));
  await succeed(laptop.as("thr_c")("join", "--role", "reviewer"));
  world.file("note.txt", "The staging database is rebuilt each night.");
  world.file("deploy.sh", "exit 0");

  expect(commands.length).toBeGreaterThan(20);
  for (const line of commands) {
    const words = wordsOf(line);
    const { code, stderr } = await (words[0] === "bb"
      ? reader(...words.slice(2))
      : machine.terminal("thr_a")(...words.slice(1)));
    expect(code, `${line}\n${stderr}`).toBe(0);
  }
});
