import type { ListenSetting } from "../base/settings.ts";
import type { LocalServer } from "../server.ts";

/** The HTTP API, which `packages/interfaces/http` provides to whoever serves a home. */
export interface HttpApi {
  readonly url: string | null;
  /** Why it does not listen, though the settings say that it should. */
  readonly trouble: string | null;
  start(server: LocalServer): Promise<void>;
  /**
   * Listens as it would with this setting, or refuses and stays as it was. Resolves with the value
   * to store, in which port 0 has become the port that was free.
   */
  change(key: ListenSetting, value: string | null): Promise<string | null>;
  close(): Promise<void>;
}
