//! The state database. [`Db`] reads and [`Tx`] writes, and each module here has the queries of one table.

pub(crate) mod approvals;
pub(crate) mod calls;
pub(crate) mod changes;
pub(crate) mod chats;
pub(crate) mod checksums;
pub(crate) mod conversations;
pub(crate) mod drafts;
pub(crate) mod events;
pub(crate) mod inbox;
mod job_runs;
pub(crate) mod jobs;
mod key_value;
pub(crate) mod media;
pub(crate) mod memory;
pub(crate) mod notes;
pub(crate) mod outbox;
pub(crate) mod pending_lines;
mod recall;
mod relocate;
pub(crate) mod schema;
pub(crate) mod sessions;
pub mod signal;
pub mod tokens;
pub(crate) mod uploads;
pub(crate) mod usage;
pub(crate) mod vectors;
pub(crate) mod word_scores;

use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use alice_documents::json::Shape;
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::db::events::Event;
use crate::db::pending_lines::PendingLine;
use crate::error::Result;
use signal::Signal;

pub(crate) const FILE: &str = "state.db";
pub(crate) const WAL: &str = "state.db-wal";
/// serde_json cannot read a document back that is nested 128 deep.
const MAX_STORED_DEPTH: usize = 120;

/// A connection for reading. Inside a [`Tx`] it sees that transaction's writes.
pub struct Db<'a> {
    pub(crate) sql: &'a Connection,
    pub(crate) data: &'a Path,
}

/// Writes that commit together, with the lines to append to the JSONL files.
pub struct Tx<'a> {
    pub(crate) db: Db<'a>,
    pub(crate) now: Timestamp,
    pub(crate) lines: Vec<PendingLine>,
    pub(crate) events: Vec<Event>,
    pub(crate) last_event: u64,
    pub(crate) signals: Vec<Signal>,
}

impl<'a> Deref for Tx<'a> {
    type Target = Db<'a>;

    fn deref(&self) -> &Db<'a> {
        &self.db
    }
}

/// Opens the database at `path`, whatever its version. It does not create one.
pub(crate) fn connect(path: &Path) -> Result<Connection> {
    let sql = Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    sql.busy_timeout(Duration::from_secs(5))?;
    sql.set_prepared_statement_cache_capacity(64);
    Ok(sql)
}

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}

pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string(value)?;
    if Shape::default().scan(text.as_bytes()).depth > MAX_STORED_DEPTH {
        return Err(crate::StoreError::Unwritable("the document is nested too deeply".into()));
    }
    Ok(text)
}

impl Db<'_> {
    pub(crate) fn rows<T>(
        &self,
        query: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.sql.prepare_cached(query)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn value<T: rusqlite::types::FromSql>(
        &self,
        query: &str,
        params: impl Params,
    ) -> Result<Option<T>> {
        Ok(self.sql.prepare_cached(query)?.query_row(params, |row| row.get(0)).optional()?)
    }

    /// The JSON documents in a query's first column.
    pub(crate) fn docs<T: DeserializeOwned>(&self, query: &str, params: impl Params) -> Result<Vec<T>> {
        let texts = self.rows(query, params, |row| row.get::<_, String>(0))?;
        texts.iter().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }

    pub(crate) fn doc<T: DeserializeOwned>(&self, query: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.docs(query, params)?.into_iter().next())
    }

    /// A small piece of state that has no table of its own.
    pub fn meta<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.doc("SELECT doc FROM meta WHERE key = ?", [key])
    }
}

impl Tx<'_> {
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The listeners get the signal once this is committed and its lines are appended.
    pub fn raise(&mut self, signal: Signal) {
        self.signals.push(signal);
    }

    pub(crate) fn run(&self, statement: &str, params: impl Params) -> Result<usize> {
        Ok(self.sql.prepare_cached(statement)?.execute(params)?)
    }

    pub fn set_meta(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", params![key, json(value)?]).map(drop)
    }

    pub fn delete_meta(&mut self, key: &str) -> Result<()> {
        self.run("DELETE FROM meta WHERE key = ?", [key]).map(drop)
    }

    /// Deletes finished turns, calls and approvals. They are still in the sessions and the event log.
    pub fn prune(&mut self, before: Timestamp) -> Result<()> {
        self.prune_job_runs()?;
        let before = [before.as_millisecond()];
        self.run("DELETE FROM inbox WHERE NOT open AND updated_at < ?", before)?;
        self.run("DELETE FROM calls WHERE NOT open AND updated_at < ?", before)?;
        self.run("DELETE FROM usage WHERE day < date(? / 1000, 'unixepoch', '-1 year')", before)?;
        self.run("DELETE FROM usage_totals WHERE day < date(? / 1000, 'unixepoch', '-1 year')", before)?;
        self.run("DELETE FROM approvals WHERE NOT pending AND call NOT IN (SELECT id FROM calls)", [])?;
        Ok(())
    }
}
