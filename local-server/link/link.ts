import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { assert, BusError } from "../../packages/base/core/index.ts";
import {
  type CloseReason,
  type LinkOp,
  type RelayState,
  type ReplyTo,
  type RequestOf,
  readToken,
} from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { Checkpoint } from "./checkpoint.ts";
import { Connection, type Introduction } from "./connection.ts";
import type { Dial } from "./dial.ts";
import { failureOf, namingRoute } from "./failure.ts";
import { type LinkFeature, Receiver } from "./receiver.ts";
import { Reconnector, WAIT_MS } from "./reconnector.ts";
import { RELAY_CONFIG, type RelayConfig, relayConfig } from "./relay-config.ts";
import { HomeSecrets } from "./secrets.ts";

/** `connect` waits for this long, and for one more try at each URL. */
const CONNECT_WAIT_MS = 6_000;

/** This server's way to its relay. What crosses it is the business of the features. */
export class Link {
  readonly changed = new Emitter<RelayState>();
  /** This home is about to ask for its name by force, so it may have been at a copy of the relay. */
  readonly takingOver = new Emitter<void>();
  readonly checkpoint: Checkpoint;
  readonly secrets: HomeSecrets;
  state: RelayState;
  config: RelayConfig | null;
  private reconnector: Reconnector | undefined;
  private running: { dial: Dial; features: LinkFeature[] } | undefined;
  /** How many connections have been up, and then lost. */
  private losses = 0;
  /** The settings that `connect` is trying. */
  private trial: { config: RelayConfig; takeOver: boolean } | undefined;

  constructor(private readonly base: Foundation) {
    this.checkpoint = new Checkpoint(base);
    this.secrets = new HomeSecrets(base);
    this.config = base.store.readMeta(RELAY_CONFIG, z.nullable(relayConfig)) ?? null;
    this.state = this.config ? "down" : "off";
  }

  get server(): string | null {
    return this.checkpoint.server;
  }

  /** The connection, if it may take requests. */
  get up(): Connection | undefined {
    return this.reconnector?.up;
  }

  get url(): string | null {
    return this.reconnector?.url || (this.config?.urls[0] ?? null);
  }

  get trouble(): CloseReason | undefined {
    return this.reconnector?.trouble;
  }

  addressOf(thread: string): string {
    return `${thread}@${this.server}`;
  }

  /** Each stage of a connection reaches the features in this order. */
  start(dial: Dial, features: LinkFeature[]): void {
    this.running = { dial, features };
    this.secrets.start();
    this.use(this.config);
  }

  close(): void {
    this.running = undefined;
    this.hangUp("this server is stopping");
  }

  requireConfigured(): void {
    if (this.config) return;
    throw new BusError(
      "no_relay",
      "no relay is configured. Connect to one with: bus connect INVITE",
    );
  }

  /**
   * The connection, after a short wait if there is none. A call that `isPatient` also waits for a
   * failover, for as long as it has time. Throws why there is still none.
   */
  async ready({ isPatient = true } = {}): Promise<Connection> {
    this.requireConfigured();
    if (!this.up) await this.reconnector?.waitForCall(isPatient);
    if (this.up) return this.up;
    this.requireConfigured();
    throw this.failure();
  }

  /**
   * Runs `ask`, and once more if its connection was lost and the same store is soon back. It must be
   * sound to repeat after reconciling, whether or not the relay had carried it out.
   */
  repeating<T>(ask: () => Promise<T>): Promise<T> {
    const { losses, reconnector } = this;
    const { store } = this.checkpoint;
    return ask().catch(async (error: unknown) => {
      const isCutShort = error instanceof BusError && error.code === "unavailable";
      if (!isCutShort || this.losses === losses || !reconnector?.hasTime) throw error;
      await reconnector.waitForCall(true);
      if (!reconnector.up || this.checkpoint.store !== store) throw error;
      // A refusal now would say that nothing was done, which the first try may have made untrue.
      return ask().catch((second: unknown) => {
        throw second instanceof BusError ? error : second;
      });
    });
  }

