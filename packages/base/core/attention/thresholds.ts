import { BusError, excerpt, formatDuration, MINUTE, readDuration } from "../index.ts";
import type { AttentionKind } from "./finding.ts";

/** Each setting, with its default: how long a finding must last before it needs a person. */
export const THRESHOLDS = {
  attentionTask: 0,
  attentionBoard: MINUTE,
  attentionAsk: 30 * MINUTE,
  attentionClaim: 5 * MINUTE,
  attentionPrompt: 2 * MINUTE,
  attentionOffline: 2 * MINUTE,
  attentionDeadLetters: 0,
};
export type ThresholdSetting = keyof typeof THRESHOLDS;

const SETTING_OF: Record<AttentionKind, ThresholdSetting> = {
  task_failed: "attentionTask",
  task_blocked: "attentionTask",
  task_in_review: "attentionTask",
  board_stuck: "attentionBoard",
  ask_unanswered: "attentionAsk",
  claim_stuck: "attentionClaim",
  agent_waiting: "attentionPrompt",
  server_offline: "attentionOffline",
  relay_down: "attentionOffline",
  dead_letters: "attentionDeadLetters",
};

const NEVER = "never";

/** Turns a threshold as it was typed into what is stored. */
export function parseThreshold(typed: string): string {
  const text = typed.trim();
  if (/^(?:never|off)$/i.test(text)) return NEVER;
  const ms = text === "0" ? 0 : readDuration(text);
  if (ms !== undefined && Number.isSafeInteger(ms)) return formatDuration(ms);
  throw new BusError(
    "invalid",
    `${excerpt(typed)} is not a threshold: write it like 0s, 90s, 30m or 2h, or as ${NEVER}`,
  );
}

export function thresholdOf(
  kind: AttentionKind,
  settings: { get(key: ThresholdSetting): string | null },
): number {
  const stored = settings.get(SETTING_OF[kind]);
  if (stored === null) return THRESHOLDS[SETTING_OF[kind]];
  return readDuration(stored) ?? Number.POSITIVE_INFINITY;
}
