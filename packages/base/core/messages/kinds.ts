/** `imm` steers a running turn, and `que` waits for its end. Both wake an idle thread. */
export type Delivery = "imm" | "que";

export interface KindRule {
  summary: string;
  /** All are required. */
  fields: readonly string[];
  needsAck: boolean;
  delivery: Delivery;
}

export const KIND_NAMES = [
  "claim",
  "release",
  "handoff",
  "help",
  "merge-ready",
  "question",
  "report",
  "done",
  "decision",
  "finding",
  "ack",
  "note",
] as const;

export type Kind = (typeof KIND_NAMES)[number];

const ask = { needsAck: true, delivery: "imm" } as const;
const news = { needsAck: false, delivery: "que" } as const;

export const KINDS: Record<Kind, KindRule> = {
  claim: {
    summary: "Say that you want a resource",
    fields: ["resource", "ttl", "reason"],
    needsAck: false,
    delivery: "imm",
  },
  release: { summary: "Say that you are done with a resource", fields: ["resource"], ...news },
  handoff: { summary: "Pass work on to another thread", fields: ["ref", "done", "next"], ...ask },
  help: { summary: "Ask for help with what blocks you", fields: ["ref", "blocked_on"], ...ask },
  "merge-ready": {
    summary: "Say that a pull request can be merged",
    fields: ["ref", "gate"],
    ...ask,
  },
  question: { summary: "Ask a question", fields: ["ref", "ask"], ...ask },
  report: { summary: "Report how work stands", fields: ["ref", "status", "next"], ...news },
  done: { summary: "Report finished work, with evidence", fields: ["ref", "evidence"], ...news },
  decision: {
    summary: "Pass on a ruling, and who made it",
    fields: ["ref", "ruling", "by"],
    ...news,
  },
  finding: { summary: "Report something you found", fields: ["ref", "what", "filed"], ...news },
  ack: { summary: "Answer a message, which closes it", fields: ["ack_of", "answer"], ...news },
  note: { summary: "Send the text of a file", fields: [], ...news },
};

export const REPORT_STATUSES = ["working", "blocked", "done"];

export function flagFor(field: string): string {
  return `--${field.replaceAll("_", "-")}`;
}
