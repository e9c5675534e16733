//! A chat's recorded past.

use alice_sdk_macros::document;
use serde_json::Value;

use super::Attachment;

/// Which page of a chat's history to read.
#[document]
pub struct HistoryQuery {
    pub chat: String,
    /// The `before` of a page. Without it, the newest page.
    #[optional]
    pub before: Option<String>,
    #[optional]
    pub limit: Option<u32>,
}

/// One page of a chat's history.
#[document]
pub struct History {
    pub records: Vec<SessionLine>,
    /// Leads to the page before this one. The oldest page has none.
    #[optional]
    pub before: Option<String>,
    /// Subscribe from here to miss nothing.
    pub cursor: String,
    /// Whether a turn is under way.
    pub busy: bool,
}

/// One line of a session file.
#[document]
pub struct SessionLine {
    #[serde(rename = "type")]
    pub kind: LineKind,
    /// `compact_boundary` or `note`.
    #[optional]
    pub subtype: Option<String>,
    pub message: Message,
    pub uuid: String,
    #[optional]
    pub parent_uuid: Option<String>,
    pub session_id: String,
    pub timestamp: String,
    #[optional]
    pub turn: Option<String>,
    /// Who wrote it.
    #[optional]
    pub sender: Option<Value>,
    #[optional]
    pub attachments: Vec<Attachment>,
    /// Set on the result of a tool.
    #[optional]
    pub call: Option<CallReport>,
}

#[document]
#[derive(Copy, Eq)]
pub enum LineKind {
    User,
    Assistant,
    Command,
    Notification,
    System,
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[document]
pub struct Message {
    pub role: String,
    /// A string, or an array of blocks whose `type` is `text`, `image`, `tool_use`, `tool_result`
    /// or `reasoning`.
    pub content: Value,
}

/// What ran for a tool call, and what it used.
#[document]
#[serde(default)]
pub struct CallReport {
    pub addon: String,
    pub digest: String,
    pub fuel: u64,
    /// In bytes.
    pub peak_memory: u64,
    pub elapsed_ms: f64,
    /// What it tried without a grant.
    pub denials: Vec<String>,
}
