import { BusError, oneLine } from "../../../packages/base/core/index.ts";
import {
  catalogue,
  type Forwardable,
  forwardedResults,
  type InputOf,
  isOwnKey,
  parseAs,
  type ResultOf,
} from "../../../packages/base/protocol/index.ts";
import type { Foundation } from "../../base/index.ts";
import type { Link } from "../../link/index.ts";
import type { Membership } from "../../peers/index.ts";
import type { Board } from "../board.ts";
import type { BoardCall } from "../calls.ts";
import { Exchanges, Offline } from "./exchanges.ts";
import { encode } from "./packets.ts";
import { type Recall, Recalls } from "./recalls.ts";

function mayLease(name: Forwardable, input: object): boolean {
  return name === "task.next" || name === "task.take" || ("next" in input && input.next === true);
}

/**
 * Sends this server's threads' calls to the homes of shared boards. A call that may take a lease
 * is recalled, unless its answer reaches its caller.
 */
export class Forwarder {
  readonly exchanges: Exchanges;
  readonly recalls: Recalls;

  constructor(
    private readonly base: Foundation,
    link: Link,
    private readonly membership: Membership,
    board: Board,
  ) {
    board.threadExited.on((thread) => this.recalls.exited(thread));
    this.exchanges = new Exchanges(base.clock);
    this.recalls = new Recalls(base, link, this.exchanges);
    link.changed.on((state) => {
      if (state !== "connected") this.exchanges.failAll(link.failure());
    });
  }

  async call<Name extends Forwardable>(
    home: string,
    name: Name,
    input: InputOf<Name>,
    call: BoardCall,
  ): Promise<ResultOf<Name>> {
    const { store, clock } = this.base;
    const { membership } = this;
    const thread = call.thread();
    const id = clock.randomId();
    const capabilities = call.services.board.capabilities.get(thread)?.capabilities ?? [];
    const { program } = call.caller;
    const leases = mayLease(name, input);
    // A lease whose answer was lost is withdrawn, so the home must not replay that answer.
    const idempotencyKey = leases ? undefined : call.turn?.key;
    const body = encode({
      type: "call",
      id,
      op: name,
      input,
      idempotencyKey,
      program,
      capabilities,
    });
    const connection = await membership.connectionFor(thread);
    let recall: Recall | undefined;
    try {
      if (leases) {
        await this.recalls.settle(connection, home, thread);
        recall = this.recalls.prepare(id, home, thread);
        await store.durable();
      }
      const answer = await this.exchanges.ask(connection, home, thread, id, body);
      if (!answer.ok) {
        const { code, message, ...details } = answer.error;
        throw new BusError(code, oneLine(message), details);
      }
      const result = parseAs<ResultOf<Name>>(
        forwardedResults[name],
        answer.result,
        `the answer of ${home}`,
      );
      call.exitCode = answer.exit_code;
      for (const note of answer.notes) call.notes.push(note);
      if (recall) {
        membership.requireJoined(thread);
        this.awaitHandover(call, recall);
      }
      return result;
    } catch (error) {
      if (recall && error instanceof Offline) this.recalls.drop(recall);
      else if (recall) this.recalls.issue(recall);
      if (
        error instanceof Offline ||
        !(error instanceof BusError) ||
        error.code !== "unavailable"
      ) {
        throw error;
      }
      throw new BusError(error.code, `${error.message}. ${aftermath(name, leases, program)}`);
    }
  }

  close(): void {
    this.recalls.close();
    this.exchanges.failAll(new BusError("unavailable", "this server is stopping"));
  }

  private awaitHandover(call: BoardCall, recall: Recall): void {
    call.handover = {
      // A crash before `written` recalls the lease, so the repeat must not be given this answer.
      ...(isOwnKey(call.turn?.key) && { pending: true }),
      written: async (): Promise<void> => {
        this.recalls.drop(recall);
        await this.base.store.durable();
      },
      abandoned: (): void => this.recalls.issue(recall),
    };
  }
}

function aftermath(name: Forwardable, leases: boolean, program: string): string {
  const unleased = "You hold no new lease, and began no wait";
  if (name === "task.next" || name === "task.take") return unleased;
  if (catalogue[name].access === "read") return "Try again";
  return `It may have been carried out, which ${program} task show will tell${leases ? `. ${unleased}` : ""}`;
}
