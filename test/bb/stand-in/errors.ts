export function httpError(status: number, code: string | null, details?: object) {
  const message = `HTTP ${status}: ${code ?? "request failed"}`;
  return Object.assign(new Error(message), {
    name: "BbHttpError",
    status,
    code,
    body: { details },
  });
}
