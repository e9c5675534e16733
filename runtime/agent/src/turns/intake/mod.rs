//! The stages that decide whether a message is answered, and store it.

#[cfg(test)]
mod fuzz;
mod incoming;
mod mention;
mod rates;

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use alice_documents::{DispatchStatus, Dispatched};
use alice_store::{ChatId, Conversation, Inbound, RecordKind, Signal, Turn, TurnState, Tx};

pub use incoming::Origin;
use incoming::{Incoming, Unaddressed};
use rates::{Rates, Traffic};

use super::commands::skips_queue;
use super::transcript::history;
use crate::channels::{Channels, Pairing, Role, owner_chats};
use crate::chats::{Feeds, Media, records};
use crate::env::{Env, LogEvent};
use crate::error::{AgentError, Result};
use crate::text::{head, visible_line};

const MAX_CONTEXT_BYTES: usize = 2000;
pub const MAX_ATTACHMENTS: usize = 10;
const MAX_LOGGED_REFUSALS_PER_MINUTE: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    KillSwitch,
    Duplicate,
    OwnMessage,
    SenderAllowed,
    Mention,
    BotLoop,
    SizeAndRate,
    Store,
}

pub(super) const STAGES: [Stage; 8] = [
    Stage::KillSwitch,
    Stage::Duplicate,
    Stage::OwnMessage,
    Stage::SenderAllowed,
    Stage::Mention,
    Stage::BotLoop,
    Stage::SizeAndRate,
    Stage::Store,
];

/// A stage either hands the message on, or gives the connector its answer.
type Step = ControlFlow<Dispatched>;

fn ignored(reason: impl ToString) -> Dispatched {
    Dispatched { status: DispatchStatus::Ignored, reason: Some(reason.to_string()), ..Dispatched::default() }
}

fn accepted(turn: Option<String>, cursor: String) -> Dispatched {
    Dispatched { status: DispatchStatus::Accepted, turn, cursor: Some(cursor), reason: None }
}

pub struct Intake {
    pub(crate) env: Arc<Env>,
    pub(crate) feeds: Arc<Feeds>,
    pub(crate) media: Arc<Media>,
    pub(crate) channels: Arc<Channels>,
    pub(crate) pairing: Arc<Pairing>,
    pub(crate) rates: Rates,
}

impl Intake {
    /// Takes a message in. When this returns `Accepted`, the message is on disk.
    pub async fn dispatch(self: &Arc<Self>, origin: Origin, message: Inbound) -> Result<Dispatched> {
        self.dispatch_after(origin, message, |_| Ok(Ok(()))).await
    }

    /// As [`Self::dispatch`], with `prepare` first in the transaction that stores the message. Its inner error refuses it.
    pub(super) async fn dispatch_after(
        self: &Arc<Self>,
        origin: Origin,
        message: Inbound,
        prepare: impl FnOnce(&mut Tx) -> alice_store::Result<Result<()>> + Send + 'static,
    ) -> Result<Dispatched> {
        let mut incoming = Incoming::new(&self.env, origin, message)?;
        for stage in STAGES {
            let step = match stage {
                Stage::KillSwitch => Continue(self.kill_switch(&mut incoming)?),
                Stage::Duplicate => self.env.store.read(|db| self.duplicate(db, &incoming))?,
                Stage::OwnMessage if incoming.is_own() => Break(ignored("it is her own message")),
                Stage::OwnMessage => Continue(()),
                Stage::SenderAllowed => self.sender_allowed(&mut incoming).await?,
                Stage::Mention => {
                    incoming.check_mention();
                    Continue(())
                }
                Stage::BotLoop => {
                    Continue(self.env.store.read(|db| incoming.check_bot_loop(db, self.env.now()))?)
                }
                Stage::SizeAndRate => self.size_and_rate(&mut incoming)?,
                Stage::Store => {
                    let (this, cursor) = (self.clone(), self.feeds.cursor(&incoming.chat));
                    return self
                        .env
                        .store
                        .write_synced(move |tx| this.store(tx, incoming, cursor, prepare))
                        .await?;
                }
            };
            if let Break(dispatched) = step {
                return Ok(dispatched);
            }
        }
        unreachable!("the last stage stores the message")
    }

