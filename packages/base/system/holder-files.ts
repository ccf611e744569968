import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../core/index.ts";

/** The kinds of claim that stop others, and that nobody needs to have. */
export type HeldKind = "path" | "branch";

/** A thread that holds claims of one kind, and when the last of them ends. */
export interface Holder {
  thread: string;
  conversation: string | undefined;
  until: number;
}

/**
 * A directory of the home, with a file for each thread that holds claims of one kind. The hooks read
 * it to know whether they can do without the local server, which alone writes it.
 */
export class HolderFiles {
  private readonly directory: string;

  constructor(
    private readonly home: string,
    readonly kind: HeldKind,
  ) {
    this.directory = join(home, `${kind}-holders`);
  }

  /** Whether anyone may hold one. Of a store that no server has listed yet, that is unknown. */
  any(): boolean {
    const names = this.names();
    if (names) return names.length > 0;
    return attempt(() => statSync(join(this.home, "bus.db")).isFile()) ?? false;
  }

  /** Whether every holder is known, and passes `test`. */
  every(test: (holder: Holder) => boolean): boolean {
    const passes = (name: string): boolean | undefined =>
      attempt(() => test(JSON.parse(readFileSync(join(this.directory, name), "utf8"))));
    return this.names()?.every(passes) ?? !this.any();
  }

  write(name: string, holder: Holder): void {
    writeFileSync(join(this.directory, name), JSON.stringify(holder));
  }

  remove(name: string): void {
    rmSync(join(this.directory, name), { force: true });
  }

  /** Makes the directory if need be, and returns the files that it has. */
  open(): string[] {
    mkdirSync(this.directory, { recursive: true });
    return readdirSync(this.directory);
  }

  private names(): string[] | undefined {
    return attempt(() => readdirSync(this.directory));
  }
}
