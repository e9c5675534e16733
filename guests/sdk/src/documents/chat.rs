//! What a connector and the host say to each other about a chat.

use alice_sdk_macros::document;
use serde_json::Value;

use super::SessionLine;

/// A stored file, from `put-media` or for `get-media`.
#[document]
pub struct Attachment {
    pub id: String,
    pub name: String,
    pub media_type: String,
    /// In bytes.
    pub size: u64,
}

/// Who wrote a message or pressed a button.
#[document]
pub struct Sender {
    pub id: String,
    #[optional]
    pub name: Option<String>,
    #[optional]
    pub is_bot: bool,
    /// Whether it is the agent's own account.
    #[optional]
    pub is_self: bool,
}

/// The facts about a message. The host decides whether to answer.
#[document]
pub struct Inbound {
    pub chat: String,
    /// The service's id for the message, unique in the chat. Duplicates are dropped.
    #[optional]
    pub id: Option<String>,
    pub text: String,
    #[optional]
    pub sender: Option<Sender>,
    /// Whether the chat is between the agent and one person.
    #[optional]
    pub private: bool,
    /// Whether the service says that she was mentioned or addressed. The host also looks for
    /// `@handle` in the text.
    #[optional]
    pub mentioned: bool,
    /// When it was written, in milliseconds since 1970.
    #[optional]
    pub time_ms: Option<i64>,
    /// For a topic or thread: the chat whose admission counts.
    #[optional]
    pub parent_chat: Option<String>,
    #[optional]
    pub attachments: Vec<Attachment>,
    /// Anything at all. It comes back in the delivery.
    #[optional]
    pub reply_to: Option<Value>,
    /// The caller follows the chat or awaits the turn, so the reply is not passed to `send`.
    #[optional]
    pub subscribed: bool,
    /// Only asks whether the message would be accepted, and stores nothing. Do this before
    /// downloading attachments.
    #[optional]
    pub probe: bool,
}

/// What became of a message. `dispatch` fails instead with `invalid` when it is too large, `quota`
/// when it came too fast, and `unavailable` when the kill switch is engaged or the disk is full. Try
/// again after `unavailable`, and move on after the others.
#[document]
pub struct Dispatched {
    pub status: DispatchStatus,
    /// The id of the turn that answers it.
    #[optional]
    pub turn: Option<String>,
    /// Subscribe from here to see the whole turn.
    #[optional]
    pub cursor: Option<String>,
    /// Why it was ignored.
    #[optional]
    pub reason: Option<String>,
}

#[document]
#[derive(Copy, Eq)]
pub enum DispatchStatus {
    Accepted,
    Duplicate,
    Ignored,
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// The work on one message.
#[document]
pub struct Turn {
    pub id: String,
    pub chat: String,
    pub state: TurnState,
    /// The reply so far, or why there is none.
    pub text: String,
    /// The approval that it is waiting for.
    #[optional]
    pub approval_id: Option<String>,
    #[optional]
    pub attachments: Vec<Attachment>,
    pub created_at: String,
    pub updated_at: String,
}

#[document]
#[derive(Copy, Eq)]
pub enum TurnState {
    Queued,
    Running,
    Waiting,
    Done,
    Failed,
    Cancelled,
    Ignored,
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// Something that happened in a chat. `send-stream` sees only `delta`, `status` and `deliver`.
#[document]
pub struct Event {
    /// Subscribe from here to see what follows.
    #[optional]
    pub cursor: String,
    /// The id of the turn that it belongs to.
    #[optional]
    pub turn: Option<String>,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[document]
#[serde(tag = "type")]
pub enum EventKind {
    /// A line was added to the session. Tell repeats apart by its `uuid`.
    Record { record: Box<SessionLine> },
    /// More text of the message that will be recorded with `draft` as its `uuid`. A new `draft`
    /// replaces the text shown so far.
    Delta { draft: String, text: String },
    /// Passing progress, such as the model's download.
    Status { text: String },
    /// The turn's state changed. `waiting`, `done`, `failed` and `cancelled` carry the reply.
    Turn {
        state: TurnState,
        #[optional]
        text: String,
        #[optional]
        approval_id: Option<String>,
    },
    /// An approval was raised or settled in this chat.
    Approval { approval: Box<Approval> },
    /// The cursor was too old, or from another run. Load the history or the turn again.
    Reset,
    /// The finished message. Only `send-stream` sees it.
    Deliver { delivery: Delivery },
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// A chat that has a history.
#[document]
pub struct Chat {
    pub chat: String,
    pub updated_at: String,
}

/// A message for a connector to send.
#[document]
pub struct Delivery {
    /// The same on every retry, so it can be an idempotency key.
    pub id: String,
    pub chat: String,
    pub kind: DeliveryKind,
    /// Markdown. For an approval it already holds the preview, in a code fence.
    #[optional]
    pub text: String,
    /// The `replyTo` of the message that this answers.
    #[optional]
    pub reply_to: Option<Value>,
    #[optional]
    pub attachments: Vec<Attachment>,
    #[optional]
    pub approval: Option<ApprovalPrompt>,
}

#[document]
#[derive(Copy, Eq)]
pub enum DeliveryKind {
    Reply,
    Notification,
    Approval,
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// The approval that a delivery asks for.
#[document]
pub struct ApprovalPrompt {
    pub id: String,
    pub title: String,
    /// Whether to offer Approve and Deny. It is false when the preview was too long to show whole.
    pub buttons: bool,
}

/// The outcome of a delivery. An empty one means that it was delivered.
#[document]
pub struct Receipt {
    /// It was not delivered yet: call again after this long. That does not count as a failure.
    #[optional]
    pub retry_after_ms: Option<u64>,
}

/// The press of an approval button.
#[document]
pub struct Answer {
    /// The approval's id.
    pub approval: String,
    pub approve: bool,
    pub chat: String,
    pub sender: Sender,
    #[optional]
    pub reason: Option<String>,
}

/// A connector's own view of its health.
#[document]
pub struct Health {
    pub ok: bool,
    #[optional]
    pub detail: Option<String>,
}

impl Health {
    pub fn ok() -> Self {
        Self { ok: true, detail: None }
    }

    pub fn failing(detail: impl Into<String>) -> Self {
        Self { ok: false, detail: Some(detail.into()) }
    }
}

/// An effect that is held until the owner answers.
#[document]
pub struct Approval {
    pub id: String,
    pub state: ApprovalState,
    pub addon: String,
    /// The digest of the component that asked.
    pub digest: String,
    pub tool: String,
    pub connector: String,
    pub chat: String,
    /// Who sent the message that led to it.
    #[optional]
    pub sender: Option<Value>,
    pub title: String,
    pub kind: ApprovalKind,
    /// Plain text or a unified diff, free of control characters.
    pub preview: String,
    pub created_at: String,
    pub expires_at: String,
    #[optional]
    pub reason: Option<String>,
}

#[document]
#[derive(Copy, Eq)]
pub enum ApprovalState {
    Pending,
    Approved,
    Denied,
    Expired,
    Cancelled,
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[document]
#[derive(Copy, Eq)]
pub enum ApprovalKind {
    /// Staged changes to files or to the agent's state.
    Changes,
    /// An HTTP request that writes.
    Request,
    /// Access to a host.
    Host,
    /// A call to a tool of an MCP server.
    Mcp,
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
