import { setTimeout as sleep } from "node:timers/promises";
import type { Deployment } from "./deployment.ts";

/** A fault that stays unrepaired while the clock runs. */
type Outage = (deployment: Deployment) => Promise<{ begin(): unknown; repair(): unknown }>;

const signalRelay =
  (signal: "SIGKILL" | "SIGSTOP"): Outage =>
  async (deployment) => {
    const relay = await deployment.activeRelay(10_000);
    if (!relay) throw new Error("no relay is active");
    return {
      begin: () => relay.child?.kill(signal),
      repair: () => relay.stop("SIGKILL").then(() => deployment.startRelay(relay)),
    };
  };

const signalLeader =
  (signal: "SIGKILL" | "SIGSTOP"): Outage =>
  async ({ cluster }) => {
    const leader = await cluster.journalLeader();
    return {
      begin: () => leader.kill(signal),
      repair: () => leader.restart().then(() => cluster.settled()),
    };
  };

const OUTAGES = [
  { name: "the active relay is killed", targetMs: 2_000, aim: signalRelay("SIGKILL") },
  { name: "the active relay freezes", targetMs: 15_000, aim: signalRelay("SIGSTOP") },
  { name: "the NATS leader is killed", targetMs: 15_000, aim: signalLeader("SIGKILL") },
  { name: "the NATS leader freezes", targetMs: 15_000, aim: signalLeader("SIGSTOP") },
];

/** The time from one fault, alone and unrepaired, until the relay has answered every server. */
export async function* measureRecovery(deployment: Deployment, trials: number) {
  for (const { name, targetMs, aim } of trials > 0 ? OUTAGES : []) {
    const times: number[] = [];
    while (times.length < trials) {
      // The proxies run in this process, so checking a long history was an outage too.
      await sleep(1_000);
      await deployment.serves();
      const { begin, repair } = await aim(deployment);
      const start = performance.now();
      await begin();
      // A signal takes a moment to stop every thread of a process.
      await sleep(20);
      times.push((await deployment.serves()) ? performance.now() - start : Infinity);
      await repair();
    }
    yield { name, targetMs, times: times.sort((a, b) => a - b) };
  }
}
