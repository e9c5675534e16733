//! Deletes a conversation from every file and table, and leaves no copy of its text in the database's files.
//!
//! The chat's row and its session go last, so a deletion that a crash cuts short can be run again.

mod log;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use alice_documents::LineKind;
use serde::{Deserialize, Serialize};

use self::log::Traces;
use crate::data_dir::if_present;
use crate::db::chats::ChatId;
use crate::db::media::{collect_attachments, collect_session_attachments};
use crate::db::sessions::Record;
use crate::db::{self, Db, events};
use crate::error::{At, Result, StoreError};
use crate::integrity::damaged_copies;
use crate::jsonl;
use crate::writer::Writer;

/// Each table that has rows of a chat, with the condition that finds them.
const ROWS: [(&str, &str); 6] = [
    ("inbox", "connector = ?1 AND chat = ?2"),
    ("outbox", "connector = ?1 AND chat = ?2"),
    ("calls", "doc ->> '$.conversation.connector' = ?1 AND doc ->> '$.conversation.chat' = ?2"),
    ("approvals", "doc ->> 'connector' = ?1 AND doc ->> 'chat' = ?2"),
    ("drafts", "connector = ?1 AND chat = ?2"),
    ("job_runs", "connector = ?1 AND chat = ?2"),
];
const OWN_JOBS: &str =
    "doc ->> '$.origin.connector' = ?1 AND doc ->> '$.origin.chat' = ?2 AND NOT doc ->> '$.origin.owner'";

pub struct Forgetting {
    pub chat: ChatId,
    /// The folders that are the chat's alone.
    pub folders: Vec<PathBuf>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Forgotten {
    pub files: usize,
    pub notes: usize,
    pub jobs: usize,
    /// Damaged databases that were set aside, and may still hold the chat's text.
    pub damaged_copies: Vec<PathBuf>,
}

/// A chat to delete, and what the other sessions have to do with it.
pub(crate) struct Deletion {
    chat: ChatId,
    folders: Vec<PathBuf>,
    /// The files that other chats use.
    shared: BTreeSet<String>,
    approvals: BTreeSet<String>,
    /// The session files in which the owner was asked for one of those approvals.
    quoting: Vec<String>,
}

impl Deletion {
    pub fn plan(data: &Path, Forgetting { chat, folders }: Forgetting) -> Result<Self> {
        let db = Db { sql: &db::connect(&data.join(db::FILE))?, data };
        let mut approvals = Traces::find(data, &chat)?.approvals;
        let query = format!("SELECT id FROM approvals WHERE {}", ROWS[3].1);
        approvals.extend(db.rows(&query, [&chat.connector, &chat.chat], |row| row.get::<_, String>(0))?);
        let mut plan = Self { chat, folders, approvals, shared: BTreeSet::new(), quoting: Vec::new() };
        for other in db.all_chats()?.iter().filter(|other| **other != plan.chat) {
            let mut quotes = false;
            for line in jsonl::read(&data.join(other.session_file()))? {
                let line = line?;
                collect_attachments(&line, &mut plan.shared);
                quotes = quotes || plan.without_quote(&line).is_some();
            }
            plan.quoting.extend(quotes.then(|| other.session_file()));
        }
        Ok(plan)
    }

