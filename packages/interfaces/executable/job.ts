import { dirname } from "node:path";
import { configOf, JobServer, refusedToJobs } from "../../../local-server/index.ts";
import { BusError, isJob } from "../../base/core/index.ts";
import { isOperationName, parseInvite, readToken } from "../../base/protocol/index.ts";
import { openDatabase } from "../../base/sqlite/index.ts";
import { ignore, type Log, systemClock } from "../../base/system/index.ts";
import { spell } from "../cli/index.ts";
import { identityOfBuild } from "../home/index.ts";
import { HttpService } from "../http/index.ts";
import { warn } from "./show.ts";

const tell: Log["warn"] = (facts, message) =>
  void warn([message, ...Object.values(facts)].filter(Boolean).join(": "));
const log: Log = { info: ignore, warn: tell, error: tell };

export interface RunningJob {
  server: JobServer;
  end(): Promise<void>;
}

/**
 * Serves the job of `$BUS_INVITE` in this process, and makes that server `$BUS_URL`. So the verb runs
 * as it would against any other, and a held command can call `bus` with no need of the invite.
 */
export async function startJob(verb: string, executable: string): Promise<RunningJob> {
  const { env } = process;
  const { BUS_INVITE: text = "" } = env;
  delete env.BUS_INVITE;
  if (verb !== "hold" && !isOperationName(verb)) throw refusedToJobs(spell(verb));
  if (env.BUS_URL) throw new BusError("invalid", "set BUS_INVITE or BUS_URL, and not both");
  if (text.trim() === "") {
    const why = "BUS_INVITE is empty, as when a workflow is not given its secrets";
    throw new BusError("invalid", `${why}. Set it, or unset it to use this machine's own server`);
  }
  const invite = parseInvite(text, "BUS_INVITE");
  if (!isJob(readToken(invite.token)?.server ?? "")) {
    const remedy = "Unset it to run bus connect, or make one with: bus relay invite NAME --jobs";
    throw new BusError("invalid", `BUS_INVITE is for a machine, and not for jobs. ${remedy}`);
  }
  const relay = configOf(invite, env.BUS_ALLOW_PLAINTEXT === "1");
  const http = new HttpService({ listen: "0" });
  const identity = identityOfBuild("(in memory)", dirname(dirname(executable)));
  const { dial } = await import("../../../local-server/link/dial.ts");
  const db = openDatabase(":memory:");
  const server = new JobServer({ db, clock: systemClock, log, identity, dial, http }, relay);
  const end = (): Promise<void> => http.close().finally(() => server.close());
  await http.start(server).catch((error: unknown) => end().then(() => Promise.reject(error)));
  const key = server.services.keys.create({ thread: "job", readOnly: false, wide: false }, null);
  Object.assign(env, { BUS_URL: http.url, BUS_API_KEY: key.secret });
  return { server, end };
}
