import type { ClaimEvent, Holding } from "../packages/base/core/claims/records.ts";
import type { Build } from "../packages/base/protocol/operations/server.ts";
import type { Alarm } from "../packages/base/system/alarm.ts";
import type { Clock } from "../packages/base/system/clock.ts";
import type { HolderFiles } from "../packages/base/system/holder-files.ts";
import type { Log } from "../packages/base/system/log.ts";
import { Sleepers } from "../packages/base/system/sleepers.ts";
import { Conversations } from "./agents/conversations.ts";
import { keepHolderFiles } from "./agents/holder-files.ts";
import { Notifier } from "./agents/notifier.ts";
import { Keys } from "./api/keys.ts";
import { settleRestore } from "./backup/settle.ts";
import type { Caller } from "./base/call.ts";
import { ClockSteps } from "./base/clock-steps.ts";
import { FirstAnswers } from "./base/first-answers.ts";
import type { Foundation } from "./base/foundation.ts";
import type { Host } from "./base/host.ts";
import { HostWatch } from "./base/host-watch.ts";
import { type HttpListener, Settings } from "./base/settings.ts";
import { Threads } from "./base/threads.ts";
import { Forwarder } from "./board/across/forwarder.ts";
import { Visitors } from "./board/across/visitors.ts";
import { Board } from "./board/board.ts";
import { forgetHoldThreads } from "./claim-verbs/hold-threads.ts";
import { tellOwner } from "./claim-verbs/notices.ts";
import { wakeWatchers } from "./claim-verbs/watch.ts";
import { recordEnd } from "./claims/history.ts";
import { LocalClaims } from "./claims/local-claims.ts";
import { ScopeRule } from "./claims/scope-rule.ts";
import { CrossedMail } from "./crossed-mail/crossed-mail.ts";
import { CrossedSender } from "./crossed-mail/sender.ts";
import { Streams } from "./events/streams.ts";
import { SinceStart } from "./full-disk.ts";
import type { Dial } from "./link/dial.ts";
import { Link } from "./link/link.ts";
import { Courier } from "./messages/courier.ts";
import { Inbox } from "./messages/inbox.ts";
import { Mailbox } from "./messages/mailbox.ts";
import { recordChanges } from "./own-events.ts";
import { Membership } from "./peers/membership.ts";
import { PeerList } from "./peers/peer-list.ts";
import { ClaimReconciler } from "./shared-claims/reconcile.ts";
import { SharedScope } from "./shared-claims/scope.ts";
import { SharedView } from "./shared-claims/view.ts";
import type { Store } from "./store/store.ts";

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
