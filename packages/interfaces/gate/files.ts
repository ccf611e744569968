import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Gate, ThreadEdits } from "../../../local-server/index.ts";
import { attempt, MINUTE } from "../../base/core/index.ts";
import { editedFiles, readPayload } from "../guard/index.ts";
import { GATE_DIRECTORY } from "./scripts.ts";

const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

/** The local server's end of the gate: the files that it shares with `scripts.ts`. */
export class GateFiles implements Gate {
  private readonly directory: string;
  /** A file for each quiet conversation, with the server's pid and the thread. */
  private readonly quiet: string;
  /** The input of each hook after an edit, as `THREAD.PID`. */
  private readonly edits: string;

  constructor(home: string) {
    this.directory = join(home, GATE_DIRECTORY);
    this.quiet = join(this.directory, "quiet");
    this.edits = join(this.directory, "edits");
  }

  open(): void {
    const all = dirname(this.directory);
    for (const name of attempt(() => readdirSync(all)) ?? []) {
      remove(name === basename(this.directory) ? this.quiet : join(all, name));
    }
    // On a full disk the hooks only lose time.
    for (const path of [this.quiet, this.edits]) {
      attempt(() => mkdirSync(path, { recursive: true, mode: 0o700 }));
    }
  }

  list(id: string, thread: string): void {
    attempt(() => writeFileSync(join(this.quiet, id), `${process.pid} ${thread}\n`));
  }

  unlist(id: string): void {
    remove(join(this.quiet, id));
  }

  takeEdits(): ThreadEdits[] {
    return (attempt(() => readdirSync(this.edits)) ?? []).flatMap((name) => {
      const file = join(this.edits, name);
      const payload = attempt(() => readPayload(readFileSync(file, "utf8")));
      // One that does not parse is still being written, unless its hook was killed.
      if (payload || attempt(() => statSync(file).mtimeMs < Date.now() - MINUTE)) remove(file);
      const paths = payload?.event === "PostToolUse" ? editedFiles(payload) : undefined;
      return paths ? { thread: name.replace(/\.\d+$/, ""), paths } : [];
    });
  }
}
