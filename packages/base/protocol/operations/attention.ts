import * as z from "zod";
import { ATTENTION_KINDS, type AttentionKind } from "../../core/attention/index.ts";
import { LIMITS } from "../../core/index.ts";
import { operation, optional } from "../operation.ts";

/** Something that needs a person. It is also the payload of `bus.attention.raised` and `cleared`. */
export const attentionItem = z.object({
  /** The same for as long as the matter lasts. */
  id: z.string(),
  kind: z.enum(ATTENTION_KINDS),
  since: z.string(),
  /** How many things it stands for. */
  count: z.int(),
  /** The other server on which to run the command. */
  server: z.string().nullable(),
  /** A task, project, message number, resource, thread or server. */
  subject: z.string().nullable(),
  /** The key of the resource that it is about. */
  ref: z.string().nullable(),
  /** A claim's holder, an ask's sender and recipient, or the agent that waits. */
  threads: z.array(z.string()),
  summary: z.string(),
  /** Users' text, such as a task's title and reason. An event never has a message's. */
  detail: z.string().nullable(),
  command: z.string(),
});
export type AttentionItem = z.infer<typeof attentionItem>;

/** Both counts are of things, of which one item may stand for several. */
export interface AttentionTally {
  total: number;
  counts: Record<AttentionKind, number>;
  oldest: string | null;
}

export interface AttentionList extends AttentionTally {
  /** Oldest first. */
  items: AttentionItem[];
}

export const attentionOperations = {
  attention: operation<AttentionList>()({
    summary: "List what needs a person, on every server, with the command that deals with each",
    access: "read",
    reach: "own",
    input: z.strictObject({
      kind: optional("KIND", z.enum(ATTENTION_KINDS), "Only items of this kind"),
      n: optional("N", z.int().min(1).max(LIMITS.listRows), "How many, oldest first (default all)"),
    }),
  }),
};
