import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { attempt, BusError, excerpt, messageOf } from "../core/index.ts";
import { isStdin } from "./paths.ts";

export function readBytes(what: string, file: string): Buffer {
  try {
    return readFileSync(isStdin(file) ? 0 : file);
  } catch (error) {
    throw new BusError("invalid", `cannot read ${what} ${excerpt(file)}: ${messageOf(error)}`);
  }
}

/** The text of the file that `flag` names, without a BOM or the white space around it. */
export function readFlagFile(flag: string, file: string | undefined): string | undefined {
  if (file === undefined) return undefined;
  const text = new TextDecoder().decode(readBytes(flag, file)).trim();
  if (text === "") throw new BusError("invalid", `${flag} ${excerpt(file)} is empty`);
  return text;
}

export function readAuthority(flag: string, file: string | undefined): string | undefined {
  const text = readFlagFile(flag, file);
  if (text === undefined || attempt(() => new X509Certificate(text))) return text;
  throw new BusError("invalid", `${flag} does not hold a certificate in PEM`);
}

/** Reads the files of `--PREFIX-cert` and `--PREFIX-key`. */
export function readTls(
  certFile: string | undefined,
  keyFile: string | undefined,
  prefix: string = "tls",
): { cert: string; key: string } | undefined {
  const cert = readFlagFile(`--${prefix}-cert`, certFile);
  const key = readFlagFile(`--${prefix}-key`, keyFile);
  const flags = `--${prefix}-cert and --${prefix}-key`;
  if (cert === undefined && key === undefined) return undefined;
  if (cert === undefined || key === undefined) {
    throw new BusError("invalid", `${flags} go together`);
  }
  try {
    createSecureContext({ cert, key });
    return { cert, key };
  } catch (error) {
    throw new BusError(
      "invalid",
      `${flags} are not a certificate and its key, in PEM (${messageOf(error)})`,
    );
  }
}
