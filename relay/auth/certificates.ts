import "reflect-metadata";
import { createPublicKey, generateKeyPairSync, hash, type KeyObject } from "node:crypto";
import {
  BasicConstraintsExtension,
  ExtendedKeyUsage,
  ExtendedKeyUsageExtension,
  type Extension,
  X509CertificateGenerator,
} from "@peculiar/x509";

// The relay's own TLS. The signing key is the authority, so every relay of a space has the same one.

/** A server's clock may show any date, so nothing here expires. `relay rotate-key` ends a pin. */
const ALWAYS = { notBefore: new Date(0), notAfter: new Date("9999-12-31T23:59:59Z") };
const AUTHORITY = [new BasicConstraintsExtension(true, undefined, true)];
const SERVER = [new ExtendedKeyUsageExtension([ExtendedKeyUsage.serverAuth])];

export function authorityOf(key: KeyObject): Promise<string> {
  return certify(key, key, AUTHORITY);
}

/**
 * A certificate for a key that never leaves memory. In its chain each of the `former` signing keys,
 * the newest first, vouches for the next, so a server that missed a rotation can still connect.
 */
export async function certificateFrom(
  signingKey: KeyObject,
  former: KeyObject[],
): Promise<{ cert: string; key: string }> {
  // Load balancers and probes may not shake hands with an Ed25519 key.
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const chain = [await certify(privateKey, signingKey, SERVER)];
  let subject = signingKey;
  for (const issuer of former) {
    chain.push(await certify(subject, issuer, AUTHORITY));
    subject = issuer;
  }
  const key = privateKey.export({ type: "pkcs8", format: "pem" }).toString();
  return { cert: chain.join("\n"), key };
}

async function certify(
  subject: KeyObject,
  issuer: KeyObject,
  extensions: Extension[],
): Promise<string> {
  const pkcs8 = issuer.export({ type: "pkcs8", format: "der" });
  const certificate = await X509CertificateGenerator.create({
    subject: nameOf(subject),
    issuer: nameOf(issuer),
    publicKey: publicHalfOf(subject),
    signingKey: await crypto.subtle.importKey("pkcs8", pkcs8, "Ed25519", false, ["sign"]),
    extensions,
    ...ALWAYS,
  });
  return certificate.toString("pem");
}

function publicHalfOf(key: KeyObject): Buffer {
  return createPublicKey(key).export({ type: "spki", format: "der" });
}

/** TLS finds an issuer by its name, so each key has its own. */
function nameOf(key: KeyObject): string {
  return `CN=bus ${hash("sha256", publicHalfOf(key)).slice(0, 12)}`;
}
