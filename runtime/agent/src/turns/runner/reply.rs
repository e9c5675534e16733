//! The stages that end a pass. They run in one transaction, which holds the reply, the turn's new state and
//! the outbox entry, so that nothing is answered twice.

use std::sync::Arc;

use alice_store::{ApprovalState, Delivery, Offer, RecordKind, Turn, TurnKind, TurnState, Tx};

use crate::calls::rows::drafts;
use crate::channels::{Channels, Notifier, ReplyStream, Streams, deliveries};
use crate::chats::records;
use crate::env::{Env, LogEvent};
use crate::error::Result;
use crate::text::{head, without_markup};
use crate::turns::Inbox;
use crate::turns::commands::is_command;
use crate::turns::pass::{Ending, Pass};
use crate::turns::transcript::history;

/// How much is kept of a reply that was cut short.
const MAX_PARTIAL_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Redact,
    Record,
    Deliver,
}

pub const STAGES: [Stage; 3] = [Stage::Redact, Stage::Record, Stage::Deliver];

pub struct Replies {
    pub env: Arc<Env>,
    pub channels: Arc<Channels>,
    pub streams: Arc<Streams>,
    pub notifier: Arc<Notifier>,
    pub inbox: Arc<Inbox>,
}

impl Replies {
    /// A caller who follows the chat needs no stream.
    pub(super) fn open_stream(&self, turn: &Turn) -> Option<ReplyStream> {
        let chat = Some(turn.chat()).filter(|_| !turn.message.subscribed)?;
        self.streams.open(&chat.connector, deliveries::reply(turn, String::new()))
    }

    pub(super) async fn commit(self: &Arc<Self>, mut pass: Pass, mut ending: Ending) -> Result<()> {
        pass.transcript.saved().await?;
        let this = self.clone();
        let (mut turn, cancel, mut stream) = (pass.transcript.turn, pass.cancel.turn, pass.progress.stream);
        let partial = head(&pass.transcript.partial, MAX_PARTIAL_BYTES).to_owned();
        let committed = self.env.store.write(move |tx| {
            // A cancellation, or the answer that the turn was to wait for, may have come since it decided.
            if cancel.is_cancelled() {
                ending = Ending::Cancelled;
            }
            if let Ending::Waiting(approval) = &ending
                && tx.approval(&approval.id)?.is_none_or(|now| now.state != ApprovalState::Pending)
            {
                (turn.state, turn.attempts) = (TurnState::Queued, 0);
                this.streams.close(stream, false);
                return tx.save_turn(&mut turn);
            }
            STAGES.into_iter().try_for_each(|stage| match stage {
                Stage::Redact => {
                    ending.redact(&this.env);
                    Ok(())
                }
                Stage::Record => this.record(tx, &mut turn, &ending, &partial),
                Stage::Deliver => this.deliver(tx, &mut turn, &ending, stream.take()),
            })
        });
        Ok(committed.await?)
    }

