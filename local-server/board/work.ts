import { z } from "zod";
import { messageOf } from "../../packages/base/core/errors.ts";
import type { SavedSearch } from "../../packages/base/protocol/board-views.ts";
import { type Packet, packet } from "../../packages/base/protocol/forwarding.ts";
import type { Forwarded } from "../../packages/base/protocol/link.ts";
import { parseJson } from "../../packages/base/protocol/parse.ts";
import { Sleepers } from "../../packages/base/system/sleepers.ts";
import type { Foundation } from "../base/foundation.ts";
import type { Services } from "../services.ts";
import type { MirrorNews } from "../shared-claims/mirror.ts";
import { Shelf } from "../store/shelf.ts";
import { Forwarder } from "./across/forwarder.ts";
import { ANSWER_WITHIN_MS } from "./across/packets.ts";
import { Visitors } from "./across/visitors.ts";
import { Board } from "./board.ts";
import { type Sprint, sprint } from "./handlers/sprints.ts";
import { Leases } from "./leases.ts";
import { Notices } from "./notices.ts";
import { Schedules } from "./schedules.ts";
import { WaitList } from "./wait-list.ts";

const savedSearch = z.object({
  name: z.string(),
  query: z.string(),
  project: z.string().nullable(),
});

type Neighbours = Pick<Services, "claims" | "streams" | "mailbox" | "link" | "threads" | "shared">;

/** The parts of the work board, and what they hear from the rest of the server. */
export class Work {
  readonly board: Board;
  readonly leases: Leases;
  readonly waitList: WaitList;
  /** Calls of `task next` that stay open, by project. */
  readonly pollers: Sleepers;
  readonly schedules: Schedules;
  readonly forwarder: Forwarder;
  /** By thread. */
  readonly capabilities: Shelf<string[]>;
  readonly sprints: Shelf<Sprint>;
  readonly searches: Shelf<SavedSearch>;
  private readonly notices: Notices;
  private readonly visitors: Visitors;

  /** `services` is not called until the server has started. */
  constructor(
    base: Foundation,
    { claims, streams, mailbox, link, threads, shared }: Neighbours,
    private readonly services: () => Services,
  ) {
    const board = new Board(base, claims, streams.events);
    this.board = board;
    this.leases = new Leases(board, claims);
    this.notices = new Notices(base, mailbox, link, claims);
    const { leases, notices } = this;
    const { clockSteps } = claims;
    this.waitList = new WaitList({ base, clockSteps, board, leases, notices, link });
    this.pollers = new Sleepers(base.clock);
    this.schedules = new Schedules(base, board);
    this.forwarder = new Forwarder(base, link);
    this.visitors = new Visitors(services);
    this.capabilities = new Shelf(base.store, "capabilities", z.array(z.string()));
    this.sprints = new Shelf(base.store, "sprint", sprint);
    this.searches = new Shelf(base.store, "search", savedSearch);
    board.stirred.on(({ key }) => this.pollers.wake(key));
    threads.changed.on(({ thread: { name, state } }) => {
      if (state !== "active") this.exited(name);
      if (state === "deleted") this.capabilities.delete(name);
    });
    shared.mirror.changed.on((news) => this.followPeers(news));
    link.forwarded.on((item) => this.receive(item));
  }

  /** Nothing runs `thread` any more. Its leases here end with its other claims. */
  exited(thread: string): void {
    this.waitList.end(({ address }) => address === thread);
    this.forwarder.recalls.exited(thread);
  }

  close(): void {
    const { board, waitList, pollers, schedules, forwarder, notices } = this;
    for (const part of [board, waitList, pollers, schedules, forwarder, notices]) part.close();
  }

  private followPeers({ change: heard }: MirrorNews): void {
    if (heard === null) {
      this.visitors.evict((address) => !this.services().shared.mirror.peers.has(address), "left");
    } else if (heard.table === "peer" && !heard.value) {
      this.visitors.evict((address) => address === heard.id, "left");
    }
  }

  private receive({ from, thread, at, body }: Forwarded): void {
    const { store, position, log } = this.services();
    let said: Packet;
    try {
      said = parseJson(packet, body, "a forwarded packet");
    } catch (error) {
      return log.warn({ from, why: messageOf(error) }, "a packet was ignored");
    }
    if (said.type === "answer") this.forwarder.exchanges.answered(from, said);
    else if (said.type === "withdraw") this.visitors.withdraw(from, said);
    else if (said.type === "exited") this.visitors.exited(from, said);
    else if (thread !== null && position.relayClock.now() - at < ANSWER_WITHIN_MS) {
      this.visitors.serve(from, thread, said).catch((error: unknown) => store.fail(error));
    }
  }
}