    fn kill_switch(&self, incoming: &mut Incoming) -> Result<()> {
        self.env.switch.check(None)?;
        self.env.tasks.check_not_stopping()?;
        let released =
            self.env.switch.released_at(self.channels.carrier(&incoming.chat.connector).as_deref());
        if incoming.message.time_ms.zip(released).is_some_and(|(sent, at)| sent < at.as_millisecond()) {
            incoming.unaddressed = Some(Unaddressed::SentWhileKilled);
        }
        Ok(())
    }

    fn duplicate(
        &self,
        db: &alice_store::Db,
        Incoming { chat, message, .. }: &Incoming,
    ) -> alice_store::Result<Step> {
        let first = message.id.as_ref().map(|id| db.turn_of_message(chat, id)).transpose()?.flatten();
        Ok(first.map_or(Continue(()), |turn| {
            Break(Dispatched {
                status: DispatchStatus::Duplicate,
                ..accepted(Some(turn), self.feeds.cursor(chat))
            })
        }))
    }

    async fn sender_allowed(&self, incoming: &mut Incoming) -> Result<Step> {
        let (Origin { connector, admission, caller, .. }, group) = (&incoming.origin, incoming.group());
        let message = &mut incoming.message;
        // A connector that has to join a chat before it can hear a code asks whether one is expected.
        if message.probe && message.sender.is_none() && caller.is_none() && message.text == "/pair" {
            let is_open = self.pairing.is_open(connector)?;
            return Ok(Break(if is_open {
                accepted(None, String::new())
            } else {
                ignored("no code is waiting")
            }));
        }
        if !message.probe && caller.is_none() && self.pairing.try_pair(connector, message).await? {
            message.text = "/pair".into();
        }
        let role = self.env.store.read(|db| admission.role(db, connector, caller.as_ref(), message))?;
        if role != Role::Refused {
            incoming.is_owners = role == Role::Owner;
            return Ok(Continue(()));
        }
        let mut reason = format!(
            "this chat is not admitted; add \"{}\" to {connector}.chatIds in connectors.json",
            group.chat
        );
        if message.private && admission.config.owner_ids.is_none() {
            reason +=
                ". Name the owners in ownerIds too, or a single private chat makes this person an owner";
        }
        // Refusals are counted for the whole connector, so that many chats cannot flood the log either.
        let count = self.rates.count(&ChatId::new(connector, ""), Traffic::Refused, self.env.now());
        if count <= MAX_LOGGED_REFUSALS_PER_MINUTE {
            tracing::info!(%connector, "{}", visible_line(&reason));
            self.env.log(LogEvent::MessageRefused { chat: group, cause: reason.clone() });
        }
        Ok(Break(ignored(reason)))
    }

    fn size_and_rate(&self, incoming: &mut Incoming) -> Result<Step> {
        let (config, store) = (incoming.config.clone(), &self.env.store);
        if incoming.message.probe {
            return self.probe(incoming).map(Break);
        }
        if let Some(reason) = &incoming.unaddressed {
            let text = &mut incoming.message.text;
            if text.len() > MAX_CONTEXT_BYTES {
                *text = format!(
                    "{}\n[Cut: this is the start of {} bytes.]",
                    head(text, MAX_CONTEXT_BYTES),
                    text.len()
                );
            }
            incoming.message.attachments.clear();
            let count = self.rates.count(&incoming.group(), Traffic::Context, self.env.now());
            let is_dropped =
                count > config.policy.messages_per_minute.saturating_mul(10) || incoming.message.subscribed;
            return Ok(if is_dropped { Break(ignored(reason)) } else { Continue(()) });
        }
        if let refused @ Break(_) = self.rate(incoming)? {
            return Ok(refused);
        }
        let (message, max) = (&mut incoming.message, config.policy.max_message.0);
        if message.text.trim().is_empty() && message.attachments.is_empty() {
            return Err(AgentError::Invalid("the message is empty".into()));
        }
        if message.text.len() as u64 > max || message.attachments.len() > MAX_ATTACHMENTS {
            let limits =
                format!("a message can have {max} bytes (policy.max_message) and {MAX_ATTACHMENTS} files");
            return Err(AgentError::Invalid(limits));
        }
        for attachment in &mut message.attachments {
            let stored = store.read(|db| db.attachment(&incoming.chat.connector, &attachment.id))?;
            *attachment =
                stored.ok_or_else(|| AgentError::Invalid("an attachment has not been uploaded".into()))?;
        }
        store.read(|db| incoming.check_queues(db))?.map(Continue)
    }

