import type { ClaimEvent, Holding } from "../packages/base/core/claims/index.ts";
import type { Build } from "../packages/base/protocol/index.ts";
import {
  type Alarm,
  type Clock,
  type HolderFiles,
  type Log,
  Sleepers,
} from "../packages/base/system/index.ts";
import {
  Conversations,
  type Gate,
  keepHolderFiles,
  Notifier,
  noteStopped,
  Prompts,
  QuietList,
} from "./agents/index.ts";
import { Keys } from "./api/index.ts";
import { Attention, Reports } from "./attention/index.ts";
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
import {
  Board,
  Copies,
  SharedVerbs,
  SharedWorkers,
  TakenAnswers,
  UntoldLosses,
} from "./board/index.ts";
import { forgetHoldThreads, tellOwner, wakeWatchers } from "./claim-verbs/index.ts";
import { LocalClaims, recordEnd, ScopeRule } from "./claims/index.ts";
import { Collisions, CrossedEdits, RecentEdits } from "./collisions/index.ts";
import {
  CrossedAsks,
  CrossedMail,
  CrossedSender,
  KnownKeys,
  Sealer,
} from "./crossed-mail/index.ts";
import { Streams } from "./events/index.ts";
import { SinceStart } from "./full-disk.ts";
import { LocalHistory } from "./history/index.ts";
import { type Dial, Link } from "./link/index.ts";
import { Courier, Inbox, isAskToRole, Mailbox } from "./messages/index.ts";
import {
  recordClaim,
  recordMessage,
  recordMirrored,
  recordPeer,
  recordThread,
} from "./own-events.ts";
import { AutoJoin, Membership, PeerList } from "./peers/index.ts";
import { RoleAsks, RoleSender, Roster } from "./roles/index.ts";
import { ClaimReconciler, SharedScope, SharedView } from "./shared-claims/index.ts";
import type { Store } from "./store/index.ts";
import { Webhooks } from "./webhooks/index.ts";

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
  gate?: Gate | undefined;
}

/** What a local server is given. A class, so that the fields of `Services` can be built from it. */
class Given implements Foundation {
  constructor(
    readonly store: Store,
    readonly clock: Clock,
    readonly log: Log,
    readonly surroundings: Surroundings,
  ) {}
}

/**
 * The parts of a running local server. After a failed write they are all built afresh. Each is built
 * from those before it, loads its rows, and acts only in `start`.
 */
export class Services extends Given {
  readonly identity: Identity = this.surroundings.identity;
  readonly host: Host | undefined = this.surroundings.host;
  readonly http: HttpListener | undefined = this.surroundings.http;
  readonly sinceStart = new SinceStart();
  readonly clockSteps: ClockSteps = new ClockSteps(this);
  readonly settings: Settings = new Settings(this);
  readonly threads: Threads = new Threads(this, this.host);
  readonly hostWatch: HostWatch | undefined = this.host && new HostWatch(this, this.threads);
  readonly firstAnswers: FirstAnswers = new FirstAnswers(this);
  readonly streams: Streams = new Streams(this, this.settings, this.clockSteps);

  readonly mailbox: Mailbox = new Mailbox(this, this.threads);
  readonly inbox: Inbox = new Inbox(this, this.threads, this.mailbox);
  readonly courier: Courier | undefined =
    this.host && new Courier(this, this.host, this.threads, this.mailbox, this.inbox);

  readonly link: Link = new Link(this);
  readonly shared: SharedView = new SharedView(this, this.link);
  readonly claims: LocalClaims = new LocalClaims(this, this.shared, this.clockSteps);
  readonly scopeRule: ScopeRule = new ScopeRule(this.settings, this.link);
  readonly localHistory: LocalHistory = new LocalHistory(this, this.streams.events);
  readonly watchers: Sleepers = new Sleepers(this.clock);

  readonly peers: PeerList = new PeerList(this.store, this.threads, this.link);
  readonly membership: Membership = new Membership(
    this.threads,
    this.link,
    this.peers,
    this.shared,
  );
  readonly autoJoin: AutoJoin = new AutoJoin(this);
  readonly sharedScope: SharedScope = new SharedScope(this);
  readonly knownKeys: KnownKeys = new KnownKeys(this, this.mailbox);
  readonly sealer: Sealer = new Sealer(this, this.knownKeys);
  readonly crossedMail: CrossedMail = new CrossedMail(this);
  readonly crossedAsks: CrossedAsks = new CrossedAsks(this.store, this.link);
  readonly crossedSender: CrossedSender = new CrossedSender(
    this,
    this.link,
    this.mailbox,
    this.membership,
    this.sealer,
  );
  readonly roster: Roster = new Roster(this.threads, this.peers, this.link);
  readonly roleSender: RoleSender = new RoleSender(this);
  readonly roleAsks: RoleAsks = new RoleAsks(this);

