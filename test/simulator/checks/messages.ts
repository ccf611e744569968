import type { Message } from "../../../local-server/messages/rows.ts";
import { isRemote, serverOf, threadOf } from "../../../packages/base/core/names.ts";
import { type CallRecord, codeOf, describe, isUnknown, resultOf } from "../history.ts";
import type { Cluster } from "../world/cluster.ts";
import type { Machine } from "../world/machine.ts";

/** One message, however many times its command was run. */
interface Sending {
  tries: CallRecord[];
  from: string;
  /** The try that was answered with success. */
  accepted: CallRecord | undefined;
}

const textIn = (fields: Record<string, unknown>) =>
  (fields.ask ?? fields.evidence ?? fields.answer) as string | undefined;
const textOf = ({ fields }: { fields: string }) => textIn(JSON.parse(fields));
const inFull = (address: string, { server }: Machine) =>
  address.includes("@") ? address : `${address}@${server}`;

/** What was sent, and what is on each disk at the end. */
export class Post {
  readonly sendings = new Map<string, Sending>();
  readonly rows: { machine: Machine; message: Message; text: string; from: string; to: string }[];

  constructor(readonly cluster: Cluster) {
    for (const call of cluster.history.calls) {
      const text = textIn(call.input);
      if (text === undefined) continue;
      const from = `${call.thread}@${call.machine.server}`;
      const sending = this.sendings.get(text) ?? { tries: [], from, accepted: undefined };
      sending.tries.push(call);
      if (call.answer?.ok) sending.accepted = call;
      this.sendings.set(text, sending);
    }
    this.rows = cluster.machines.flatMap((machine) =>
      machine
        .messages()
        // What could not be opened has no text, and counts as not having arrived.
        .filter(({ sender, last_error }) => sender !== "bus" && !(last_error && isRemote(sender)))
        // A handoff is part of its `task pass`, and no sending of its own.
        .filter(({ kind }) => kind !== "handoff")
        .map((message) => ({
          machine,
          message,
          text: textOf(message) ?? "",
          from: inFull(message.sender, machine),
          to: inFull(message.recipient, machine),
        })),
    );
  }

  copies(text: string, to: string, server: string) {
    return this.rows.filter((r) => r.text === text && r.to === to && r.machine.server === server);
  }

  /**
   * Each copy that a sender was told had gone, once the run has wound down: those between names
   * that kept their homes, or else the others.
   */
  *acceptedCopies(changedHands = false) {
    const { history, machines } = this.cluster;
    if (history.settledAt === Infinity) return;
    // Mail for a name goes to whichever home has it at the time.
    const twinned = machines
      .filter(({ name, server }) => name !== server)
      .map(({ server }) => server)
      .filter((server) => history.displaced.some(({ machine }) => machine.server === server));
    for (const [text, { accepted: call }] of this.sendings) {
      // A job keeps no copy, and cannot send again what a store has lost.
      if (!call || call.machine.name !== call.machine.server || call.machine.isJob) continue;
      for (const receipt of resultOf(call)) {
        const to = inFull(receipt.to, call.machine);
        // An ack to a thread that is gone stays where it was written.
        if (receipt.result !== "relayed" && serverOf(to) !== call.machine.server) continue;
        const isTwinned = twinned.includes(serverOf(to)) || twinned.includes(call.machine.server);
        if (isTwinned !== changedHands) continue;
        const [own] = this.copies(text, to, call.machine.server);
        const [theirs] = this.copies(text, to, serverOf(to));
        yield { call, to, seq: receipt.seq, own: own?.message, theirs: theirs?.message };
      }
    }
  }
}

export function* durable(post: Post) {
  for (const { call, to, own, theirs } of post.acceptedCopies()) {
    if (!own || !theirs) yield `${describe(call)} was accepted, and its copy for ${to} is lost`;
  }
  // Whichever home had the name, and with whichever key, a message arrives or is known to have failed.
  for (const { call, to, own, theirs } of post.acceptedCopies(true)) {
    if (!theirs && !own?.failed_at) yield `${describe(call)} was accepted, and vanished for ${to}`;
  }
}

