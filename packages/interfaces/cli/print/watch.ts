import type { WatchResult, watchOperations } from "../../../base/protocol/operations/watch.ts";
import type { PrintersFor } from "./printer.ts";

export const watchPrinters: PrintersFor<typeof watchOperations> = {
  watch: ({ state, token }: WatchResult): string[] => [
    token === null ? state : `${state} with token ${token}`,
  ],
};
