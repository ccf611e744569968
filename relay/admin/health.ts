import { z } from "zod";
import { type Clock, pause } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { Relay, Role } from "../relay.ts";
import { tellActive } from "./requests.ts";

/** One write answers every check that comes while it is under way, and for this long after. */
const FRESH_MS = 1_000;
/** Less than a typical prober waits, so that it sees a 503 and not its own timeout. */
const PATIENCE_MS = 2_000;

/** Finds out whether the store is writable, by having the active relay write an empty batch. */
export class Health {
  private verdict: Promise<boolean> | undefined;

  constructor(
    private readonly relay: Relay,
    private readonly clock: Clock,
  ) {}

  async check(): Promise<{ role: Role; writable: boolean }> {
    const { relay } = this;
    const isUp = (): boolean => relay.role === "standby" || typeof relay.serving() !== "string";
    const writable = isUp() && (await this.recentVerdict()) && isUp();
    return { role: relay.role, writable };
  }

  private recentVerdict(): Promise<boolean> {
    if (this.verdict) return this.verdict;
    const written = this.write().then(
      () => true,
      () => false,
    );
    this.verdict = Promise.race([written, pause(this.clock, PATIENCE_MS).then(() => false)]);
    void written.then(async () => {
      await pause(this.clock, FRESH_MS);
      this.verdict = undefined;
    });
    return this.verdict;
  }

  private write(): Promise<unknown> {
    const term = this.relay.serving();
    if (typeof term !== "string") return term.run(ignore);
    return tellActive(this.relay.backend, { op: "health" }, z.null());
  }
}
