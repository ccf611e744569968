import { ANSWERS_PER_REQUEST, type RequestOf } from "../../../packages/base/protocol/index.ts";
import { Alarm, ignore } from "../../../packages/base/system/index.ts";
import type { Foundation, Turn } from "../../base/index.ts";
import type { Link } from "../../link/index.ts";

const FORGET_WITHIN_MS = 1_000;

/**
 * A reply may be lost, so the relay keeps the first answer under an idempotency key until this
 * server has it on disk. One that it is never told to forget lasts a day.
 */
export class AnswersAtRelay {
  private readonly stored: string[] = [];
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly link: Link,
  ) {
    this.alarm = new Alarm(base.clock, () => this.forget());
  }

  /** What the request of this call must carry. */
  keep(turn: Turn): RequestOf<"board">["idempotency"] {
    const { name: key, fingerprint } = turn;
    turn.recorded = (): void =>
      this.base.store.afterCommit(() => {
        this.stored.push(key);
        this.alarm.within(FORGET_WITHIN_MS);
      });
    return { key, fingerprint };
  }

  close(): void {
    this.alarm.stop();
  }

  /** Without a connection, these go with the next. */
  private forget(): void {
    const connection = this.link.up;
    while (connection && this.stored.length > 0) {
      const keys = this.stored.splice(0, ANSWERS_PER_REQUEST);
      connection.request({ op: "forgetAnswers", keys }).catch(ignore);
    }
  }
}
