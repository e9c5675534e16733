-- The changes that were applied, each with its reverse. The content that one destroyed is in data/undo/ID.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, connector TEXT NOT NULL, chat TEXT NOT NULL,
    owner INTEGER NOT NULL, call TEXT NOT NULL, state TEXT NOT NULL, applied_at INTEGER NOT NULL,
    -- The room that the reverse and the copies take, which is 0 once they are gone.
    bytes INTEGER NOT NULL,
    -- That of the file of copies, if there is one.
    file_checksum INTEGER,
    doc TEXT NOT NULL, diff TEXT, reverse TEXT
);
CREATE INDEX changes_by_age ON changes (owner, seq, state, applied_at, bytes);
CREATE INDEX changes_by_state ON changes (state, call);
