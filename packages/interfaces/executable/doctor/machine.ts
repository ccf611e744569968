import { existsSync, realpathSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import { isAtLeast } from "../../../../relay/index.ts";
import { messageOf, parseThread, shellWord } from "../../../base/core/index.ts";
import { busHome, defaultRelayData, onPath } from "../../../base/system/index.ts";
import { processOrigin } from "../../client/index.ts";
import { type Diagnosis, fail, ok, warn } from "./check.ts";

const OLDEST_NODE = "20.19";
const LOW_SPACE_MIB = 100;

export function checkNode(): Diagnosis[] {
  const { version } = process;
  return isAtLeast(version, OLDEST_NODE)
    ? [ok("node", version)]
    : [fail("node", `${version} is too old`, `install Node ${OLDEST_NODE} or later`)];
}

export function checkPath(executable: string): Diagnosis[] {
  const [found] = onPath("bus");
  if (found === undefined) {
    const fix = `ln -s ${shellWord(executable)} ~/.local/bin/bus, or into another directory on PATH`;
    return [warn("path", "no `bus` is on PATH, so agents cannot run what it suggests", fix)];
  }
  if (realpathSync(found) === realpathSync(executable)) return [ok("path", found)];
  return [warn("path", `${found} is another copy than ${executable}`, "remove one of the two")];
}

export function checkThread(): Diagnosis[] {
  const { thread } = processOrigin();
  const fix = "export BUS_THREAD=my-name";
  if (thread === null)
    return [warn("thread", "none is set, so this shell cannot claim or send", fix)];
  try {
    return [ok("thread", parseThread(thread))];
  } catch (error) {
    return [fail("thread", messageOf(error), fix)];
  }
}

export function checkHome(): Diagnosis[] {
  return checkPrivate("home", busHome(), busHome(), "700");
}

export function checkRelayData(): Diagnosis[] {
  const directory = defaultRelayData();
  return checkPrivate("relay-data", directory, join(directory, "signing-key.pem"), "600");
}

/** `secret` must be the user's alone, and `directory` must have room. */
function checkPrivate(name: string, directory: string, secret: string, mode: string): Diagnosis[] {
  if (!existsSync(secret)) return [];
  const found = statSync(secret);
  const word = shellWord(secret);
  if (found.uid !== process.getuid?.()) {
    return [fail(name, `${secret} is another user's`, `sudo chown -R "$USER" ${word}`)];
  }
  if ((found.mode & 0o077) !== 0) {
    return [fail(name, `${secret} is open to other users`, `chmod ${mode} ${word}`)];
  }
  const { bavail, bsize } = statfsSync(directory);
  const freeMib = Math.floor((bavail * bsize) / 2 ** 20);
  return freeMib < LOW_SPACE_MIB
    ? [warn(name, `${directory} has ${freeMib} MiB free`, "make room on that disk")]
    : [ok(name, directory)];
}