  readonly board: Board = new Board(this);
  readonly takenAnswers: TakenAnswers = new TakenAnswers(this);
  readonly copies: Copies = new Copies(this);
  readonly sharedVerbs: SharedVerbs = new SharedVerbs(this);
  readonly sharedWorkers: SharedWorkers = new SharedWorkers(this);
  readonly untoldLosses: UntoldLosses = new UntoldLosses(this);
  readonly recentEdits: RecentEdits = new RecentEdits(this);
  readonly collisions: Collisions = new Collisions(this);
  readonly crossedEdits: CrossedEdits = new CrossedEdits(this);
  readonly conversations: Conversations = new Conversations(this);
  readonly notifier: Notifier = new Notifier(this, this.threads, this.conversations, this.mailbox);
  readonly prompts: Prompts = new Prompts(this.threads);
  readonly quietList: QuietList = new QuietList(this, this.surroundings.gate);
  readonly keys: Keys = new Keys(this);
  readonly webhooks: Webhooks = new Webhooks(this);
  readonly reports: Reports = new Reports(this, this.link);
  readonly attention: Attention = new Attention(this);
  private holdThreadsAlarm: Alarm | undefined;

  start(): void {
    // 1. Everything listens before anything changes.
    this.listen();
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
    const features = [
      new ClaimReconciler(this),
      this.peers,
      this.sealer,
      this.crossedMail,
      this.crossedAsks,
      this.copies.keeper,
      this.sharedWorkers,
      this.untoldLosses,
      this.reports,
      this.crossedEdits,
    ];
    this.link.start(this.surroundings.dial, features);
    this.conversations.start();
    this.autoJoin.start();
    this.roleAsks.start();
    this.notifier.start();
    this.webhooks.start();
    this.quietList.start();
    this.attention.start();
  }

  /** Stops every timer and connection. It writes nothing to the store. */
  close(): void {
    const { link, crossedMail, shared, claims, watchers, board } = this;
    const { courier, hostWatch, inbox, conversations, notifier, keys, streams } = this;
    // Those that act on their own go first, and then those that wake open calls.
    const acting = [link, board, crossedMail, claims, shared, courier, hostWatch];
    const waking = [inbox.sleepers, conversations, notifier, watchers, keys, streams];
    for (const part of [...acting, ...waking]) part?.close();
    for (const list of this.surroundings.holders ?? []) noteStopped(this, list);
    for (const part of [this.copies.keeper, this.sharedVerbs, this.sharedWorkers]) part.close();
    this.autoJoin.close();
    this.webhooks.close();
    this.roleAsks.close();
    this.attention.close();
    this.crossedEdits.close();
    this.quietList.close();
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
   * ends its claims, and a claim's end writes a notice. A change is recorded as an event first, so
   * that a cause precedes its effects. The parts that listen for themselves hear of it last.
   */
  private listen(): void {
    const { threads, mailbox, claims, shared } = this;
    const { events, deadLetters } = this.streams;
    threads.changed.first((news) => {
      recordThread(events, news);
      mailbox.failWaiting(news.thread.name);
      if (news.thread.state !== "active") this.board.exited(news.thread.name);
      claims.evictIfEnded(news.thread);
    });
    for (const scope of [claims, shared.own]) {
      scope.changed.first((event) => {
        recordClaim(events, event, scope !== claims);
        this.followClaim(event, scope !== claims);
      });
    }
    mailbox.changed.first(({ became, message }) => {
      recordMessage(events, became, message);
      if (became === "failed" && !isAskToRole(message)) deadLetters.addMessage(message.id);
    });
    shared.mirror.changed.first((news) => recordMirrored(events, news));
    shared.mirror.changed.on(({ change }) => {
      if (!change) shared.mirror.table.holdings.forEach(this.giveWayTo);
      else if (change.table === "holding" && change.value) this.giveWayTo(change.value);
    });
    this.peers.changed.first((news) => recordPeer(events, news));
    this.link.changed.first((state) => events.record(`bus.relay.${state}`, null, {}));
    this.knownKeys.changed.first((news) => events.record("bus.sealing.changed", null, news));
    this.keys.changed.first((became) => events.record(`bus.key.${became}`, null, {}));
    this.settings.changed.first((key) => events.record("bus.setting.changed", null, { key }));
  }

  /** What follows from the start or end of a holding or a wait. */
  followClaim(event: ClaimEvent, shared: boolean): void {
    const { board } = this;
    if (!board.tellOfGrant(event, shared)) tellOwner(this, board.asOwnerWrites(event), shared);
    wakeWatchers(this.watchers, event);
    this.sinceStart.hear(event);
    if (event.type !== "ended") return;
    // A task has a history of its own, and there may be millions.
    const isKept = shared ? event.cause === "expired" : !this.isLease(event.holding.key);
    if (isKept) recordEnd(this, event, shared);
  }

  /** A task's lease stands, whatever another server means by the same name. */
  private readonly giveWayTo = (winner: Holding): void =>
    this.claims.giveWayTo(winner, ({ key }) => !this.isLease(key));
}
