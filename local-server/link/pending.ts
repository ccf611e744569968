import type { BusError } from "../../packages/base/core/errors.ts";
import { compiled } from "../../packages/base/protocol/compiled.ts";
import { type LinkOp, type ReplyTo, replies } from "../../packages/base/protocol/link.ts";
import type { Instant } from "./relay-clock.ts";

/** Gets undefined when the request was refused, or the connection ended first. */
export type Settle<Op extends LinkOp> = (reply: ReplyTo<Op> | undefined) => void;

/** A request that the relay has yet to answer. */
export class Pending<Op extends LinkOp> {
  constructor(
    readonly op: Op,
    readonly sent: Instant,
    private readonly settle: Settle<Op>,
    private readonly resolve: (reply: ReplyTo<Op>) => void,
    private readonly reject: (error: BusError) => void,
  ) {}

  /** Returns false, and does nothing, if `value` is no reply to this. */
  reply(value: unknown): boolean {
    const parsed = compiled<ReplyTo<Op>>(replies[this.op]).safeParse(value);
    if (!parsed.success) return false;
    this.settle(parsed.data);
    this.resolve(parsed.data);
    return true;
  }

  fail(error: BusError): void {
    this.reject(error);
    this.settle(undefined);
  }
}

export type AnyPending = Pick<Pending<LinkOp>, "op" | "sent" | "reply" | "fail">;
