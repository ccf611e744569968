import { bootId, uptime } from "./uptime.ts";

export type Cancel = () => void;

/** All that the servers know of time and chance, so that a simulation can supply both. */
export interface Clock {
  /** Whole milliseconds since 1970. It can jump. */
  wall(): number;
  /** Milliseconds that never jump, though they may stand still while the machine sleeps. */
  steady(): number;
  /** Milliseconds since the machine booted. They count a sleep, and no step of the wall clock. */
  uptime(): number;
  /** Equal for as long as uptimes can be compared. Null if the system does not say. */
  bootId(): string | null;
  after(ms: number, run: () => void): Cancel;
  /** Runs once the input that has already arrived is handled. */
  soon(run: () => void): void;
  /** From 0 up to 1. */
  random(): number;
  randomId(): string;
  /** Fit for keys. */
  randomBytes(length: number): Uint8Array;
}

export const systemClock: Clock = {
  wall: (): number => Date.now(),
  steady: (): number => performance.now(),
  uptime,
  bootId,
  after(ms: number, run: () => void): Cancel {
    const timer = setTimeout(run, ms);
    return (): void => clearTimeout(timer);
  },
  soon: (run: () => void): void => void setImmediate(run),
  random: (): number => Math.random(),
  randomId: (): string => crypto.randomUUID(),
  randomBytes: (length: number): Uint8Array => crypto.getRandomValues(new Uint8Array(length)),
};

/** One reading of all three clocks. */
export interface Instant {
  wall: number;
  steady: number;
  uptime: number;
}

export function instant(clock: Clock = systemClock): Instant {
  return { wall: clock.wall(), steady: clock.steady(), uptime: clock.uptime() };
}

export function pause(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

/** Lets other work run, in the middle of a long job. */
export function takeTurns(clock: Clock): Promise<void> {
  return new Promise((resolve) => clock.soon(resolve));
}

/** A clock whose callbacks report their exceptions, and do not end the process. */
export function guardedClock(clock: Clock, report: (error: unknown) => void): Clock {
  const guard = (run: () => void) => (): void => {
    try {
      run();
    } catch (error) {
      report(error);
    }
  };
  return {
    ...clock,
    after: (ms: number, run: () => void): Cancel => clock.after(ms, guard(run)),
    soon: (run: () => void): void => clock.soon(guard(run)),
  };
}
