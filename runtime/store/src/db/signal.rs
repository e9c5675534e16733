//! What a transaction tells the rest of the program, once it is committed.

use std::sync::Arc;

use crate::db::approvals::Approval;
use crate::db::chats::ChatId;
use crate::db::inbox::Turn;
use crate::db::sessions::Record;

pub enum Signal {
    /// A record has been appended to a session.
    Recorded { chat: ChatId, record: Box<Record> },
    /// A new turn is in the inbox.
    TurnAccepted(Box<Turn>),
    /// A turn of this chat that was waiting can go on.
    TurnReady(ChatId),
    /// A turn has a new state.
    TurnChanged(Box<Turn>),
    /// The outbox has a new message for this chat.
    OutboxReady(ChatId),
    /// An approval has been raised or closed.
    ApprovalChanged(Box<Approval>),
    /// A stored call has ended, or needs an approval.
    CallChanged,
    /// A note or a message waits for its vectors.
    TextAdded,
}

pub trait Listener: Send + Sync {
    /// Gets each signal in commit order, before the write that raised it returns. This runs on the writer's
    /// thread, so it must not block.
    fn on_signal(self: Arc<Self>, signal: &Signal);
}
