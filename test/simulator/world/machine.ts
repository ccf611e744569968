import type { Message } from "../../../local-server/messages/rows.ts";
import { LocalServer, type ServerOptions } from "../../../local-server/server.ts";
import { attempt } from "../../../packages/base/core/index.ts";
import type { Handover } from "../../../packages/base/protocol/answer.ts";
import type { CallRecord, Input, Spell } from "../history.ts";
import { CLONE, inClone, inRepository } from "./clone.ts";
import type { Cluster } from "./cluster.ts";
import { DISK_FULL, Disk } from "./disk.ts";
import { Uplink } from "./network.ts";
import { Process, type Skew } from "./process.ts";

/** A server that comes back tells its threads what fell due within this long. */
const CATCH_UP_MS = 20;
/** It comes back by itself this long after a failed commit. */
const RESTART_MS = 1_010;
/** What the threads write, as JSON has it, or JSON within JSON. */
const MESSAGE_TEXT = /(?:ask|evidence|answer|done)\\?":\\?"m\d/;
const build = { rev: null, dirty: false, sourceDir: "", loadedAt: "", why: null };

/** A computer that runs the real local server, and records what its threads ask and hear. */
export class Machine {
  /** The name in its token, which a twin shares. */
  server: string;
  readonly isJob: boolean = false;
  readonly skew: Skew = { offsetMs: 0, rate: 1 };
  readonly disk = Disk.take();
  readonly uplink: Uplink;
  /** Whether its home began as a copy of another's. */
  isCopy = false;
  /** The public keys that it has lost. */
  readonly formerKeys: string[] = [];
  /** While it is pointed at a rehearsal, its threads rest. */
  isAway = false;
  /** Runs once, when the next call has been answered. */
  afterAnswer: (() => void) | undefined;
  process!: Process;
  program!: LocalServer;
  private lastMessage = 0;
  private boot = { at: 0 };
  private setBack = false;
  private outage: Spell | undefined;
  private readonly unanswered = new Set<() => void>();

  constructor(
    protected readonly cluster: Cluster,
    public name: string,
    server = name,
  ) {
    this.server = server;
    this.uplink = new Uplink(cluster.scheduler, cluster.reachable);
    this.uplink.overhear = (text) => {
      if (MESSAGE_TEXT.test(text) || text.includes("edited.ts"))
        cluster.history.leaks.push(`${name} sent ${text}`);
    };
    this.disk.committed = () => {
      this.recordMessages();
      this.recordTasks();
    };
  }

  /** Takes on the disk and the clock of `original`, which must be between commits. */
  copy(original: Machine) {
    const { history, scheduler } = this.cluster;
    this.isCopy = true;
    this.disk.copyFrom(original.disk);
    Object.assign(this.skew, original.skew);
    this.lastMessage = original.lastMessage;
    this.uplink.version = original.uplink.version;
    this.uplink.tamper = (text) => {
      if (text.includes('"welcome"')) {
        history.displaced.push({ machine: original, at: scheduler.instant(), byCopy: true });
      }
      return text;
    };
  }

  start() {
    if (this.process?.alive) return;
    const { cluster, name, disk } = this;
    disk.failures = 0;
    // A process that is killed between two of its promises runs the rest of them.
    disk.loseUncommitted();
    this.process = new Process(cluster.scheduler, this.skew, this.boot);
    this.program = this.serve({
      db: disk.db,
      clock: this.process.clock,
      log: cluster.logFor(name, ({ why }, level) => level === "error" && why !== DISK_FULL),
      identity: { home: name, version: "simulated", build },
      dial: this.uplink.dialFor(this.process),
    });
    this.program.dropped.on(() => {
      this.goOut(true);
      this.comeBack(RESTART_MS);
    });
    this.comeBack();
  }

  crash(how: "killed" | "vanished" = "killed") {
    this.process.kill(how);
    if (how === "vanished") {
      this.boot = { at: this.cluster.scheduler.instant() };
      this.cluster.history.reboots.push({ machine: this, ...this.boot });
    }
    this.disk.loseUncommitted();
    this.goOut(true);
    for (const giveUp of this.unanswered) giveUp();
  }

  freeze() {
    if (!this.process.alive) return;
    this.process.freeze();
    this.goOut(false);
  }

