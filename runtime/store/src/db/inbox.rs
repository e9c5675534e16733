//! The inbox: every message that was acknowledged, and how far its turn has come.

use alice_documents::{Attachment, Inbound, TurnState};
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::db::chats::{ChatId, Conversation};
use crate::db::{Db, Tx, json};
use crate::error::Result;
use crate::names::new_id;

/// What started a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredKind", into = "StoredKind")]
pub enum TurnKind {
    Chat,
    /// A run of the job with this id.
    Job(String),
    Heartbeat,
}

impl TurnKind {
    pub fn job(&self) -> Option<&str> {
        if let Self::Job(id) = self { Some(id) } else { None }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredKind {
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    heartbeat: bool,
}

impl From<StoredKind> for TurnKind {
    fn from(StoredKind { job, heartbeat }: StoredKind) -> Self {
        job.map_or(if heartbeat { Self::Heartbeat } else { Self::Chat }, Self::Job)
    }
}

impl From<TurnKind> for StoredKind {
    fn from(kind: TurnKind) -> Self {
        Self { job: kind.job().map(str::to_owned), heartbeat: kind == TurnKind::Heartbeat }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// A turn's answer, which is in the session already, and the offer of the draft that comes with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    /// The id of the call that applies the draft. It is chosen before that call is stored.
    pub call: String,
    pub answer: String,
    /// The answer has gone to the outbox.
    pub is_delivered: bool,
}

/// What came of one recording among a message's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transcription {
    /// The file's id and name.
    pub attachment: String,
    pub name: String,
    pub heard: Heard,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Heard {
    Words(String),
    /// Why there are none, and what the sender can do.
    Problem(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub id: String,
    /// Its session, and by default its authority and reply address.
    pub conversation: Conversation,
    pub message: Inbound,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transcriptions: Vec<Transcription>,
    pub state: TurnState,
    /// How often it has been started since it last waited. Each crash adds one.
    pub attempts: u32,
    /// The message is in the session file.
    pub recorded: bool,
    /// Model requests so far, and the tokens that they used.
    pub steps: u32,
    pub tokens: u64,
    pub reply: Reply,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    /// How many messages it has put in the outbox.
    #[serde(default)]
    pub deliveries: u32,
    #[serde(flatten)]
    pub kind: TurnKind,
    /// It failed on a limit for the day.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub over_budget: bool,
    /// The owner wrote its message in person, and no job or other agent did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_typed_by_owner: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Turn {
    pub fn new(conversation: Conversation, kind: TurnKind, message: Inbound, now: Timestamp) -> Self {
        Self {
            id: new_id(),
            conversation,
            state: TurnState::Queued,
            attempts: 0,
            recorded: false,
            steps: 0,
            tokens: 0,
            deliveries: 0,
            reply: Reply::default(),
            offer: None,
            kind,
            over_budget: false,
            is_typed_by_owner: false,
            message,
            transcriptions: Vec::new(),
            created_at: now,
            updated_at: now,
        }
    }

    pub fn chat(&self) -> &ChatId {
        &self.conversation.id
    }

    /// The message's text, and then each recording's transcript under a label.
    pub fn text_with_transcripts(&self) -> String {
        let labelled = self.transcriptions.iter().map(|Transcription { name, heard, .. }| {
            let name = serde_json::json!(name);
            match heard {
                Heard::Words(words) => format!("[Automatic transcript of {name}]\n{words}"),
                Heard::Problem(problem) => {
                    format!("[No transcript of {name}. The sender is told: {problem}]")
                }
            }
        });
        let typed = Some(self.message.text.clone()).filter(|text| !text.is_empty());
        typed.into_iter().chain(labelled).collect::<Vec<_>>().join("\n\n")
    }

    /// Names the draft that it goes on in. A chat's turns in one workspace share one, and each scheduled run has its own.
    pub fn draft_key(&self) -> String {
        match self.kind {
            TurnKind::Chat => {
                let workspace = self.conversation.workspace.as_deref().map(std::path::Path::to_string_lossy);
                serde_json::json!([self.chat().to_string(), workspace]).to_string()
            }
            _ => self.id.clone(),
        }
    }
}

impl Db<'_> {
    pub fn turn(&self, id: &str) -> Result<Option<Turn>> {
        self.doc("SELECT doc FROM inbox WHERE id = ?", [id])
    }

    /// The turn of a message that has been seen before.
    pub fn turn_of_message(&self, chat: &ChatId, message_id: &str) -> Result<Option<String>> {
        let query = "SELECT id FROM inbox WHERE connector = ? AND chat = ? AND message_id = ?";
        self.value(query, [&chat.connector, &chat.chat, message_id])
    }

    /// A chat's unfinished turns, in the order of their arrival.
    pub fn open_turns(&self, chat: &ChatId) -> Result<Vec<Turn>> {
        let query = "SELECT doc FROM inbox WHERE open AND connector = ? AND chat = ? ORDER BY seq";
        self.docs(query, [&chat.connector, &chat.chat])
    }

    pub fn count_open_turns(&self, chat: &ChatId) -> Result<u32> {
        let query = "SELECT count(*) FROM inbox WHERE open AND connector = ? AND chat = ?";
        Ok(self.value(query, [&chat.connector, &chat.chat])?.unwrap_or(0))
    }

    pub fn count_open_turns_on(&self, connector: &str) -> Result<u32> {
        let query = "SELECT count(*) FROM inbox INDEXED BY inbox_open WHERE open AND connector = ?";
        Ok(self.value(query, [connector])?.unwrap_or(0))
    }

    pub fn all_open_turns(&self) -> Result<Vec<Turn>> {
        self.docs("SELECT doc FROM inbox INDEXED BY inbox_open WHERE open ORDER BY seq", [])
    }
}

impl Tx<'_> {
    pub fn save_turn(&mut self, turn: &mut Turn) -> Result<()> {
        turn.updated_at = self.now;
        if turn.conversation.owner {
            turn.message.attachments.iter().try_for_each(|file| self.keep_media(&file.id))?;
        }
        let ChatId { connector, chat } = turn.chat();
        let (open, now) = (turn.state.is_open(), self.now.as_millisecond());
        self.run(
            "INSERT INTO inbox (id, connector, chat, message_id, open, updated_at, doc)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (id) DO UPDATE SET open = ?5, updated_at = ?6, doc = ?7",
            params![turn.id, connector, chat, turn.message.id, open, now, json(turn)?],
        )
        .map(drop)
    }
}
