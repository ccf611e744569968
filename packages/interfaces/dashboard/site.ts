import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { BusError } from "../../base/core/index.ts";
import { parseAs } from "../../base/protocol/index.ts";
import type { Client } from "../client/index.ts";
import { type App, bearerOf, sendJson } from "../http/index.ts";
import { gather } from "./gather.ts";

const FILES = [
  { path: "/", name: "index.html", type: "text/html; charset=utf-8" },
  { path: "/main.js", name: "main.js", type: "text/javascript; charset=utf-8" },
  { path: "/style.css", name: "style.css", type: "text/css; charset=utf-8" },
  { path: "/icon.svg", name: "icon.svg", type: "image/svg+xml" },
];

/** Nothing from elsewhere, nothing inline, and no way to turn text into markup. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

const choice = z.string().default("");
const focus = z.object({ match: choice, ref: choice, project: choice });
const position = z.object({ after: z.coerce.number() });

interface DashboardOptions {
  client: Client;
  key: string;
  /** The directory of the built page. */
  assets: string;
}

/** The page, which holds no data and so needs no key, and the two reads that it makes. */
export function dashboardRoutes(app: App, { client, key, assets }: DashboardOptions): void {
  for (const { path, name, type } of FILES) {
    const text = readFileSync(join(assets, name), "utf8");
    app.get(path, (c) => c.body(text, 200, { ...HEADERS, "content-type": type }));
  }

  app.use((c, next) => {
    // Comparing digests keeps the time that it takes from telling anything.
    if (hash("sha256", bearerOf(c.env.incoming) ?? "") === hash("sha256", key)) return next();
    throw new BusError("unauthorized", "this needs the key in the link that bus dashboard printed");
  });
  app.get("/view", async (c) => {
    const view = await gather(client, parseAs(focus, c.req.query(), "the query"));
    return sendJson(c, 200, view);
  });
  app.get("/change", async (c) => {
    const { after } = parseAs(position, c.req.query(), "the query");
    // The wait is short, because no event says that a peer has gone offline.
    await client.call("events", { after, n: 1, wait: "3s" }, { signal: c.req.raw.signal });
    return sendJson(c, 200, {});
  });
}
