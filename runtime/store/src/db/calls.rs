//! Tool calls that have, or wait to have, an effect. Other calls need no row:
//! running one again after a crash changes nothing.

use alice_documents::{Attachment, CallReport, Sender};
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::db::chats::Conversation;
use crate::db::{Db, Tx, json};
use crate::error::Result;

/// How a call ended, as the model and the caller are told.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outcome {
    pub text: String,
    /// The failure's code, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Only the model is shown these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Attachment>,
    /// What the host tells the model after `text`, such as that the call's changes are only staged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// `None` if no guest ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<CallReport>,
    /// Set if the call asked the model. It counts for the call's turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_use: Option<ModelUse>,
}

/// Requests to the model, and the tokens that they used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelUse {
    pub steps: u32,
    pub tokens: u64,
}

impl Outcome {
    pub fn failure(code: &str, text: impl ToString) -> Self {
        Self { text: text.to_string(), error: Some(code.to_owned()), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub id: String,
    pub conversation: Conversation,
    pub sender: Option<Sender>,
    /// The turn that asked for it, and the id that the model gave it.
    pub turn: Option<String>,
    pub tool_use_id: String,
    /// The call of `delegate` whose task made this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    pub addon: String,
    pub digest: String,
    pub tool: String,
    /// Set if the row stands for the application of this draft, and not for a call of the model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
    /// What has gone out and cannot be undone.
    pub sent: Vec<String>,
    /// What the tool returned, while its staged effects wait.
    pub staged: Option<Outcome>,
    pub outcome: Option<Outcome>,
    /// The outcome is in the turn's session.
    pub reported: bool,
}

impl Db<'_> {
    pub fn call(&self, id: &str) -> Result<Option<Call>> {
        self.doc("SELECT doc FROM calls WHERE id = ?", [id])
    }

    pub fn calls_of_turn(&self, turn: &str) -> Result<Vec<Call>> {
        self.docs("SELECT doc FROM calls WHERE turn = ? ORDER BY rowid", [turn])
    }

    /// Calls with no outcome yet.
    pub fn open_calls(&self) -> Result<Vec<Call>> {
        self.docs("SELECT doc FROM calls WHERE open ORDER BY rowid", [])
    }
}

impl Tx<'_> {
    pub fn save_call(&mut self, call: &Call) -> Result<()> {
        self.run(
            "INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (id) DO UPDATE SET open = ?3, updated_at = ?4, doc = ?5",
            params![call.id, call.turn, call.outcome.is_none(), self.now.as_millisecond(), json(call)?],
        )
        .map(drop)
    }
}
