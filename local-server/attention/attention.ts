import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import {
  type AttentionKind,
  type Finding,
  finding,
  idOf,
  reportOf,
  type Tracked,
  thresholdOf,
  track,
} from "../../packages/base/core/attention/index.ts";
import { SECOND } from "../../packages/base/core/index.ts";
import type { AttentionItem, AttentionTally } from "../../packages/base/protocol/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import { Table } from "../store/index.ts";
import { type SurveyNeeds, survey } from "./survey.ts";
import { itemOf, tallyOf } from "./views.ts";

/** After a review, a busy server works this many times as long before the next. */
const WORK_PER_REVIEW = 200;
const LONGEST_PAUSE_MS = 5 * SECOND;

const row = finding.extend({ id: z.string() });

/**
 * What needs a person. Whatever a rule reads changes with an event, so the findings are reviewed a
 * second after one, and when a threshold is reached. The items whose events were recorded are stored.
 */
export class Attention {
  private readonly raised: Table<z.infer<typeof row>>;
  private findings: ReadonlyMap<string, Finding>;
  private readonly alarm: Alarm;
  private isChanged = false;
  private nextAt = Number.POSITIVE_INFINITY;
  private pauseMs = SECOND;

  constructor(private readonly needs: SurveyNeeds) {
    this.raised = new Table(needs.store, "attention", row, ["id"]);
    this.findings = new Map(this.raised.values().map((item) => [item.id, item]));
    this.alarm = new Alarm(needs.clock, () => this.ring());
  }

  start(): void {
    const { streams, reports, claims } = this.needs;
    for (const changes of [streams.events.added, reports.changed, claims.clockSteps.stepped]) {
      changes.on(this.noteChange);
    }
    this.noteChange();
  }

  close(): void {
    this.alarm.stop();
  }

  /** As of now, oldest first. It writes nothing, so an item may be here a moment before its event. */
  current(): Finding[] {
    return this.look().items;
  }

  tally(): AttentionTally {
    return tallyOf(this.current());
  }

  /** The items whose `raised` event is in the past, oldest first. */
  announced(): AttentionItem[] {
    const oldestFirst = this.raised.values().sort((a, b) => a.since - b.since);
    return oldestFirst.map((item) => itemOf(item));
  }

  private readonly noteChange = (): void => {
    if (this.isChanged) return;
    this.isChanged = true;
    this.alarm.within(this.pauseMs);
  };

  private look(): Tracked {
    const { clock, settings } = this.needs;
    const now = clock.wall();
    const threshold = (kind: AttentionKind): number => thresholdOf(kind, settings);
    return track(survey(this.needs, now), this.findings, threshold, now);
  }

  private ring(): void {
    const { clock, store } = this.needs;
    try {
      if (this.isChanged || this.nextAt <= clock.wall()) this.review();
    } catch (error) {
      store.fail(error);
    }
    this.alarm.within(Math.max(this.nextAt - clock.wall(), this.pauseMs));
  }

  private review(): void {
    const { clock, settings, reports } = this.needs;
    const began = clock.steady();
    const { findings, items, nextAt } = this.look();
    const tookMs = clock.steady() - began;
    this.pauseMs = Math.min(Math.max(SECOND, WORK_PER_REVIEW * tookMs), LONGEST_PAUSE_MS);
    // Its own events call for no other review.
    this.isChanged = true;
    this.announce(items);
    this.isChanged = false;
    this.findings = findings;
    this.nextAt = nextAt;
    reports.publish(reportOf(items, settings.get("attentionShare") === "true"));
  }

  private announce(items: Finding[]): void {
    const current = new Map(items.map((item) => [idOf(item), item]));
    for (const gone of this.raised.values().filter(({ id }) => !current.has(id))) {
      this.raised.delete(gone.id);
      this.record("cleared", gone);
    }
    for (const [id, item] of current) {
      const before = this.raised.get(id);
      if (!isDeepStrictEqual(before, { ...item, id })) this.raised.set({ ...item, id });
      // That count is all that is heard of another server's next item.
      const hasGrown = item.cause === "withheld" && item.count > (before?.count ?? 0);
      if (!before || hasGrown) this.record("raised", item);
    }
  }

  private record(became: "raised" | "cleared", finding: Finding): void {
    this.needs.streams.events.record(`bus.attention.${became}`, null, itemOf(finding));
  }
}
