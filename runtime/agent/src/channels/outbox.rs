//! Delivers what the outbox holds: in order within a chat, with back-off, up to an age limit.

use std::sync::Arc;
use std::time::Duration;

use alice_documents::Receipt;
use alice_sandbox::Failure;
use alice_store::{ChatId, Delivery, DeliveryKind, Listener, Parcel, Signal};
use jiff::{SignedDuration, Timestamp};

use super::request_files::Prepared;
use super::{Channels, Connector, RequestFiles, Streams, deliveries, owner_chats};
use crate::backoff::BackOff;
use crate::env::{Env, LogEvent};
use crate::error::Result;
use crate::workers::Workers;

const RETRY: BackOff = BackOff { first: Duration::from_secs(1), max: Duration::from_secs(3600) };
const MAX_ATTEMPTS: u32 = 24;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);

pub struct Outbox {
    env: Arc<Env>,
    channels: Arc<Channels>,
    streams: Arc<Streams>,
    files: RequestFiles,
    workers: Workers,
}

impl Listener for Outbox {
    fn on_signal(self: Arc<Self>, signal: &Signal) {
        if let Signal::OutboxReady(chat) = signal {
            self.wake(chat.clone());
        }
    }
}

impl Outbox {
    pub fn new(
        env: &Arc<Env>,
        channels: &Arc<Channels>,
        streams: &Arc<Streams>,
        files: RequestFiles,
    ) -> Arc<Self> {
        let (channels, streams) = (channels.clone(), streams.clone());
        env.store.subscribe(Self { env: env.clone(), channels, streams, files, workers: Workers::default() })
    }

    /// Starts on the messages whose next try is due.
    pub fn deliver_due(self: &Arc<Self>) -> Result<()> {
        if !self.env.switch.is_killed() {
            for parcel in self.env.store.read(|db| db.due_parcels(Timestamp::MAX))? {
                if parcel.due_at <= self.env.now() || self.must_go_elsewhere(&parcel)? {
                    self.clone().wake(parcel.chat());
                }
            }
        }
        Ok(())
    }

    fn wake(self: Arc<Self>, chat: ChatId) {
        let env = self.env.clone();
        if env.tasks.stopped.is_cancelled() || !self.workers.wake(&chat) {
            return;
        }
        env.tasks.spawn(env.tasks.stopped.clone().run_until_cancelled_owned(async move {
            while self.workers.has_work(&chat) {
                // After an error, the next tick finds what is left.
                while let Ok(true) = self.deliver_first(&chat).await {}
            }
        }));
    }

    /// Returns whether the chat's first message has left the outbox.
    async fn deliver_first(&self, chat: &ChatId) -> Result<bool> {
        let (store, now) = (&self.env.store, self.env.now());
        let first = store.read(|db| db.first_parcel(chat))?;
        let Some(mut parcel) = first.filter(|_| !self.env.switch.is_killed()) else { return Ok(false) };
        if self.must_go_elsewhere(&parcel)? {
            return self.give_up(parcel, "its connector is gone").await;
        }
        if parcel.due_at > now || self.channels.is_killed(&chat.connector) {
            return Ok(false);
        }
        if parcel.attempts >= MAX_ATTEMPTS || now.duration_since(parcel.created_at) > MAX_AGE {
            return self.give_up(parcel, "it could not be delivered within a day").await;
        }
        let Some(connector) = self.channels.up(&chat.connector) else { return Ok(false) };
        let save = |parcel: Parcel| store.write(move |tx| tx.update_parcel(&parcel));
        parcel.attempts += 1;
        save(parcel.clone()).await?;

        let sent = match self.files.prepare(&*connector, &parcel).await? {
            Prepared::Ready(delivery) => self.send(&*connector, delivery).await,
            Prepared::Postponed(answer) => answer,
        };
        let wait = match sent {
            Ok(Receipt { retry_after_ms: None }) => {
                let (chat, Delivery { id, kind, .. }) = (chat.clone(), parcel.delivery);
                let removed = store.write(move |tx| {
                    tx.remove_parcel(&id)?;
                    LogEvent::MessageDelivered { chat, id, kind }.log(tx)
                });
                return Ok(removed.await.map(|()| true)?);
            }
            Ok(Receipt { retry_after_ms: Some(wait) }) => {
                parcel.attempts -= 1;
                Duration::from_millis(wait).min(RETRY.max)
            }
            Err(failure) if failure.code == "rejected" => {
                return self.give_up(parcel, &failure.message).await;
            }
            Err(failure) => {
                tracing::warn!(%chat, "a delivery failed and will be tried again: {failure}");
                RETRY.after(parcel.attempts)
            }
        };
        save(Parcel { due_at: self.env.now() + wait, ..parcel }).await?;
        Ok(false)
    }

    /// Whether its connector is gone, and one of its fallbacks can take it.
    fn must_go_elsewhere(&self, parcel: &Parcel) -> Result<bool> {
        if parcel.fallbacks.is_empty() || !self.channels.is_gone(&parcel.connector) {
            return Ok(false);
        }
        let open =
            self.env.store.read(|db| owner_chats::all(db, &self.channels, DeliveryKind::Notification))?;
        Ok(parcel.fallbacks.iter().any(|fallback| open.contains(fallback)))
    }

    async fn send(&self, connector: &dyn Connector, mut delivery: Delivery) -> Result<Receipt, Failure> {
        if !connector.info().push {
            return Ok(Receipt::default());
        }
        if !connector.info().media {
            for file in std::mem::take(&mut delivery.attachments) {
                delivery.text += &format!("\n\n(I cannot send the file {} here.)", file.name);
            }
        }
        match self.streams.finish(&delivery).await {
            Some(Ok(receipt)) => Ok(receipt),
            Some(Err(_)) | None => connector.send(&delivery).await,
        }
    }

    /// Passes a message on to the next of its fallbacks that is still the owner's. Its text stays in the
    /// chat's session, and the event log has the cause.
    async fn give_up(&self, parcel: Parcel, cause: &str) -> Result<bool> {
        let (channels, chat, cause) = (self.channels.clone(), parcel.chat(), self.env.scrub(cause));
        tracing::error!(%chat, "a message was not delivered: {cause}");
        let given_up = self.env.store.write(move |tx| {
            let id = parcel.delivery.id.clone();
            tx.remove_parcel(&id)?;
            let current = owner_chats::all(tx, &channels, parcel.delivery.kind)?;
            let mut fallbacks = parcel.fallbacks.into_iter().filter(|chat| current.contains(chat));
            let next = fallbacks.next();
            if let Some(next) = &next {
                deliveries::post(tx, next, parcel.delivery, fallbacks.collect())?;
            }
            LogEvent::MessageUndelivered { chat, id, cause, instead: next.map(|next| next.to_string()) }
                .log(tx)
        });
        Ok(given_up.await.map(|()| true)?)
    }
}
