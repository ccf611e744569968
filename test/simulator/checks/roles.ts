import { numberOf } from "../../../local-server/messages/rows.ts";
import { label } from "../../../packages/base/core/messages/index.ts";
import { type CallRecord, describe, resultOf } from "../history.ts";
import { OPEN_ASKS } from "../role-workload.ts";
import type { Post } from "./messages.ts";

function endsRole(
  { op, input, thread, machine }: CallRecord,
  address: string,
  role: string | null,
) {
  const subject = op === "thread.archive" ? input.thread : thread;
  if (`${subject}@${machine.server}` !== address) return false;
  if (op === "join") return "role" in input && ![input.role].flat().includes(role);
  return op === "leave" || op === "thread.archive";
}

/** One thread that took the role has the message. Only an ask moves on, and the last is then closed. */
export function* oneOfRole({ cluster, sendings, rows }: Post) {
  const { history, machines } = cluster;
  const took = (address: string, role: string | null) =>
    history.calls.some(
      ({ op, input, thread, machine }) =>
        op === "join" &&
        `${thread}@${machine.server}` === address &&
        [input.role].flat().includes(role),
    );
  for (const [text, { tries, accepted }] of sendings) {
    const [{ machine, op, input }] = tries;
    if (!String(input.to).startsWith("role:")) continue;
    const copies = rows.filter((row) => row.text === text);
    for (const { from, to, message } of copies) {
      if (to === from || !took(to, message.role)) yield `${text} went to ${to}, out of its role`;
    }
    if (accepted && resultOf(accepted).length !== 1)
      yield `${describe(accepted)} names no one thread`;
    // A repeat is recognised for an hour, and only by the home that made the first try.
    const hasTwin = machines.some((one) => one !== machine && one.server === machine.server);
    if (hasTwin || history.clockJumped(machine)) continue;
    const own = copies.filter((row) => row.machine === machine);
    const recipients = new Set(copies.map(({ to }) => to));
    // A new store cannot say whether a first try arrived, and its thread may have gone since.
    const spansLoss = history.losses.some(
      ({ at }) =>
        !resultOf(tries[0]) && tries[0].start < at && tries.some(({ start }) => at < start),
    );
    const hasGone = ({ to, message }: (typeof copies)[number]) =>
      history.calls.some(
        (call) =>
          tries[0].start < call.end &&
          call.start < tries.at(-1).end &&
          endsRole(call, to, message.role),
      );
    if (spansLoss && copies.some(hasGone)) continue;
    // So it is with an ask that was passing on, whose sender is then told that nobody has it.
    const isForgotten = ({ to, message }: (typeof copies)[number]) =>
      op === "question" &&
      !own.some((row) => row.to === to) &&
      history.losses.some(({ at }) => tries[0].start < at) &&
      history.calls.some(
        (call) =>
          tries[0].start < call.end &&
          call.start < history.settledAt &&
          endsRole(call, to, message.role),
      );
    const seen = new Set(copies.filter((copy) => !isForgotten(copy)).map(({ to }) => to));
    if (op !== "question" && recipients.size > 1) yield `${text} went to ${[...recipients]}`;
    if (seen.size > Math.max(own.length, 1)) yield `${text} went where its sender cannot see`;
    // A home that has lost its place tells the sender so, and may hear later that the ask did pass on.
    if (history.wasDisplaced(machine)) continue;
    if (own.slice(0, -1).some(({ message }) => message.answered_at === null)) {
      yield `${text} is open with more than one of ${[...recipients]}`;
    }
  }
}

/** Once nobody has a role, the sender of each ask to one that is still open has been told. */
export function* passedOnOrTold({ cluster: { history } }: Post) {
  for (const listing of history.calls.filter(({ input }) => input === OPEN_ASKS)) {
    const { machine } = listing;
    const messages = machine.messages();
    for (const { role, seq, shared, outgoing } of resultOf(listing) ?? []) {
      if (!role || (shared && !outgoing)) continue;
      const { sender } = messages.findLast(
        (one) => one.role && !one.sender.includes("@") && numberOf(one) === seq,
      );
      const isTold = messages.some(
        ({ recipient, body }) =>
          recipient === sender &&
          body?.startsWith("UNANSWERED") &&
          body.includes(` ${label(seq)} `),
      );
      // An archived thread gets no notice.
      const wasArchived = history.calls.some(
        (call) =>
          call.op === "thread.archive" && call.machine === machine && call.input.thread === sender,
      );
      if (!isTold && !wasArchived) yield `${sender}@${machine.name} still awaits ${label(seq)}`;
    }
  }
}
