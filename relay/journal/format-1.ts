import * as z from "zod";
import { changeOf, crossedMessage, draft, wanted } from "../../packages/base/protocol/index.ts";
import { type Change, change, type Delta, delta, gracePeriod, mailEntry } from "../state/index.ts";

// Reads the records of format 1 as today's. It had other names for some tables, and kept the
// content of a message beside its addresses.

const letter = crossedMessage
  .omit({ content: true, envelope: true })
  .extend(draft.shape)
  .transform(({ uid, from, sentAt, copies, ...said }) => ({
    uid,
    content: JSON.stringify(said),
    from,
    sentAt,
    copies,
  }));

const letterItem = z
  .object({ type: z.literal("letter"), letterId: z.string() })
  .transform(({ letterId }) => ({ type: "message", messageId: letterId }) as const);
const posting = mailEntry.extend({ item: letterItem.or(mailEntry.shape.item) });

const oldChange = z.discriminatedUnion("table", [
  ...change.options,
  changeOf("letter", letter).transform((old): Change => ({ ...old, table: "message" })),
  changeOf("posting", posting).transform((old): Change => ({ ...old, table: "mail" })),
  changeOf("nudge", wanted).transform((old): Change => ({ ...old, table: "wanted" })),
  changeOf("embargo", gracePeriod).transform((old): Change => ({ ...old, table: "grace" })),
  // This marked a store as an old copy. The server that showed it to be one will show it again.
  changeOf("seal", z.object({})).transform(() => null),
]);

export const format1Delta: z.ZodType<Delta> = delta.extend({
  counters: z
    .object({ token: z.number(), number: z.number(), posting: z.number() })
    .transform(({ token, number, posting }) => ({ token, number, mail: posting })),
  changes: z.array(oldChange).transform((changes) => changes.filter((one) => one !== null)),
});
