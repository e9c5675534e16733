//! Requests for the owner's approval, each with the effect that it is for.

use alice_documents::{ApprovalKind, ApprovalState, Sender};
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::db::chats::ChatId;
use crate::db::{Db, Tx, json};
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub id: String,
    pub state: ApprovalState,
    pub kind: ApprovalKind,
    pub call: String,
    pub turn: Option<String>,
    pub addon: String,
    pub digest: String,
    pub tool: String,
    #[serde(flatten)]
    pub origin: ChatId,
    pub sender: Option<Sender>,
    pub title: String,
    pub preview: String,
    /// Whether `preview` is only a note, because the real one is too long to store. It can be made again
    /// from the effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub preview_omitted: bool,
    /// The files that it changes, deletions first. It is left out with a preview that is too long to store.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<ChangedFile>,
    /// The draft that it applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
    /// The paths that the owner left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
    /// Only in the reply to an answer: why the approved changes could not be applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// SHA-256 of the stored effect.
    pub effect_hash: String,
    /// The folder that a standing approval would cover, where one is possible.
    pub folder: Option<String>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// Who answered, and why.
    pub answered_by: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    /// Its mount, and its path there.
    pub path: String,
    pub action: FileAction,
    /// Where it was moved from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// How many lines it gains and loses.
    pub added: u64,
    pub removed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileAction {
    Added,
    Changed,
    Deleted,
    Moved,
}

impl Db<'_> {
    pub fn approval(&self, id: &str) -> Result<Option<Approval>> {
        self.doc("SELECT doc FROM approvals WHERE id = ?", [id])
    }

    /// Oldest first.
    pub fn pending_approvals(&self) -> Result<Vec<Approval>> {
        self.docs("SELECT doc FROM approvals INDEXED BY approvals_pending WHERE pending ORDER BY seq", [])
    }

    pub fn pending_approval_origins(&self) -> Result<Vec<ChatId>> {
        let query = "SELECT doc ->> 'connector', doc ->> 'chat' FROM approvals WHERE pending";
        self.rows(query, [], |row| Ok(ChatId { connector: row.get(0)?, chat: row.get(1)? }))
    }

    /// The ids of pending approvals whose time has run out.
    pub fn overdue_approvals(&self, now: Timestamp) -> Result<Vec<String>> {
        let query = "SELECT id FROM approvals WHERE pending AND expires_at <= ?";
        self.rows(query, [now.as_millisecond()], |row| row.get(0))
    }

    pub fn last_approval_of_call(&self, call: &str) -> Result<Option<Approval>> {
        self.doc("SELECT doc FROM approvals WHERE call = ? ORDER BY seq DESC LIMIT 1", [call])
    }

    pub fn effect(&self, approval: &str) -> Result<Option<String>> {
        Ok(self.value("SELECT effect FROM approvals WHERE id = ?", [approval])?.flatten())
    }
}

impl Tx<'_> {
    pub fn add_approval(&mut self, approval: &Approval, effect: &str) -> Result<()> {
        let pending = approval.state == ApprovalState::Pending;
        let expires_at = approval.expires_at.as_millisecond();
        self.run(
            "INSERT INTO approvals (id, call, pending, expires_at, doc, effect) VALUES (?, ?, ?, ?, ?, ?)",
            params![approval.id, approval.call, pending, expires_at, json(approval)?, effect],
        )
        .map(drop)
    }

    /// Stores the answer to an approval.
    pub fn close_approval(&mut self, approval: &Approval) -> Result<()> {
        self.run("UPDATE approvals SET pending = 0, doc = ? WHERE id = ?", [&json(approval)?, &approval.id])
            .map(drop)
    }

    /// Drops what a finished call had staged, so that it cannot be applied again.
    pub fn drop_effects(&mut self, call: &str) -> Result<()> {
        self.run("UPDATE approvals SET effect = NULL WHERE call = ?", [call]).map(drop)
    }
}
