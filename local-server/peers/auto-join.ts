import * as z from "zod";
import { LIMITS, oneLine } from "../../packages/base/core/index.ts";
import { Alarm, ignore } from "../../packages/base/system/index.ts";
import type { Foundation, Settings, Threads } from "../base/index.ts";
import { type CallerFiles, describeCheckout } from "../files/index.ts";
import type { Link } from "../link/index.ts";
import type { Membership } from "./membership.ts";

const KEY = "auto-joined";

interface AutoJoinNeeds extends Foundation {
  settings: Settings;
  threads: Threads;
  link: Link;
  membership: Membership;
}

/**
 * Puts agents in the shared space as they start, and takes them out as they exit, so that short
 * conversations do not pile up there. A thread that takes a description or a role with `join` stays.
 */
export class AutoJoin {
  /** The conversations' threads that were joined here, with the description that each was given. */
  private readonly given: Map<string, string>;
  /** A host's thread starts many turns. It is joined at the first, so that it can leave. */
  private readonly started = new Set<string>();
  private readonly alarm: Alarm;

  constructor(private readonly needs: AutoJoinNeeds) {
    const stored = needs.store.readMeta(KEY, z.array(z.tuple([z.string(), z.string()])));
    this.given = new Map(stored);
    this.alarm = new Alarm(needs.clock, () => this.dropExited());
    // Not at once: a conversation that ends has yet to release its claims.
    needs.threads.changed.on(({ thread: { name } }) => {
      if (this.given.has(name) && !this.isStillGiven(name)) this.alarm.within(0);
    });
  }

  start(): void {
    if (this.given.size > 0) this.alarm.within(0);
  }

  close(): void {
    this.alarm.stop();
  }

  wants(thread: string): boolean {
    const { settings, link, threads } = this.needs;
    const isOn = settings.get("autoJoin") === "true" && link.config !== null;
    return isOn && !threads.isJoined(thread) && !this.started.has(thread);
  }

  /** It never waits for the relay. Resolves with whether the thread joined. */
  async join(thread: string, program: string, files: CallerFiles): Promise<boolean> {
    const checkout = await describeCheckout(files).catch(ignore);
    const words = oneLine(checkout ? `${program} in ${checkout}` : program);
    return this.enter(thread, [...words].slice(0, LIMITS.descriptionChars).join(""));
  }

  /** A conversation has taken another thread. */
  passOn(from: string, to: string): void {
    const description = this.given.get(from);
    if (description !== undefined) this.enter(to, description);
  }

  private enter(name: string, description: string): boolean {
    const { threads, link, membership, store } = this.needs;
    const thread = threads.get(name);
    if (thread?.state !== "active" || thread.activity === "gone" || !this.wants(name)) return false;
    threads.update(name, { description });
    // Without a link, the relay is told when the next connection reconciles.
    if (link.up) membership.join(name, description, thread.roles).catch(ignore);
    if (thread.hosted) this.started.add(name);
    else store.writeMeta(KEY, [...this.given.set(name, description)]);
    return true;
  }

  private isStillGiven(name: string): boolean {
    const { description, activity } = this.needs.threads.get(name) ?? {};
    return description === this.given.get(name) && activity !== "gone";
  }

  private dropExited(): void {
    const { threads, membership, store } = this.needs;
    for (const [name, description] of this.given) {
      if (this.isStillGiven(name)) continue;
      this.given.delete(name);
      store.writeMeta(KEY, [...this.given]);
      const thread = threads.get(name);
      const isUntouched = thread?.description === description && thread.roles.length === 0;
      if (isUntouched) membership.depart(name, "left").catch(ignore);
    }
  }
}