    /// `None`, with nothing deleted, if the chat is busy.
    pub fn run(mut self, writer: &mut Writer) -> Result<Option<Forgotten>> {
        let (chat, data) = (&self.chat, writer.db().data.to_owned());
        if writer.db().is_chat_busy(chat)? {
            return Ok(None);
        }
        writer.sync_files()?;
        let (traces, session) = (Traces::find(&data, chat)?, data.join(chat.session_file()));
        writer.transact(|db| delete_connector_keys(db, chat, traces.turns.clone()))?;
        for file in &self.quoting {
            writer
                .transact(|db| db.replace_lines(file, &data.join(file), |line| self.without_quote(line)))?;
        }
        for (path, _) in events::open_all(&data)? {
            writer.transact(|db| db.replace_lines(events::FILE, &path, |line| traces.blanked(chat, line)))?;
        }
        for copies in writer.transact(|db| db.delete_changes_of(chat))? {
            if_present(fs::remove_file(&copies)).at(&copies)?;
        }
        for folder in &self.folders {
            if_present(fs::remove_dir_all(folder)).at(folder)?;
        }
        let forgotten = writer.transact(|db| {
            let files = delete_media(db, chat, &session, &mut self.shared)?;
            let forgotten = Forgotten { files, ..delete_rows(db, chat, &self.approvals)? };
            if_present(fs::remove_file(&session)).at(&session)?;
            Ok(forgotten)
        })?;
        erase_free_space(&writer.db())?;
        Ok(Some(Forgotten { damaged_copies: damaged_copies(&data)?, ..forgotten }))
    }

    /// If `line` asks to approve one of the chat's calls, its uuid and the line that replaces it.
    fn without_quote(&self, line: &[u8]) -> Option<(String, String)> {
        if self.approvals.is_empty() {
            return None;
        }
        let mut record = Record::parse(line).filter(|record| record.kind == LineKind::Command)?;
        // A request ends with the command that denies it.
        let (_, id) = record.message.content.as_str()?.strip_suffix("`.")?.rsplit_once("deny ")?;
        if record.message.role != "assistant" || !self.approvals.contains(id) {
            return None;
        }
        record.message.content = "A request for approval from a conversation that has been forgotten.".into();
        serde_json::to_string(&record).ok().map(|line| (record.uuid, line))
    }
}

impl Db<'_> {
    /// Whether anything of this chat is stored.
    pub fn knows_chat(&self, chat: &ChatId) -> Result<bool> {
        let of_chat = |table| format!("SELECT 1 FROM {table} WHERE connector = ?1 AND chat = ?2");
        let mut found = Vec::from(["chats", "changes", "uploads"].map(of_chat));
        found.extend(ROWS.iter().map(|(table, rows)| format!("SELECT 1 FROM {table} WHERE {rows}")));
        found.push(format!("SELECT 1 FROM jobs WHERE {OWN_JOBS}"));
        found.extend(
            ["notes", "key_value"]
                .map(|table| format!("SELECT 1 FROM {table} WHERE scope = ?1 || '/' || ?2")),
        );
        let has_rows =
            self.value::<bool>(&found.join(" UNION ALL "), [&chat.connector, &chat.chat])?.is_some();
        Ok(has_rows || self.data.join(chat.session_file()).exists())
    }

    /// Whether a turn or a call of the chat has yet to end.
    pub fn is_chat_busy(&self, chat: &ChatId) -> Result<bool> {
        Ok(self.count_open_turns(chat)? > 0
            || self.open_calls()?.iter().any(|call| call.conversation.id == *chat))
    }
}

/// Deletes the entries of the connectors' stores whose keys have the id of one of the chat's turns, such as an A2A
/// task or a receipt for a reply. A connector has one store for all its chats, in the empty scope.
fn delete_connector_keys(db: &Db, chat: &ChatId, mut turns: BTreeSet<String>) -> Result<()> {
    let query = "SELECT id FROM inbox WHERE connector = ? AND chat = ?";
    turns.extend(db.rows(query, [&chat.connector, &chat.chat], |row| row.get::<_, String>(0))?);
    for line in jsonl::read(&db.data.join(chat.session_file()))? {
        turns.extend(Record::parse(&line?).and_then(|record| record.turn));
    }
    let keys = db.rows("SELECT rowid, key FROM key_value WHERE scope = ''", [], |row| {
        <(i64, String)>::try_from(row)
    })?;
    for (rowid, key) in keys {
        let mut parts = (0..key.len()).filter_map(|at| key.get(at..at + uuid::fmt::Hyphenated::LENGTH));
        if parts.any(|part| turns.contains(part)) {
            db.sql.execute("DELETE FROM key_value WHERE rowid = ?", [rowid])?;
        }
    }
    Ok(())
}

