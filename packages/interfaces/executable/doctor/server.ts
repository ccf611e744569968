import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  DATABASE_FILE,
  inspectDatabase,
  knownFormatOf,
  RELAY_CONFIG,
  relayConfig,
} from "../../../../local-server/index.ts";
import { isAtLeast } from "../../../../relay/index.ts";
import { messageOf, timestamp } from "../../../base/core/index.ts";
import { isLapsing, readToken, type Status } from "../../../base/protocol/index.ts";
import { buildStamp, busHome } from "../../../base/system/index.ts";
import { Client, connect, LOG_FILE, processOrigin, SocketTransport } from "../../client/index.ts";
import { type Diagnosis, fail, ok, warn } from "./check.ts";

const ANSWER_MS = 20_000;

/** It reads the file itself, so it also works when the server cannot start. */
export function checkDatabase(): Diagnosis[] {
  const file = join(busHome(), DATABASE_FILE);
  if (!existsSync(file)) return [];
  try {
    return inspectDatabase(file, (store, db) => {
      const format = knownFormatOf(db);
      const config = format === 0 ? null : store.readMeta(RELAY_CONFIG, relayConfig.nullable());
      return [ok("database", `format ${format}, sound`), ...checkToken(config?.token ?? "")];
    });
  } catch (error) {
    const why = messageOf(error);
    return [fail("database", why, upgradeIn(why) ?? "bus server restore FILE")];
  }
}

/** Every refusal over versions ends by saying which side to upgrade. */
function upgradeIn(why: string): string | undefined {
  return /: (upgrade .*)$/.exec(why)?.[1];
}

function checkToken(token: string): Diagnosis[] {
  const claimed = readToken(token);
  if (!claimed) return [];
  const leftMs = claimed.expiresAt - Date.now();
  const when = timestamp(claimed.expiresAt);
  const fix = renewal(claimed.server);
  if (leftMs <= 0) return [fail("token", `it expired at ${when}`, fix)];
  if (isLapsing(claimed, Date.now())) return [warn("token", `it expires at ${when}`, fix)];
  return [ok("token", `for ${claimed.server}, until ${when}`)];
}

function renewal(server: string): string {
  return `beside the relay, bus relay invite ${server}; then here, bus connect INVITE`;
}

export async function checkServer(executable: string): Promise<Diagnosis[]> {
  const home = busHome();
  // Without a thread, which has a check of its own. With BUS_URL, verbs go to that server.
  const client = process.env.BUS_URL
    ? await connect()
    : new Client(new SocketTransport(home, executable), { ...processOrigin(), thread: null });
  const signal = AbortSignal.timeout(ANSWER_MS);
  try {
    // A fresh read waits for a link that is still coming up, and proves the relay's store.
    const probe = { resource: "lock:doctor", shared: true };
    const lease = await client.request("lease", probe, { signal });
    const status = await client.call("status", {}, { signal });
    return [diagnoseServer(status), diagnoseRelay(status, lease.ok ? null : lease.error.message)];
  } catch (error) {
    const why = signal.aborted ? "it does not answer" : messageOf(error);
    const fix = process.env.BUS_URL
      ? "check BUS_URL and BUS_API_KEY"
      : `see ${join(home, LOG_FILE)}`;
    return [fail("server", why, upgradeIn(why) ?? fix)];
  } finally {
    client.close();
  }
}

function diagnoseServer({ pid, version }: Status): Diagnosis {
  if (version === buildStamp.version) return ok("server", `pid ${pid}, version ${version}`);
  return isAtLeast(version, buildStamp.version)
    ? warn("server", `it runs ${version}, and this command is ${buildStamp.version}`, "upgrade bus")
    : warn("server", `it still runs ${version}`, "bus server stop, or upgrade the bb plugin");
}

function diagnoseRelay({ server, relay }: Status, blind: string | null): Diagnosis {
  const { state, why } = relay;
  const url = relay.url ?? "URL";
  if (state === "off") return ok("relay", "none is configured, so all stays on this machine");
  if (state === "connected") {
    return blind === null
      ? ok("relay", `${url} as ${server}, and its store answers`)
      : fail("relay", blind, "beside the relay, bus relay servers");
  }
  const detail = `${url} ${state === "down" ? "is down" : "refuses this server"}: ${why}`;
  const upgrade = upgradeIn(why ?? "");
  if (upgrade) return fail("relay", detail, upgrade);
  if (relay.cause === "name_taken") {
    const fix = `${renewal("NEW_NAME")}. If the name belongs here: bus connect --take-over`;
    return fail("relay", detail, fix);
  }
  if (state === "refused") return fail("relay", detail, renewal(server ?? "NAME"));
  if (/certificate/i.test(why ?? "")) {
    const fix = `bus connect ${url} --ca-file FILE. Or, ${renewal(server ?? "NAME")}`;
    return fail("relay", detail, fix);
  }
  const health = `${url.replace(/^ws(.*?)\/?$/, "http$1")}/health`;
  return fail("relay", detail, `see that it runs: curl ${health}`);
}
