export interface Diagnosis {
  /** One word for what was checked. */
  name: string;
  /** Only `fail` makes `bus doctor` exit 1. */
  level: "ok" | "warn" | "fail";
  detail: string;
  /** What to do about it: a command, where there is one. */
  fix: string | null;
}

/** Looks at one part of the set-up, and changes none. It finds nothing where that part is not in use. */
export type Check = (executable: string) => Diagnosis[] | Promise<Diagnosis[]>;

export function ok(name: string, detail: string): Diagnosis {
  return { name, level: "ok", detail, fix: null };
}

export function warn(name: string, detail: string, fix: string): Diagnosis {
  return { name, level: "warn", detail, fix };
}

export function fail(name: string, detail: string, fix: string): Diagnosis {
  return { name, level: "fail", detail, fix };
}
