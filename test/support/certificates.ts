import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** A certificate authority of its own in `directory`, and a certificate from it for 127.0.0.1 and relay.invalid. */
export function makeCertificates(directory: string, name: string) {
  const [ca, caKey, cert, key] = ["ca.pem", "ca.key", "cert.pem", "key.pem"].map((file) =>
    join(directory, `${name}-${file}`),
  );
  const request = (...args: string[]) => {
    const common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    execFileSync("openssl", [...common.split(" "), ...args], { stdio: "pipe" });
  };
  request("-subj", `/CN=${name} authority`, "-keyout", caKey, "-out", ca);
  request(
    ...["-subj", `/CN=${name}`, "-keyout", key, "-out", cert, "-CA", ca, "-CAkey", caKey],
    ...[
      "-addext",
      "subjectAltName=IP:127.0.0.1,DNS:relay.invalid",
      "-addext",
      "basicConstraints=CA:FALSE",
    ],
  );
  return { ca, cert, key };
}
