import { type CallRecord, codeOf, History, isUnknown, resultOf } from "../history.ts";
import { grantIn, isOfBoard, numberOf } from "../task-names.ts";

// A lease is a claim, so a board's calls and notices are put in the words of claims, and checked as those are.

type Stored = History["stored"][0];

export const ENDS_A_LEASE = ["task.done", "task.fail", "task.release", "task.pass"];

export const leaseOn = (key: unknown) => `lease:${numberOf(key)}`;
const isAboutLease = ({ message }: Stored) => isOfBoard(JSON.parse(message.fields).resource);

export const mayHaveRun = (call: CallRecord) =>
  call.answer?.ok || isUnknown(call) || codeOf(call) === "unavailable";

/** The call, or an earlier one under its idempotency key, whose answer it may have been given. */
export function firstTry({ calls }: History, call: CallRecord) {
  const key = call.input.idempotency_key;
  return (key && calls.find(({ input }) => input.idempotency_key === key)) || call;
}

export function withoutLeases(history: History): History {
  return Object.assign(new History(), history, {
    calls: history.calls.filter(({ input }) => !isOfBoard(input.resource)),
    stored: history.stored.filter((one) => !isAboutLease(one)),
  });
}

/** A lease keeps its token as its project moves, so all count as shared. */
export function leasesAsClaims(history: History): History {
  const notices = history.stored.filter(isAboutLease);
  const named = history.calls.map(({ input }) => input.resource ?? input.key);
  const everyLease = [...new Set(named.filter(numberOf).map(leaseOn))];
  const calls = [
    ...history.calls.flatMap((call) => asClaimCalls(history, call, everyLease)),
    ...notices.flatMap(waitBehind),
  ].sort((a, b) => a.start - b.start);
  return Object.assign(new History(), history, { calls, stored: notices.map(asClaimNotice) });
}

function asClaimCalls(history: History, call: CallRecord, everyLease: string[]): CallRecord[] {
  const { op, input, answer, machine } = call;
  const result = resultOf(call);
  const as = (op: string, resource: string, result?: object): CallRecord => ({
    ...call,
    op,
    // The lease that `done --next` brings has no ttl of its own.
    input: { ttl: "1s", ...input, resource, shared: true },
    answer: answer?.ok && result ? { ...answer, result } : answer,
  });

  if (op === "connect" || op === "thread.archive") return [call];
  // It ends a lease only while the project is shared.
  if (op === "leave") return result?.left === false ? [] : [{ ...call, answer: undefined }];
  if (op === "task.unshare" && mayHaveRun(call)) {
    // Like a forced release, it takes effect before a holder hears of it.
    const force = { ...call, op: "release", answer: undefined };
    return everyLease.map((resource) => ({
      ...force,
      input: { resource, shared: true, force: true },
    }));
  }
  if (isOfBoard(input.resource)) {
    const resource = leaseOn(input.resource);
    const holder_server = result?.claim?.holder_server ?? machine.server;
    const claim = result?.claim && { ...result.claim, resource, holder_server };
    return [as(op, resource, { ...result, claim })];
  }

  const calls: CallRecord[] = [];
  if (ENDS_A_LEASE.includes(op) && mayHaveRun(call)) {
    const isSure = result && firstTry(history, call) === call;
    calls.push({ ...as("release", leaseOn(input.key)), answer: isSure ? answer : undefined });
  }
  if (result?.claimed) {
    const { key, token } = result.claimed;
    calls.push(as("claim", leaseOn(key), { result: "held", claim: { token } }));
  } else if (op === "task.take") calls.push(as("claim", leaseOn(input.key)));
  else if ((op === "task.next" || input.next === true) && isUnknown(call)) {
    calls.push(...everyLease.map((lease) => as("claim", lease)));
  }
  return calls;
}

/** A grant entitles its thread to the lease, as a wait for that very claim would have. */
function waitBehind({ machine, at, message }: Stored): CallRecord[] {
  const grant = grantIn(message);
  if (!grant) return [];
  const input = { resource: leaseOn(grant.key), shared: true, ttl: JSON.parse(message.fields).ttl };
  const answer = { ok: true as const, result: { result: "waiting" }, notes: [] };
  return [{ machine, thread: message.recipient, op: "claim", input, start: at, end: at, answer }];
}

function asClaimNotice({ message, ...rest }: Stored): Stored {
  const { resource, reason, token = grantIn(message)?.token } = JSON.parse(message.fields);
  const fields = { resource: leaseOn(resource), reason, token, scope: "shared" };
  return { ...rest, message: { ...message, fields: JSON.stringify(fields) } };
}
