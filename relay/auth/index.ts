export * from "./admission.ts";
export { DataDir, directoryCopy, type Registry } from "./data-dir.ts";
export { DirectoryKeyring, type Keyring, type Successors } from "./keyring.ts";
export { SecretRenewal } from "./secrets.ts";
export { expired, isRenewalDue, renewalOf, type Verified } from "./tokens.ts";
