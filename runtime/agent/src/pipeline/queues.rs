//! How many messages may wait for their turn.

use alice_store::{ChatId, Db, Inbound};

use super::commands;
use crate::config::Policy;
use crate::error::{AgentError, Result};

/// The inner error refuses the message.
pub(super) fn check_queues(
    db: &Db,
    policy: &Policy,
    chat: &ChatId,
    owner: bool,
    message: &Inbound,
) -> alice_store::Result<Result<()>> {
    // The owner's jobs share a chat, and each has only one run at a time.
    if owner && message.job.is_some() || commands::is_urgent(&message.text) {
        return Ok(Ok(()));
    }
    let full = |most: u32, of: &str| {
        Ok(Err(AgentError::Quota(format!(
            "{most} messages of this {of} are waiting already (policy.max_queued_per_{of})"
        ))))
    };
    if db.count_open_turns(chat)? >= policy.max_queued_per_chat {
        return full(policy.max_queued_per_chat, "chat");
    }
    if !owner && db.count_open_turns_on(&chat.connector)? >= policy.max_queued_per_connector {
        return full(policy.max_queued_per_connector, "connector");
    }
    Ok(Ok(()))
}
