import { isTaskWait } from "../claims/index.ts";
import { BusError, excerpt, formatAddress, parseServer, splitAddress } from "../index.ts";

const PROJECT = /^[A-Z][A-Z0-9]{0,15}$/;
const TASK = /^(?:task:)?([A-Z][A-Z0-9]{0,15})-0*([1-9]\d{0,8})(?:@([a-z0-9][a-z0-9-]{0,31}))?$/i;

export interface ProjectName {
  project: string;
  /** The server that shared it, if that was named. */
  server: string | null;
}

export interface TaskName extends ProjectName {
  number: number;
}

/** Reads `AG` or `AG@server`, in any letter case. */
export function parseProjectName(text: string): ProjectName {
  if (PROJECT.test(text)) return { project: text, server: null };
  const { thread: name, server } = splitAddress(text.trim());
  const project = name.toUpperCase();
  if (PROJECT.test(project)) {
    return { project, server: server === null ? null : parseServer(server.toLowerCase()) };
  }
  const rule = "up to 16 letters and digits, starting with a letter, such as AG";
  throw new BusError("invalid", `${excerpt(text)} is not a project's key: use ${rule}`);
}

/** Reads `AG-12`, `AG-12@server` or the resource `task:AG-12`, in any letter case. */
export function readTaskName(text: string): TaskName | undefined {
  const match = TASK.exec(text.trim());
  if (!match?.[1]) return undefined;
  return {
    project: match[1].toUpperCase(),
    number: Number(match[2]),
    server: match[3]?.toLowerCase() ?? null,
  };
}

/** The task in a resource such as `task:AG-12`. */
export function taskNamedBy(resource: string): TaskName | undefined {
  return /^\s*task:/i.test(resource) ? readTaskName(resource) : undefined;
}

export function parseTaskName(text: string): TaskName {
  const name = readTaskName(text);
  if (name) return name;
  throw new BusError("invalid", `${excerpt(text)} is not a task's key: write it like AG-12`);
}

/** A project's stored key is `AG`, or `AG@server` once it is shared. */
export function isShared(project: string): boolean {
  return project.includes("@");
}

export function splitProject(key: string): ProjectName {
  const { thread: project, server } = splitAddress(key);
  return { project, server };
}

/** `AG-2`, or `AG-2@server`. */
export function taskKey(project: string, number: number): string {
  const { project: name, server } = splitProject(project);
  return formatAddress(`${name}-${number}`, server);
}

/** The key of the claim that is a task's lease. */
export function leaseKey(project: string, number: number): string {
  return `task:${taskKey(project, number)}`;
}

/** The key that a project's waiters wait for. Nobody can type it, so nobody can hold it. */
export function waitKey(project: string): string {
  return `tasks:${project}`;
}

/** The project that a claim with this key would be a lease or a wait in. */
export function projectOfClaim(key: string): string | undefined {
  if (isTaskWait({ key })) return key.slice(waitKey("").length);
  const name = key.startsWith("task:") ? readTaskName(key) : undefined;
  return name && formatAddress(name.project, name.server);
}
