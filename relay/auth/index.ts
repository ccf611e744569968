export * from "./admission.ts";
export { DataDir, directoryCopy, type Registry } from "./data-dir.ts";
export { SecretRenewal } from "./secrets.ts";
export { signToken, verifyToken } from "./tokens.ts";
