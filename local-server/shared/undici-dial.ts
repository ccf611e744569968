import type { Dispatcher } from "undici";
import { messageOf } from "../../packages/core/errors.ts";
import { ignore } from "../../packages/system/deferred.ts";
import { type Wire, type WireEvents, wireOf } from "./wire.ts";

/** Dials with undici, which honours proxy variables. It is loaded only once there is a relay. */
export function undiciDial(url: string, ca: string | null, events: WireEvents): Wire {
  let wire: Wire | undefined;
  let agent: Dispatcher | undefined;
  let closed = false;
  const open = async (): Promise<void> => {
    const [{ WebSocket }, { dispatcherFor }] = await Promise.all([
      import("undici"),
      import("../../packages/client/dispatcher.ts"),
    ]);
    if (closed) return;
    agent = dispatcherFor(new URL(url), ca);
    let cause: string | undefined;
    const dispatcher = agent.compose(
      (dispatch) => (request, handler) =>
        dispatch(
          request,
          watchErrors(handler, (error) => {
            cause ??= messageOf(error instanceof AggregateError ? error.errors[0] : error);
          }),
        ),
    );
    wire = wireOf(new WebSocket(url, { dispatcher }), events, () => cause);
  };
  open().catch((error: unknown) => events.closed(messageOf(error)));
  return {
    send: (text: string): void => wire?.send(text),
    close(): void {
      closed = true;
      wire?.close();
      agent?.destroy().catch(ignore);
    },
  };
}

/** A WebSocket hides why it failed, such as a bad certificate. Its dispatcher's handler knows. */
function watchErrors(
  handler: Dispatcher.DispatchHandler,
  note: (error: Error) => void,
): Dispatcher.DispatchHandler {
  const report = handler.onResponseError?.bind(handler);
  handler.onResponseError = (controller, error): void => {
    note(error);
    report?.(controller, error);
  };
  return handler;
}
