import { askRelay, DirectoryKeyring } from "../../../../relay/index.ts";
import { jobStemOf, timestamp } from "../../../base/core/index.ts";
import type { Invocation } from "../command.ts";
import { existingDataDir } from "./input.ts";

interface InviteRow {
  name: string;
  issued: string;
  expires: string;
  /** `void`: the key that signed it has been replaced. */
  state: "valid" | "expired" | "revoked" | "void";
  /** The connected jobs of all invites of this name. Null if no relay is running. */
  running: number | null;
}

export async function invites({ input, print }: Invocation<"relay.invites">): Promise<void> {
  const directory = existingDataDir(input.data);
  const keyInUse = new DirectoryKeyring(directory).id;
  const servers = await askRelay(directory.path, { op: "servers" });
  const rows = directory.jobInvites().map(({ server, issuedAt, expiresAt, key }): InviteRow => {
    let state: InviteRow["state"] = "valid";
    if (issuedAt <= directory.revokedAt(server)) state = "revoked";
    else if (expiresAt <= Date.now()) state = "expired";
    else if (key !== keyInUse) state = "void";
    const running = servers ? (servers.find((row) => row.server === server)?.jobs ?? 0) : null;
    const [issued, expires] = [timestamp(issuedAt), timestamp(expiresAt)];
    return { name: jobStemOf(server), issued, expires, state, running };
  });
  await print(rows, rows.length > 0 ? rows.map(inviteLine) : ["no invite for jobs was made here"]);
}

function inviteLine({ name, issued, expires, state, running }: InviteRow): string {
  const jobs = state === "valid" && running !== null ? `  ${running} job(s) running` : "";
  return `${name}  ${state}  issued ${issued}  expires ${expires}${jobs}`;
}
