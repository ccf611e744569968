import type { ClaimEvent } from "../packages/base/core/claims/records.ts";
import type { Build } from "../packages/base/protocol/operations/server.ts";
import type { Holders } from "../packages/base/system/holders.ts";
import { Sleepers } from "../packages/base/system/sleepers.ts";
import { Conversations } from "./agents/conversations.ts";
import { listHolders } from "./agents/holders.ts";
import { Wakes } from "./agents/wakes.ts";
import { FirstAnswers } from "./api/first-answers.ts";
import type { HttpApi } from "./api/http-seam.ts";
import { Keys } from "./api/keys.ts";
import { settleRestore } from "./backup/settle.ts";
import { ClockSteps } from "./base/clock-steps.ts";
import type { Foundation } from "./base/foundation.ts";
import type { Host } from "./base/host.ts";
import { HostWatch } from "./base/host-watch.ts";
import { Settings } from "./base/settings.ts";
import { Threads } from "./base/threads.ts";
import { Work } from "./board/work.ts";
import { forgetHoldThreads } from "./claim-verbs/hold-threads.ts";
import { tellOwner } from "./claim-verbs/notices.ts";
import { overruleLocalClaims } from "./claim-verbs/overrule.ts";
import { wakeWatchers } from "./claim-verbs/watch.ts";
import { recordEnd } from "./claims/history.ts";
import { LocalClaims } from "./claims/local-claims.ts";
import { ScopeRule } from "./claims/scope-rule.ts";
import { LocalScope } from "./claims/scopes.ts";
import { CrossedMail } from "./crossed-mail/crossed-mail.ts";
import { Crossing } from "./crossed-mail/sender.ts";
import { Streams } from "./events/streams.ts";
import { RelayFollower } from "./follower.ts";
import { Link } from "./link/link.ts";
import { Position } from "./link/position.ts";
import type { Dial } from "./link/wire.ts";
import { Courier } from "./messages/courier.ts";
import { Inbox } from "./messages/inbox.ts";
import { Mailbox } from "./messages/mailbox.ts";
import { recordChanges } from "./own-events.ts";
import { Membership } from "./peers/membership.ts";
import { SharedScope } from "./shared-claims/scope.ts";
import { SharedView } from "./shared-claims/view.ts";

export interface Identity {
  home: string;
  version: string;
  build: Build;
}

export interface Surroundings {
  identity: Identity;
  dial: Dial;
  host?: Host | undefined;
  http?: HttpApi | undefined;
  holders?: Holders[] | undefined;
}

/** The parts of a running local server. After a failed write they are all built afresh. */
export interface Services extends Foundation, Surroundings {
  settings: Settings;
  streams: Streams;
  threads: Threads;
  mailbox: Mailbox;
  inbox: Inbox;
  courier: Courier | undefined;
  hostWatch: HostWatch | undefined;
  position: Position;
  shared: SharedView;
  claims: LocalClaims;
  watchers: Sleepers;
  keys: Keys;
  firstAnswers: FirstAnswers;
  link: Link;
  membership: Membership;
  crossing: Crossing;
  scopeRule: ScopeRule;
  localScope: LocalScope;
  sharedScope: SharedScope;
  conversations: Conversations;
  wakes: Wakes;
  work: Work;
  /** Stops every timer and connection. It writes nothing. */
  close(): void;
}

export function startServices(
  base: Foundation,
  surroundings: Surroundings,
  onClaim: (event: ClaimEvent) => void,
): Services {
  const { host, dial, holders = [] } = surroundings;
  const settings = new Settings(base);
  const clockSteps = new ClockSteps(base);
  const streams = new Streams(base, settings, clockSteps);
  const threads = new Threads(base, host);
  const scopeRule = new ScopeRule(settings, (): boolean => link.config !== null);
  const mailbox = new Mailbox(base, threads);
  const inbox = new Inbox(base, threads, mailbox);
  const courier = host && new Courier(base, host, threads, mailbox, inbox);
  const hostWatch = host && new HostWatch(base, threads);
  const position = new Position(base);
  const shared = new SharedView(base, position);
  const claims = new LocalClaims(base, shared, clockSteps);
  threads.changed.on(({ thread }) => claims.evictIfEnded(thread));
  const link = new Link(base, dial, position);
  const membership = new Membership(threads, link, shared);
  const crossedMail = new CrossedMail(base, mailbox, threads, link, position);
  const sharedScope = new SharedScope({ base, link, position, membership, shared, claims });
  const work = new Work(
    base,
    { claims, streams, mailbox, link, threads, shared },
    (): Services => services,
  );
  const conversations = new Conversations({ ...base, threads, claims, shared, sharedScope, work });
  const wakes = new Wakes(base, threads, conversations, mailbox);
  const watchers = new Sleepers(base.clock);
  const keys = new Keys(base);

  const closable: ({ close(): void } | undefined)[] = [
    link,
    work,
    crossedMail,
    claims,
    shared,
    courier,
    hostWatch,
    inbox,
    conversations,
    wakes,
    watchers,
    keys,
    streams,
  ];
  const services: Services = {
    ...base,
    ...surroundings,
    settings,
    streams,
    threads,
    mailbox,
    inbox,
    courier,
    hostWatch,
    position,
    shared,
    claims,
    watchers,
    keys,
    firstAnswers: new FirstAnswers(base),
    link,
    membership,
    crossing: new Crossing(base, mailbox, membership),
    scopeRule,
    localScope: new LocalScope(claims, shared),
    sharedScope,
    conversations,
    wakes,
    work,
    close(): void {
      for (const part of closable) part?.close();
    },
  };

  claims.changed.first((event) => tellOwner(services, event, false));
  shared.own.changed.first((event) => tellOwner(services, event, true));
  recordChanges(services);
  claims.changed.on((event) => {
    wakeWatchers(watchers, event);
    // A task has a history of its own, and there may be millions.
    if (event.type === "ended" && !work.board.projects.leasedAs(event.holding.key))
      recordEnd(base, event, false);
  });
  shared.own.changed.on((event) => {
    wakeWatchers(watchers, event);
    if (event.type === "ended" && event.cause === "expired") recordEnd(base, event, true);
  });
  if (host) threads.recordHost(host.id);
  closable.push(forgetHoldThreads(services));
  overruleLocalClaims(services);
  for (const list of holders) listHolders(services, list);
  claims.changed.on(onClaim);
  shared.own.changed.on(onClaim);
  settleRestore(services);
  claims.start();
  link.start(new RelayFollower({ base, position, shared, threads, mailbox, crossedMail }));
  conversations.start();
  return services;
}
