import { actorAt, work } from "../../../packages/base/core/board/index.ts";
import { type Eviction, evict } from "../../../packages/base/core/claims/index.ts";
import {
  BusError,
  excerpt,
  formatAddress,
  isRemote,
  messageOf,
} from "../../../packages/base/core/index.ts";
import {
  type Forwardable,
  type Forwarded,
  failureAnswer,
  isForwardable,
  type Packet,
  type PacketOf,
  packet,
  parseInput,
  parseJson,
  type Success,
  schemaOf,
} from "../../../packages/base/protocol/index.ts";
import { ignore } from "../../../packages/base/system/index.ts";
import { type CallBasics, type FirstAnswers, STANDALONE_PROGRAM } from "../../base/index.ts";
import { type BoardNeeds, RemoteCall } from "../calls.ts";
import { forwardableHandlers } from "../handlers/routes.ts";
import type { Forwarder } from "./forwarder.ts";
import { ANSWER_WITHIN_MS, encode, send } from "./packets.ts";

type Needs = BoardNeeds & CallBasics & { firstAnswers: FirstAnswers; forwarder: Forwarder };

function perform<Name extends Forwardable>(
  name: Name,
  packet: PacketOf<"call">,
  visit: RemoteCall<Needs>,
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

  constructor(private readonly services: Needs) {}

  listen(): void {
    const { link, peers } = this.services;
    link.forwarded.on((item) => this.receive(item));
    peers.changed.on((news) => {
      if (news === null) this.evict((address) => !peers.get(address), "left");
      else if (!news.peer) this.evict((address) => address === news.address, "left");
    });
  }

  private receive({ from, thread, at, body }: Forwarded): void {
    const { store, link, log, forwarder } = this.services;
    let said: Packet;
    try {
      said = parseJson(packet, body, "a forwarded packet");
    } catch (error) {
      return log.warn({ from, why: messageOf(error) }, "a packet was ignored");
    }
    if (said.type === "answer") forwarder.exchanges.answered(from, said);
    else if (said.type === "withdraw") this.withdraw(from, said);
    else if (said.type === "exited") this.exited(from, said);
    else if (thread !== null && link.checkpoint.relayClock.now() - at < ANSWER_WITHIN_MS) {
      this.serve(from, thread, said).catch((error: unknown) => store.fail(error));
    }
  }

  private async serve(server: string, thread: string, packet: PacketOf<"call">): Promise<void> {
    const { id, op, program, capabilities } = packet;
    const request = `${server} ${id}`;
    const aborter = new AbortController();
    const caller = {
      thread: formatAddress(thread, server),
      program,
      files: null,
      signal: (): AbortSignal => aborter.signal,
    };
    const visit = new RemoteCall<Needs>(caller, this.services, request, capabilities);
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
  private withdraw(server: string, { id, call }: PacketOf<"withdraw">): void {
    const { board, link } = this.services;
    const request = `${server} ${call}`;
    this.running.get(request)?.abort();
    board.endWaits((waiter) => waiter.request === request);
    for (const project of board.projects.all) {
      for (const number of [...project.leased.keys()]) {
        const { holder, request: leasedBy } = project.leased.get(number) ?? {};
        if (!holder || leasedBy !== request) continue;
        const why = "its lease never reached the worker";
        // As the holder's own act, so that it is not told of a lease that it never knew.
        const actor = actorAt(holder, STANDALONE_PROGRAM, link.server);
        board.decide(
          project,
          (step) => step.holdingOf(number) && work.giveBack(step, number, why),
          actor,
        );
      }
    }
    this.confirm(server, id);
  }

  private exited(server: string, { id, thread }: PacketOf<"exited">): void {
    this.evict((address) => address === formatAddress(thread, server), "exited");
    this.confirm(server, id);
  }

  /** Ends the leases and waits of visitors who are gone. */
  private evict(hasLeft: (address: string) => boolean, cause: Eviction): void {
    const { claims, board } = this.services;
    const gone = (address: string): boolean => isRemote(address) && hasLeft(address);
    board.endWaits(({ address }) => gone(address));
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
    const { store, link } = this.services;
    store.afterCommit(() => link.up && send(link.up, server, null, body).catch(ignore));
  }
}
