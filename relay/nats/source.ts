import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { credsAuthenticator, type NodeConnectionOptions } from "@nats-io/transport-node";
import type { Log } from "../../packages/base/system/index.ts";
import { type EmbeddedNats, startEmbeddedNats } from "../nats-server/index.ts";
import { hostOf, type NatsAccess } from "./access.ts";
import { connectNats, type NatsBackend } from "./backend.ts";
import { cautionsAbout } from "./requirements.ts";

/** The NATS of one relay: an outside cluster, or else a server of its own, started when needed. */
export class NatsSource {
  private embedded: EmbeddedNats | undefined;
  private readonly cautioned = new Set<string>();

  /** Without `outside`, the caller holds the lock on `dataDir`. */
  constructor(
    private readonly dataDir: string,
    private readonly outside: NatsAccess | undefined,
    private readonly log: Log,
  ) {}

  /** Undefined while the relay's own server is not running. */
  get access(): NatsAccess | undefined {
    return this.outside ?? (this.embedded && accessTo(this.embedded));
  }

  /**
   * A relay connects again only after trouble. Its own server is then started afresh, because after
   * one failed write, as on a full disk, NATS takes no more until it is restarted.
   */
  async connect(): Promise<NatsBackend> {
    await this.stop();
    const access = this.access ?? accessTo(await this.startEmbedded());
    const backend = await connectNats(connectionOptions(access), access.replicas, this.log);
    for (const caution of this.outside ? cautionsAbout(backend.server, access.replicas) : []) {
      if (!this.cautioned.has(caution)) this.log.warn({}, caution);
      this.cautioned.add(caution);
    }
    return backend;
  }

  async stop(): Promise<void> {
    const { embedded } = this;
    this.embedded = undefined;
    await embedded?.stop();
  }

  private async startEmbedded(): Promise<EmbeddedNats> {
    const { dataDir, log } = this;
    const embedded = await startEmbeddedNats({ dataDir, progress: (line) => log.info({}, line) });
    this.embedded = embedded;
    embedded.exited.then((why) => {
      if (this.embedded !== embedded) return;
      this.embedded = undefined;
      log.error({ why }, "nats-server exited, and will be started again");
    });
    return embedded;
  }
}

function accessTo({ url, token }: EmbeddedNats): NatsAccess {
  return { servers: [url], token, replicas: 1 };
}

function connectionOptions(access: NatsAccess): NodeConnectionOptions {
  const { servers, token, user, pass, creds, tls } = access;
  // The client would check a node that is named by its IP address against "localhost".
  const namesSomeNode = (_host: string, certificate: PeerCertificate): Error | undefined => {
    const faults = servers.map((server) => checkServerIdentity(hostOf(server), certificate));
    return faults.includes(undefined) ? undefined : faults[0];
  };
  const secure = tls && { ...tls, checkServerIdentity: namesSomeNode };
  const authenticator = creds === undefined ? undefined : credsAuthenticator(Buffer.from(creds));
  return { servers, token, user, pass, authenticator, tls: secure };
}
