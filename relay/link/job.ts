import { hash } from "node:crypto";
import { splitProject, taskNamedBy } from "../../packages/base/core/board/index.ts";
import { isOfBoard } from "../../packages/base/core/claims/index.ts";
import { asBusError, BusError, excerpt, jobStemOf } from "../../packages/base/core/index.ts";
import {
  agreeOn,
  type Capability,
  type CloseReason,
  type Hello,
  type Item,
  type LinkOp,
  type RequestOf,
  readRequest,
} from "../../packages/base/protocol/index.ts";
import { raiseCounters, replacedKeyRefusal, type Verified } from "../auth/index.ts";
import type { SharedState } from "../state/index.ts";
import { type ConnectedJob, firstItems, type Term, type TermOptions } from "../term/index.ts";
import type { Outbox } from "./outbox.ts";
import { answer, refusal } from "./requests.ts";

const MOST_JOBS = 1_000;

// A job gets only what is listed here, so whatever is added to the link is kept from it.
const CAPABILITIES: string[] = [
  "claims",
  "branches",
  "paths",
  "peers",
  "mail",
  "renewal",
  "failover",
] satisfies Capability[];
const REQUESTS = [
  ...["ping", "confirm", "reconciled", "join", "leave"],
  ...["claim", "heartbeat", "release", "withdraw", "lease", "send", "reseal"],
] as const satisfies LinkOp[];
type JobRequest = RequestOf<(typeof REQUESTS)[number]>;

/** It comes from the id of the job's home, which no other job knows. */
export function jobNameOf(invite: string, home: string): string {
  return `${jobStemOf(invite)}.${hash("sha256", home).slice(0, 16)}`;
}

/** One run under an invite for jobs, in one term. It takes no name, and has no secret to renew. */
export class Job implements ConnectedJob {
  readonly server: string;
  hasName = false;
  private readonly capabilities: string[];
  private toldStandbys = "";

  constructor(
    readonly term: Term,
    readonly credential: Verified,
    private readonly hello: Hello,
    private readonly session: { outbox: Outbox; closed: boolean; close(reason: CloseReason): void },
    private readonly options: TermOptions,
  ) {
    this.server = jobNameOf(credential.server, hello.home);
    this.capabilities = agreeOn(hello.capabilities).filter((name) => CAPABILITIES.includes(name));
  }

  admit(): void {
    const { term, session } = this;
    const refused = this.refusal();
    if (refused) session.close(refused);
    else if (term.isOver) void term.ended.then((why) => this.end("unavailable", why));
    else if (!session.closed) term.guard(() => this.welcome());
  }

  /** Even a ping is answered only after a write, since a job keeps its claims on the strength of it. */
  serve(raw: unknown, answered: () => void): undefined {
    const { term, server, session } = this;
    if (this.isRevoked()) return;
    const send = (item: Item): void => session.outbox.push(item, answered);
    try {
      const request = permitted(raw, term.state);
      term.guard(() => {
        const txn = term.transaction(server);
        this.options.metrics?.served(request.op);
        const item = answer(request, term, txn, server);
        term.commit(txn, () => send(item));
      });
    } catch (error) {
      term.afterCommits(() => send(refusal(asBusError(error))));
    }
  }

  /** Tells it of a stall, and of standbys that its invite may lack. The invite itself is never renewed. */
  advise(): void {
    const { term, server, session } = this;
    const urls = term.standbys.urls();
    const isListening = term.fanout.readers.get(server) === session.outbox;
    if (!isListening) return;
    if (term.isStalled && this.capabilities.includes("failover")) {
      session.outbox.push({ type: "stalled" });
    }
    if (urls.length === 0 || urls.join() === this.toldStandbys) return;
    this.toldStandbys = urls.join();
    session.outbox.push({ type: "standbys", urls });
  }

  end(cause: CloseReason["cause"], message: string): void {
    this.session.close({ cause, message });
  }

  /** Call it when the connection has closed. */
  leave(): void {
    const { term, server } = this;
    if (term.jobs.connected.get(server) !== this) return;
    term.fanout.readers.delete(server);
    term.jobs.depart(server);
  }

  private isRevoked(): boolean {
    const { server, issuedAt } = this.credential;
    return issuedAt <= this.term.state.server(server).revokedAt;
  }

  private refusal(): CloseReason | undefined {
    const { term, credential, options } = this;
    if (this.isRevoked()) return { cause: "revoked", message: "its invite was revoked" };
    if (credential.key !== options.keys.id) return replacedKeyRefusal(credential);
    if (term.jobs.connectedUnder(credential.server).length < MOST_JOBS) return undefined;
    return { cause: "unavailable", message: `${MOST_JOBS} jobs of this invite are connected` };
  }

  private welcome(): void {
    const { term, server, session, capabilities } = this;
    this.hasName = true;
    const txn = term.transaction(server);
    term.jobs.arrive(txn, server, this);
    raiseCounters(txn.state, this.hello.seen);
    const names = { server, space: this.options.keys.space, store: term.storeId, term: term.id };
    const items = firstItems(term.state, [], { type: "welcome", capabilities, ...names });
    term.commit(txn, () => {
      if (session.closed) return;
      session.outbox.begin(items);
      term.fanout.add(server, session.outbox);
      this.advise();
    });
  }
}

function refuse(what: string): BusError {
  return new BusError("forbidden", `a job cannot ${what}`);
}

/** Reads a request, and refuses one that a job may not make. */
function permitted(raw: unknown, state: SharedState): JobRequest {
  const op = raw instanceof Object && "op" in raw ? String(raw.op) : "";
  if (!REQUESTS.some((listed) => listed === op)) throw refuse(`make the request ${excerpt(op)}`);
  // It is of the op that was just checked.
  const request = readRequest(raw) as JobRequest;
  if (request.op === "release" && request.forceReason !== null) throw refuse("force a claim");
  if ("key" in request && isOfBoard(request.key)) throw refuse("use a board");
  const isAsked = request.op === "claim" || request.op === "lease";
  if (isAsked && isSharedTask(request.key, state)) throw refuse("use a shared board's task");
  return request;
}

/** A machine reads `task:AG-1` as that task's lease. A job has no boards, and would hold it beside that. */
function isSharedTask(key: string, state: SharedState): boolean {
  const task = taskNamedBy(key);
  if (!task) return false;
  return [...state.projects.keys()].some((shared) => splitProject(shared).project === task.project);
}
