//! The changes that were applied, with what is needed to undo them.
//!
//! A file of copies is written before its row and deleted after it, so a row's copies are always there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use alice_documents::{ApprovalKind, ApprovalState};
use flate2::CrcWriter;
use jiff::Timestamp;
use rusqlite::params;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data_dir::{create_private_dir, if_present, sync};
use crate::db::chats::{ChatId, Conversation};
use crate::db::{Db, Tx, json};
use crate::error::{At, Result, StoreError};
use crate::names::file_name;

const FOLDER: &str = "undo";
/// The most that are listed, of the owner's changes and of the strangers'.
const MAX_CHANGES: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeState {
    /// Its reverse is stored, and its call has yet to end. It is not listed.
    Applying,
    Applied,
    /// An undo has begun, and has been neither finished nor given up.
    Undoing,
    Undone,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppliedChange {
    /// That of its approval.
    pub id: String,
    pub applied_at: Timestamp,
    #[serde(flatten)]
    pub conversation: Conversation,
    pub call: String,
    pub turn: Option<String>,
    /// The draft that it applied, unless it was one call's.
    pub draft: Option<String>,
    pub title: String,
    /// As her tools name them: `/MOUNT/PATH`.
    pub files: Vec<String>,
    pub state: ChangeState,
    pub undone: bool,
    pub undoable: bool,
    /// Why it cannot be undone, unless that is because it has been.
    pub reason: Option<String>,
    /// What came with it that no undo takes back.
    pub irreversible: Vec<String>,
    /// The turn whose `/undo` undid it.
    pub undone_by_turn: Option<String>,
}

/// How long and how much is kept, of either the owner's changes or the strangers'.
#[derive(Clone, Copy)]
pub struct Retention {
    pub is_owners: bool,
    pub since: Timestamp,
    pub max_bytes: u64,
}

/// The file of a change's copies.
pub fn copies_path(data: &Path, id: &str) -> PathBuf {
    data.join(FOLDER).join(file_name(id))
}

/// Writes the file of a change's copies durably, and returns its checksum. Only the user can read it.
pub fn write_copies<E: From<StoreError>>(
    data: &Path,
    id: &str,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<u32, E> {
    let (folder, path) = (data.join(FOLDER), copies_path(data, id));
    create_private_dir(&folder)?;
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path).at(&path)?;
    let mut writer = CrcWriter::new(BufWriter::new(&file));
    fill(&mut writer)?;
    writer.flush().and_then(|()| file.sync_all()).at(&path)?;
    sync(&folder).and_then(|()| sync(data))?;
    Ok(writer.crc().sum())
}

impl Db<'_> {
    pub fn change(&self, id: &str) -> Result<Option<AppliedChange>> {
        self.doc("SELECT doc FROM changes WHERE id = ?", [id])
    }

    /// The change that an approval has applied. One for a request may have taken a draft along.
    pub fn change_of_approval(&self, id: &str) -> Result<Option<AppliedChange>> {
        let approval = self.approval(id)?.filter(|approval| approval.state == ApprovalState::Approved);
        match (self.change(id)?, approval.filter(|approval| approval.kind != ApprovalKind::Changes)) {
            (None, Some(request)) => {
                self.doc("SELECT doc FROM changes WHERE doc ->> 'draft' = ?", [request.draft])
            }
            (found, _) => Ok(found),
        }
    }

    /// The latest first.
    pub fn changes(&self, since: Timestamp, limit: u32) -> Result<Vec<AppliedChange>> {
        let query =
            "SELECT doc FROM changes WHERE state != 'applying' AND applied_at >= ? ORDER BY seq DESC LIMIT ?";
        self.docs(query, params![since.as_millisecond(), limit])
    }

    /// The last one that has not been undone, in one chat or in any.
    pub fn last_change(&self, chat: Option<&ChatId>) -> Result<Option<AppliedChange>> {
        let query = "SELECT doc FROM changes NOT INDEXED WHERE state IN ('applied', 'undoing')
                     AND (?1 IS NULL OR connector = ?1 AND chat = ?2) ORDER BY seq DESC LIMIT 1";
        self.doc(query, params![chat.map(|id| &id.connector), chat.map(|id| &id.chat)])
    }

    pub fn change_undone_by(&self, turn: &str) -> Result<Option<AppliedChange>> {
        let query =
            "SELECT doc FROM changes WHERE state IN ('undoing', 'undone') AND doc ->> 'undoneByTurn' = ?";
        self.doc(query, [turn])
    }

    /// The change that a call has applied, whether or not it has been undone since.
    pub fn change_of_call(&self, call: &str) -> Result<Option<AppliedChange>> {
        self.doc(
            "SELECT doc FROM changes WHERE state IN ('applied', 'undoing', 'undone') AND call = ?",
            [call],
        )
    }

    pub fn changes_being_applied(&self, call: &str) -> Result<Vec<AppliedChange>> {
        self.docs("SELECT doc FROM changes WHERE state = 'applying' AND call = ?", [call])
    }

    pub fn changes_being_undone(&self) -> Result<Vec<AppliedChange>> {
        self.docs("SELECT doc FROM changes WHERE state = 'undoing' ORDER BY seq DESC", [])
    }

    pub fn reverse_of<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        self.doc("SELECT reverse FROM changes WHERE id = ? AND reverse IS NOT NULL", [id])
    }

    pub fn diff_of(&self, id: &str) -> Result<Option<String>> {
        Ok(self.value("SELECT diff FROM changes WHERE id = ?", [id])?.flatten())
    }

    /// How many changes can be undone, and the room that their reverses take.
    pub fn undo_usage(&self) -> Result<(u64, u64)> {
        let query = "SELECT count(*), coalesce(sum(bytes), 0) FROM changes WHERE bytes > 0";
        let (count, bytes) =
            self.rows(query, [], |row| <(i64, i64)>::try_from(row))?.pop().unwrap_or_default();
        Ok((count as u64, bytes as u64))
    }

    /// The changes that are to go from the list: those that are too old or too many, and those that failed.
    pub fn expired_changes(&self, retention: Retention) -> Result<Vec<String>> {
        let query = "SELECT id FROM changes WHERE seq IN (
                         SELECT seq FROM (
                             SELECT seq, state, applied_at, row_number() OVER (ORDER BY seq DESC) AS place
                             FROM changes WHERE owner = ?
                         ) WHERE state IN ('applied', 'undone') AND (applied_at < ? OR place > ?)
                     )
                     UNION SELECT id FROM changes WHERE state = 'applying'
                         AND NOT EXISTS (SELECT 1 FROM calls WHERE calls.id = changes.call AND open)";
        let limits = params![retention.is_owners, retention.since.as_millisecond(), MAX_CHANGES];
        self.rows(query, limits, |row| row.get(0))
    }

    /// The oldest changes, whose reverses must go for the others to fit.
    pub fn changes_over_size(&self, retention: Retention) -> Result<Vec<AppliedChange>> {
        let query = "SELECT doc FROM changes WHERE seq IN (
                         SELECT seq FROM (
                             SELECT seq, state, total(bytes) OVER (ORDER BY seq DESC) AS sum
                             FROM changes WHERE owner = ? AND bytes > 0 AND state != 'applying'
                         ) WHERE state = 'applied' AND sum > ?
                     )";
        self.docs(query, params![retention.is_owners, retention.max_bytes as f64])
    }

    /// The ids of the changes that have a file of copies, each with its checksum.
    pub(crate) fn copies(&self) -> Result<Vec<(String, u32)>> {
        let query = "SELECT id, file_checksum FROM changes WHERE file_checksum IS NOT NULL";
        self.rows(query, [], |row| <(String, u32)>::try_from(row))
    }

    /// The files of copies that no change has. The caller sees to it that none is being written.
    pub fn stray_copies(&self) -> Result<StrayCopies> {
        let folder = self.data.join(FOLDER);
        let mut files = BTreeSet::new();
        for entry in if_present(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
            files.insert(entry.at(&folder)?.path());
        }
        for (id, _) in self.copies()? {
            files.remove(&copies_path(self.data, &id));
        }
        Ok(StrayCopies { data: self.data.to_owned(), files })
    }

    /// Deletes a chat's changes, and returns their files of copies for the caller to delete.
    pub(crate) fn delete_changes_of(&self, chat: &ChatId) -> Result<Vec<PathBuf>> {
        let query = "DELETE FROM changes WHERE connector = ? AND chat = ? RETURNING id";
        self.rows(query, [&chat.connector, &chat.chat], |row| {
            Ok(copies_path(self.data, &row.get::<_, String>(0)?))
        })
    }
}

