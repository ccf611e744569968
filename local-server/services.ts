import type { ClaimEvent, Holding } from "../packages/base/core/claims/index.ts";
import type { Build } from "../packages/base/protocol/index.ts";
import {
  type Alarm,
  type Clock,
  type HolderFiles,
  type Log,
  Sleepers,
} from "../packages/base/system/index.ts";
import { Conversations, keepHolderFiles, Notifier } from "./agents/index.ts";
import { Keys } from "./api/index.ts";
import { settleRestore } from "./backup/index.ts";
import {
  type Caller,
  ClockSteps,
  FirstAnswers,
  type Foundation,
  type Host,
  HostWatch,
  type HttpListener,
  Settings,
  Threads,
} from "./base/index.ts";
import { Board, Forwarder, Visitors } from "./board/index.ts";
import { forgetHoldThreads, tellOwner, wakeWatchers } from "./claim-verbs/index.ts";
import { LocalClaims, recordEnd, ScopeRule } from "./claims/index.ts";
import { CrossedMail, CrossedSender } from "./crossed-mail/index.ts";
import { Streams } from "./events/index.ts";
import { SinceStart } from "./full-disk.ts";
import { type Dial, Link } from "./link/index.ts";
import { Courier, Inbox, Mailbox } from "./messages/index.ts";
import { recordChanges } from "./own-events.ts";
import { Membership, PeerList } from "./peers/index.ts";
import { ClaimReconciler, SharedScope, SharedView } from "./shared-claims/index.ts";
import type { Store } from "./store/index.ts";

export interface Identity {
  home: string;
  version: string;
  build: Build;
}

export interface Surroundings {
  identity: Identity;
  dial: Dial;
  host?: Host | undefined;
  http?: HttpListener | undefined;
  holders?: HolderFiles[] | undefined;
}

/** The parts of a running local server. After a failed write they are all built afresh. */
export class Services implements Foundation {
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
  readonly identity: Identity;
  readonly host: Host | undefined;
  readonly http: HttpListener | undefined;
  readonly sinceStart = new SinceStart();
  readonly settings: Settings;
  readonly threads: Threads;
  readonly hostWatch: HostWatch | undefined;
  readonly firstAnswers: FirstAnswers;
  readonly streams: Streams;
  readonly mailbox: Mailbox;
  readonly inbox: Inbox;
  readonly courier: Courier | undefined;
  readonly link: Link;
  readonly shared: SharedView;
  readonly claims: LocalClaims;
  readonly scopeRule: ScopeRule;
  readonly watchers: Sleepers;
  readonly peers: PeerList;
  readonly membership: Membership;
  readonly sharedScope: SharedScope;
  readonly crossedMail: CrossedMail;
  readonly crossedSender: CrossedSender;
  readonly board: Board;
  readonly forwarder: Forwarder;
  readonly conversations: Conversations;
  readonly notifier: Notifier;
  readonly keys: Keys;
  private holdThreadsAlarm: Alarm | undefined;

  /** Builds each part from those before it. A part loads its rows, and acts only in `start`. */
  constructor(
    base: Foundation,
    private readonly surroundings: Surroundings,
  ) {
    const { host } = surroundings;
    this.store = base.store;
    this.clock = base.clock;
    this.log = base.log;
    this.identity = surroundings.identity;
    this.host = host;
    this.http = surroundings.http;
    const clockSteps = new ClockSteps(base);
    this.settings = new Settings(base);
    this.threads = new Threads(base, host);
    this.hostWatch = host && new HostWatch(base, this.threads);
    this.firstAnswers = new FirstAnswers(base);
    this.streams = new Streams(base, this.settings, clockSteps);

    this.mailbox = new Mailbox(base, this.threads);
    this.inbox = new Inbox(base, this.threads, this.mailbox);
    this.courier = host && new Courier(base, host, this.threads, this.mailbox, this.inbox);

    this.link = new Link(base);
    this.shared = new SharedView(base, this.link);
    this.claims = new LocalClaims(base, this.shared, clockSteps);
    this.scopeRule = new ScopeRule(this.settings, this.link);
    this.watchers = new Sleepers(base.clock);

    const { store, threads, streams, mailbox, link, shared, claims } = this;
    this.peers = new PeerList(store, threads, link);
    this.membership = new Membership(threads, link, this.peers, shared);
    const { membership } = this;
    this.sharedScope = new SharedScope({ store, threads, link, membership, shared, claims });
    this.crossedMail = new CrossedMail(base, mailbox, threads, link);
    this.crossedSender = new CrossedSender(base, mailbox, membership);

    this.board = new Board({ ...base, threads, streams, mailbox, link, claims });
    this.forwarder = new Forwarder(base, link, membership, this.board);
    const { sharedScope, board } = this;
    this.conversations = new Conversations({
      ...base,
      threads,
      claims,
      shared,
      sharedScope,
      board,
    });
    this.notifier = new Notifier(base, threads, this.conversations, mailbox);
    this.keys = new Keys(base);
  }

