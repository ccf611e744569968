import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { BusError } from "../../base/core/index.ts";
import { parseAs, parseJson } from "../../base/protocol/index.ts";
import { readRequest } from "../../base/system/index.ts";
import { type App, bearerOf, sendJson } from "../http/index.ts";
import { type Callers, pass } from "./gate.ts";
import { pulse } from "./pulse.ts";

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

const position = z.object({ after: z.coerce.number().optional() });

interface DashboardOptions extends Callers {
  key: string;
  /** The directory of the built page. */
  assets: string;
}

/** The page, which holds no data and so needs no key, and the calls that it makes. */
export function dashboardRoutes(app: App, { key, assets, ...callers }: DashboardOptions): void {
  for (const { path, name, type } of FILES) {
    const text = readFileSync(join(assets, name), "utf8");
    app.get(path, (c) => c.body(text, 200, { ...HEADERS, "content-type": type }));
  }

  app.use((c, next) => {
    // Comparing digests keeps the time that it takes from telling anything.
    if (hash("sha256", bearerOf(c.env.incoming) ?? "") === hash("sha256", key)) return next();
    throw new BusError("unauthorized", "this needs the key in the link that bus dashboard printed");
  });
  app.get("/pulse", async (c) => {
    const { after } = parseAs(position, c.req.query(), "the query");
    return sendJson(c, 200, { ok: true, result: await pulse(callers.client, after) });
  });
  app.get("/actor", (c) => sendJson(c, 200, { ok: true, result: callers.actor?.thread ?? null }));
  app.post("/call/:op", async (c) => {
    const input = parseJson(z.unknown(), await readRequest(c.env.incoming), "the input");
    // A 401 is for the page's own key alone, so the answer says how the call went.
    return sendJson(c, 200, await pass(callers, c.req.param("op"), input, c.req.raw.signal));
  });
}
