import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Alert } from "../../packages/base/protocol/index.ts";

export interface Received {
  path: string;
  headers: Record<string, string>;
  body: string;
  alert: Alert;
}

/** A webhook's receiver on loopback. Its URL has `SECRET_PATH`, which must show nowhere. */
export class Receiver {
  static readonly SECRET_PATH = "/services/T0/hush-hush";
  readonly received: Received[] = [];
  /** A status, or whatever else is to be done with the response. */
  answer: number | ((response: ServerResponse) => unknown) = 204;
  port = 0;

  constructor(private readonly server: Server = createServer()) {
    server.on("request", async (request, response) => {
      const body = await text(request).catch(() => null);
      if (body === null) return;
      const headers = request.headers as Record<string, string>;
      this.received.push({ path: request.url ?? "", headers, body, alert: JSON.parse(body) });
      if (typeof this.answer === "number") response.writeHead(this.answer).end();
      else this.answer(response);
    });
  }

  get url() {
    return `http://127.0.0.1:${this.port}${Receiver.SECRET_PATH}`;
  }

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.port = (this.server.address() as AddressInfo).port;
    return this;
  }

  /** The request with this number, counted from 1, once it has come. */
  async request(number: number) {
    while (this.received.length < number) await new Promise((done) => setTimeout(done, 5));
    return this.received[number - 1];
  }

  close() {
    this.server.close().closeAllConnections();
  }
}