export function* onceInOrder(post: Post) {
  const { history } = post.cluster;
  for (const { text, to, machine } of post.rows) {
    const { tries = [] } = post.sendings.get(text) ?? {};
    // A repeat is recognised for an hour, by the sender's clock.
    const inTime = !history.clockJumped(tries[0]?.machine);
    if (
      inTime &&
      post.copies(text, to, machine.server).filter((r) => r.machine === machine).length > 1
    ) {
      yield `${text} for ${to} is stored twice on ${machine.name}`;
    }
    const mayHaveGone = (call: CallRecord) =>
      call.answer?.ok || isUnknown(call) || codeOf(call) === "unavailable";
    if (!tries.some(mayHaveGone)) yield `${text} was refused, and is stored on ${machine.name}`;
  }
  for (const { call, to, seq, own, theirs } of post.acceptedCopies()) {
    if (!own || !theirs) continue;
    const hasOneNumber = history.losses.length === 0 && !history.clockJumped(call.machine);
    if (hasOneNumber && typeof seq === "string" && seq !== `x${theirs.xn}`) {
      yield `${describe(call)} is ${seq} here and x${theirs.xn} for ${to}`;
    }
    const isOpen = (m: Message) => !m.delivered_at && !m.failed_at && !m.answered_at;
    if (call.start < history.settledAt && (isOpen(own) || isOpen(theirs))) {
      yield `${describe(call)} was neither handed to ${to} nor reported as undelivered`;
    }
    if (call.op === "ack" && history.losses.length === 0) {
      const asks = post.rows.filter(({ message }) => `x${message.xn}` === call.input.ack_of);
      if (asks.some(({ machine, message }) => !machine.isCopy && !message.answered_at)) {
        yield `${describe(call)} left its question open`;
      }
    }
  }
  yield* handOvers(post);
}

function* handOvers({ cluster, sendings, rows }: Post) {
  const handed = new Map<string, { text: string; seq: unknown; confirmed: boolean }[]>();
  for (const call of cluster.history.calls.filter(({ op }) => op === "recv")) {
    for (const row of resultOf(call) ?? []) {
      const text = textOf(row);
      const first = sendings.get(text ?? "")?.tries[0];
      if (text === undefined || !first) continue;
      const lane = `${first.thread}@${first.machine.name} to ${call.thread}@${call.machine.name}, ${row.kind === "question" ? "imm" : "que"}`;
      const earlier = handed.get(lane) ?? [];
      const acceptedAt = sendings.get(text)?.accepted?.end ?? Infinity;
      const passedBy = earlier.find(
        (one) => acceptedAt < (sendings.get(one.text)?.tries[0].start ?? 0),
      );
      const repeats = earlier.filter((one) => one.text === text);
      if (repeats.some(({ confirmed, seq }) => confirmed && seq === row.seq)) {
        yield `${text} was handed over twice (${lane})`;
      }
      // After a lost store, what the name's other home already had may be sent again to this one.
      const wasTheTwins = rows.some(
        ({ text: kept, machine, to }) =>
          kept === text &&
          machine !== call.machine &&
          machine.server === call.machine.server &&
          serverOf(to) === machine.server,
      );
      // An ask that is passed on is a new message, behind those sent meanwhile.
      const [receipt] = resultOf(sendings.get(text)?.accepted ?? first) ?? [];
      const isPassedOn =
        row.role &&
        inFull(receipt?.to ?? "", first.machine) !== `${call.thread}@${call.machine.server}`;
      if (passedBy && repeats.length === 0 && !wasTheTwins && !isPassedOn) {
        yield `${passedBy.text} passed ${text} (${lane})`;
      }
      handed.set(lane, [...earlier, { text, seq: row.seq, confirmed: call.confirmed === true }]);
    }
  }
}

export function* noImpostor({ rows, sendings }: Post) {
  for (const { machine, message, text, from, to } of rows) {
    const sending = sendings.get(text);
    if (sending?.from !== from) yield `${text} is stored as from ${from}, who did not send it`;
    if (![from, to].map(serverOf).includes(machine.server)) {
      yield `${machine.name} has ${text}, which is from ${from} to ${to}`;
    }
    const named = sending?.tries[0].input.to;
    if (Array.isArray(named) && !named.includes(message.role ? `role:${message.role}` : to)) {
      yield `${text} reached ${threadOf(to)}, who was not named`;
    }
  }
}
