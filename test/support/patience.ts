/** Vitest's time limits. They only end a test that hangs, so an overloaded machine must fit in them. */
export const PATIENCE = {
  testTimeout: 300_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: 90_000, interval: 50 } },
};
