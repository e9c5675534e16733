//! Writes to a chat's session and turns, each with the signal that tells the parts above.

use alice_store::{ApprovalState, ChatId, Record, RecordKind, Result, Signal, Turn, TurnState, Tx};

/// The key of a record for the model that has the same in words for people.
pub const SAID: &str = "said";
/// The key of a message's record that says how much of its text was typed, if transcripts follow.
const TYPED_BYTES: &str = "typedBytes";

/// Appends a record to a chat's session.
pub fn append(tx: &mut Tx, chat: &ChatId, record: Record) -> Result<()> {
    let record = Box::new(tx.record(chat, record)?);
    tx.raise(Signal::Recorded { chat: chat.clone(), record });
    Ok(())
}

/// Something that the host tells the model.
pub fn note(text: String) -> Record {
    Record { subtype: Some("note".into()), ..Record::new(RecordKind::User, "user", text) }
}

/// The session record of the message that started a turn.
pub fn of_message(turn: &Turn, kind: RecordKind) -> Record {
    let typed =
        (!turn.transcriptions.is_empty()).then(|| (TYPED_BYTES.into(), turn.message.text.len().into()));
    Record {
        rest: typed.into_iter().collect(),
        turn: Some(turn.id.clone()),
        // In the owner's own chats the sender would only be noise.
        sender: turn.message.sender.clone().filter(|_| !turn.conversation.owner),
        attachments: turn.message.attachments.clone(),
        ..Record::new(kind, "user", turn.text_with_transcripts())
    }
}

/// What was typed of a message, and the transcripts of its recordings. `None` if it has no recording.
pub fn typed_and_heard(message: &Record) -> Option<(&str, &str)> {
    let typed = message.rest.get(TYPED_BYTES)?.as_u64()?;
    message.message.content.as_str()?.split_at_checked(typed as usize)
}

/// Stores a turn's new state. A turn is ended through `turns::Inbox`, which also reports a job's run.
pub fn save_turn(tx: &mut Tx, turn: &mut Turn) -> Result<()> {
    tx.save_turn(turn)?;
    tx.raise(Signal::TurnChanged(Box::new(turn.clone())));
    Ok(())
}

/// Queues a waiting turn again, so that it looks at its calls. While the approval that it waits for is pending, it
/// stays as it is, or it would ask for that one again.
pub fn wake_turn(tx: &mut Tx, id: &str) -> Result<()> {
    let Some(mut turn) = tx.turn(id)?.filter(|turn| turn.state == TurnState::Waiting) else { return Ok(()) };
    let awaited = turn.reply.approval_id.as_ref().map(|id| tx.approval(id)).transpose()?.flatten();
    if awaited.is_none_or(|approval| approval.state != ApprovalState::Pending) {
        (turn.state, turn.attempts, turn.reply.approval_id) = (TurnState::Queued, 0, None);
        save_turn(tx, &mut turn)?;
        tx.raise(Signal::TurnReady(turn.conversation.id));
    }
    Ok(())
}
