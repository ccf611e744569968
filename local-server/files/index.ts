export {
  type CallerFiles,
  expandTilde,
  type Found,
  memoized,
  readBody,
  readText,
  remembering,
} from "./caller-files.ts";
export { nodeFiles, ownFiles } from "./node-files.ts";
export { asSharedPath, keyPath, locate } from "./path-key.ts";
export { describeCheckout, findRepository, type InRepository } from "./repository.ts";
export { keyTypedPath, refuseList } from "./typed-path.ts";
