import { messageOf } from "../../../base/core/index.ts";
import type { Invocation } from "../command.ts";
import { type Check, type Diagnosis, fail } from "./check.ts";
import { checkCodexTools, checkHooks } from "./hooks.ts";
import { checkHome, checkNode, checkPath, checkRelayData, checkThread } from "./machine.ts";
import { checkDatabase, checkServer } from "./server.ts";

/** In the order that they run and print. */
const CHECKS: Check[] = [
  checkNode,
  checkPath,
  checkThread,
  checkHome,
  checkDatabase,
  checkServer,
  checkHooks,
  checkCodexTools,
  checkRelayData,
];

function linesOf({ name, level, detail, fix }: Diagnosis): string[] {
  const line = `${level.padEnd(4)}  ${name.padEnd(10)}  ${detail}`;
  return fix === null ? [line] : [line, `      fix: ${fix}`];
}

export async function doctor({ executable, print }: Invocation<"doctor">): Promise<void> {
  const checks: Diagnosis[] = [];
  for (const check of CHECKS) {
    try {
      checks.push(...(await check(executable)));
    } catch (error) {
      checks.push(fail("doctor", messageOf(error), "put that right, then run: bus doctor"));
    }
  }
  const healthy = checks.every(({ level }) => level !== "fail");
  await print({ ok: healthy, checks }, checks.flatMap(linesOf));
  if (!healthy) process.exitCode = 1;
}
