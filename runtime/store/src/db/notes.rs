//! Lists notes, keeps them free of repeats, and erases the copies of a forgotten one.

use alice_documents::Note;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::db::memory::note;
use crate::db::{Db, Tx, checksum};
use crate::error::Result;

#[derive(Serialize, Deserialize)]
pub struct NotePage {
    /// The latest first.
    pub notes: Vec<Note>,
    /// How many the scope has in all.
    pub total: u32,
    /// The `before` of the next page, if there is one.
    pub next: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct NoteScope {
    pub scope: String,
    pub notes: u32,
}

impl Db<'_> {
    /// It counts no further than `limit`.
    pub fn count_notes(&self, scope: &str, limit: u32) -> Result<u32> {
        let query = "SELECT count(*) FROM (SELECT 1 FROM notes WHERE scope = ? LIMIT ?)";
        Ok(self.value(query, params![scope, limit])?.unwrap_or(0))
    }

    pub fn notes(&self, scope: &str, before: Option<i64>, limit: u32) -> Result<NotePage> {
        let query = "SELECT id, text, saved_at, seq FROM notes NOT INDEXED WHERE scope = ? AND seq < ?
                     ORDER BY seq DESC LIMIT ?";
        let values = params![scope, before.unwrap_or(i64::MAX), i64::from(limit) + 1];
        let mut rows = self.rows(query, values, |row| Ok((note(row)?, row.get::<_, i64>(3)?)))?;
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        Ok(NotePage {
            next: rows.last().filter(|_| has_more).map(|(_, seq)| *seq),
            notes: rows.into_iter().map(|(note, _)| note).collect(),
            total: self.value("SELECT count(*) FROM notes WHERE scope = ?", [scope])?.unwrap_or(0),
        })
    }

    /// The scopes that have notes.
    pub fn note_scopes(&self) -> Result<Vec<NoteScope>> {
        let query = "SELECT scope, count(*) FROM notes GROUP BY scope ORDER BY scope != 'owner', scope";
        self.rows(query, [], |row| Ok(NoteScope { scope: row.get(0)?, notes: row.get(1)? }))
    }

    /// The notes that have exactly this text.
    pub fn notes_saying(&self, scope: &str, text: &str) -> Result<Vec<Note>> {
        let query =
            "SELECT id, text, saved_at FROM notes NOT INDEXED WHERE checksum = ? AND scope = ? AND text = ?";
        self.rows(query, params![checksum(text.as_bytes()), scope, text], note)
    }
}

impl Tx<'_> {
    /// Saves a note unless another has its text, and returns the one that has it now.
    pub fn add_note(&mut self, scope: &str, note: Note) -> Result<Note> {
        match self.notes_saying(scope, &note.text)?.pop() {
            Some(same) => Ok(same),
            None => self.save_note(scope, &note).map(|()| note),
        }
    }

    /// Takes the words of the notes that have been forgotten out of the index's pages.
    pub fn erase_forgotten_words(&mut self) -> Result<()> {
        self.compact_index("notes")
    }

    /// Puts `new` for `old` in the previews of answered approvals and in the diffs of applied changes.
    pub fn replace_in_previews(&mut self, old: &str, new: &str) -> Result<()> {
        let approvals =
            "UPDATE approvals SET doc = json_replace(doc, '$.preview', replace(doc ->> 'preview', ?1, ?2))
                         WHERE NOT pending AND instr(doc ->> 'preview', ?1)";
        self.run(approvals, [old, new])?;
        self.run("UPDATE changes SET diff = replace(diff, ?1, ?2) WHERE instr(diff, ?1)", [old, new])
            .map(drop)
    }

    /// Puts `new` for a note's text in the results of the finished calls that name the note.
    pub fn replace_in_results(&mut self, note: &Note, new: &str) -> Result<()> {
        let update = "UPDATE calls SET doc = json_replace(doc, ?4, replace(doc ->> ?4, ?2, ?3))
                      WHERE NOT open AND instr(doc ->> ?4, ?1) AND instr(doc ->> ?4, ?2)";
        for field in ["$.outcome.text", "$.staged.text"] {
            self.run(update, [note.id.as_str(), &note.text, new, field])?;
        }
        Ok(())
    }
}
