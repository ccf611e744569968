import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import {
  BusError,
  holdThread,
  messageOf,
  parseDuration,
  pastLimit,
  SECOND,
} from "../../base/core/index.ts";
import type { CheckResult } from "../../base/protocol/index.ts";
import { ignore } from "../../base/system/index.ts";
import type { holdCommands } from "../cli/index.ts";
import type { Client, KeptClaim } from "../client/index.ts";
import { exitCodeOf, ProcessGroup } from "./process-group.ts";
import { type Contact, supervise, timesOf, type Warn } from "./supervise.ts";
import { takeAll } from "./take-all.ts";

export type HoldInput = z.output<typeof holdCommands.hold.input>;

const MOST_RESOURCES = 100;
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;

/** `bus hold`. Resolves with the exit code. */
export async function hold(
  caller: Client,
  input: HoldInput,
  warn: Warn,
  contact?: Contact,
): Promise<number> {
  const { resources, reason, shared, local, wait, max_wait, ttl = "30m" } = input;
  if (resources.length > MOST_RESOURCES) throw pastLimit("this hold", MOST_RESOURCES, "resources");
  if (!/^[^-]/.test(input.command[0] ?? ""))
    throw new BusError("invalid", "name a command to run after --");
  const times = timesOf(ttl, input.grace);
  const { marginMs } = times;
  if (max_wait !== undefined && !wait) throw new BusError("invalid", "--max-wait goes with --wait");
  const maxWaitMs = max_wait === undefined ? undefined : parseDuration("--max-wait", max_wait);
  if (wait) await refuseOwnClaims(caller, input);

  const thread = holdThread(crypto.randomUUID());
  const client = caller.as(thread);
  const waiting = new AbortController();
  let group: ProcessGroup | undefined;
  let interruption: NodeJS.Signals | undefined;
  for (const signal of PASSED_ON) {
    process.on(signal, () => {
      interruption = signal;
      if (!group?.signal(signal)) waiting.abort();
    });
  }
  const giveUp = (): void =>
    waiting.abort(new BusError("busy", `still busy after ${max_wait}, so nothing was run`));
  if (maxWaitMs !== undefined) setTimeout(giveUp, maxWaitMs).unref();

  let claims = new Map<string, KeptClaim>();
  try {
    if (shared) await client.call("join", { description: "a command under bus hold" });
    const onWarning = ({ message }: BusError): void =>
      warn(`${message}. Unless that changes, the command is stopped before the claim runs out`);
    const how = { reason, shared, local, wait, ttl, marginMs, onWarning, signal: waiting.signal };
    claims = await takeAll(client, resources, how, ({ message }) => warn(`${message}. Waiting`));
    const tokens = resources.map((resource) => claims.get(resource)?.token);
    const env = {
      ...process.env,
      BUS_TOKEN: String(tokens[0]),
      BUS_TOKENS: tokens.join(" "),
      BUS_HOLDS: `${process.env.BUS_HOLDS ?? ""} ${thread}`.trim(),
    };
    waiting.signal.throwIfAborted();
    if ([...claims.values()].some((claim) => claim.shared)) void warnOfOutages(caller, onWarning);
    group = new ProcessGroup(input.command, env);
    return await supervise(group, [...claims.values()], times, warn, contact);
  } catch (error) {
    if (interruption) return exitCodeOf(interruption);
    throw waiting.signal.reason ?? error;
  } finally {
    group?.disown();
    // The claims of a command that was killed end with the thread, so their cause is `exited`.
    const wasKilled = group?.wasKilled();
    const report = (error: unknown): void => warn(messageOf(error));
    await Promise.all(
      [...claims.values()].map((claim) =>
        wasKilled ? claim.stop() : claim.release().catch(report),
      ),
    );
    await client.request("hold.end").catch(wasKilled ? report : ignore);
  }
}

/** A caller that waited behind its own claim would wait until that ran out. */
async function refuseOwnClaims(caller: Client, { resources, local }: HoldInput): Promise<void> {
  const check = (resource: string): Promise<CheckResult | undefined> =>
    caller.call("check", { resource, local }).catch(() => undefined);
  for (const wanted of resources) {
    // What is in the way may be only a part of what is wanted.
    const whole = await check(wanted);
    const own = whole?.claim && !whole.held ? await check(whole.claim.resource) : whole;
    if (!own?.held) continue;
    throw new BusError(
      "deadlock",
      `you hold ${own.resource} already, so this would wait for you. Release it, or run the command without hold`,
    );
  }
}

/** The next renewal may be minutes away. This ends with the process. */
async function warnOfOutages(client: Client, warn: (outage: BusError) => void): Promise<void> {
  for (let wasUp = true; ; ) {
    await sleep(SECOND, undefined, { ref: false });
    const status = await client.call("status").catch(ignore);
    const isUp: boolean = status ? status.relay.state === "connected" : wasUp;
    if (wasUp && !isUp) warn(new BusError("unavailable", "the relay is away"));
    wasUp = isUp;
  }
}
