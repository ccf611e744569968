import type { VNode } from "preact";
import {
  BUS_SENDER,
  formatAddress,
  oneLine,
  splitAddress,
  THREAD_PATTERN,
  threadOf,
} from "../../../../base/core/index.ts";
import { useOwnServer } from "../live.ts";
import { href } from "../route.ts";

// Users' text goes through `oneLine`, which spells out what could reorder or hide it.

/** Names that differ only in their last letter are this far apart on the colour wheel. */
const GOLDEN_ANGLE = 137;

/** A thread's colour follows from its name, so it is the same in every view, tab and server. */
export function hueOf(address: string): { "--angle": number } {
  const mix = (hash: number, letter: string): number => (hash * 37 + letter.charCodeAt(0)) >>> 0;
  return { "--angle": ([...threadOf(address)].reduce(mix, 0) * GOLDEN_ANGLE) % 360 };
}

export function Who({ address }: { address: string }): VNode {
  const { thread, server } = splitAddress(address);
  const ownServer = useOwnServer();
  const elsewhere = server === ownServer ? null : server;
  if (thread === BUS_SENDER || !THREAD_PATTERN.test(thread)) {
    return <span class="dim">{oneLine(address)}</span>;
  }
  return (
    <a
      class="who hue"
      style={hueOf(thread)}
      href={href("thread", formatAddress(thread, elsewhere))}
    >
      {thread}
      {elsewhere && <span class="dim">@{elsewhere}</span>}
    </a>
  );
}

interface RefProps {
  /** A resource's key. */
  name: string;
  shown?: string;
  /** Where it leads, if not to its task or its claim. */
  link?: string;
}

/** A resource, whole. A long path breaks after a slash. */
export function Ref({ name, shown = name, link }: RefProps): VNode {
  const [, task] = /^task:(.+)/.exec(name) ?? [];
  const steps = oneLine(shown).split(/(?<=\/)/);
  return (
    <a class="ref" href={link ?? (task ? href("task", task) : href("claim", name))}>
      {steps.flatMap((step) => [step, <wbr key={step} />])}
    </a>
  );
}
