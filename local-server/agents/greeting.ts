import type { ClaimTable } from "../../packages/base/core/claims/index.ts";
import { LIMITS, shellWord, timestamp } from "../../packages/base/core/index.ts";
import { label } from "../../packages/base/core/messages/index.ts";
import type { InputOf } from "../../packages/base/protocol/index.ts";
import type { ClaimNeeds } from "../claim-verbs/index.ts";
import { numberOf, openAsks } from "../messages/index.ts";
import { type Conversation, type Conversations, hasOwnName } from "./conversations.ts";

// What an agent is told when its context is new. None of it quotes a peer.

/** Codex cuts added context at about 2,500 tokens. */
const LIST_CHARS = 1_500;

function list(items: string[], more: string): string {
  let chars = 0;
  const shown = items.filter((item) => {
    chars += item.length;
    return chars <= LIST_CHARS;
  });
  const rest = items.length - shown.length;
  return [...shown, ...(rest > 0 ? [`${rest} more (\`${more}\`)`] : [])].join(", ") || "nothing";
}

/** Which thread it is, and what that holds, waits for and owes. */
export function reminder({ claims, shared, scopeRule, store }: ClaimNeeds, thread: string): string {
  const scopes: [ClaimTable, string, boolean][] = [
    [claims.catchUp(), thread, false],
    [shared.own.catchUp(), shared.addressOf(thread), true],
  ];
  const describe = (index: "holdingsByOwner" | "waitersByOwner"): string[] =>
    scopes.flatMap(([table, owner, isShared]) =>
      [...table[index].get(owner)].map((resource) => {
        const flag = scopeRule.flagFor({ resource, shared: isShared });
        return `${shellWord(resource.spelled)}${flag} until ${timestamp(resource.expiresAt)}`;
      }),
    );
  const owed = openAsks(store, Number.MAX_SAFE_INTEGER, thread, LIMITS.listRows)
    .filter(({ recipient, delivered_at }) => recipient === thread && delivered_at !== null)
    .map((ask) => `${ask.kind} ${label(numberOf(ask))}`);
  const asks = "bus unanswered --mine --minutes 0";
  return [
    `[bus] This conversation is the thread ${thread} on the bus, where agents message each other and claim what they must not share. Its \`bus\` commands run as that thread; \`bus --help\` lists them.`,
    `It holds: ${list(describe("holdingsByOwner"), "bus claims --mine")}.`,
    `It waits for: ${list(describe("waitersByOwner"), "bus claims --mine")}.`,
    `It owes an ack for: ${list(owed, asks)}${owed.length > 0 ? ` (\`${asks}\` shows what was asked)` : ""}.`,
  ].join("\n");
}

/** Why a conversation is not the thread that its user may expect, if it is not. */
export function whyOtherThread(
  { cause, inherited }: InputOf<"hook.event">,
  begun: Conversation,
  all: Conversations,
): string | undefined {
  const twin = all.withId(begun.id).find((one) => one !== begun && one.state === "live");
  if (twin) {
    return `It is open in another terminal too, as the separate thread ${twin.thread}. What that thread holds is not held here, whatever the transcript says.`;
  }
  if (hasOwnName(begun)) return undefined;
  if (cause === "clear" && begun.process?.role !== "own") {
    return "Which conversation was cleared is unknown here. `bus thread name --force NAME` goes on as the thread NAME.";
  }
  if (inherited.thread === null) return undefined;
  return "BUS_THREAD did not name it: that name is taken, is not valid, or may be meant for another conversation. `bus thread name NAME` gives it one.";
}
