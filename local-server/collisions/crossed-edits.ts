import * as z from "zod";
import { attempt, serverOf } from "../../packages/base/core/index.ts";
import { type SealedEdits, threadName } from "../../packages/base/protocol/index.ts";
import { Alarm, ignore } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { Sealer } from "../crossed-mail/index.ts";
import type { Link, LinkFeature } from "../link/index.ts";
import type { PeerList } from "../peers/index.ts";
import type { Collisions } from "./collisions.ts";
import type { Edit, RecentEdits } from "./recent-edits.ts";

const GATHER_MS = 50;
/** Each takes under 200 characters, which keeps a box within the link's limit. */
const EDITS_PER_BOX = 200;
const PURPOSE = "edits";

const content = z.object({
  edits: z.array(z.object({ thread: threadName, digest: z.string() })).max(EDITS_PER_BOX),
  /** An answer gets no answer. */
  isAnswer: z.boolean(),
});

interface Needs extends Foundation {
  threads: Threads;
  link: Link;
  peers: PeerList;
  sealer: Sealer;
  recentEdits: RecentEdits;
  collisions: Collisions;
}

/**
 * Finds collisions between the joined threads of two servers. Each tells the other of its edits, and
 * answers with those of its own that match. Neither keeps the other's, and the relay keeps nothing:
 * whoever has been away, or has just joined, tells of all its recent edits again.
 */
export class CrossedEdits implements LinkFeature {
  private readonly unsent = new Set<Edit>();
  private readonly alarm: Alarm;

  constructor(private readonly needs: Needs) {
    const { clock, recentEdits, threads, peers } = needs;
    this.alarm = new Alarm(clock, () => this.flush());
    recentEdits.noted.on((edit) => this.announce([edit]));
    threads.changed.on(({ thread: { name, description }, before }) => {
      if (description === null || before?.description) return;
      this.announce(recentEdits.all().filter(({ thread }) => thread === name));
    });
    // Two that join at once may each have announced before it heard of the other.
    peers.changed.on((news) => {
      if (news?.peer && !news.before) this.send(serverOf(news.address), recentEdits.all(), false);
    });
  }

  reconcile(): void {
    this.announce(this.needs.recentEdits.all());
  }

  onEdits({ server, box }: SealedEdits): void {
    const { sealer, recentEdits, collisions, threads } = this.needs;
    const opened = attempt(() =>
      content.parse(JSON.parse(sealer.openFrom(server, PURPOSE, box) ?? "")),
    );
    if (!opened) return;
    const matches = new Set<Edit>();
    for (const { thread, digest } of opened.edits) {
      for (const own of recentEdits.ofFile(digest).filter((one) => threads.isJoined(one.thread))) {
        collisions.add(own, `${thread}@${server}`);
        matches.add(own);
      }
    }
    if (!opened.isAnswer) this.send(server, [...matches], true);
  }

  close(): void {
    this.alarm.stop();
  }

  private announce(edits: Edit[]): void {
    for (const edit of edits) this.unsent.add(edit);
    if (edits.length > 0) this.alarm.within(GATHER_MS);
  }

  private flush(): void {
    const edits = [...this.unsent];
    this.unsent.clear();
    const atWork = this.needs.peers.rows(null).filter(({ activity }) => activity !== "gone");
    for (const server of new Set(atWork.map((peer) => peer.server)))
      this.send(server, edits, false);
  }

  private send(server: string, all: Edit[], isAnswer: boolean): void {
    const { link, threads, sealer } = this.needs;
    if (!link.up?.supports("edits") || server === link.server) return;
    const edits = all
      .filter(({ thread }) => threads.isJoined(thread) && threads.isAtWork(thread))
      .map(({ thread, digest }) => ({ thread, digest }));
    while (edits.length > 0) {
      const text = JSON.stringify({ edits: edits.splice(0, EDITS_PER_BOX), isAnswer });
      const box = sealer.sealFor(server, PURPOSE, text);
      if (box) link.up.request({ op: "edits", server, box }).catch(ignore);
    }
  }
}