  /** The repeat of a change that was stored here first, and which reconciling has passed on since. */
  async afterReconciling<T>(answer: T): Promise<T> {
    await (await this.ready()).request({ op: "ping" });
    return answer;
  }

  /** For a request that changes nothing. */
  read<Op extends LinkOp>(request: RequestOf<Op> & { op: Op }): Promise<ReplyTo<Op>> {
    return this.repeating(async () => (await this.ready()).request<Op>(request));
  }

  /** This server has just started, and will soon know what is shared, or that the relay is away. */
  get hasYetToHear(): boolean {
    return !!this.config && !this.up && !this.trouble;
  }

  /** Why there is no connection. */
  failure(): BusError {
    const reason = this.trouble ?? { cause: "unavailable", message: "it does not answer" };
    return failureOf(reason, this.url ?? "");
  }

  /** Uses `config` from now on, whether or not its relay answers. */
  adopt(config: RelayConfig | null): void {
    this.base.store.writeMeta(RELAY_CONFIG, config);
    this.use(config);
    if (config) return;
    for (const feature of this.running?.features ?? []) feature.onDisconnect?.();
    this.checkpoint.server = null;
    this.checkpoint.save();
  }

  /**
   * Uses `config` only if its relay accepts it. Otherwise the old one stays. A new token for the
   * same name is a rotation: the connection lasts, and the relay then refuses older tokens. An
   * invite is exchanged for a token, and refused from then on in the same way.
   */
  async tryAdopting(config: RelayConfig, takeOver: boolean): Promise<void> {
    if (this.trial) {
      throw new BusError("conflict", "another connect is under way. Try again when it has ended");
    }
    const { config: old, up, url } = this;
    const { token, urls, ca, environment } = config;
    const isInvite = readToken(token)?.use === "once";
    const rotates = !isInvite && old !== null && readToken(token)?.server === this.server;
    const isSameRoute = ca === old?.ca && isDeepStrictEqual(environment, old.environment);
    this.trial = { config, takeOver };
    try {
      if (takeOver) this.takingOver.emit();
      if (rotates && up && isSameRoute && urls.includes(url ?? "")) {
        await this.rotate(up, token, false);
        this.requireStill(old);
        this.config = config;
      } else await this.reconnectWith(config, isInvite);
      const adopted = this.config ?? config;
      this.base.store.writeMeta(RELAY_CONFIG, adopted);
      if (!rotates && !isInvite) return;
      // Only once the new token is on disk, or a crash would leave this server with none.
      await this.base.store.durable();
      await this.rotate(await this.ready(), adopted.token, true);
    } finally {
      this.trial = undefined;
    }
  }

  private async rotate(connection: Connection, token: string, retireOlder: boolean): Promise<void> {
    await connection.request({ op: "rotate", token, retireOlder }).catch((error: unknown) => {
      if (!(error instanceof BusError) || error.code !== "unauthorized") throw error;
      throw failureOf({ cause: "token", message: error.message }, this.url ?? "");
    });
  }

  /** The relay asks again until it has seen a new token, so this may give up at any point. */
  private async renew(connection: Connection): Promise<void> {
    const { config } = this;
    if (!config || this.trial) return;
    const renewed = await withNewToken(config, connection);
    if (this.config !== config || this.trial || this.up !== connection) return;
    this.base.store.writeMeta(RELAY_CONFIG, renewed);
    this.config = renewed;
    await this.base.store.durable();
    await this.rotate(connection, renewed.token, false);
  }

  private async reconnectWith(config: RelayConfig, isInvite: boolean): Promise<void> {
    const old = this.config;
    this.use(config);
    try {
      await this.reconnector?.roundEnds(CONNECT_WAIT_MS + WAIT_MS * config.urls.length);
      this.requireStill(config);
      if (!this.up) throw this.failure();
      const lasting = isInvite ? await withNewToken(config, this.up) : config;
      this.requireStill(config);
      this.config = lasting;
    } catch (error) {
      if (this.config === config) this.use(old);
      throw error;
    }
  }

  private requireStill(config: RelayConfig): void {
    if (this.config !== config) {
      throw new BusError("conflict", "the relay's settings were changed meanwhile");
    }
  }

