import type { CallRequest, SocketReply, SocketRequest } from "./socket.ts";

// Most of a call, and of its answer, is the same every time. On a home's socket that part is left
// out. The `bus` executable loads this on every call, so it imports no library.

/** A call from the same caller as the connection's last one. */
export type ShortCall = [id: number, op: string, input: unknown];
/** An answer with a result, and nothing more to say. */
export type ShortReply = [id: number, result: unknown];

export function shortenRequest(
  request: SocketRequest,
  last: CallRequest | undefined,
): SocketRequest | ShortCall {
  const same =
    request.type === "call" &&
    last !== undefined &&
    request.protocol === last.protocol &&
    request.thread === last.thread &&
    request.cwd === last.cwd &&
    request.userHome === last.userHome &&
    request.conversations === last.conversations &&
    request.holds === last.holds &&
    request.network === last.network;
  return same ? [request.id, request.op, request.input] : request;
}

export function shortenReply(reply: SocketReply): SocketReply | ShortReply {
  if (reply.type !== "answer" || reply.confirm) return reply;
  const { answer } = reply;
  const plain = answer.ok && answer.exit_code === 0 && !answer.notes.length && !answer.replayed;
  return plain ? [reply.id, answer.result] : reply;
}

export function spellOutReply(reply: SocketReply | ShortReply): SocketReply {
  if (!Array.isArray(reply)) return reply;
  const [id, result] = reply;
  const answer = { ok: true as const, result, exit_code: 0, notes: [] };
  return { id, type: "answer", confirm: false, answer };
}
