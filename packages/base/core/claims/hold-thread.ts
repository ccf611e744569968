// Each `bus hold` claims as a thread of its own, so that two run by one caller exclude each other.

export function holdThread(uuid: string): string {
  return `hold-${uuid.slice(-12)}`;
}

export function isHoldThread(name: string): boolean {
  return /^hold-[0-9a-f]{12}$/.test(name);
}
