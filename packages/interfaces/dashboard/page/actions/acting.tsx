import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useEffect, useLayoutEffect, useState } from "preact/hooks";
import { oneLine } from "../../../../base/core/index.ts";
import { ignore } from "../../../../base/system/index.ts";
import { ask } from "../api.ts";
import { CurrentPulse } from "../live.ts";
import { Who } from "../parts/links.tsx";
import { ActionDialog, type PageAction } from "./dialog.tsx";

const OUTCOME_MS = 6_000;

interface Actor {
  thread: string;
  begin(action: PageAction): void;
}

/** Null while the dashboard is read-only. */
const CurrentActor = createContext<Actor | null>(null);

/** The dialog belongs to the page and not to a row, so what is typed outlasts any change of a list. */
export function Acting({ children }: { children: ComponentChildren }): VNode {
  const [actor, setActor] = useState<Actor | null>(null);
  const [action, begin] = useState<PageAction | null>(null);
  const [outcome, setOutcome] = useState("");
  const isLive = useContext(CurrentPulse).state === "live";
  useLayoutEffect(() => {
    if (!isLive || actor) return;
    ask<string | null>("actor", {}).then((thread) => thread && setActor({ thread, begin }), ignore);
  }, [isLive, actor]);
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(""), OUTCOME_MS);
    return (): void => clearTimeout(timer);
  }, [outcome]);
  const end = (said: string): void => {
    begin(null);
    setOutcome(said);
  };
  return (
    <CurrentActor.Provider value={actor}>
      {children}
      {actor && action && <ActionDialog action={action} thread={actor.thread} end={end} />}
      <p class="outcome" aria-live="polite">
        {outcome && <span>{oneLine(outcome)}</span>}
      </p>
    </CurrentActor.Provider>
  );
}

export function useMayAct(): boolean {
  return useContext(CurrentActor) !== null;
}

export function ActingAs(): VNode | null {
  const actor = useContext(CurrentActor);
  return (
    actor && (
      <span class="acting dim">
        as <Who address={actor.thread} />
      </span>
    )
  );
}

interface ButtonProps {
  action: PageAction;
  isPrimary?: boolean | undefined;
}

/** Begins an action. A read-only dashboard has no buttons. */
export function ActionButton({ action, isPrimary }: ButtonProps): VNode | null {
  const actor = useContext(CurrentActor);
  const tone = action.isHarsh ? "danger" : isPrimary ? "primary" : undefined;
  return (
    actor && (
      <button type="button" class={tone} onClick={(): void => actor.begin(action)}>
        {action.verb}
      </button>
    )
  );
}
