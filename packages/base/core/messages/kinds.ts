/** `imm` steers a running turn, and `que` waits for its end. Both wake an idle thread. */
export type Delivery = "imm" | "que";

interface KindRule {
  summary: string;
  /** All are required. */
  fields: readonly string[];
  needsAck: boolean;
  delivery: Delivery;
}

const ask = { needsAck: true, delivery: "imm" } as const;
const news = { needsAck: false, delivery: "que" } as const;

const RULES = {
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
} satisfies Record<string, KindRule>;

export type Kind = keyof typeof RULES;
export const KINDS: Record<Kind, KindRule> = RULES;
export const KIND_NAMES: Kind[] = Object.keys(RULES).filter((name): name is Kind => name in RULES);

export const REPORT_STATUSES = ["working", "blocked", "done"];

export function flagFor(field: string): string {
  return `--${field.replaceAll("_", "-")}`;
}

/** Stands for the answer in a command that we suggest. */
export const BLANK_ANSWER = "<one line>";
