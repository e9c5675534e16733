-- A vector for each passage of a note or a message. `source` is the table of the text, and `start` the passage's offset.
CREATE TABLE vector_index (
    source TEXT NOT NULL, scope TEXT NOT NULL, seq INTEGER NOT NULL, start INTEGER NOT NULL,
    signs BLOB NOT NULL, vector BLOB NOT NULL
);
CREATE INDEX vectors_of_scope ON vector_index (source, scope, seq, signs);

-- The texts that have no vectors yet.
CREATE TABLE pending_index (
    source TEXT NOT NULL, scope TEXT NOT NULL, seq INTEGER NOT NULL, refused INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (source, scope, seq)
) WITHOUT ROWID;
INSERT INTO pending_index SELECT 'notes', scope, seq, 0 FROM notes;
INSERT INTO pending_index SELECT 'transcript', scope, seq, 0 FROM transcript;

CREATE TRIGGER note_added AFTER INSERT ON notes BEGIN
    INSERT OR REPLACE INTO pending_index VALUES ('notes', new.scope, new.seq, 0);
END;
CREATE TRIGGER message_added AFTER INSERT ON transcript BEGIN
    INSERT OR REPLACE INTO pending_index VALUES ('transcript', new.scope, new.seq, 0);
END;
CREATE TRIGGER note_deleted AFTER DELETE ON notes BEGIN
    DELETE FROM pending_index WHERE source = 'notes' AND scope = old.scope AND seq = old.seq;
    DELETE FROM vector_index WHERE source = 'notes' AND scope = old.scope AND seq = old.seq;
END;
CREATE TRIGGER message_deleted AFTER DELETE ON transcript BEGIN
    DELETE FROM pending_index WHERE source = 'transcript' AND scope = old.scope AND seq = old.seq;
    DELETE FROM vector_index WHERE source = 'transcript' AND scope = old.scope AND seq = old.seq;
END;
