import type { Api } from "./api.ts";
import { FAILURE_RESPONSE } from "./openapi.ts";
import { sendJson } from "./reply.ts";

/** A probe has no key, so this tells nothing but whether the store works. */
export function healthRoute(api: Api): void {
  const responses = { 200: { description: "It does" }, default: FAILURE_RESPONSE };
  const summary = "Say whether this server works";
  api.paths["/health"] = { get: { operationId: "health", summary, security: [], responses } };
  for (const method of ["GET", "HEAD"]) {
    api.routes.set(`${method} /health`, async (_request, response) => {
      await api.server.services.store.durable();
      sendJson(response, 200, { ok: true });
    });
  }
}
