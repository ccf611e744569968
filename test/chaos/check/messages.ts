import { type Entry, groupBy, type Handover, type Send, type Violation } from "../history.ts";

const guarantee = "Once, in order";

/** The history must end with every mailbox emptied. A thread sends one message at a time. */
export function* checkMessages(history: Entry[]): Generator<Violation> {
  const byMessage = <T extends Send | Handover>(type: T["type"]) =>
    groupBy(
      history.filter((entry): entry is T => entry.type === type),
      ({ message }) => message,
    );
  const sends = byMessage<Send>("send");
  const handovers = byMessage<Handover>("handover");

  for (const [message, tries] of sends) {
    if (tries.at(-1)?.result === "sent" && !handovers.has(message)) {
      yield { guarantee: "Durable", what: `message ${message} never arrived`, evidence: tries };
    }
  }

  const lastInPair = new Map<string, Send>();
  for (const [message, copies] of handovers) {
    const tries = sends.get(message) ?? [];
    const wrong = (what: string, ...more: unknown[]) => ({
      guarantee,
      what: `message ${message} ${what}`,
      evidence: [...tries, ...copies, ...more],
    });
    const last = tries.at(-1);
    if (!last || tries.every(({ result }) => result === "refused")) {
      yield wrong("arrived, though it was not sent");
      continue;
    }
    const isToRole = last.to.startsWith("role:");
    const to = isToRole ? (last.chosen ?? copies[0].thread) : last.to;
    if (copies.some(({ thread }) => thread !== to)) {
      yield {
        ...wrong("reached another thread"),
        guarantee: isToRole ? "One of a role" : "No impostor",
      };
    }
    if (copies.some(({ number }) => number !== copies[0].number)) yield wrong("was stored twice");
    else if (copies.slice(0, -1).some(({ confirmed }) => confirmed)) {
      yield wrong("was handed over again");
    }

    // A send with no known outcome has no place in the order.
    if (last.result !== "sent") continue;
    const pair = `${last.thread} ${to}`;
    const previous = lastInPair.get(pair);
    if (previous && previous.start > last.start) yield wrong("was overtaken", previous);
    else lastInPair.set(pair, last);
  }
}
