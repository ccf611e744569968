import type { Farewell } from "../packages/protocol/link.ts";
import { tokenNameOf } from "./former-homes.ts";
import type { Session } from "./session.ts";
import type { SharedState } from "./state.ts";

/** For this long into a term, a name is kept for the home that had it, which is reconnecting. */
const NAME_KEPT_MS = 3_000;

export function isRevoked(state: SharedState, { server, issuedAt }: Session): boolean {
  return issuedAt <= state.server(server).revokedAt;
}

/** Decides who may connect in one term. */
export class Admission {
  /** The servers that have connected in this term. */
  private readonly admitted = new Set<string>();

  constructor(
    private readonly state: SharedState,
    private readonly sessions: ReadonlyMap<string, Session>,
    private readonly startedAt: number,
  ) {}

  /** Lets `session` have its name, or says why not. */
  decide(session: Session, now: number): "admitted" | Omit<Farewell, "type"> {
    const { server, home } = session;
    if (isRevoked(this.state, session)) {
      const owners = [...this.state.claims.holdingsByOwner.keys()];
      const holdsNothing = !owners.some((owner) => tokenNameOf(owner) === server);
      return { cause: "revoked", message: `the token of ${server} was revoked`, holdsNothing };
    }
    const isOtherHome = (this.state.server(server).home ?? home) !== home;
    if (isOtherHome && this.sessions.has(server)) {
      const remedy = "each machine needs a token with a name of its own";
      return { cause: "name_taken", message: `another home is connected as ${server}: ${remedy}` };
    }
    if (isOtherHome && !this.admitted.has(server) && now < this.startedAt + NAME_KEPT_MS) {
      const message = `the home that was ${server} may be about to reconnect`;
      return { cause: "unavailable", message };
    }
    this.admitted.add(server);
    return "admitted";
  }
}
