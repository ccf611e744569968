import { REQUESTS_PER_FRAME } from "../../../packages/base/protocol/link.ts";

// Only one version of the code is at hand, so another is played by editing the frames of a link.

// biome-ignore lint/suspicious/noExplicitAny: a frame of any version
type Frame = any;

/** Edits each frame that a local server sends, and each that it is sent. It may throw at a fault. */
export interface OtherVersion {
  up?(frame: Frame): void;
  down?(frame: Frame): void;
}

/** No relay gives mail this id. */
const UNREADABLE_MAIL = -1;

/** It has a capability, an item, a table, a kind of mail and fields that this version lacks. */
export const newerRelay: OtherVersion = {
  down(frame) {
    frame.weather = "fine";
    for (const item of frame.items) {
      item.capabilities?.push("teleport");
      for (const part of [item, item.value, item.mail, item.change?.value]) {
        if (part instanceof Object) part.colour = "red";
      }
    }
    frame.items.unshift({ type: "forecast", change: 7 });
    frame.items.push(
      { type: "change", change: { table: "board", id: "AG", value: { owner: 7 } } },
      { type: "mail", id: UNREADABLE_MAIL, mail: { type: "postcard" } },
    );
  },
  up({ requests = [] }) {
    if (requests.some(({ ids }) => ids?.includes(UNREADABLE_MAIL))) {
      throw new Error("mail was confirmed that could not be read");
    }
  },
};

/** It offers a capability, adds fields, and begins each frame with a request that the relay lacks. */
export const newerServer: OtherVersion = {
  up(frame) {
    frame.weather = "fine";
    frame.capabilities?.push("teleport");
    for (const request of frame.requests ?? []) {
      request.colour = "red";
      if (request.envelope) request.envelope.colour = "red";
    }
    if (frame.requests?.length < REQUESTS_PER_FRAME) frame.requests.unshift({ op: "teleport" });
  },
  down(frame) {
    if (frame.items.some(({ capabilities }) => capabilities?.includes("teleport"))) {
      throw new Error("the relay agreed to a capability that it lacks");
    }
    frame.items = frame.items.filter(({ error }) => !error?.message.includes("teleport"));
  },
};

/** One end lacks `capability`, so the two do not agree on it, and none of `ops` may be asked. */
export const lacking = (capability: string, ops: string[] = []): OtherVersion => ({
  up(frame) {
    frame.capabilities &&= frame.capabilities.filter((name: string) => name !== capability);
    const asked = frame.requests?.find(({ op }) => ops.includes(op));
    if (asked) throw new Error(`${asked.op} was asked of a relay that lacks ${capability}`);
  },
});

export const relayWithoutMail = lacking("mail", ["send", "resend", "reseal", "receipts"]);

export function edited(text: string, edit: ((frame: Frame) => void) | undefined) {
  if (!edit) return text;
  const frame = JSON.parse(text);
  edit(frame);
  return JSON.stringify(frame);
}
