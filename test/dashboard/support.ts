import { once } from "node:events";
import { onPath } from "../../packages/base/system/paths.ts";
import type { Machine } from "../support/world.ts";

/** Runs `bus dashboard` until its world closes. */
export async function startDashboard(
  machine: Machine,
  env: NodeJS.ProcessEnv = {},
  ...flags: string[]
) {
  const child = machine.world.spawn(["dashboard", "--json", ...flags], { ...machine.env, ...env });
  const exited = once(child, "exit");
  const stop = () => {
    child.kill();
    return exited;
  };
  machine.world.onClose(stop);
  const [line] = await Promise.race([once(child.stdout, "data"), once(child.stderr, "data")]);
  if (!String(line).includes('"link"')) throw new Error(`the dashboard did not start: ${line}`);
  const printed: { link: string; url: string; key: string } = JSON.parse(String(line));
  return { ...printed, stop };
}

export async function launchChromium() {
  const executablePath =
    process.env.BUS_CHROMIUM ??
    ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath)[0];
  if (!executablePath) {
    throw new Error("these tests need Chromium: put it on PATH, or name it in BUS_CHROMIUM");
  }
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