  thaw() {
    if (!this.process.frozen) return;
    this.process.thaw();
    this.comeBack();
  }

  stepClock(ms: number) {
    const { history, scheduler } = this.cluster;
    this.skew.offsetMs += ms;
    this.setBack ||= ms < 0;
    if (this.setBack && this.outage) this.goOut(true);
    if (ms > 0) history.clockJumps.push({ machine: this, at: scheduler.instant() });
  }

  /**
   * Resolves when the call is answered, or when the server dies and so never will. The history has
   * `input`, and the server gets `typed`, which may leave out what goes without saying.
   */
  call(thread: string | null, op: string, input: Input = {}, typed = input) {
    const { history, scheduler } = this.cluster;
    const { process, program } = this;
    const start = scheduler.instant();
    const call: CallRecord = { machine: this, thread, op, input, start, end: Infinity };
    return new Promise<CallRecord & { handover?: Handover }>((resolve) => {
      if (!process.alive || (this.isAway && op !== "connect")) return resolve(call);
      history.calls.push(call);
      if (scheduler.trace) scheduler.note(this.name, `${thread} ${op} ${JSON.stringify(typed)}`);
      const finish = (more = {}) => {
        this.unanswered.delete(finish);
        resolve(Object.assign(call, { end: scheduler.instant() }, more));
        if (scheduler.trace) {
          scheduler.note(this.name, `${thread} ${op} -> ${JSON.stringify(call.answer)}`);
        }
      };
      this.unanswered.add(finish);
      const caller = {
        thread,
        program: "bus",
        files: this.isJob ? null : CLONE,
        signal: () => new AbortController().signal,
      };
      process.after(0, async () => {
        const outcome = await program.call(op, this.isJob ? typed : inClone(typed), caller);
        finish({ ...outcome, answer: inRepository(outcome.answer) });
        const { afterAnswer } = this;
        this.afterAnswer = undefined;
        afterAnswer?.();
      });
    });
  }

  /** As when a hook has reported an edit. There are no files here, so a name is its own digest. */
  edit(thread: string, file: string) {
    const { process, program, cluster, skew } = this;
    if (!process.alive || this.isAway) return;
    cluster.history.edits.push({ machine: this, thread, file, offsetMs: skew.offsetMs });
    cluster.scheduler.note(this.name, `${thread} edits ${file}`);
    process.after(0, () => attempt(() => program.services)?.recentEdits.note(thread, file, file));
  }

  /** The messages on its disk, after the one with `id`. */
  messages(id = 0) {
    const sql = "SELECT * FROM messages WHERE id > ? ORDER BY id";
    return this.disk.db.prepare<[number], Message>(sql).all(id);
  }

  protected serve(options: ServerOptions) {
    return new LocalServer(options);
  }

  private recordMessages() {
    const { history, scheduler } = this.cluster;
    for (const message of this.messages(this.lastMessage)) {
      const { id, sender, recipient, kind, fields } = message;
      this.lastMessage = id;
      history.stored.push({
        machine: this,
        at: scheduler.instant(),
        message: inRepository(message),
      });
      scheduler.note(this.name, `stored ${kind} from ${sender} to ${recipient} ${fields}`);
    }
  }

  private recordTasks() {
    const { history, scheduler } = this.cluster;
    if (this.name !== this.server) return;
    // A copy that is still being built has no row in `projects`.
    const sql =
      "SELECT title, result ->> '$' FROM tasks WHERE id >> 32 IN (SELECT id FROM projects)";
    for (const text of this.disk.db.prepare(sql).raw().all().flat().map(String)) {
      if (!history.copied.has(text)) history.copied.set(text, scheduler.now);
    }
  }

  /** After a restart only the wall clock says how long it took, so one that was set back misleads. */
  private goOut(restarts: boolean) {
    const { history, scheduler } = this.cluster;
    if (!this.outage) {
      this.outage = { machine: this, from: scheduler.now, until: Infinity };
      history.outages.push(this.outage);
    }
    if (restarts && this.setBack) history.outages.push({ ...this.outage });
  }

  private comeBack(afterMs = 0) {
    if (this.outage) this.outage.until = this.cluster.scheduler.now + afterMs + CATCH_UP_MS;
    this.outage = undefined;
  }
}
