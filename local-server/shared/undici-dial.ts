// A named import of a CommonJS package could fail bb's build of the plugin.
import undici, { type Dispatcher } from "undici";
import { dispatcherFor } from "../../packages/client/dispatcher.ts";
import { ignore } from "../../packages/system/deferred.ts";
import { causeOf, type Wire, type WireEvents, wireOf } from "./wire.ts";

/** Dials with undici, which honours the proxy variables. */
export function dial(url: string, ca: string | null, events: WireEvents): Wire {
  const agent = dispatcherFor(new URL(url), ca);
  let cause: string | undefined;
  const note = (error: Error): void => {
    cause ??= causeOf(error);
  };
  const dispatcher = agent.compose(
    (dispatch) => (request, handler) => dispatch(request, watchErrors(handler, note)),
  );
  const wire = wireOf(new undici.WebSocket(url, { dispatcher }), events, () => cause);
  return {
    send: wire.send,
    close(): void {
      wire.close();
      agent.destroy().catch(ignore);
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
