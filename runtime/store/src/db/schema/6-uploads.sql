-- The files that were sent in each chat. A row stays when its file expires, so that a name never means two files.
CREATE TABLE uploads (
    seq INTEGER PRIMARY KEY, connector TEXT NOT NULL, chat TEXT NOT NULL, media TEXT NOT NULL,
    -- `name` is `sent_as`, with `number` put in if that is more than 1.
    sent_as TEXT NOT NULL, number INTEGER NOT NULL, name TEXT NOT NULL,
    UNIQUE (connector, chat, name), UNIQUE (connector, chat, media)
);
CREATE INDEX uploads_numbers ON uploads (connector, chat, sent_as, number);
CREATE INDEX uploads_of_chat ON uploads (connector, chat, seq);
