import * as z from "zod";
import { VERB_RESULTS, type VerbName, type VerbOutcome } from "../../packages/base/board/index.ts";
import { isOwnKey, parseAs, type ReplyTo } from "../../packages/base/protocol/index.ts";
import { type Foundation, KEY_LASTS_MS, type Turn } from "../base/index.ts";

const META_KEY = "answers taken from the relay";
const stored = z.array(
  z.object({ key: z.string(), fingerprint: z.string(), value: z.unknown(), at: z.number() }),
);
type Taken = z.infer<typeof stored>[number];

/**
 * The first answers that the relay still kept for this server when it made a project local. Their
 * replies may have been lost, and a repeat no longer goes to the relay.
 */
export class TakenAnswers {
  private byKey: Map<string, Taken>;

  constructor(private readonly base: Foundation) {
    this.byKey = indexed(base.store.readMeta(META_KEY, stored) ?? []);
  }

  add(answers: ReplyTo<"freeze">["answers"]): void {
    const { clock, store } = this.base;
    const at = clock.wall();
    const all = [...answers.map((answer) => ({ ...answer, at })), ...this.byKey.values()];
    this.byKey = indexed(all.filter((answer) => this.lasts(answer)));
    store.writeMeta(META_KEY, [...this.byKey.values()]);
  }

  /** What the verb came to, if the relay has run it under this call's key. */
  outcomeOf<Name extends VerbName>(name: Name, turn?: Turn): VerbOutcome<Name> | undefined {
    const taken = turn && this.byKey.get(turn.name);
    if (!taken || taken.fingerprint !== turn.fingerprint || !this.lasts(taken)) return undefined;
    const result = parseAs(VERB_RESULTS[name], taken.value, "the relay's answer");
    return { result, notes: replayNotes(turn), events: [] };
  }

  private lasts({ at }: Taken): boolean {
    return at > this.base.clock.wall() - KEY_LASTS_MS;
  }
}

/** A command that made its key up has shown its user no answer yet. */
export function replayNotes(turn: Turn | undefined): string[] {
  return isOwnKey(turn?.key)
    ? []
    : ["replayed: this is the first answer, and nothing was done now"];
}

function indexed(answers: Taken[]): Map<string, Taken> {
  return new Map(answers.map((answer) => [answer.key, answer]));
}
