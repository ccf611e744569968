/** A conversation has a row for each process that opened it. `pid` is 0 where that was not seen. */
export const CONVERSATIONS = `
  CREATE TABLE conversations (
    id TEXT NOT NULL,
    pid INTEGER NOT NULL,
    program TEXT NOT NULL,
    thread TEXT NOT NULL,
    state TEXT NOT NULL,
    since INTEGER NOT NULL,
    process TEXT,
    inherited TEXT NOT NULL,
    env TEXT NOT NULL,
    PRIMARY KEY (id, pid)
  ) STRICT;
  INSERT INTO conversations
    SELECT id, ifnull(value ->> '$.process.pid', 0), value ->> 'program', value ->> 'thread',
      value ->> 'state', value ->> 'since', value ->> 'process', value -> 'inherited', value -> 'env'
    FROM old_records WHERE kind = 'conversation';
`;
