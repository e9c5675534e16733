//! Sends a message again, as it was or edited, in place of itself and of all that followed it.
//!
//! The session is only appended to: a rewind record names the turns that its readers are to leave out.

use std::sync::Arc;

use alice_documents::Dispatched;
use alice_store::{Attachment, ChatId, Inbound, Record, RecordKind, Rewind, Sender, TurnKind, Tx};
use serde::{Deserialize, Serialize};

use super::asking::Marks;
use super::transcript::history::{self, blocks, is_message, text_of};
use super::{Inbox, Intake, Origin};
use crate::caller::Caller;
use crate::calls::rows::cancel_approvals;
use crate::calls::rows::drafts::{self, Fate, fate_in};
use crate::channels::Channels;
use crate::chats::{check_chat_id, records};
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resend {
    pub chat: String,
    /// The turn whose message is replaced.
    pub turn: String,
    /// A request that is repeated with the same id does nothing.
    pub id: Option<String>,
    /// Without these, the message keeps its own.
    pub text: Option<String>,
    pub attachments: Option<Vec<Attachment>>,
}

/// What a resent message replaces.
struct Replaced {
    message: Record,
    rewind: Rewind,
    /// The session's last record when this was read.
    last: String,
    has_applied_changes: bool,
}

pub struct Resender {
    pub(crate) env: Arc<Env>,
    pub(crate) channels: Arc<Channels>,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) intake: Arc<Intake>,
}

impl Resender {
    /// The message is the owner's, and passes intake as any other does. If intake refuses it, nothing is replaced.
    pub async fn resend(&self, connector: &str, request: Resend) -> Result<Dispatched> {
        let Resend { chat, turn, id, text, attachments } = request;
        check_chat_id(&chat)?;
        self.env.switch.check(None)?;
        self.channels.started(Some(connector)).await;
        let down = || AgentError::Unavailable(format!("the connector `{connector}` is down"));
        let admission = self.channels.up(connector).ok_or_else(down)?.info().admission.clone();
        let (connector, caller) = (connector.to_owned(), Some(Caller::Owner));
        let origin = Origin { connector, admission, caller, workspace: None, kind: TurnKind::Chat };
        let chat = ChatId::new(&origin.connector, &chat);
        let sender = Some(Sender { id: Caller::Owner.to_string(), ..Sender::default() });
        let mut message = Inbound {
            chat: chat.chat.clone(),
            id,
            sender,
            private: true,
            mentioned: true,
            subscribed: true,
            ..Inbound::default()
        };
        if let Some(id) = &message.id
            && self.env.store.read(|db| db.turn_of_message(&chat, id))?.is_some()
        {
            return self.intake.dispatch(origin, message).await;
        }

        self.env.store.files_caught_up().await;
        let (env, read) = (self.env.clone(), chat.clone());
        let replaced = blocking(move || Replaced::read(&env, &read, &turn)).await??;
        let typed = records::typed_and_heard(&replaced.message).map(|(typed, _)| typed.to_owned());
        message.text = text.or(typed).unwrap_or_else(|| text_of(&blocks(&replaced.message)));
        message.attachments = attachments.unwrap_or_else(|| replaced.message.attachments.clone());
        let inbox = self.inbox.clone();
        self.intake.dispatch_after(origin, message, move |tx| replaced.take_back(tx, &inbox, &chat)).await
    }
}

impl Replaced {
    fn read(env: &Env, chat: &ChatId, turn: &str) -> Result<Self> {
        let is_own = |record: &Record| record.turn.as_deref() == Some(turn);
        // The turn may have put notes before its message, so this reads on to the record before those.
        let mut has_message = false;
        let page = env.store.history_until(chat, None, |record| {
            has_message |= is_own(record) && is_message(record);
            has_message && !is_own(record)
        })?;
        let gone = || AgentError::NotFound("that message is no longer in the conversation".into());
        let records = &page.records[page.records.iter().position(is_own).ok_or_else(gone)?..];
        let message = records.iter().find(|record| is_own(record) && is_message(record));
        let message = message.filter(|message| message.kind == RecordKind::User).ok_or_else(gone)?.clone();
        // A turn that began earlier keeps the records that it has added since.
        let messages = records.iter().filter(|record| is_message(record));
        let turns = messages.filter_map(|record| record.turn.clone()).collect();
        let rewind = Rewind { from: records[0].uuid.clone(), turns };
        let is_applied =
            |record: &Record| rewind.has_turn(&record.turn) && fate_in(record) == Some(Fate::Applied);
        let has_applied_changes = records.iter().any(is_applied);
        Ok(Self { message, last: records[records.len() - 1].uuid.clone(), rewind, has_applied_changes })
    }

    /// The inner error refuses the message, and nothing has been written then.
    fn take_back(self, tx: &mut Tx, inbox: &Inbox, chat: &ChatId) -> alice_store::Result<Result<()>> {
        let Self { message, rewind, last, mut has_applied_changes } = self;
        let open = tx.open_turns(chat)?;
        if open.iter().any(|turn| turn.state.goes_on()) || tx.last_uuid(chat)?.is_some_and(|now| now != last)
        {
            let advice = "she is still answering in this conversation; stop her or wait, and try again";
            return Ok(Err(AgentError::Conflict(advice.into())));
        }
        let mut shelved = tx.open_drafts()?;
        shelved.retain(|draft| rewind.turns.contains(&draft.turn) && !draft.title.is_empty());
        for turn in open.into_iter().filter(|turn| rewind.turns.contains(&turn.id)) {
            inbox.cancel_in(tx, turn)?;
        }
        cancel_approvals(tx, |approval| rewind.has_turn(&approval.turn), "its message was replaced")?;
        // A turn that failed has left its draft open.
        for draft in tx.open_drafts()?.into_iter().filter(|draft| rewind.turns.contains(&draft.turn)) {
            drafts::shelve(tx, &draft.key.unwrap_or_default(), "Nothing was changed.")?;
        }
        for turn in &rewind.turns {
            has_applied_changes |= tx.calls_of_turn(turn)?.iter().any(|call| !call.sent.is_empty());
        }
        if let Ok(since) = message.timestamp.parse() {
            tx.unindex_messages(chat, since)?;
        }
        Marks::note_rewind(tx, chat)?;
        records::append(tx, chat, rewind.into_record()?)?;

        // These outlast the turns, so both she and the owner are told, in words that repeat nothing of the turns to her.
        for draft in &shelved {
            let said = format!(
                "The message that she had a draft for was replaced. {}",
                drafts::how_to_take_up(draft)
            );
            let told = "was shelved unapplied, if you had one, and your tools no longer see it.";
            records::append(tx, chat, drafts::record(draft, Fate::Shelved, &said, told))?;
        }
        if has_applied_changes {
            let told =
                "[Messages were taken back here. What you had applied or sent for them was not undone.]";
            let mut note = history::note(told.into());
            let said = "What she had applied or sent for the replaced messages was not undone.";
            note.rest.insert(records::SAID.into(), said.into());
            records::append(tx, chat, note)?;
        }
        Ok(Ok(()))
    }
}
