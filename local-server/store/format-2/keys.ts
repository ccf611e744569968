export const KEYS = `
  ALTER TABLE api_keys ADD COLUMN wide INTEGER NOT NULL DEFAULT 0;
  -- In format 1 every key was wide.
  UPDATE api_keys SET wide = 1;
`;