    /// Tells a connector whether a message would be answered, before it downloads the message's files.
    fn probe(&self, incoming: &Incoming) -> Result<Dispatched> {
        let (counted, traffic) = incoming.counted_as();
        let is_full = self.rates.so_far(&counted, traffic, self.env.now())
            >= incoming.config.policy.messages_per_minute;
        Ok(match (&incoming.unaddressed, !incoming.is_owners) {
            (Some(reason), _) => ignored(reason),
            (None, true) if !self.media.has_room_for_strangers(&incoming.chat.connector)? => {
                ignored("no more files are taken from this chat today")
            }
            (None, true) if is_full => ignored("no more messages are taken from this chat this minute"),
            (None, _) => accepted(None, self.feeds.cursor(&incoming.chat)),
        })
    }

    /// Counts a stranger's message, whatever else is wrong with it.
    fn rate(&self, incoming: &Incoming) -> Result<Step> {
        let Incoming { origin, chat, message, config, is_owners: false, .. } = incoming else {
            return Ok(Continue(()));
        };
        let (max, (counted, traffic)) = (config.policy.messages_per_minute, incoming.counted_as());
        let excess = self.rates.count(&counted, traffic, self.env.now()).saturating_sub(max);
        // A flood in a room must not keep the owner from stopping it.
        if excess == 0
            || skips_queue(&message.text)
                && self.env.store.read(|db| origin.admission.is_from_owner(db, &chat.connector, message))?
        {
            return Ok(Continue(()));
        }
        let who = if traffic == Traffic::Called { "caller" } else { "chat" };
        let reason = format!("this {who} can send {max} messages a minute (policy.messages_per_minute)");
        if excess == 1 {
            self.env.log(LogEvent::MessageRefused { chat: chat.clone(), cause: reason.clone() });
        } else if origin.caller.is_none() && !message.subscribed {
            // A connector posts each error from its one receive loop, which the other chats wait for.
            return Ok(Break(ignored(reason)));
        }
        Err(AgentError::Quota(reason))
    }

    /// The inner error refuses the message.
    fn store(
        &self,
        tx: &mut Tx,
        incoming: Incoming,
        cursor: String,
        prepare: impl FnOnce(&mut Tx) -> alice_store::Result<Result<()>>,
    ) -> alice_store::Result<Result<Dispatched>> {
        // Three checks are repeated, because a copy of the message, the kill switch or a burst of other
        // messages may have come since.
        if let Break(duplicate) = self.duplicate(tx, &incoming)? {
            return Ok(Ok(duplicate));
        }
        if let Err(refusal) = self.env.switch.check(None).and(incoming.check_queues(tx)?) {
            return Ok(Err(refusal));
        }
        if let Err(refusal) = prepare(tx)? {
            return Ok(Err(refusal));
        }
        incoming.count_bot_turn(tx)?;
        let is_typed_by_owner = incoming.is_typed_by_owner(tx)?;
        let Incoming { origin, chat, message, is_owners: owner, unaddressed, .. } = incoming;
        if owner {
            owner_chats::note_message(tx, &self.channels, &chat.connector, &message)?;
        }
        let (sender, bytes, parent_chat) =
            (message.sender.clone(), message.text.len(), message.parent_chat.clone());
        let conversation = Conversation { id: chat.clone(), owner, workspace: origin.workspace, parent_chat };
        let mut turn = Turn { is_typed_by_owner, ..Turn::new(conversation, origin.kind, message, tx.now()) };
        let (id, unanswered) = (turn.id.clone(), unaddressed.as_ref().map(ToString::to_string));
        LogEvent::MessageReceived { chat, turn: id.clone(), sender, bytes, unanswered: unanswered.clone() }
            .log(tx)?;
        if let Some(reason) = unanswered {
            let is_called_off = matches!(unaddressed, Some(Unaddressed::SentWhileKilled));
            let record = history::context(records::of_message(&turn, RecordKind::User), is_called_off);
            records::append(tx, turn.chat(), record)?;
            (turn.state, turn.recorded, turn.reply.text) = (TurnState::Ignored, true, reason.clone());
            tx.save_turn(&mut turn)?;
            return Ok(Ok(ignored(reason)));
        }
        turn.message.attachments.iter().try_for_each(|file| tx.add_upload(turn.chat(), file))?;
        records::save_turn(tx, &mut turn)?;
        tx.raise(Signal::TurnAccepted(Box::new(turn)));
        Ok(Ok(accepted(Some(id), cursor)))
    }
}
