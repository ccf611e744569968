import type { Handover, Success } from "../../packages/base/protocol/operation.ts";
import { isOwnKey } from "../../packages/base/protocol/own-key.ts";
import type { Call, Turn } from "../base/call.ts";
import type { Store } from "../store/store.ts";

/**
 * Runs `perform` unless `key` has an answer already. A handler's last write and its return come
 * before the next commit, so the answer is stored with the change. A failure is never stored: it
 * changed nothing, or asks to be tried again.
 */
export async function once(
  call: Call,
  key: string,
  content: unknown,
  perform: () => Promise<Success>,
): Promise<Success> {
  const turn = await call.services.firstAnswers.begin(call.caller.thread ?? "", key, content);
  if ("ok" in turn) return turn;
  call.turn = turn;
  const answer = await perform().catch((error: unknown) => {
    turn.end();
    throw error;
  });
  const stored = { ...answer, result: call.replayAs ?? answer.result };
  const { handover } = call;
  if (handover?.pending) {
    call.handover = recording(handover, turn, stored);
    return answer;
  }
  if (handover && isOwnKey(key)) {
    call.handover = erasing(handover, turn, call.services.store);
    turn.record(stored);
    return answer;
  }
  try {
    if (handover || !call.wasCutShort()) turn.record(stored);
    // A caller that misses this answer can ask for it again, so there is nothing to undo.
    call.handover = undefined;
    await handover?.written();
    return answer;
  } finally {
    turn.end();
  }
}

/** Taking messages changes nothing until they are written out, so the answer is stored then. */
function recording(handover: Handover, turn: Turn, answer: Success): Handover {
  return {
    async written(count?: number): Promise<void> {
      try {
        const { result } = answer;
        if (count !== 0) {
          turn.record(
            Array.isArray(result) ? { ...answer, result: result.slice(0, count) } : answer,
          );
        }
      } finally {
        turn.end();
      }
      await handover.written(count);
    },
    abandoned(): void {
      turn.end();
      handover.abandoned();
    },
  };
}

/** A command that has ended never asks again, so what it missed is undone, and its answer with it. */
function erasing(handover: Handover, turn: Turn, store: Store): Handover {
  return {
    written(count?: number): Promise<void> {
      turn.end();
      return handover.written(count);
    },
    abandoned(): void {
      store.afterCommit(() => turn.erase());
      handover.abandoned();
      store.durable().then(turn.end, turn.end);
    },
  };
}