  private use(config: RelayConfig | null): void {
    const staysUp = this.up && JSON.stringify(config) === JSON.stringify(this.config);
    if (!staysUp) this.hangUp("this server's relay was changed");
    this.config = config;
    if (staysUp) return;
    this.become(config ? "down" : "off");
    if (!config || !this.running) return;
    this.reconnector = new Reconnector({
      clock: this.base.clock,
      dial: this.running.dial,
      network: config,
      reached: () => {
        const { past, batch } = this.checkpoint;
        return past ? { term: past.term, batch } : undefined;
      },
      urls: () => this.urlsToTry(),
      open: (url) => this.open(url),
      became: (state) => this.become(state),
    });
    this.reconnector.startRound();
  }

  /** Only the pin makes it safe to try a URL that the user has not given. */
  private urlsToTry(): string[] {
    const { urls = [], pinned } = this.config ?? {};
    const standbys = pinned ? this.checkpoint.standbysOf(urls) : [];
    return [...new Set([...urls, ...standbys.filter((url) => url.startsWith("wss:"))])];
  }

  private hangUp(message: string): void {
    const { reconnector } = this;
    this.reconnector = undefined;
    reconnector?.close(message);
  }

  private open(url: string): Connection {
    const { base, checkpoint, secrets, config, running, reconnector } = this;
    assert(config && running && reconnector, "only a running link with a relay connects");
    const { dial, features } = running;
    const receiver = new Receiver({ base, checkpoint, secrets, features }, config.urls);
    const failed = (error: unknown): unknown => error instanceof BusError || base.store.fail(error);
    const lookForSuccessor = (): void => {
      if (connection.phase !== "up" || !connection.supports("failover")) return;
      reconnector.lookForSuccessor();
    };
    const connection: Connection = new Connection({
      dial,
      url,
      network: config,
      clock: base.clock,
      hello: () => this.introduce(config, features),
      framed: (stamp) => receiver.framed(stamp, connection),
      pushed: (item) => {
        if (item.type === "renew") return void this.renew(connection).catch(failed);
        if (item.type === "standbys") return checkpoint.noteStandbys(item.urls, url);
        receiver.pushed(item, connection);
        if (item.type === "synced") reconnector.connected();
      },
      overdue: lookForSuccessor,
      ended: (reason, dueAt) => {
        if (this.reconnector !== reconnector) return;
        if (connection.phase === "up" && reason.cause === "unavailable") this.losses++;
        lookForSuccessor();
        reconnector.lost(namingRoute(reason, url, config), dueAt);
        // The refusal of a token on trial says nothing about this server.
        if (this.trial) return;
        for (const feature of features) feature.onClose?.(reason);
        if (reason.spentSecret) secrets.drop(reason.spentSecret);
      },
      broke: (error) => base.store.fail(error),
    });
    return connection;
  }

  private introduce(config: RelayConfig, features: LinkFeature[]): Introduction {
    const { store, batch, token, past } = this.checkpoint;
    const seen: Introduction["seen"] = { store, batch, token, number: 0 };
    if (past) seen.past = { term: past.term, formerStores: past.formerStores };
    for (const feature of features) Object.assign(seen, feature.seen?.());
    const takeOver = this.trial?.config === config && this.trial.takeOver;
    const { home, all: secrets } = this.secrets;
    const name = readToken(config.token)?.server ?? "";
    const [key] = features.flatMap((feature) => feature.publicKey?.(name) ?? []);
    return { token: config.token, home, key, secrets, takeOver, seen };
  }

  private become(state: RelayState): void {
    if (state === this.state) return;
    this.state = state;
    this.checkpoint.relayClock.connected = state === "connected";
    const why = this.trouble?.message;
    this.base.log.info({ state, url: this.url, why }, "link to the relay changed");
    this.changed.emit(state);
  }
}

async function withNewToken(config: RelayConfig, connection: Connection): Promise<RelayConfig> {
  const { token, ca } = await connection.request({ op: "renew", pinned: config.pinned ?? false });
  return { ...config, token, ca: ca ?? config.ca };
}
