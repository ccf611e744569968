/** How far a webhook has got is in `consumer_groups`, under `webhook/NAME`. */
export const WEBHOOKS = `
  CREATE TABLE webhooks (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    url TEXT NOT NULL,
    secret TEXT NOT NULL,
    network TEXT NOT NULL,
    types TEXT NOT NULL,
    message_text INTEGER NOT NULL,
    added_at INTEGER NOT NULL,
    delivered_at INTEGER,
    failure TEXT,
    missed INTEGER NOT NULL
  ) STRICT;
`;
