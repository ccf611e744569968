import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { resultOf } from "../../base/protocol/index.ts";
import { connect } from "../client/index.ts";
import { DashboardActor, dashboardRoutes } from "../dashboard/index.ts";
import { type App, prepareSite } from "../http/index.ts";
import { type Invocation, untilInterrupted } from "./command.ts";

/** It is a client like any other, so it makes no difference whether bb or a daemon serves the home. */
export async function dashboard({
  input,
  executable,
  print,
}: Invocation<"dashboard">): Promise<void> {
  // Where it was started must not decide which file a relative path means.
  const client = await connect({ thread: null, cwd: "/", restart: false, executable });
  try {
    // A key may not read settings, so through BUS_URL there are no further names.
    const settings = await client.request("config.get", { key: "allowedHosts" });
    if (!settings.ok && settings.error.code !== "forbidden") resultOf(settings);
    const allowedHosts = (settings.ok && settings.result.allowedHosts) || null;
    const actor = input.as === undefined ? null : await DashboardActor.start(client, input.as);
    const key = randomBytes(24).toString("base64url");
    const assets = join(dirname(executable), "dashboard");
    const flags = { listen: "0", ...input };
    const listener = await prepareSite(flags, {
      allowedHosts: (): string | null => allowedHosts,
      addRoutes: (app: App): void => dashboardRoutes(app, { client, actor, key, assets }),
    })();
    const stopped = once(untilInterrupted().signal, "abort");
    const link = `${listener.url}/#key=${key}`;
    await print({ link, url: listener.url, key }, [
      `dashboard at ${link}`,
      "The link holds its key, and works until you stop this with Ctrl-C.",
      actor
        ? `Whoever has it can act as ${actor.thread}.`
        : "It is read-only. To answer, force a claim or change a task, add: --as NAME",
    ]);
    await stopped;
    await listener.close();
  } finally {
    client.close();
  }
}
