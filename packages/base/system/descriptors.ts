export function isStdin(name: string): boolean {
  return name === "-" || name === "/dev/stdin";
}

/** Whether a file's name means something else in every process, as that of `<(…)` does. */
export function isDescriptor(name: string): boolean {
  return isStdin(name) || /^\/(?:dev|proc\/self)\/fd\/\d+$/.test(name);
}
