//! Drafts: what the calls of a turn have staged, until it is applied or dropped.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::db::chats::{ChatId, Conversation};
use crate::db::{Db, Tx, json};
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Draft {
    pub id: String,
    /// The [`Turn::draft_key`](crate::Turn::draft_key) of the turns that go on in it. A shelved draft has none.
    pub key: Option<String>,
    pub conversation: Conversation,
    /// The turn that last changed it or took it up.
    pub turn: String,
    /// Grows with every change, so that a call can tell that it started from an older one.
    pub revision: u64,
    pub title: String,
    /// The last call that changed it, which its approval is listed under.
    pub addon: String,
    pub digest: String,
    pub tool: String,
    /// The digests of the addons that the model called to make it.
    pub digests: BTreeSet<String>,
    /// The names of all addons that have a part in it.
    pub authors: BTreeSet<String>,
    /// It was sent back or could not be applied, and is not offered again until it changes.
    pub is_refused: bool,
    /// It holds work that was cut short or sent back, so no standing approval covers it.
    pub must_ask: bool,
    pub updated_at: Timestamp,
}

impl Db<'_> {
    pub fn draft(&self, id: &str) -> Result<Option<Draft>> {
        self.doc("SELECT doc FROM drafts WHERE id = ?", [id])
    }

    pub fn open_draft(&self, key: &str) -> Result<Option<Draft>> {
        self.doc("SELECT doc FROM drafts WHERE key = ?", [key])
    }

    pub fn open_drafts(&self) -> Result<Vec<Draft>> {
        self.docs("SELECT doc FROM drafts WHERE key IS NOT NULL ORDER BY seq", [])
    }

    /// Those of one chat or of all, the latest first.
    pub fn shelved_drafts(&self, chat: Option<&ChatId>) -> Result<Vec<Draft>> {
        let query =
            "SELECT doc FROM drafts WHERE key IS NULL AND (?1 IS NULL OR connector = ?1 AND chat = ?2)
                     ORDER BY updated_at DESC, seq DESC";
        self.docs(query, [chat.map(|id| &id.connector), chat.map(|id| &id.chat)])
    }

    pub fn draft_effect(&self, id: &str) -> Result<Option<String>> {
        self.value("SELECT effect FROM draft_effects WHERE id = ?", [id])
    }
}

impl Tx<'_> {
    pub fn save_draft(&mut self, draft: &mut Draft) -> Result<()> {
        draft.updated_at = self.now;
        let ChatId { connector, chat } = &draft.conversation.id;
        self.run(
            "INSERT INTO drafts (id, key, connector, chat, updated_at, doc) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (id) DO UPDATE SET key = ?2, connector = ?3, chat = ?4, updated_at = ?5, doc = ?6",
            params![draft.id, draft.key, connector, chat, self.now.as_millisecond(), json(draft)?],
        )
        .map(drop)
    }

    pub fn set_draft_effect(&mut self, id: &str, effect: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO draft_effects VALUES (?, ?)", [id, effect]).map(drop)
    }

    pub fn delete_draft(&mut self, id: &str) -> Result<()> {
        self.run("DELETE FROM drafts WHERE id = ?", [id]).map(drop)
    }

    /// Deletes the drafts that nobody has touched since `before`, unless an approval of one still waits.
    pub fn prune_drafts(&mut self, before: Timestamp) -> Result<()> {
        let delete = "DELETE FROM drafts WHERE updated_at < ?
                      AND NOT EXISTS (SELECT 1 FROM approvals WHERE pending AND doc ->> 'draft' = drafts.id)";
        self.run(delete, [before.as_millisecond()]).map(drop)
    }
}
