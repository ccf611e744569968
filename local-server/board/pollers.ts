import { Sleepers } from "../../packages/base/system/index.ts";

/** Calls of `task next` that stay open, by project. */
export class Pollers extends Sleepers {
  wakes = 0;
  private readonly lastWake = new Map<string, number>();

  override wake(project: string): void {
    this.lastWake.set(project, ++this.wakes);
    super.wake(project);
  }

  /** Work may come up between a call's look and its sleep. `wakes` is as it was before the look. */
  wasWokenAfter(wakes: number, project: string): boolean {
    return (this.lastWake.get(project) ?? 0) > wakes;
  }
}
