import type { HttpApi, ListenSetting, LocalServer } from "../../../local-server/index.ts";
import { BusError, messageOf } from "../../base/core/index.ts";
import { ignore } from "../../base/system/index.ts";
import type { ListenFlags, SiteListener } from "./site.ts";

type Changes = Partial<Record<ListenSetting, string | null>>;

/** Keeps a listener as the settings, or else `flags`, say. Until then it loads no HTTP library. */
export class HttpService implements HttpApi {
  trouble: string | null = null;
  private server: LocalServer | undefined;
  private listener: SiteListener | undefined;
  /** One change at a time. */
  private changing: Promise<unknown> = Promise.resolve();

  constructor(private readonly flags: ListenFlags | undefined = undefined) {}

  get url(): string | null {
    return this.listener?.url ?? null;
  }

  /** A port that a setting names may be taken by now, and local work must carry on all the same. */
  async start(server: LocalServer): Promise<void> {
    this.server = server;
    await (this.flags ? this.listen(this.flags) : this.listenAsSet());
  }

  change(key: ListenSetting, value: string | null): Promise<string | null> {
    const changed = this.changing.then(async () => {
      if (this.flags) {
        throw new BusError(
          "conflict",
          "this server was started with --listen. To use the settings, first run: bus server stop",
        );
      }
      await this.listen(this.fromSettings({ [key]: value })).catch(async (error: unknown) => {
        await this.listenAsSet();
        throw error;
      });
      return key === "listen" ? (this.listener?.address ?? null) : value;
    });
    this.changing = changed.catch(ignore);
    return changed;
  }

  async close(): Promise<void> {
    this.server = undefined;
    await this.changing;
    await this.listen(undefined);
  }

  private async listenAsSet(): Promise<void> {
    await this.listen(this.fromSettings({})).catch((error: unknown) => {
      this.trouble = messageOf(error);
      this.server?.services.log.error({ why: this.trouble }, "the HTTP API is not listening");
    });
  }

  private fromSettings(changes: Changes): ListenFlags | undefined {
    const get = (key: ListenSetting): string | undefined =>
      (key in changes ? changes[key] : this.server?.services.settings.get(key)) ?? undefined;
    const [listen, tls_cert, tls_key] = [get("listen"), get("tlsCert"), get("tlsKey")];
    // The two are set one after the other, and count once both are there.
    const tls = tls_cert && tls_key ? { tls_cert, tls_key } : {};
    const allow_plaintext = get("allowPlaintext") === "true";
    return listen === undefined ? undefined : { listen, allow_plaintext, ...tls };
  }

  private async listen(flags: ListenFlags | undefined): Promise<void> {
    const { server, listener } = this;
    const open = flags && server && (await import("./routes.ts")).prepareApi(server, flags);
    this.listener = undefined;
    this.trouble = null;
    await listener?.close();
    this.listener = await open?.();
  }
}
