import { openText, sealText } from "../../../local-server/crossed-mail/envelope.ts";
import { KeyPair } from "../../../local-server/crossed-mail/key-pair.ts";
import type { RequestOf } from "../../../packages/base/protocol/link-requests.ts";
import type { Machine } from "./machine.ts";

/** The newest key on a machine's disk, if it has one. */
export function keyPairOf({ disk }: Machine) {
  const stored = disk.db.prepare("SELECT value FROM meta WHERE key = 'sealing keys'").pluck().get();
  return stored ? new KeyPair(JSON.parse(String(stored)).at(-1)) : undefined;
}

/** Changes what a send says, as another version of its server would have written it. */
export function reword(
  request: RequestOf<"send">,
  sender: Machine,
  change: (said: object) => unknown,
) {
  const { uid, thread, to, envelope } = request;
  const own = keyPairOf(sender) as KeyPair;
  const from = `${thread}@${sender.server}`;
  const copies = to.map((address) => ({ number: 0, to: address }));
  const said = openText({ ...request, from, copies, sentAt: 0 }, sender.server, own) as string;
  const readers = new Map(envelope.seals.map(({ server, key }) => [server, key]));
  const text = JSON.stringify(change(JSON.parse(said))) ?? "";
  const { content, seals } = sealText(text, { uid, from, to }, readers, own, sender.process.clock);
  Object.assign(request, { content, envelope: { ...envelope, seals } });
}

/** Leaves a stopped machine to make a new key, and notes the one that it had. */
export function loseKey(machine: Machine) {
  machine.formerKeys.push(keyPairOf(machine)?.publicKey ?? "");
  machine.disk.db.exec("DELETE FROM meta WHERE key = 'sealing keys'");
}