pub struct StrayCopies {
    data: PathBuf,
    files: BTreeSet<PathBuf>,
}

impl StrayCopies {
    /// Waits for a backup that is under way, whose copy of the database may still name them.
    pub fn delete(self) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let lock = crate::data_dir::journal_lock(&self.data)?;
        lock.lock().at(&self.data)?;
        self.files.iter().try_for_each(|file| if_present(fs::remove_file(file)).map(drop).at(file))
    }
}

impl Tx<'_> {
    /// Stores a change, or its new state. One that cannot be undone any more loses its reverse and its diff.
    pub fn save_change(&mut self, change: &AppliedChange) -> Result<()> {
        let AppliedChange { id, conversation: Conversation { id: chat, owner, .. }, call, .. } = change;
        let row = params![
            id,
            chat.connector,
            chat.chat,
            owner,
            call,
            change.applied_at.as_millisecond(),
            json(change)?
        ];
        self.run(
            "INSERT INTO changes VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?7 ->> 'state', ?6, 0, NULL, ?7, NULL, NULL)
             ON CONFLICT (id) DO UPDATE SET state = ?7 ->> 'state', applied_at = ?6, doc = ?7",
            row,
        )?;
        if !change.undoable {
            let drop = "UPDATE changes SET bytes = 0, file_checksum = NULL, diff = NULL, reverse = NULL WHERE id = ?";
            self.run(drop, [id])?;
        }
        Ok(())
    }

    /// Notes the room that a change takes, and the checksum of its copies if it has any.
    pub fn set_change_copies(&mut self, id: &str, bytes: u64, checksum: Option<u32>) -> Result<()> {
        let update = "UPDATE changes SET bytes = ?, file_checksum = ? WHERE id = ?";
        self.run(update, params![bytes as i64, checksum, id]).map(drop)
    }

    pub fn set_change_diff(&mut self, id: &str, diff: Option<&str>) -> Result<()> {
        self.run("UPDATE changes SET diff = ? WHERE id = ?", params![diff, id]).map(drop)
    }

    pub fn set_reverse(&mut self, id: &str, reverse: &impl Serialize) -> Result<()> {
        self.run("UPDATE changes SET reverse = ? WHERE id = ?", params![json(reverse)?, id]).map(drop)
    }

    pub fn delete_change(&mut self, id: &str) -> Result<()> {
        self.run("DELETE FROM changes WHERE id = ?", [id]).map(drop)
    }
}
