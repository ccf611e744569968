import { actorAt } from "../../../packages/base/core/board/actor.ts";
import type { Eviction } from "../../../packages/base/core/claims/records.ts";
import { evict } from "../../../packages/base/core/claims/rules.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import { formatAddress, isRemote } from "../../../packages/base/core/names.ts";
import { excerpt } from "../../../packages/base/core/text.ts";
import { failureAnswer } from "../../../packages/base/protocol/answer.ts";
import { schemaOf } from "../../../packages/base/protocol/catalogue.ts";
import {
  type Forwardable,
  isForwardable,
  type PacketOf,
} from "../../../packages/base/protocol/forwarding.ts";
import { parseInput } from "../../../packages/base/protocol/input.ts";
import type { Success } from "../../../packages/base/protocol/operation.ts";
import { ignore } from "../../../packages/base/system/deferred.ts";
import { STANDALONE_PROGRAM } from "../../base/host.ts";
import type { Services } from "../../services.ts";
import { Visit } from "../calls.ts";
import { forwardableHandlers } from "../handlers/at-home.ts";
import { encode, send } from "./packets.ts";

function perform<Name extends Forwardable>(
  name: Name,
  packet: PacketOf<"call">,
  visit: Visit,
): Promise<Success> {
  const input = parseInput(schemaOf(name), packet.input, `the input of ${name}`);
  const run = async (): Promise<Success> =>
    visit.success(await forwardableHandlers[name](input, visit));
  const { idempotencyKey } = packet;
  return idempotencyKey === undefined
    ? run()
    : visit.services.firstAnswers.runOnce(visit, idempotencyKey, [name, input], run);
}

/** Serves the threads of other servers, on the projects that are shared. */
export class Visitors {
  private readonly running = new Map<string, AbortController>();

  constructor(private readonly services: () => Services) {}

  async serve(server: string, thread: string, packet: PacketOf<"call">): Promise<void> {
    const { id, op, program, capabilities } = packet;
    const request = `${server} ${id}`;
    const aborter = new AbortController();
    const caller = {
      thread: formatAddress(thread, server),
      program,
      files: null,
      signal: (): AbortSignal => aborter.signal,
    };
    const visit = new Visit(caller, this.services(), request, capabilities);
    this.running.set(request, aborter);
    let body: string;
    try {
      if (!isForwardable(op)) {
        throw new BusError("invalid", `${excerpt(op)} cannot be run from another server`);
      }
      body = encode({ type: "answer", id, answer: await perform(op, packet, visit) });
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      body = encode({ type: "answer", id, answer: failureAnswer(error) });
    } finally {
      this.running.delete(request);
    }
    this.reply(server, body);
  }

  /** A withdrawal follows its call through the relay, so that call is running or over by now. */
  withdraw(server: string, { id, call }: PacketOf<"withdraw">): void {
    const { work, link } = this.services();
    const request = `${server} ${call}`;
    this.running.get(request)?.abort();
    work.waitList.end((waiter) => waiter.request === request);
    work.leases.giveBack(
      (task) =>
        task.request === request
          ? actorAt(task.holder ?? null, STANDALONE_PROGRAM, link.server)
          : undefined,
      "its lease never reached the worker",
    );
    this.confirm(server, id);
  }

  exited(server: string, { id, thread }: PacketOf<"exited">): void {
    this.evict((address) => address === formatAddress(thread, server), "exited");
    this.confirm(server, id);
  }

  /** Ends the leases and waits of visitors who are gone. */
  evict(hasLeft: (address: string) => boolean, cause: Eviction): void {
    const { claims, work } = this.services();
    const gone = (address: string): boolean => isRemote(address) && hasLeft(address);
    work.waitList.end(({ address }) => gone(address));
    const holders = [...claims.table.holdingsByOwner.keys()].filter(gone);
    if (holders.length > 0) claims.decide((step) => evict(step, holders, cause));
  }

  private confirm(server: string, id: string): void {
    this.reply(
      server,
      encode({ type: "answer", id, answer: { ok: true, result: null, exit_code: 0, notes: [] } }),
    );
  }

  private reply(server: string, body: string): void {
    const { store, link } = this.services();
    store.afterCommit(() => link.up && send(link.up, server, null, body).catch(ignore));
  }
}
