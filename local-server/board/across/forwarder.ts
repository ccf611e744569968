import { z } from "zod";
import { LONGEST_LEASE_MS } from "../../../packages/core/board/task.ts";
import { BusError } from "../../../packages/core/errors.ts";
import { oneLine } from "../../../packages/core/text.ts";
import { catalogue, type InputOf, type ResultOf } from "../../../packages/protocol/catalogue.ts";
import {
  type Forwardable,
  forwardedResults,
  type PacketOf,
} from "../../../packages/protocol/forwarding.ts";
import { parseAs } from "../../../packages/protocol/parse.ts";
import { Alarm } from "../../../packages/system/alarm.ts";
import { type Deferred, deferred, ignore } from "../../../packages/system/deferred.ts";
import type { Call } from "../../call.ts";
import type { Foundation } from "../../changes.ts";
import type { Connection } from "../../shared/connection.ts";
import type { Link } from "../../shared/link.ts";
import { Shelf } from "../shelf.ts";
import { ANSWER_WITHIN_MS, encode, send } from "./packets.ts";

type Answer = PacketOf<"answer">["answer"];

/** A withdrawal is repeated after a tenth of the call's age, within these bounds. */
const AGAIN_MS = { least: 500, most: 30_000 };
/** By then its wait and its lease have run out by themselves. */
const WITHDRAW_FOR_MS = 2 * LONGEST_LEASE_MS;

const unsureCall = z.object({ id: z.string(), home: z.string(), sentAt: z.number() });
type UnsureCall = z.infer<typeof unsureCall>;

/** `home` was not connected, so nothing reached it. */
class Offline extends BusError {}

function unreachable(home: string, why: string): string {
  return `${home}, the home of that board, is unreachable: ${why}`;
}

function mayLease(name: Forwardable, input: object): boolean {
  return name === "task.next" || name === "task.take" || ("next" in input && input.next === true);
}

/**
 * Sends this server's threads' calls to the homes of shared boards. A call that may take a lease
 * is on disk before it leaves, and until its answer has reached its caller. If that never happens,
 * the call is withdrawn, as often as it takes.
 */
export class Forwarder {
  private readonly unsure: Shelf<UnsureCall>;
  /** By thread, the homes at which it may hold a lease or wait. */
  private readonly visited: Shelf<string[]>;
  private readonly toWithdraw: Set<UnsureCall>;
  private readonly awaited = new Map<string, Deferred<Answer>>();
  private readonly withdrawer: Alarm;
  private readonly base: Foundation;
  private readonly link: Link;

  constructor(base: Foundation, link: Link) {
    this.base = base;
    this.link = link;
    this.unsure = new Shelf(base.store, "forwarded", unsureCall);
    this.visited = new Shelf(base.store, "visited", z.array(z.string()));
    this.toWithdraw = new Set(this.unsure.values());
    this.withdrawer = new Alarm(base.clock, () => this.withdraw());
    base.changes.on((change) => {
      if (change.type !== "relay") return;
      if (change.state === "connected") this.withdraw();
      else this.failAll(link.failure());
    });
  }

  async call<Name extends Forwardable>(
    home: string,
    name: Name,
    input: InputOf<Name>,
    call: Call,
  ): Promise<ResultOf<Name>> {
    const { store, clock } = this.base;
    const { membership, work } = call.services;
    const thread = call.thread();
    const id = clock.randomId();
    const capabilities = work.capabilities.get(thread) ?? [];
    const { program } = call.caller;
    const unsure = mayLease(name, input) ? { id, home, sentAt: clock.wall() } : undefined;
    // A lease whose answer was lost is withdrawn, so the home must not replay that answer.
    const idempotencyKey = unsure ? undefined : call.turn?.key;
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
    if (unsure) {
      const homes = this.visited.get(thread) ?? [];
      if (!homes.includes(home)) this.visited.set(thread, [...homes, home]);
      this.unsure.set(id, unsure);
      await store.durable();
    }
    try {
      const answer = await this.exchange(connection, home, thread, id, body);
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
      if (unsure) {
        membership.requireJoined(thread);
        this.awaitHandover(call, unsure);
      }
      return result;
    } catch (error) {
      if (error instanceof Offline) this.unsure.delete(id);
      else if (unsure) this.giveUp(unsure);
      if (error instanceof Offline || !(error instanceof BusError) || error.code !== "unavailable")
        throw error;
      throw new BusError(error.code, `${error.message}. ${aftermath(name, !!unsure, program)}`);
    }
  }

  answered(home: string, { id, answer }: PacketOf<"answer">): void {
    this.awaited.get(`${home} ${id}`)?.resolve(answer);
  }

  /** Where this does not arrive, the thread's leases run to their expiry. */
  exited(thread: string): void {
    const connection = this.link.up;
    for (const home of this.visited.get(thread) ?? [])
      if (connection) send(connection, home, thread, encode({ type: "exited" })).catch(ignore);
    this.visited.delete(thread);
  }

  close(): void {
    this.withdrawer.stop();
    this.failAll(new BusError("unavailable", "this server is stopping"));
  }

  private async exchange(
    connection: Connection,
    home: string,
    thread: string | null,
    id: string,
    body: string,
  ): Promise<Answer> {
    const answer = deferred<Answer>();
    this.awaited.set(`${home} ${id}`, answer);
    const cancel = this.base.clock.after(ANSWER_WITHIN_MS, () =>
      answer.reject(new BusError("unavailable", unreachable(home, "it does not answer"))),
    );
    const offline = `${unreachable(home, "no server of that name is connected to the relay")}. Nothing was done`;
    send(connection, home, thread, body).then(
      (online) => online || answer.reject(new Offline("unavailable", offline)),
      answer.reject,
    );
    try {
      return await answer.promise;
    } finally {
      cancel();
      this.awaited.delete(`${home} ${id}`);
    }
  }

  private awaitHandover(call: Call, unsure: UnsureCall): void {
    call.handover = {
      written: async (): Promise<void> => {
        this.unsure.delete(unsure.id);
        await this.base.store.durable();
      },
      abandoned: (): void => this.giveUp(unsure),
    };
  }

  private giveUp(unsure: UnsureCall): void {
    this.toWithdraw.add(unsure);
    this.withdrawer.within(0);
  }

  private withdraw(): void {
    const connection = this.link.up;
    if (!connection) return;
    for (const unsure of this.toWithdraw) {
      const id = this.base.clock.randomId();
      this.toWithdraw.delete(unsure);
      this.exchange(
        connection,
        unsure.home,
        null,
        id,
        encode({ type: "withdraw", id, call: unsure.id }),
      )
        .then(({ ok }) => ok, ignore)
        .then((withdrawn) => {
          const ageMs = this.base.clock.wall() - unsure.sentAt;
          if (withdrawn || ageMs > WITHDRAW_FOR_MS) return this.unsure.delete(unsure.id);
          this.toWithdraw.add(unsure);
          this.withdrawer.within(Math.min(Math.max(ageMs / 10, AGAIN_MS.least), AGAIN_MS.most));
        })
        .catch((error: unknown) => this.base.store.fail(error));
    }
  }

  private failAll(error: BusError): void {
    for (const answer of this.awaited.values()) answer.reject(error);
  }
}

function aftermath(name: Forwardable, leases: boolean, program: string): string {
  const unleased = "You hold no new lease, and wait for none";
  if (name === "task.next" || name === "task.take") return unleased;
  if (catalogue[name].access === "read") return "Try again";
  return `It may have been carried out, which ${program} task show will tell${leases ? `. ${unleased}` : ""}`;
}
