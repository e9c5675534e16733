//! Reaches the owner when no message of theirs is being answered.

use std::pin::pin;
use std::sync::Arc;

use alice_documents::EventKind;
use alice_store::{Approval, ApprovalPrompt, ChatId, Conversation, Delivery, DeliveryKind, Tx};
use futures_util::{Stream, StreamExt};

use super::{Channels, Streams, deliveries, owner_chats, request_text};
use crate::env::Env;
use crate::error::{AgentError, Result};

pub struct Notifier {
    pub(crate) env: Arc<Env>,
    pub(crate) channels: Arc<Channels>,
    pub(crate) streams: Arc<Streams>,
}

impl Notifier {
    /// Sends to where the owner last spoke or, with `all`, to every connector that can push.
    pub async fn notify(self: &Arc<Self>, text: &str, all: bool) -> Result<Vec<ChatId>> {
        let (this, text) = (self.clone(), self.checked(text)?);
        self.channels.started(None).await;
        Ok(self.env.store.write_synced(move |tx| this.post(tx, &text, all)).await?)
    }

    /// As [`Self::notify`], for text that is still being written. A connector that cannot stream, or
    /// whose stream fails, gets it whole at the end.
    pub async fn notify_stream(&self, pieces: impl Stream<Item = Result<String>>) -> Result<ChatId> {
        self.channels.started(None).await;
        let (store, kind) = (&self.env.store, DeliveryKind::Notification);
        let (chat, fallbacks) = store.read(|db| owner_chats::first_and_rest(db, &self.channels, kind))?;
        let target = deliveries::new(&chat, kind, String::new());
        let stream = self.streams.open(&chat.connector, target.clone());
        let (mut text, mut scrubber, mut pieces) =
            (String::new(), self.env.scrubber().stream(), pin!(pieces));
        let whole = async {
            while let Some(piece) = pieces.next().await.transpose()? {
                text += &piece;
                if text.len() as u64 > self.env.config().policy.max_message.0 {
                    break;
                }
                if let Some(stream) = &stream {
                    let text = scrubber.push_str(&piece);
                    stream.push(None, EventKind::Delta { draft: target.id.clone(), text });
                }
            }
            self.checked(&text)
        };
        let whole = whole.await;
        self.streams.close(stream, whole.is_ok());
        let (to, delivery) = (chat.clone(), Delivery { text: whole?, ..target });
        store.write_synced(move |tx| deliveries::post(tx, &to, delivery, fallbacks)).await?;
        Ok(chat)
    }

    fn checked(&self, text: &str) -> Result<String> {
        if text.trim().is_empty() || text.len() as u64 > self.env.config().policy.max_message.0 {
            return Err(AgentError::Invalid("the text is empty, or longer than policy.max_message".into()));
        }
        Ok(self.env.scrub(text))
    }

    /// Sends one of the host's own warnings, without waiting.
    pub(crate) fn warn(self: &Arc<Self>, text: String) {
        let this = self.clone();
        self.env.store.post(move |tx| this.post(tx, &text, false).map(drop));
    }

    /// As [`Self::notify`], as part of a transaction.
    pub(crate) fn post(&self, tx: &mut Tx, text: &str, all: bool) -> alice_store::Result<Vec<ChatId>> {
        let kind = DeliveryKind::Notification;
        let (first, rest) = owner_chats::first_and_rest(tx, &self.channels, kind)?;
        let (chats, fallbacks) =
            if all { ([vec![first], rest].concat(), vec![]) } else { (vec![first], rest) };
        for chat in &chats {
            deliveries::post(tx, chat, deliveries::new(chat, kind, text.to_owned()), fallbacks.clone())?;
        }
        Ok(chats)
    }

    /// Sends a request for approval to the owner, unless it arose in a chat where they can answer it.
    pub(crate) fn post_approval(
        &self,
        tx: &mut Tx,
        origin: &Conversation,
        approval: &Approval,
    ) -> alice_store::Result<()> {
        if self.channels.is_attended(origin) {
            return Ok(());
        }
        let (chat, fallbacks) = owner_chats::first_and_rest(tx, &self.channels, DeliveryKind::Approval)?;
        let turn = approval.turn.as_deref().map(|turn| tx.turn(turn)).transpose()?.flatten();
        let answer = turn.and_then(|turn| turn.offer).map(|offer| offer.answer).unwrap_or_default();
        deliveries::post(tx, &chat, self.request(&chat, approval, &answer), fallbacks)
    }

    /// A request for the chat in which it arose. If it is long, the outbox adds its file and its buttons.
    pub(crate) fn approval_request(&self, chat: &ChatId, approval: &Approval) -> Delivery {
        self.request(chat, approval, "")
    }

    fn request(&self, chat: &ChatId, approval: &Approval, answer: &str) -> Delivery {
        let buttons = request_text::fits(approval) && self.channels.takes_approvals(&chat.connector);
        let text = request_text::new(&self.env.home, approval, answer, buttons);
        let prompt = ApprovalPrompt { id: approval.id.clone(), title: approval.title.clone(), buttons };
        Delivery { approval: Some(prompt), ..deliveries::new(chat, DeliveryKind::Approval, text) }
    }
}
