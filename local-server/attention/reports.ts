import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import {
  type ReportedFinding,
  reportedFinding,
  type ServerFacts,
} from "../../packages/base/core/attention/index.ts";
import { type PublicChange, serverReport } from "../../packages/base/protocol/index.ts";
import { Emitter, ignore } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Connection, Link, LinkFeature } from "../link/index.ts";
import { Table } from "../store/index.ts";

const row = serverReport.extend({ server: z.string(), findings: z.array(reportedFinding) });

/** Tells the relay what needs a person here, and keeps a copy of what it says of the other servers. */
export class Reports implements LinkFeature {
  readonly changed = new Emitter<void>();
  private readonly table: Table<ServerFacts>;
  /** Undefined until the first review. */
  private own: ReportedFinding[] | undefined;
  /** What the relay was last sent, or had when this connection began. */
  private told: unknown = [];

  constructor(
    { store }: Foundation,
    private readonly link: Link,
  ) {
    this.table = new Table(store, "server_reports", row, ["server"]);
  }

  ofOthers(): ServerFacts[] {
    return this.table.values();
  }

  isOffline(server: string): boolean {
    return Boolean(this.table.get(server)?.offline);
  }

  publish(findings: ReportedFinding[]): void {
    this.own = findings;
    if (this.link.up) this.tell(this.link.up);
  }

  reconcile(connection: Connection, atRelay: PublicChange[]): void {
    this.onDisconnect();
    this.told = [];
    for (const change of atRelay) {
      if (change.table !== "report") continue;
      if (change.id === this.link.server) this.told = change.value?.findings;
      this.onChange(change);
    }
    this.tell(connection);
  }

  onChange(change: PublicChange): void {
    if (change.table !== "report" || change.id === this.link.server) return;
    const { id: server, value } = change;
    if (value) {
      // A newer server may report a kind that this one lacks.
      const findings = value.findings.flatMap((one) => reportedFinding.safeParse(one).data ?? []);
      const { relayClock } = this.link.checkpoint;
      const offline = value.offline && {
        ...value.offline,
        since: value.offline.since - relayClock.offset(),
      };
      this.table.set({ server, findings, offline });
    } else this.table.delete(server);
    this.changed.emit();
  }

  onDisconnect(): void {
    this.table.clear();
    this.changed.emit();
  }

  private tell(connection: Connection): void {
    const { own: findings } = this;
    if (!findings || isDeepStrictEqual(findings, this.told) || !connection.supports("attention"))
      return;
    this.told = findings;
    connection.request({ op: "report", findings }).catch(ignore);
  }
}
