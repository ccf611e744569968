import * as z from "zod";

const optional = z.string().optional();

/** How to reach NATS. It is plain data, so that a running relay can hand it to `relay backup`. */
export const natsAccess = z.object({
  servers: z.array(z.string()),
  replicas: z.number(),
  token: optional,
  user: optional,
  pass: optional,
  creds: optional,
  /** When present, TLS is required. */
  tls: z.object({ ca: optional, cert: optional, key: optional }).optional(),
});
export type NatsAccess = z.infer<typeof natsAccess>;

export function hostOf(server: string): string {
  return new URL(server).hostname.replace(/^\[|\]$/g, "");
}
