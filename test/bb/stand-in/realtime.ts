import { z } from "zod";

type Listener = { event: string; callback(news: object): void };

const event = z.enum(["thread:changed", "realtime:connection"]);

/** The socket behind `sdk.subscribe`. It opens some time after the first call, and replays nothing. */
export class Realtime {
  readonly listeners = new Set<Listener>();
  private state = "disconnected";

  readonly subscribe = (listener: Listener) => {
    const opens = event.parse(listener.event) === "thread:changed" && !this.isWanted();
    this.listeners.add(listener);
    if (opens) setImmediate(() => this.setConnected(true));
    return () => {
      this.listeners.delete(listener);
      if (!this.isWanted()) this.setConnected(false);
    };
  };

  setConnected(connected: boolean) {
    this.state = connected && this.isWanted() ? "connected" : "disconnected";
    this.tell("realtime:connection", { state: this.state });
  }

  threadChanged(id: string, change: string) {
    if (this.state !== "connected") return;
    const news = { type: "changed", entity: "thread", id, changes: [change] };
    setImmediate(() => this.tell("thread:changed", news));
  }

  private isWanted() {
    return [...this.listeners].some(({ event }) => event === "thread:changed");
  }

  private tell(event: string, news: object) {
    for (const listener of this.listeners) if (listener.event === event) listener.callback(news);
  }
}
