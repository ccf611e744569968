import { type Actor, type BoardStep, isShared } from "../core/board/index.ts";
import { type ClaimEvent, subjectOf } from "../core/claims/index.ts";
import { BusError, splitAddress } from "../core/index.ts";

/** What a rule returned, and the step that it ran in, through which its outcome can be read. */
export interface Decided<T> {
  step: BoardStep;
  result: T;
}

/** Where one project's rules run: a local server, or the relay. */
export interface BoardHost {
  /** Ends overdue claims, runs a rule in a new step, commits that and stores it. A refusal stores nothing. */
  decide<T>(rule: (step: BoardStep) => T, actor: Actor): Decided<T>;
  /** Gives waiting threads the tasks that have come up, if any have. */
  serveWaits(): void;
  /** Whether a thread of another server than the caller's has joined, and its agent has not exited. */
  isPeer(address: string): boolean;
}

/** What only the caller's own server knows. */
export interface VerbCaller {
  actor: Actor;
  capabilities: string[];
  /** Of the threads that the input names, those that are at work on the caller's server. */
  threads: string[];
}

/** One verb in progress. It may take several steps, of which only the first can refuse. */
export class RunningVerb {
  readonly notes: string[] = [];
  /** What it did to the caller's own leases and waits. */
  readonly events: ClaimEvent[] = [];

  constructor(
    readonly caller: VerbCaller,
    readonly host: BoardHost,
  ) {}

  decide<T>(rule: (step: BoardStep) => T): Decided<T> {
    const { actor } = this.caller;
    const decided = this.host.decide(rule, actor);
    for (const event of decided.step.claims.events) {
      if (subjectOf(event).owner === actor.address) this.events.push(event);
    }
    return decided;
  }

  /** The caller's address, for a verb that only a thread can run. */
  address(): string {
    const { address } = this.caller.actor;
    if (address !== null) return address;
    throw new BusError(
      "invalid",
      "this needs a thread. Name yours with: export BUS_THREAD=my-name",
    );
  }

  /** Refuses to leave work to a thread that would never take it. */
  requireWorker(step: BoardStep, address: string | undefined): void {
    if (address === undefined) return;
    const { actor, threads } = this.caller;
    const { thread, server } = splitAddress(address);
    const isOwn = server === null || server === actor.server;
    if (isOwn ? threads.includes(thread) : this.host.isPeer(address)) return;
    const why = isOwn
      ? `is not a thread that this server knows, or its agent has exited. See: ${actor.program} thread list`
      : isShared(step.project.key)
        ? `is not in the shared space, or its agent has exited. See: ${actor.program} peers`
        : `is on another server, and ${step.project.key} is not shared`;
    throw new BusError(
      "unknown_address",
      `nothing was changed, because ${step.address(address)} ${why}`,
    );
  }
}
