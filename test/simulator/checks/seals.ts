import { fingerprintOf } from "../../../local-server/crossed-mail/key-pair.ts";
import type { Cluster } from "../world/cluster.ts";
import type { Machine } from "../world/machine.ts";
import { keyPairOf } from "../world/seals.ts";

const announcedBy = ({ disk }: Machine): { server: string; key: string; before: string }[] =>
  disk.db
    .prepare("SELECT payload FROM events WHERE type = 'bus.sealing.changed'")
    .pluck()
    .all()
    .map((payload) => JSON.parse(String(payload)));

/** A key is announced only if its name has had it, and always if two homes of one name were heard. */
export function* changedKeys({ machines }: Cluster) {
  const keysOf = (home: Machine) =>
    [...home.formerKeys, keyPairOf(home)?.publicKey ?? ""].map(fingerprintOf);
  const uidsOf = (home: Machine) => home.messages().flatMap(({ uid }) => uid ?? []);
  for (const machine of machines) {
    const announced = announcedBy(machine);
    for (const { server, key, before } of announced) {
      const keys = machines.filter((home) => home.server === server).flatMap(keysOf);
      if (!keys.includes(key) || !keys.includes(before)) {
        yield `${machine.name} announced a key that ${server} never had`;
      }
    }
    const twin = machines.find(({ name, server, isCopy }) => name !== server && !isCopy);
    if (!twin || twin.server === machine.server || announced.length > 0) continue;
    const heard = machine.messages().filter(({ sender }) => sender.endsWith(`@${twin.server}`));
    const homes = machines.filter(({ server }) => server === twin.server);
    if (homes.every((home) => heard.some(({ uid }) => uidsOf(home).includes(uid ?? "")))) {
      yield `${machine.name} has mail from two homes of ${twin.server}, and announced no new key`;
    }
  }
}
