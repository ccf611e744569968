import { packMessage } from "../../../local-server/crossed-mail/content.ts";
import { Sealer } from "../../../local-server/crossed-mail/sealer.ts";
import { ignore } from "../../../packages/base/system/deferred.ts";
import { runServer } from "../../../packages/interfaces/executable/server-commands.ts";
import { BUS } from "../../support/world.ts";

// A local server, run from its source. The product cannot send in the clear, so for a baseline
// `SEALS=no` takes the sealing out of it here.

if (process.env.SEALS === "no") {
  const envelope = { kind: "", ref: null, key: "k".repeat(43), seals: [] };
  Object.assign(Sealer.prototype, {
    publicKey: ignore,
    reconcile: ignore,
    seal: (uid, _thread, _to, message) => ({ uid, content: packMessage(message), envelope }),
    open: ({ content }) => content,
  });
}

await runServer({ input: {}, executable: BUS, print: async () => console.log("ready") });
