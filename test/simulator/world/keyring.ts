import { BusError, DAY } from "../../../packages/base/core/index.ts";
import { type Credential, readToken } from "../../../packages/base/protocol/token.ts";
import type { Clock } from "../../../packages/base/system/clock.ts";
import type { Keyring, Successors } from "../../../relay/auth/keyring.ts";
import { claimsOf, expired } from "../../../relay/auth/tokens.ts";

// Real signatures take real time, which a seed cannot replay. Here a key is a name, and a token is
// signed by ending in it.

export const FIRST_KEY = "key";

export function tokenFor(server: string, more: Partial<Credential> = {}, key = FIRST_KEY) {
  const claims = claimsOf({ server, issuedAt: 1, expiresAt: 40_000 * DAY, ...more });
  return `token.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.${key}`;
}

/** The keys in one relay's directory. */
export class SimulatedKeyring implements Keyring {
  readonly space = FIRST_KEY;
  /** That of the process which is using it. */
  clock!: Clock;
  /** The newest first. */
  private ids = [FIRST_KEY];

  get id() {
    return this.ids[0];
  }

  async sign(credential: Credential) {
    return tokenFor(credential.server, credential, this.id);
  }

  async verify(token: string) {
    const [credential, key] = [readToken(token), token.split(".")[2]];
    if (!credential || !this.ids.includes(key)) {
      throw new BusError("unauthorized", "the token is not one that this relay issued");
    }
    if (credential.expiresAt <= this.clock.wall()) throw expired(credential);
    return { ...credential, key };
  }

  async authority() {
    return this.id;
  }

  async newSuccessor() {
    return this.clock.randomId();
  }

  async successors() {
    return new Map(this.ids.slice(1).map((id, index) => [id, this.ids[index]]));
  }

  async follow(successors: Successors) {
    for (let next = successors.get(this.id); next; next = successors.get(this.id)) {
      this.ids.unshift(next);
    }
  }

  copy() {
    return Object.assign(new SimulatedKeyring(), { ids: [...this.ids] });
  }
}
