import type { LinkOp, ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";

export type Handlers<Ops extends LinkOp> = {
  [Op in Ops]: (request: RequestOf<Op>) => ReplyTo<Op>;
};

export function dispatch<Op extends LinkOp>(
  request: RequestOf<Op>,
  handlers: Handlers<Op>,
): unknown {
  return handlers[request.op](request);
}
