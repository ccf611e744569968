import * as z from "zod";
import type { Envelope } from "../../packages/base/protocol/index.ts";
import type { StreamCall } from "./streams.ts";

const parties = z.object({ from: z.string(), to: z.string() });
const item = z.object({ kind: z.string(), threads: z.array(z.string()) });

/** Whether something that needs a person is an ask of which the caller may not know. */
export function isOthersAsk(
  { kind, threads }: z.infer<typeof item>,
  { confinedTo }: Pick<StreamCall, "confinedTo">,
): boolean {
  return kind === "ask_unanswered" && confinedTo !== null && !threads.includes(confinedTo);
}

/** Whether an entry tells of mail that the caller may not see. */
export function isHidden({ type, payload }: Envelope, call: StreamCall): boolean {
  if (call.confinedTo === null) return false;
  if (type.startsWith("bus.attention.")) return isOthersAsk(item.parse(payload), call);
  if (!type.startsWith("bus.message.")) return false;
  const { data } = parties.safeParse(payload);
  return !data || !call.maySee({ sender: data.from, recipient: data.to });
}

/** For an entry that cannot be left out, as its group must ack it. A hidden one keeps only its type. */
export function asShown(envelope: Envelope, call: StreamCall): Envelope {
  const { type, source, ts } = envelope;
  return isHidden(envelope, call) ? { type, source, ts, payload: {} } : envelope;
}
