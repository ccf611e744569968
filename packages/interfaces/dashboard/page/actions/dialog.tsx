import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { oneLine } from "../../../../base/core/index.ts";
import { call, messageOf } from "../api.ts";
import { refresh } from "../live.ts";

/** What the reader typed, by the field's name. An empty field is left out. */
export type Typed = Record<string, string | undefined>;

export interface PageAction {
  /** On the button that begins it, and on the one that confirms it. */
  verb: string;
  title: string;
  /** It takes something from a thread. */
  isHarsh?: boolean;
  /** What will follow from it, and its fields. */
  form: ComponentChildren;
  /** Does it, and says what came of it. */
  run(typed: Typed, change: typeof call): Promise<string>;
}

function typedIn(form: HTMLFormElement): Typed {
  const typed: Typed = {};
  new FormData(form).forEach((value, name) => {
    typed[name] = String(value).trim() || undefined;
  });
  return typed;
}

/** Like `call`, but a second try after a lost answer does not make the change again. */
function callingOnce(): typeof call {
  // `randomUUID` is missing on a page without TLS.
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return (op, input) => call(op, { ...input, idempotency_key: `${id} ${op}` });
}

interface DialogProps {
  action: PageAction;
  thread: string;
  /** Gets what came of it, or nothing if the reader went back. */
  end(outcome: string): void;
}

export function ActionDialog({ action, thread, end }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [change] = useState(callingOnce);
  const [isBusy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState("");
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const submit = async (form: HTMLFormElement): Promise<void> => {
    if (isBusy) return;
    setBusy(true);
    setRefusal("");
    try {
      const outcome = await action.run(typedIn(form), change);
      dialog.current?.close(outcome);
    } catch (error) {
      setRefusal(messageOf(error));
    }
    setBusy(false);
    refresh();
  };
  return (
    <dialog
      ref={dialog}
      class="panel"
      aria-labelledby="action-title"
      onClose={(event): void => end(event.currentTarget.returnValue)}
    >
      <form
        onSubmit={(event): void => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
        onKeyDown={({ key, ctrlKey, metaKey, currentTarget }): void => {
          if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.requestSubmit();
        }}
      >
        <h2 id="action-title">{oneLine(action.title)}</h2>
        {action.form}
        {refusal && (
          <p class="refusal" role="alert">
            {oneLine(refusal)}
          </p>
        )}
        <footer>
          <span class="dim">as {thread}</span>
          <button type="button" onClick={(): void => dialog.current?.close()}>
            Back
          </button>
          <button type="submit" class={action.isHarsh ? "harsh" : "primary"} aria-busy={isBusy}>
            {action.verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