    /// Adds the reply to the session, and stores the turn's new state.
    fn record(
        &self,
        tx: &mut Tx,
        turn: &mut Turn,
        ending: &Ending,
        partial: &str,
    ) -> alice_store::Result<()> {
        if !std::mem::replace(&mut turn.recorded, true) {
            let kind = if is_command(&turn.message.text) { RecordKind::Command } else { RecordKind::User };
            records::append(tx, turn.chat(), records::of_message(turn, kind))?;
        }
        let mut unanswered = |state, how, text: String| {
            let draft = drafts::abandon(tx, turn, state, self.env.switch.is_killed())?;
            let text = paragraphs([Some(text), draft]);
            let mut record = history::unanswered(turn, how, &text);
            // Nobody goes on from a scheduled run's.
            if turn.kind == TurnKind::Chat && !partial.trim().is_empty() {
                record.rest.insert(history::PARTIAL.into(), partial.into());
            }
            Ok::<_, alice_store::StoreError>((state, Some(record), text))
        };
        let answer = turn.offer.as_ref().map(|offer| offer.answer.clone());
        let (state, record, text) = match ending {
            Ending::Answered { .. } | Ending::Said(_) => {
                let (record, text) = ending.answer(turn).unzip();
                (TurnState::Done, record, text.unwrap_or_default())
            }
            Ending::Settled { said, is_whole } => {
                (TurnState::Done, None, paragraphs([answer, said.clone().filter(|_| !is_whole)]))
            }
            Ending::Cancelled => {
                unanswered(TurnState::Cancelled, history::STOPPED, self.inbox.stopped_text().into())?
            }
            Ending::Failed(cause) => {
                tracing::warn!(chat = %turn.chat(), "a turn failed: {cause}");
                unanswered(TurnState::Failed, history::FAILED, format!("I could not answer: {cause}"))?
            }
            Ending::Waiting(approval) => {
                let waits = format!("Waiting for the owner's approval to {}.", approval.title);
                (TurnState::Waiting, None, paragraphs([answer, Some(waits)]))
            }
        };
        let (chat, id) = (turn.chat().clone(), turn.id.clone());
        if let Ending::Answered { .. } = ending {
            tx.index_message(&turn.conversation, "assistant", &text)?;
        }
        if let Some(record) = record {
            records::append(tx, &chat, record)?;
        }
        LogEvent::MessageSent {
            chat,
            turn: id,
            state,
            bytes: text.len(),
            steps: turn.steps,
            tokens: turn.tokens,
        }
        .log(tx)?;
        (turn.state, turn.reply.text) = (state, text);
        turn.reply.approval_id =
            if let Ending::Waiting(approval) = ending { Some(approval.id.clone()) } else { None };
        let cause = if let Ending::Failed(cause) = ending { cause } else { self.inbox.stopped_text() };
        self.inbox.save(tx, turn, cause)
    }

    /// Puts the reply in the outbox, which ends its stream. A caller who follows the chat needs nothing sent.
    fn deliver(
        &self,
        tx: &mut Tx,
        turn: &mut Turn,
        ending: &Ending,
        stream: Option<ReplyStream>,
    ) -> alice_store::Result<()> {
        let is_sent = !turn.message.subscribed && !matches!(ending, Ending::Cancelled);
        self.streams.close(stream, is_sent);
        if !is_sent {
            return Ok(());
        }
        let is_attended = self.channels.is_attended(&turn.conversation);
        let (text, attachments) = (as_markdown(turn, ending), turn.reply.attachments.clone());
        let offer = turn.offer.as_mut().map(|offer| Offer {
            is_delivered: std::mem::replace(&mut offer.is_delivered, true),
            ..offer.clone()
        });
        let said = match (ending, offer) {
            (Ending::Settled { said, .. }, Some(Offer { is_delivered: true, .. })) => {
                said.as_deref().map(|said| (without_markup(said), Vec::new()))
            }
            (Ending::Waiting(_), Some(Offer { is_delivered: true, .. })) => None,
            (Ending::Waiting(_), Some(Offer { answer, .. })) => {
                Some((if is_attended { answer } else { text }, attachments))
            }
            (Ending::Waiting(_), None) => (!is_attended).then_some((text, Vec::new())),
            _ => Some((text, attachments)),
        };
        let mut send = |turn: &mut Turn, delivery: Delivery| {
            let Delivery { id, reply_to, .. } = deliveries::reply(turn, String::new());
            turn.deliveries += 1;
            deliveries::enqueue(tx, &turn.chat().connector, Delivery { id, reply_to, ..delivery }, Vec::new())
        };
        if let Some((text, attachments)) = said {
            let reply = Delivery { attachments, ..deliveries::reply(turn, text) };
            send(turn, reply)?;
        }
        if let Ending::Waiting(approval) = ending
            && is_attended
        {
            let request = self.notifier.approval_request(turn.chat(), approval);
            send(turn, request)?;
        }
        tx.save_turn(turn)
    }
}

/// A turn's text for a connector. What the host adds after her answer names files, which must stay text.
fn as_markdown(turn: &Turn, ending: &Ending) -> String {
    let (text, answer) = (&turn.reply.text, turn.offer.as_ref().map_or("", |offer| &offer.answer));
    match (ending, text.strip_prefix(answer)) {
        (Ending::Waiting(_) | Ending::Settled { .. }, Some(added)) => {
            paragraphs([Some(answer.to_owned()), Some(without_markup(added.trim_start()))])
        }
        _ => text.clone(),
    }
}

fn paragraphs(parts: [Option<String>; 2]) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
