// A named import of a CommonJS package could fail bb's build of the plugin.
import undici, { type Dispatcher } from "undici";
import { dispatcherFor, type Route } from "../../packages/base/protocol/dispatcher.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import { causeOf, notUpgraded, type Wire, type WireEvents, wireOf } from "./wire.ts";

/** Dials with undici, which can go through a proxy. */
export function dial(url: string, route: Route, events: WireEvents): Wire {
  const agent = dispatcherFor(route);
  let cause: string | undefined;
  const note = (why: string): void => {
    cause ??= why;
  };
  const dispatcher = agent.compose(
    (dispatch) => (request, handler) => dispatch(request, watchFailures(handler, url, note)),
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
function watchFailures(
  handler: Dispatcher.DispatchHandler,
  url: string,
  note: (why: string) => void,
): Dispatcher.DispatchHandler {
  const report = handler.onResponseError?.bind(handler);
  handler.onResponseError = (controller, error): void => {
    note(causeOf(error));
    report?.(controller, error);
  };
  const start = handler.onResponseStart?.bind(handler);
  handler.onResponseStart = (controller, status, ...rest): void => {
    note(notUpgraded(status, url));
    start?.(controller, status, ...rest);
  };
  return handler;
}
