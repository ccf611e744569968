export { type CallerFiles, expandTilde, type Found, readBody, readText } from "./caller-files.ts";
export { describeCheckout } from "./checkout.ts";
export { nodeFiles } from "./node-files.ts";
export { keyPath } from "./path-key.ts";
export { keyTypedPath } from "./typed-path.ts";
