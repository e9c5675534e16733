//! Notes and past conversations, searched by rank within one scope.

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use crate::chats::{ChatId, Conversation};
use crate::clock::from_millis;
use crate::db::{Db, Tx};
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub id: String,
    pub text: String,
    pub saved_at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct Excerpt {
    #[serde(flatten)]
    pub chat: ChatId,
    pub role: String,
    pub text: String,
    pub at: Timestamp,
}

/// Any of the words, quoted so that none is taken for an FTS5 operator.
pub(crate) fn any_word(query: &str) -> String {
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(32);
    words.map(|word| format!("\"{word}\"")).collect::<Vec<_>>().join(" OR ")
}

fn note(row: &Row) -> rusqlite::Result<Note> {
    Ok(Note { id: row.get(0)?, text: row.get(1)?, saved_at: from_millis(row.get(2)?) })
}

impl Db<'_> {
    pub fn note(&self, scope: &str, id: &str) -> Result<Option<Note>> {
        Ok(self
            .rows("SELECT id, text, saved_at FROM notes WHERE scope = ? AND id = ?", [scope, id], note)?
            .pop())
    }

    /// The best matches first. When no whole word matches, as in scripts without
    /// spaces, it gives the newest notes that contain the query.
    pub fn search_notes(&self, scope: &str, query: &str, limit: u32) -> Result<Vec<Note>> {
        let words = any_word(query);
        let ranked =
            "SELECT id, text, saved_at FROM notes WHERE notes MATCH ? AND scope = ? ORDER BY rank LIMIT ?";
        let found = if words.is_empty() {
            Vec::new()
        } else {
            self.rows(ranked, params![words, scope, limit], note)?
        };
        if !found.is_empty() {
            return Ok(found);
        }
        let containing =
            "SELECT id, text, saved_at FROM notes WHERE instr(lower(text), lower(?)) AND scope = ?
                          ORDER BY rowid DESC LIMIT ?";
        self.rows(containing, params![query.trim(), scope, limit], note)
    }

    /// With `only`, other connectors' conversations are left out.
    pub fn search_sessions(
        &self,
        scope: &str,
        only: Option<&str>,
        query: &str,
        limit: u32,
    ) -> Result<Vec<Excerpt>> {
        let words = any_word(query);
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let ranked =
            "SELECT connector, chat, role, snippet(transcript, 0, '', '', '…', 48), at FROM transcript
                      WHERE transcript MATCH ?1 AND scope = ?2 AND (?3 IS NULL OR connector = ?3)
                      ORDER BY rank LIMIT ?4";
        self.rows(ranked, params![words, scope, only, limit], |row| {
            let chat = ChatId { connector: row.get(0)?, chat: row.get(1)? };
            Ok(Excerpt { chat, role: row.get(2)?, text: row.get(3)?, at: from_millis(row.get(4)?) })
        })
    }
}

impl Tx<'_> {
    pub fn save_note(&mut self, scope: &str, note: &Note) -> Result<()> {
        let row = params![note.text, note.id, scope, note.saved_at.as_millisecond()];
        self.run("INSERT INTO notes VALUES (?, ?, ?, ?)", row).map(drop)
    }

    pub fn forget_note(&mut self, scope: &str, id: &str) -> Result<()> {
        self.run("DELETE FROM notes WHERE scope = ? AND id = ?", [scope, id]).map(drop)
    }

    /// Makes something that was said findable by [`Db::search_sessions`].
    pub fn index_message(&mut self, conversation: &Conversation, role: &str, text: &str) -> Result<()> {
        let ChatId { connector, chat } = &conversation.id;
        let row = params![text, conversation.scope(), connector, chat, role, self.now.as_millisecond()];
        self.run("INSERT INTO transcript VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
    }
}
