import {
  onlyLeases,
  VERB_RESULTS,
  type VerbCaller,
  type VerbName,
  type VerbOutcome,
} from "../../../packages/base/board/index.ts";
import {
  DEFAULT_LEASE_MS,
  LONGEST_LEASE_MS,
  leaseKey,
  parseTaskName,
  waitKey,
} from "../../../packages/base/core/board/index.ts";
import type { Holding } from "../../../packages/base/core/claims/index.ts";
import { BusError, parseDuration } from "../../../packages/base/core/index.ts";
import {
  type InputOf,
  parseAs,
  type ReplyTo,
  type RequestOf,
  type SealedDraft,
} from "../../../packages/base/protocol/index.ts";
import { type Cancel, ignore } from "../../../packages/base/system/index.ts";
import type { Call, Foundation } from "../../base/index.ts";
import type { Connection, Link } from "../../link/index.ts";
import type { SharedView } from "../../shared-claims/index.ts";
import type { Copies } from "../copies/index.ts";
import type { StoredProject } from "../projects.ts";
import { replayNotes } from "../taken-answers.ts";
import { AnswersAtRelay } from "./first-answers.ts";
import { Recall } from "./recall.ts";

interface SharedVerbsNeeds extends Foundation {
  link: Link;
  shared: SharedView;
  copies: Copies;
}

export interface SharedVerb<Name extends VerbName> {
  project: string;
  name: Name;
  input: InputOf<Name>;
  caller: VerbCaller;
  /** For `task.pass`. It needs a connection, as that brings the keys. */
  sealHandoff?: (project: string) => SealedDraft;
}

/** Has the relay run the verbs of shared projects. Their leases and waits are stored before they count. */
export class SharedVerbs {
  private readonly answers: AnswersAtRelay;

  constructor(private readonly parts: SharedVerbsNeeds) {
    this.answers = new AnswersAtRelay(parts, parts.link);
  }

  /** The relay answers a keyed repeat as it did the first, but without a lease that came with that. */
  run<Name extends VerbName>(
    verb: SharedVerb<Name>,
    call: Call<unknown>,
  ): Promise<VerbOutcome<Name>> {
    const mayRepeat = onlyLeases(verb.name) || (call.turn && !mayLease(verb));
    const attempt = (): Promise<VerbOutcome<Name>> => this.tryVerb(verb, call);
    return mayRepeat ? this.parts.link.repeating(attempt) : attempt();
  }

  private async tryVerb<Name extends VerbName>(
    verb: SharedVerb<Name>,
    call: Call<unknown>,
  ): Promise<VerbOutcome<Name>> {
    const { link, copies } = this.parts;
    const { project, name, input, caller } = verb;
    const { thread, program } = call.caller;
    const { turn } = call;
    const connection = link.up ?? (await link.ready().catch(nothingWasDone));
    const request = {
      op: "board",
      project,
      verb: name,
      input,
      thread,
      program,
      bare: caller.actor.bare,
      capabilities: caller.capabilities,
      threads: caller.threads,
      handoff: verb.sealHandoff?.(project),
      idempotency: turn && !onlyLeases(name) ? this.answers.keep(turn) : undefined,
    } as const;

    for (const recall = new Recall(copies, project); ; ) {
      const reply = await this.ask(
        connection,
        { ...request, ...recall.fieldsFor(input) },
        verb,
        call,
      );
      if (reply.result === "missing") {
        await recall.supply(connection, reply.tasks).catch(nothingWasDone);
        continue;
      }
      const result = parseAs(VERB_RESULTS[name], reply.value, "the relay's answer");
      const replayed = reply.repeated ? replayNotes(turn) : [];
      return { result, notes: [...reply.notes, ...replayed], events: reply.claims };
    }
  }

  /** The copy, for the answer of a verb that has run. */
  async rowsOf(project: string): Promise<StoredProject> {
    try {
      return (await this.parts.copies.catchUp(project)).project;
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      throw new BusError(error.code, `this was carried out, and then: ${error.message}`);
    }
  }

  /** Gives back a lease that its caller never heard of. */
  withdraw(holding: Holding): void {
    const { link, shared } = this.parts;
    if (shared.own.table.live(holding.key)?.token !== holding.token) return;
    shared.own.release(holding.owner, holding.key);
    shared.own.withdraw(holding, link.up);
  }

  close(): void {
    this.answers.close();
  }

  private async ask(
    connection: Connection,
    request: RequestOf<"board">,
    verb: SharedVerb<VerbName>,
    call: Call<unknown>,
  ): Promise<ReplyTo<"board">> {
    const { shared, store } = this.parts;
    // It may have been archived while this call waited.
    if (request.thread !== null) call.thread();
    const settled = this.expectLeases(verb);
    if (!settled) {
      await store.durable();
      return this.ask(connection, request, verb, call);
    }
    try {
      return await connection.request(request, (reply) => {
        settled();
        if (reply?.result !== "answered") return;
        for (const event of reply.claims) shared.own.adopt(event);
        // A lease may have run out on its way here.
        shared.own.catchUp();
      });
    } catch (error) {
      if (!(error instanceof BusError) || !connection.closeReason) throw error;
      throw new BusError(error.code, `${error.message}. ${aftermath(verb, call)}`);
    }
  }

  /**
   * Until it is cancelled, a thread that may get a lease counts as having one, so that its end is
   * passed on to the relay. Undefined if a shorter ttl must reach the disk first.
   */
  private expectLeases(verb: SharedVerb<VerbName>): Cancel | undefined {
    const { shared } = this.parts;
    const { project, name, input, caller } = verb;
    const owner = caller.actor.address;
    if (owner === null || !mayLease(verb)) return ignore;
    let liftLimit: Cancel | undefined = ignore;
    if (name === "task.take" && "key" in input) {
      const ttl = "ttl" in input ? input.ttl : undefined;
      const ttlMs =
        ttl === undefined ? DEFAULT_LEASE_MS : parseDuration("--ttl", ttl, LONGEST_LEASE_MS);
      liftLimit = shared.own.limit(
        owner,
        leaseKey(project, parseTaskName(input.key).number),
        ttlMs,
      );
    }
    if (!liftLimit) return undefined;
    const key = waitKey(project);
    const asked = { key, spelled: key, owner, reason: name, expiresAt: 0, inFlight: true };
    shared.unsettle(asked);
    return (): void => {
      liftLimit();
      shared.settle(asked);
    };
  }
}

function mayLease({ name, input }: SharedVerb<VerbName>): boolean {
  return onlyLeases(name) || ("next" in input && input.next === true);
}

function nothingWasDone(error: unknown): never {
  if (!(error instanceof BusError) || error.code !== "unavailable") throw error;
  throw new BusError(error.code, `${error.message}. Nothing was done`);
}

/** What a caller can count on when the reply was lost. */
function aftermath(verb: SharedVerb<VerbName>, { turn, caller }: Call<unknown>): string {
  const unleased = "You hold no new lease, and began no wait";
  if (onlyLeases(verb.name)) return unleased;
  const remedy = turn
    ? `To have it happen once, repeat it with --idempotency-key ${turn.key}`
    : `See: ${caller.program} task list ${verb.project}`;
  return `It may have been carried out. ${mayLease(verb) ? `${unleased}. ` : ""}${remedy}`;
}
