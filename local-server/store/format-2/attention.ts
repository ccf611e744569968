// `attention` has the items that were raised, and `server_reports` what the relay last said of the others.
export const ATTENTION = `
  CREATE TABLE attention (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    subject TEXT,
    cause TEXT,
    names TEXT NOT NULL,
    threads TEXT NOT NULL,
    since INTEGER NOT NULL,
    count INTEGER NOT NULL,
    shared INTEGER NOT NULL,
    server TEXT,
    detail TEXT,
    told TEXT NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE server_reports (server TEXT PRIMARY KEY, findings TEXT NOT NULL, offline TEXT) STRICT;
`;
