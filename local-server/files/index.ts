export { type CallerFiles, expandTilde, type Found, readBody, readText } from "./caller-files.ts";
export { nodeFiles } from "./node-files.ts";
export { keyPath, locate } from "./path-key.ts";
export { describeCheckout, findRepository, type InRepository } from "./repository.ts";
export { keyTypedPath } from "./typed-path.ts";
