import * as z from "zod";
import { BusError } from "../packages/base/core/index.ts";
import type { OperationName, Success } from "../packages/base/protocol/index.ts";
import { Call } from "./base/index.ts";
import { freshHoldings } from "./claim-verbs/index.ts";
import { handlers } from "./handlers.ts";
import type { Services } from "./services.ts";

// An answer that says "held" was true when it was first given. A caller acts on its replay now, so
// the holding must still stand.

const heldClaim = z.object({
  result: z.literal("held"),
  shared: z.boolean(),
  claim: z.object({ resource: z.string(), token: z.number() }),
  resource: z.string(),
});
const lease = z.looseObject({ key: z.string(), token: z.number() });
const withLeases = z.looseObject({ claimed: z.union([lease, z.array(lease)]) });

/** Refuses a replayed answer whose holding has ended, or takes out a lease that it only added. */
export async function withoutEndedHoldings(
  name: OperationName,
  answer: Success,
  call: Call<Services>,
): Promise<Success> {
  const held = heldClaim.safeParse(answer.result).data;
  if (held && !(await isStillHeld(held, call))) throw ended(held.resource);

  const result = withLeases.safeParse(answer.result).data;
  if (!result) return answer;
  const leases = [result.claimed].flat();
  const lasts = await Promise.all(
    leases.map(({ key, token }) => isStillLeased(`task:${key}`, token, call)),
  );
  const lost = leases.filter((_, index) => !lasts[index]).map(({ key }) => key);
  if (lost.length === 0) return answer;
  if (name === "task.next" || name === "task.take") throw ended(lost.join());
  const claimed = Array.isArray(result.claimed) ? leases.filter((_, index) => lasts[index]) : null;
  const note = `your lease on ${lost.join(", ")} has ended since, so it is left out`;
  return { ...answer, result: { ...result, claimed }, notes: [...answer.notes, note] };
}

async function isStillHeld(
  { resource: typed, shared, claim }: z.infer<typeof heldClaim>,
  call: Call<Services>,
): Promise<boolean> {
  const { resource: key, token } = claim;
  if (!shared && key.startsWith("task:")) return isStillLeased(typed, token, call);
  if (!shared) return call.services.claims.catchUp().live(key)?.token === token;
  const stored = call.services.shared.own.catchUp().live(key);
  if (stored?.token !== token) return false;
  const holdings = await freshHoldings(call.services, stored, shared);
  return holdings.some((holding) => holding.token === token);
}

/** `check` finds a task's lease on its board, wherever that is. */
async function isStillLeased(task: string, token: number, call: Call<Services>): Promise<boolean> {
  const asking = new Call(call.caller, call.services);
  return (await handlers.check({ resource: task, token, local: true }, asking)).held;
}

function ended(what: string): BusError {
  return new BusError(
    "not_held",
    `you no longer hold ${what}: this idempotency key was used before, and that holding has ended. ` +
      "To take it again, choose a new key",
  );
}