/// Deletes the chat's files but for those that are `shared`, or that another chat's rows name.
fn delete_media(db: &Db, chat: &ChatId, session: &Path, shared: &mut BTreeSet<String>) -> Result<usize> {
    let mut own = BTreeSet::new();
    collect_session_attachments(session, &mut own)?;
    let query = "SELECT connector = ? AND chat = ?, media FROM uploads";
    for (is_own, id) in
        db.rows(query, [&chat.connector, &chat.chat], |row| <(bool, String)>::try_from(row))?
    {
        if is_own { &mut own } else { &mut *shared }.insert(id);
    }
    for (table, rows) in ROWS {
        let query = format!("SELECT {rows}, doc FROM {table} WHERE instr(doc, '\"mediaType\"')");
        for (is_own, doc) in
            db.rows(&query, [&chat.connector, &chat.chat], |row| <(bool, String)>::try_from(row))?
        {
            collect_attachments(doc.as_bytes(), if is_own { &mut own } else { &mut *shared });
        }
    }
    let mut deleted = 0;
    for id in own.difference(shared) {
        if db.attachment(&chat.connector, id)?.is_some() {
            db.delete_media(id)?;
            deleted += 1;
        }
    }
    Ok(deleted)
}

fn delete_rows(db: &Db, chat: &ChatId, approvals: &BTreeSet<String>) -> Result<Forgotten> {
    // The scope that the owner's chats share is never a chat's name, so it cannot match.
    let (id, scope) = ([chat.connector.as_str(), &chat.chat], chat.to_string());
    for (table, rows) in ROWS {
        db.sql.execute(&format!("DELETE FROM {table} WHERE {rows}"), id)?;
    }
    let requests =
        "DELETE FROM outbox WHERE doc ->> '$.delivery.approval.id' IN (SELECT value FROM json_each(?))";
    db.sql.execute(requests, [db::json(approvals)?])?;
    // The day's totals stay, so forgetting a chat gives no budget back.
    for table in ["chats", "uploads", "usage"] {
        db.sql.execute(&format!("DELETE FROM {table} WHERE connector = ? AND chat = ?"), id)?;
    }
    db.delete_checksums(&chat.session_file())?;
    db.sql.execute("DELETE FROM key_value WHERE scope = ?", [&scope])?;
    let keys = db.rows("SELECT key FROM meta", [], |row| row.get::<_, String>(0))?;
    for key in keys.iter().filter(|key| scope_of_key(key) == Some(scope.as_str())) {
        db.sql.execute("DELETE FROM meta WHERE key = ?", [key])?;
    }
    let jobs = db.sql.execute(&format!("DELETE FROM jobs WHERE {OWN_JOBS}"), id)?;
    let notes = db.delete_indexed("notes", "scope = ?", &[&scope])?;
    db.delete_indexed("transcript", "connector = ? AND chat = ?", &id)?;
    ["notes", "transcript"].iter().try_for_each(|table| db.compact_index(table))?;
    Ok(Forgotten { jobs, notes, ..Forgotten::default() })
}

/// A `meta` key that is about one chat is `KIND/CONNECTOR/CHAT`, or `host/ADDON/DIGEST/SCHEME://HOST/CONNECTOR/CHAT`.
fn scope_of_key(key: &str) -> Option<&str> {
    let rest = if key.starts_with("host/") { key.split_once("://")?.1 } else { key };
    Some(rest.split_once('/')?.1)
}

/// Rewrites the database and empties its write-ahead log, since both keep old versions of pages.
fn erase_free_space(db: &Db) -> Result<()> {
    db.sql.execute_batch("VACUUM")?;
    empty_log(db)
}

pub(crate) fn empty_log(db: &Db) -> Result<()> {
    let is_busy: bool = db.sql.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if is_busy { Err(StoreError::NotErased) } else { Ok(()) }
}
