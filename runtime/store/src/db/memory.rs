//! Notes and past conversations, searched by rank within one scope.

use alice_documents::{Excerpt, Note};
use jiff::Timestamp;
use rusqlite::{Row, params, params_from_iter};

use crate::clock::from_millis;
use crate::db::chats::{ChatId, Conversation};
use crate::db::{Db, Tx, checksum};
use crate::error::Result;
use crate::search;

pub(super) fn note(row: &Row) -> rusqlite::Result<Note> {
    Ok(Note { id: row.get(0)?, text: row.get(1)?, saved_at: from_millis(row.get(2)?).to_string() })
}

impl Db<'_> {
    pub fn note(&self, scope: &str, id: &str) -> Result<Option<Note>> {
        Ok(self
            .rows("SELECT id, text, saved_at FROM notes WHERE scope = ? AND id = ?", [scope, id], note)?
            .pop())
    }

    /// The best matches first. When no term matches, it gives the newest notes that contain the query.
    pub fn search_notes(&self, scope: &str, query: &str, limit: u32) -> Result<Vec<Note>> {
        let ranked = "SELECT id, text, saved_at FROM notes_index CROSS JOIN notes ON seq = notes_index.rowid
                      WHERE notes_index MATCH ? AND scope = ? ORDER BY rank LIMIT ?";
        for expression in search::expressions(query) {
            let found = self.rows(ranked, params![expression, scope, limit], note)?;
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let containing =
            "SELECT id, text, saved_at FROM notes WHERE instr(lower(text), lower(?)) AND scope = ?
                          ORDER BY seq DESC LIMIT ?";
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
        let mut ranked = self.sql.prepare_cached(
            "SELECT connector, chat, role, text, at
             FROM transcript_index CROSS JOIN transcript ON seq = transcript_index.rowid
             WHERE transcript_index MATCH ?1 AND scope = ?2 AND (?3 IS NULL OR connector = ?3) ORDER BY rank",
        )?;
        let mut found = Vec::new();
        for expression in search::expressions(query) {
            let mut rows = ranked.query(params![expression, scope, only])?;
            while found.len() < limit as usize
                && let Some(row) = rows.next()?
            {
                let chat = ChatId { connector: row.get(0)?, chat: row.get(1)? };
                // The session may have been deleted since the last check.
                if self.data.join(chat.session_file()).exists() {
                    let text = search::excerpt(&row.get::<_, String>(3)?, query);
                    let (ChatId { connector, chat }, at) = (chat, from_millis(row.get(4)?).to_string());
                    found.push(Excerpt { connector, chat, role: row.get(2)?, text, at });
                }
            }
            if !found.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    /// Deletes rows of `notes` or `transcript` with their terms, and returns how many.
    pub(crate) fn delete_indexed(&self, table: &str, condition: &str, values: &[&str]) -> Result<usize> {
        let terms =
            format!("DELETE FROM {table}_index WHERE rowid IN (SELECT seq FROM {table} WHERE {condition})");
        self.sql.execute(&terms, params_from_iter(values))?;
        Ok(self.sql.execute(&format!("DELETE FROM {table} WHERE {condition}"), params_from_iter(values))?)
    }

    /// Rewrites an index, which otherwise only marks its deleted terms.
    pub(crate) fn compact_index(&self, table: &str) -> Result<()> {
        let statement = format!("INSERT INTO {table}_index ({table}_index) VALUES ('optimize')");
        Ok(self.sql.execute_batch(&statement)?)
    }
}

impl Tx<'_> {
    pub fn save_note(&mut self, scope: &str, note: &Note) -> Result<()> {
        let Note { id, text, saved_at } = note;
        let saved_at = saved_at.parse().unwrap_or(self.now);
        let row = params![id, scope, saved_at.as_millisecond(), text, checksum(text.as_bytes())];
        self.run("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)", row)?;
        let row = params![self.sql.last_insert_rowid(), search::terms(text)];
        self.run("INSERT INTO notes_index (rowid, terms) VALUES (?, ?)", row).map(drop)
    }

    pub fn forget_note(&mut self, scope: &str, id: &str) -> Result<()> {
        self.delete_indexed("notes", "scope = ? AND id = ?", &[scope, id]).map(drop)
    }

    /// Makes something that was said findable by [`Db::search_sessions`].
    pub fn index_message(&mut self, conversation: &Conversation, role: &str, text: &str) -> Result<()> {
        self.follow_session_file(&conversation.id)?;
        self.index_text(conversation, role, text, self.now)
    }

    pub(crate) fn index_text(
        &self,
        conversation: &Conversation,
        role: &str,
        text: &str,
        at: Timestamp,
    ) -> Result<()> {
        let (ChatId { connector, chat }, at) = (&conversation.id, at.as_millisecond());
        let row = params![conversation.scope(), connector, chat, role, at, text, checksum(text.as_bytes())];
        self.run("INSERT INTO transcript VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)?;
        let row = params![self.sql.last_insert_rowid(), search::terms(text)];
        self.run("INSERT INTO transcript_index (rowid, terms) VALUES (?, ?)", row).map(drop)
    }
}
