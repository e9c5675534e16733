//! Every chat surface behind one contract: its state, whom it admits, and how messages are sent to it.
//!
//! Running a connector is the job of the supervisor, which publishes each channel's state here.

mod admission;
pub mod changed_files;
pub mod deliveries;
mod notifier;
mod outbox;
pub mod owner_chats;
mod pairing;
mod request_files;
mod request_text;
mod streams;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use alice_documents::Receipt;
use alice_sandbox::{EventSource, Failure};
use alice_store::{Conversation, Delivery, Inbound, Turn};
use async_trait::async_trait;
use regex::Regex;
use tokio::sync::watch;

pub use admission::{Admission, Role, source_of};
pub use notifier::Notifier;
pub use outbox::Outbox;
pub use pairing::Pairing;
pub use request_files::{RequestFiles, WithPreview};
pub use request_text::describe_answer;
pub use streams::{ReplyStream, Streams};

use crate::env::Env;
use crate::error::Result;

/// The channel of `alice ask` and `alice chat`.
pub const TERMINAL: &str = "terminal";

#[derive(Clone, Debug)]
pub struct ConnectorInfo {
    pub channel: String,
    /// It can start a message. A pull connector only answers its caller.
    pub push: bool,
    pub media: bool,
    /// It has `send_stream`.
    pub streams: bool,
    pub admission: Arc<Admission>,
}

#[async_trait]
pub trait Connector: Send + Sync {
    fn info(&self) -> &ConnectorInfo;

    /// Whether the id alone shows that a chat is private, and is also the id of the person in it.
    fn is_private(&self, _chat: &str) -> bool {
        false
    }

    /// The failure `rejected` is final. After any other, the outbox tries again.
    async fn send(&self, delivery: &Delivery) -> Result<Receipt, Failure>;

    async fn send_stream(&self, _target: &Delivery, _: Box<dyn EventSource>) -> Result<Receipt, Failure> {
        Err(Failure::new("unavailable", "this connector does not stream"))
    }
}

#[derive(Clone)]
pub enum ChannelState {
    /// No enabled addon carries it.
    Off,
    /// Its addon is loading.
    Starting,
    /// Its addon did not load, or is not a connector.
    Failed,
    Up(Arc<dyn Connector>),
    /// Its receive loop has failed, so it is sent nothing. Its rules of admission still hold.
    Down(Arc<dyn Connector>),
}

struct Slot {
    registration: u64,
    channel: String,
    state: ChannelState,
}

/// The right to publish a channel's state. Dropping it switches the channel off.
pub struct Registration {
    channels: Arc<Channels>,
    id: u64,
}

impl Registration {
    /// Does nothing once a later registration has taken the channel.
    pub(crate) fn publish(&self, state: ChannelState) {
        if let ChannelState::Up(connector) = &state
            && let Some(pattern) = &connector.info().admission.private_chats
        {
            // Only the manifest has the pattern, and it is needed while the connector is off too.
            let (key, pattern) = (private_chats_key(&connector.info().channel), pattern.to_string());
            self.channels.env.store.post(move |tx| tx.set_meta(&key, &pattern));
        }
        self.channels.slots.send_modify(|slots| {
            if let Some(slot) = slots.iter_mut().find(|slot| slot.registration == self.id) {
                slot.state = state;
            }
        });
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.channels.slots.send_modify(|slots| slots.retain(|slot| slot.registration != self.id));
    }
}

fn private_chats_key(channel: &str) -> String {
    format!("private-chats/{channel}")
}

pub struct Channels {
    env: Arc<Env>,
    /// The channels that are not off, in the order of the config.
    slots: watch::Sender<Vec<Slot>>,
    next_registration: AtomicU64,
}

impl Channels {
    pub(crate) fn new(env: &Arc<Env>) -> Arc<Self> {
        let (slots, next_registration) = Default::default();
        Arc::new(Self { env: env.clone(), slots, next_registration })
    }

    /// Marks a channel as starting, in place of any connector that it had.
    pub(crate) fn announce(self: &Arc<Self>, channel: &str) -> Registration {
        let (id, config) = (self.next_registration.fetch_add(1, Ordering::Relaxed), self.env.config());
        let rank = |slot: &Slot| config.addons.iter().position(|addon| addon.carries(&slot.channel));
        self.slots.send_modify(|slots| {
            slots.retain(|slot| slot.channel != channel);
            slots.push(Slot { registration: id, channel: channel.to_owned(), state: ChannelState::Starting });
            slots.sort_by_key(|slot| rank(slot).unwrap_or(usize::MAX));
        });
        Registration { channels: self.clone(), id }
    }

    /// Adds a connector that is up already.
    pub fn register(self: &Arc<Self>, connector: Arc<dyn Connector>) -> Registration {
        let registration = self.announce(&connector.info().channel);
        registration.publish(ChannelState::Up(connector));
        registration
    }

