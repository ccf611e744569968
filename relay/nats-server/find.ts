import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { BusError, messageOf } from "../../packages/base/core/index.ts";
import { onPath } from "../../packages/base/system/index.ts";
import { cachedOrFetched } from "./cache.ts";
import { debianCodename, debianPackage } from "./debian.ts";
import { isUsable, OLDEST_EMBEDDED, requireUsable } from "./program.ts";
import { officialRelease } from "./release.ts";

/** The absolute path of a nats-server that is safe to embed. Fetches one if the machine has none. */
export async function findNatsServer(progress: (line: string) => void): Promise<string> {
  const chosen = process.env.BUS_NATS_SERVER;
  if (chosen) return checkChosen(chosen);
  for (const program of onPath("nats-server")) {
    if (await isUsable(program)) return program;
  }
  const cache = resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "bus");
  const codename = debianCodename();
  const sources = codename ? [debianPackage(codename), officialRelease()] : [officialRelease()];
  return cachedOrFetched(cache, sources, progress);
}

async function checkChosen(chosen: string): Promise<string> {
  const program = (chosen.includes("/") ? undefined : onPath(chosen)[0]) ?? resolve(chosen);
  await requireUsable(program).catch((error: unknown) => {
    const remedy = `Point it at nats-server ${OLDEST_EMBEDDED} or later, or unset it to have one fetched`;
    throw new BusError("invalid", `BUS_NATS_SERVER cannot be used: ${messageOf(error)}. ${remedy}`);
  });
  return program;
}
