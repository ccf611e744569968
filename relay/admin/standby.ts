import { z } from "zod";
import { BusError } from "../../packages/base/core/errors.ts";
import { type Clock, pause } from "../../packages/base/system/clock.ts";
import type { DataDir } from "../auth/data-dir.ts";
import type { Relay } from "../relay.ts";
import { tellActive } from "./requests.ts";

const RETRY_MS = 250;

/**
 * Brings a standby's directory and the active relay into agreement. It refuses another signing key
 * now, rather than every token after a failover, and passes on what was revoked while it was down.
 */
export async function reportForDuty(relay: Relay, directory: DataDir, clock: Clock): Promise<void> {
  while (relay.role === "standby") {
    try {
      const key = await tellActive(relay.backend, { op: "key" }, z.string());
      if (key !== directory.publicKey()) {
        throw new BusError(
          "conflict",
          `the active relay has another signing key, so this one would refuse its tokens. Copy its signing-key.pem into ${directory.path}`,
        );
      }
      for (const revocation of directory.revocations()) {
        await tellActive(relay.backend, { op: "revoke", ...revocation, again: true }, z.null());
      }
      return;
    } catch (error) {
      if (!(error instanceof BusError) || error.code !== "unavailable") throw error;
      await pause(clock, RETRY_MS);
    }
  }
}