    fn state(&self, channel: &str) -> ChannelState {
        let slots = self.slots.borrow();
        slots.iter().find(|slot| slot.channel == channel).map_or(ChannelState::Off, |slot| slot.state.clone())
    }

    fn names(&self) -> Vec<String> {
        self.slots.borrow().iter().map(|slot| slot.channel.clone()).collect()
    }

    /// Waits until a channel is no longer starting, or with `None` until none is.
    pub(crate) async fn started(&self, channel: Option<&str>) {
        let is_starting = |slot: &Slot| {
            matches!(slot.state, ChannelState::Starting) && channel.is_none_or(|name| name == slot.channel)
        };
        let _ = self.slots.subscribe().wait_for(|slots| !slots.iter().any(is_starting)).await;
    }

    pub(crate) fn up(&self, channel: &str) -> Option<Arc<dyn Connector>> {
        if let ChannelState::Up(connector) = self.state(channel) { Some(connector) } else { None }
    }

    fn all_up(&self) -> Vec<Arc<dyn Connector>> {
        self.names().iter().filter_map(|channel| self.up(channel)).collect()
    }

    /// A channel's connector, whether it is up or down.
    pub(crate) fn loaded(&self, channel: &str) -> Option<Arc<dyn Connector>> {
        match self.state(channel) {
            ChannelState::Up(connector) | ChannelState::Down(connector) => Some(connector),
            ChannelState::Off | ChannelState::Starting | ChannelState::Failed => None,
        }
    }

    pub(crate) fn can_push(&self, channel: &str) -> bool {
        self.up(channel).is_some_and(|connector| connector.info().push)
    }

    /// Whether the owner can answer approvals on a channel.
    pub(crate) fn takes_approvals(&self, channel: &str) -> bool {
        self.up(channel).is_some_and(|connector| connector.info().admission.approvals)
    }

    /// Whether the owner sees this chat as it happens, and can answer an approval in it.
    pub(crate) fn is_attended(&self, conversation: &Conversation) -> bool {
        let channel = &conversation.id.connector;
        conversation.owner && (channel == TERMINAL || self.can_push(channel) && self.takes_approvals(channel))
    }

    /// The channels that are on and can start a message, or may once their addon has loaded.
    pub(crate) fn pushing(&self) -> Vec<String> {
        let mut channels = self.names();
        channels.retain(|channel| self.loaded(channel).is_none_or(|connector| connector.info().push));
        channels.sort();
        channels
    }

    /// The name of the addon that carries a channel.
    pub(crate) fn carrier(&self, channel: &str) -> Option<String> {
        self.env.config().addons.iter().find(|addon| addon.carries(channel)).map(|addon| addon.name.clone())
    }

    /// Whether the own switch of the addon that carries a channel is engaged.
    fn is_killed(&self, channel: &str) -> bool {
        self.carrier(channel).is_some_and(|addon| self.env.switch.cause(&addon).is_some())
    }

    /// Whether a channel is neither running nor about to.
    fn is_gone(&self, channel: &str) -> bool {
        self.is_killed(channel)
            || !matches!(self.state(channel), ChannelState::Up(_) | ChannelState::Starting)
    }

    /// Whether the current config would still take an earlier message of the owner's as the owner's.
    pub(crate) fn is_still_owners(&self, channel: &str, message: &Inbound) -> Result<bool> {
        let (store, config) = (&self.env.store, self.env.config());
        let admission =
            match (self.loaded(channel), config.addons.iter().find(|addon| addon.carries(channel))) {
                (Some(connector), _) => connector.info().admission.clone(),
                (None, Some(addon)) => {
                    let pattern: Option<String> = store.read(|db| db.meta(&private_chats_key(channel)))?;
                    Arc::new(Admission {
                        config: addon.connector.clone().map(|(_, entry)| entry).unwrap_or_default(),
                        owner: addon.grants.owner,
                        approvals: false,
                        private_chats: pattern.and_then(|pattern| Regex::new(&pattern).ok()),
                    })
                }
                // The terminal and the scheduler have no connector, and their messages have no sender.
                (None, None) => return Ok(message.sender.is_none()),
            };
        Ok(store.read(|db| admission.role_of_earlier(db, channel, message))? == Role::Owner)
    }

    /// What to add to the config, if a turn's sender may be an owner whom the config fails to name.
    pub(crate) fn owner_advice(&self, turn: &Turn) -> Option<String> {
        let connector = self.up(&turn.chat().connector).filter(|_| !turn.conversation.owner)?;
        connector.info().admission.owner_advice(&turn.chat().connector, &turn.message)
    }

    /// The channels whose config does not say who the owner is, each with the remedy.
    pub(crate) fn owner_problems(&self) -> Vec<String> {
        let problem = |info: &ConnectorInfo| info.admission.owner_problem(&info.channel);
        self.all_up().iter().filter_map(|connector| problem(connector.info())).collect()
    }
}
