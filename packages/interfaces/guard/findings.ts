import { attempt, BusError } from "../../base/core/index.ts";
import type { Claimed, Edits, GuardedAction } from "../../base/protocol/index.ts";
import { parseArgv } from "../cli/index.ts";
import { type Action, actionOf } from "./actions.ts";
import { type FileChanges, fileChangesOf } from "./file-changes.ts";
import { GitState, gitCallOf } from "./git.ts";
import { gitChangesOf } from "./git-changes.ts";
import { mergedBy } from "./pull-requests.ts";
import { absolute, type Shell } from "./shell.ts";
import type { Effects } from "./tools.ts";
import type { Word } from "./words.ts";

/** Of guarded actions, claims and variables with guarded text. Each is carried past all that follow. */
const MOST_COUNTED = 200;

/**
 * What the commands of one line do, in the order in which they would run. Each comes with `held`:
 * the claims that the line must have taken for that command to run at all.
 */
export class Findings {
  /** To name a PR may take a call of `gh`, which waits until all the line has been read. */
  private readonly actions: (() => Promise<GuardedAction[]>)[] = [];
  /** One list for all the files that are changed in one way, under the same claims. */
  private readonly edits = new Map<string, Edits>();
  private readonly git = new GitState();
  /** The claims that the line has taken since it last released one. */
  private readonly taken = new Set<Claimed>();
  private readonly released: string[] = [];
  /** After a claim is forced from its holder, none that the line takes counts. */
  private forced = false;
  private counted = 0;

  async effects(): Promise<Effects> {
    const actions = await Promise.all(this.actions.map((resolve) => resolve()));
    for (const list of this.edits.values()) list.paths = [...new Set(list.paths)];
    return { actions: actions.flat(), edits: [...this.edits.values()] };
  }

  count(more: number): void {
    this.counted += more;
    if (this.counted <= MOST_COUNTED) return;
    throw new BusError(
      "limit",
      `it has over ${MOST_COUNTED} merges, claims and the like. Split it`,
    );
  }

  /** Returns what the caller holds if that call succeeds or, for a `hold`, while its command runs. */
  addBusCall(argv: string[], { cwd, otherBus }: Shell): Claimed[] {
    const claims = claimsIn(argv, cwd);
    this.count(claims.length);
    const own = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
    this.forced ||= own.some((text) => /^--force\b|"force"\s*:\s*true/.test(text));
    if (argv[0] === "release") {
      this.released.push(...claims.map(({ resource }) => resource));
      if (claims.length > 0) this.taken.clear();
    } else if (!otherBus && !this.forced) for (const claim of claims) this.taken.add(claim);
    return claims.filter((claim) => this.taken.has(claim));
  }

  /** Returns whether it is a guarded call of gh, curl or bb. */
  addCommand(words: Word[], shell: Shell, held: Claimed[]): boolean {
    const git = gitCallOf(words, shell.cwd);
    const action = actionOf(words, shell);
    this.count(action || git?.verb === "push" ? 1 : 0);
    if (action) this.addAction(action, shell, held);
    for (const branch of git?.verb === "push" ? this.git.pushedBy(git, shell.cwdIsSure) : []) {
      this.addAction(["push", branch], shell, held);
    }
    if (shell.watchesFiles && !(git && this.git.popsOwnStash(git))) {
      const changes = git ? gitChangesOf(git, shell) : fileChangesOf(words, shell);
      this.addChanges(changes, (git ?? shell).cwd, held);
    }
    this.git.follow(words, shell.cwd, git);
    return action !== undefined;
  }

  addChanges(changes: FileChanges, cwd: string | null, held: Claimed[]): void {
    const claimed = held.filter((claim) => this.taken.has(claim));
    for (const change of ["write", "replace", "reset"] as const) {
      if (!changes[change]) continue;
      const key = JSON.stringify([change, claimed]);
      const list = this.edits.get(key) ?? { change, claimed, paths: [] };
      for (const typed of changes[change]) {
        const path = absolute(typed, cwd);
        if (path !== undefined && !/^\/dev\/(?!shm\/)/.test(path)) list.paths.push(path);
      }
      if (list.paths.length > 0) this.edits.set(key, list);
    }
  }

  private addAction([verb, target]: Action, { cwd, cwdIsSure }: Shell, held: Claimed[]): void {
    const claimed = held.filter((claim) => this.taken.has(claim));
    const facts = { verb, claimed, released: [...this.released], forced: this.forced };
    const checkout = { cwd: cwdIsSure ? cwd : null, prMayDiffer: this.git.prMayDiffer };
    this.actions.push(async () => {
      const names =
        typeof target === "string" ? [target] : await mergedBy({ ...target, ...checkout });
      return names.map((resource) => ({ resource, ...facts }));
    });
  }
}

/** The claims that a call of `bus` takes, checks or releases. It is read as `bus` itself would. */
function claimsIn(argv: string[], cwd: string | null): Claimed[] {
  const isOnClaims = /^(?:claim|check|hold|release)$/.test(argv[0] ?? "");
  const call = isOnClaims && attempt(() => parseArgv(argv, "bus"));
  // Another's token says nothing of what the caller holds.
  if (!call || "help" in call || "token" in call.input) return [];
  const { resource = [], resources = [], local } = call.input;
  // Without a flag, a claim is shared wherever it has to be, but a check passes on a local one too.
  const shared = call.input.shared === true || (argv[0] !== "check" && !local);
  return [resource, resources].flat().map((one) => ({ resource: String(one), shared, cwd }));
}
