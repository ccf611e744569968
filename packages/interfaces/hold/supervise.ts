import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  asBusError,
  BusError,
  EXIT_CODES,
  formatDuration,
  messageOf,
  parseDuration,
  SECOND,
} from "../../base/core/index.ts";
import type { KeptClaim } from "../client/index.ts";
import type { ProcessGroup } from "./process-group.ts";

export type Warn = (message: string) => void;

/** A job's contact with the relay. Its claims count only while that lasts, whatever their ttl. */
export type Contact = Pick<KeptClaim, "leftMs" | "renewed">;

interface Times {
  graceMs: number;
  /** How long before a claim runs out its command must get SIGTERM. */
  marginMs: number;
}

const DEFAULT_GRACE_MS = 10 * SECOND;
/** A command whose claim another may hold already gets only this much grace. */
const GRACE_WHEN_LOST_MS = 500;
/** Once contact has run out: after the job itself would have acted, and before a new store grants. */
const WITHOUT_CONTACT = { termMs: 1_500, killMs: 4 * SECOND };
/** Long enough for the timers that are due to have run. */
const TIMERS_MS = 10;
const ENDING = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

export function timesOf(ttl: string, grace: string | undefined): Times {
  const ttlMs = parseDuration("--ttl", ttl);
  const graceMs =
    grace === undefined ? Math.min(DEFAULT_GRACE_MS, ttlMs / 4) : parseDuration("--grace", grace);
  if (2 * graceMs > ttlMs) {
    const least = formatDuration(2 * graceMs);
    throw new BusError("invalid", `--grace ${grace} leaves no time to renew. Use --ttl ${least}`);
  }
  // The relay's clock may run a thousandth faster than ours.
  return { graceMs, marginMs: graceMs + Math.min(2 * SECOND, ttlMs / 8) + ttlMs / 1000 };
}

/** Runs a command for as long as all of `claims` last. Resolves with the exit code. */
export async function supervise(
  group: ProcessGroup,
  claims: KeptClaim[],
  { graceMs, marginMs }: Times,
  warn: Warn,
  contact?: Contact,
): Promise<number> {
  const lost = AbortSignal.any(claims.map(({ signal }) => signal));
  const untilMargin = (): number => Math.min(...claims.map((claim) => claim.leftMs())) - marginMs;
  const graceLeft = (): number => Math.max(0, graceMs + Math.min(0, untilMargin()));
  const setDeadline = (): void => {
    const [claimsMs, contactMs] = [untilMargin(), contact?.leftMs() ?? Number.POSITIVE_INFINITY];
    const termMs = Math.min(claimsMs, contactMs + WITHOUT_CONTACT.termMs);
    group.stopAfter(termMs, Math.min(graceMs, contactMs + WITHOUT_CONTACT.killMs - termMs));
  };
  const extend = (): void => {
    try {
      setDeadline();
    } catch (error) {
      warn(`${messageOf(error)}, so its deadline stays`);
    }
  };
  lost.throwIfAborted();
  setDeadline();
  const following = [...claims, contact].flatMap((one) => one?.renewed.on(extend) ?? []);

  // The group is in a session of its own, so the terminal's signals do not reach it.
  process.on("SIGTSTP", () => group.signal("SIGSTOP") && process.kill(process.pid, "SIGSTOP"));
  process.on("SIGCONT", () => group.signal("SIGCONT"));
  process.on("SIGWINCH", () => group.signal("SIGWINCH"));
  const interruptions = new Set<NodeJS.Signals>();
  for (const signal of ENDING) process.on(signal, () => interruptions.add(signal));

  const ended = await Promise.race([group.exited, once(lost, "abort")]);
  for (const cancel of following) cancel();
  if (typeof ended === "number" && !group.isOverdue()) {
    // A shell dies of a signal at once, while the programs that it ran may still be at work.
    if (interruptions.size > 0 || group.diedOfSignal()) await group.stop(graceLeft());
    return ended;
  }
  // The watchdog may have been first, and the claim is about to say why.
  if (!lost.aborted) await sleep(TIMERS_MS);
  const { code, message } = asBusError(
    lost.reason ?? new BusError("busy", "a claim was renewed too late"),
  );
  warn(`${message}. Stopping the command`);
  await group.stop(code === "not_held" ? Math.min(graceMs, GRACE_WHEN_LOST_MS) : graceLeft());
  return code === "unavailable" ? EXIT_CODES.unavailable : EXIT_CODES.busy;
}