  start(): void {
    // 1. Everything listens before anything changes.
    this.listen();
    new Visitors(this).listen();
    for (const list of this.surroundings.holders ?? []) keepHolderFiles(this, list);
    // 2. The threads are sorted out, since the rest depends on which are active.
    if (this.host) this.threads.recordHost(this.host.id);
    this.holdThreadsAlarm = forgetHoldThreads(this);
    // 3. A restored home gives up its claims, before any of them could pass to a waiter.
    settleRestore(this);
    // 4. What fell due while no server ran is done.
    this.mailbox.start();
    this.claims.start();
    this.board.start();
    this.keys.start();
    // 5. The server turns to the host, the relay and the agents.
    this.courier?.start();
    this.hostWatch?.start();
    const features = [new ClaimReconciler(this.link, this.shared), this.peers, this.crossedMail];
    this.link.start(this.surroundings.dial, features);
    this.conversations.start();
    this.notifier.start();
  }

  /** Stops every timer and connection. It writes nothing. */
  close(): void {
    const { link, crossedMail, shared, claims, watchers, board, forwarder } = this;
    const { courier, hostWatch, inbox, conversations, notifier, keys, streams } = this;
    // Those that act on their own go first, and then those that wake open calls.
    const acting = [link, board, forwarder, crossedMail, claims, shared, courier, hostWatch];
    const waking = [inbox, conversations, notifier, watchers, keys, streams];
    for (const part of [...acting, ...waking]) part?.close();
    this.holdThreadsAlarm?.stop();
  }

  /** Whether a claim's key is that of a task on one of this server's boards. */
  private isLease(key: string): boolean {
    return Boolean(this.board.projects.leasedAs(key));
  }

  leaseCommand(spelled: string, caller: Caller): string | undefined {
    return this.board.leaseCommand(spelled, caller);
  }

  /**
   * What a change sets off, at once and so in its own commit. The chain runs one way: a thread's end
   * ends its claims, and a claim's end writes a notice. Each change is heard first by the event
   * stream, then here, and then by the parts that listen for themselves.
   */
  private listen(): void {
    const { threads, mailbox, claims, shared } = this;
    threads.changed.first(({ thread }) => {
      mailbox.failWaiting(thread.name);
      claims.evictIfEnded(thread);
    });
    claims.changed.first((event) => this.followClaim(event, false));
    shared.own.changed.first((event) => this.followClaim(event, true));
    shared.mirror.changed.on(({ change }) => {
      if (change?.table === "holding" && change.value) this.giveWayTo(change.value);
      if (change) return;
      for (const holding of shared.mirror.table.holdings.values()) this.giveWayTo(holding);
    });
    recordChanges(this);
  }

  /** What follows from the start or end of a holding or a wait. */
  followClaim(event: ClaimEvent, shared: boolean): void {
    tellOwner(this, event, shared);
    wakeWatchers(this.watchers, event);
    this.sinceStart.hear(event);
    if (event.type !== "ended") return;
    // A task has a history of its own, and there may be millions.
    const isKept = shared ? event.cause === "expired" : !this.isLease(event.holding.key);
    if (isKept) recordEnd(this, event, shared);
  }

  /** A task's lease stands, whatever another server means by the same name. */
  private giveWayTo(winner: Holding): void {
    this.claims.giveWayTo(winner, ({ key }) => !this.isLease(key));
  }
}
