-- What turns have staged. `key` names the chat or the run that goes on in it, and is NULL once it is shelved.
CREATE TABLE drafts (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, key TEXT UNIQUE, connector TEXT NOT NULL, chat TEXT NOT NULL,
    updated_at INTEGER NOT NULL, doc TEXT NOT NULL
);

-- A table of its own, since SQLite writes a whole row again for any change to it.
CREATE TABLE draft_effects (id TEXT PRIMARY KEY, effect TEXT NOT NULL);
CREATE TRIGGER draft_deleted AFTER DELETE ON drafts BEGIN DELETE FROM draft_effects WHERE id = old.id; END;
