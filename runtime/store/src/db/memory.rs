//! Notes and past conversations, searched by rank within one scope.

use std::collections::HashMap;

use alice_documents::{Excerpt, Note};
use jiff::Timestamp;
use rusqlite::{Row, params, params_from_iter};

use crate::clock::from_millis;
use crate::db::chats::{ChatId, Conversation};
use crate::db::signal::Signal;
use crate::db::vectors::{Searched, Source};
use crate::db::word_scores::{Terms, containing_score};
use crate::db::{Db, Tx, checksum};
use crate::error::Result;
use crate::query::{Meaning, Query, score};
use crate::search;

struct Hit {
    seq: i64,
    score: f64,
    /// Where the closest passage starts, if meaning counted for more than words.
    passage: Option<usize>,
}

pub(super) fn note(row: &Row) -> rusqlite::Result<Note> {
    Ok(Note { id: row.get(0)?, text: row.get(1)?, saved_at: from_millis(row.get(2)?).to_string() })
}

impl Db<'_> {
    pub fn note(&self, scope: &str, id: &str) -> Result<Option<Note>> {
        Ok(self
            .rows("SELECT id, text, saved_at FROM notes WHERE scope = ? AND id = ?", [scope, id], note)?
            .pop())
    }

    /// The best matches first, each with its score. When no term matches, the notes that contain the query do.
    pub fn search_notes(&self, scope: &str, query: &Query, limit: u32) -> Result<Vec<(Note, f64)>> {
        let searched = Searched { source: Source::Notes, scope, only: None };
        let text_of =
            |seq| self.value("SELECT text FROM notes WHERE seq = ? AND scope = ?", params![seq, scope]);
        let mut by_words = self.word_scores(searched, query, limit, text_of)?;
        if by_words.is_empty() {
            let containing =
                "SELECT seq FROM notes NOT INDEXED WHERE scope = ? AND instr(lower(text), lower(?))
                              ORDER BY seq DESC LIMIT ?";
            let (text, score) = (query.text.trim(), containing_score(&query.text));
            by_words.extend(
                self.rows(containing, params![scope, text, limit], |row| Ok((row.get::<_, i64>(0)?, score)))?,
            );
        }
        self.notes_of(self.hits(searched, &by_words, query.meaning.as_ref())?, limit)
    }

    fn notes_of(&self, hits: Vec<Hit>, limit: u32) -> Result<Vec<(Note, f64)>> {
        let mut found = Vec::new();
        for Hit { seq, score, .. } in hits.into_iter().take(limit as usize) {
            let query = "SELECT id, text, saved_at FROM notes WHERE seq = ?";
            found.extend(self.rows(query, [seq], |row| Ok((note(row)?, score)))?);
        }
        Ok(found)
    }

    /// With `only`, other connectors' conversations are left out.
    pub fn search_sessions(
        &self,
        scope: &str,
        only: Option<&str>,
        query: &Query,
        limit: u32,
    ) -> Result<Vec<Excerpt>> {
        let searched = Searched { source: Source::Transcript, scope, only };
        let text_of = |seq| Ok(self.message(searched, seq)?.map(|said| said.text));
        let (by_words, mut found) = (self.word_scores(searched, query, limit, text_of)?, Vec::new());
        for Hit { seq, passage, .. } in self.hits(searched, &by_words, query.meaning.as_ref())? {
            if found.len() >= limit as usize {
                break;
            }
            let Some(said) = self.message(searched, seq)? else { continue };
            let text = match passage {
                Some(start) => search::passage_at(&said.text, start),
                None => search::excerpt(&said.text, &query.text),
            };
            found.push(Excerpt { text, ..said });
        }
        Ok(found)
    }

    /// A message with its whole text, if it is among those searched.
    fn message(&self, Searched { scope, only, .. }: Searched, seq: i64) -> Result<Option<Excerpt>> {
        let query = "SELECT connector, chat, role, text, at FROM transcript
                     WHERE seq = ?1 AND scope = ?2 AND (?3 IS NULL OR connector = ?3)";
        let mut said = self.rows(query, params![seq, scope, only], |row| {
            let (connector, chat, role, text, at) = row.try_into()?;
            Ok(Excerpt { connector, chat, role, text, at: from_millis(at).to_string() })
        })?;
        // The session may have been deleted since the last check.
        let file = |said: &Excerpt| {
            ChatId { connector: said.connector.clone(), chat: said.chat.clone() }.session_file()
        };
        Ok(said.pop().filter(|said| self.data.join(file(said)).exists()))
    }

    fn word_scores(
        &self,
        searched: Searched,
        query: &Query,
        limit: u32,
        text_of: impl FnMut(i64) -> Result<Option<String>>,
    ) -> Result<HashMap<i64, f64>> {
        // The order of a stranger's results must not tell how many of the owner's texts have a word.
        let within = (searched.scope != "owner").then(|| self.rows_of(searched)).transpose()?;
        let index = Terms { db: self, table: &format!("{}_index", searched.source.table()), within };
        index.scores(&query.text, limit as usize, text_of)
    }

    /// The texts that match by words or by meaning, the best first, and of equals the newest.
    fn hits(
        &self,
        searched: Searched,
        by_words: &HashMap<i64, f64>,
        meaning: Option<&Meaning>,
    ) -> Result<Vec<Hit>> {
        let closest = meaning
            .map(|meaning| self.closest(searched, &meaning.vector, &by_words.keys().copied().collect()));
        let closest = closest.transpose()?.unwrap_or_default();
        let hit = |&seq: &i64| {
            let (words, closest) = (by_words.get(&seq).copied(), closest.get(&seq));
            let score = score(words, meaning, closest.map(|closest| closest.similarity))?;
            let passage =
                closest.filter(|closest| words.is_none_or(|words| words < closest.similarity.into()));
            let passage = passage.filter(|closest| {
                meaning.is_some_and(|meaning| closest.similarity >= meaning.min_similarity)
            });
            Some(Hit { seq, score, passage: passage.map(|closest| closest.start) })
        };
        let only_close = closest.keys().filter(|seq| !by_words.contains_key(seq));
        let mut hits: Vec<_> = by_words.keys().chain(only_close).filter_map(hit).collect();
        hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.seq.cmp(&a.seq)));
        Ok(hits)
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
        self.raise(Signal::TextAdded);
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
        &mut self,
        conversation: &Conversation,
        role: &str,
        text: &str,
        at: Timestamp,
    ) -> Result<()> {
        self.raise(Signal::TextAdded);
        let (ChatId { connector, chat }, at) = (&conversation.id, at.as_millisecond());
        let row = params![conversation.scope(), connector, chat, role, at, text, checksum(text.as_bytes())];
        self.run("INSERT INTO transcript VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)?;
        let row = params![self.sql.last_insert_rowid(), search::terms(text)];
        self.run("INSERT INTO transcript_index (rowid, terms) VALUES (?, ?)", row).map(drop)
    }
}
