//! How a connector reaches the agent. It sees its own chats only.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::Result;
use crate::bindings::imports::{events, runtime};
use crate::documents::{
    Answer, Attachment, Chat, Dispatched, Event, History, HistoryQuery, Inbound, Turn, decode, encode,
};
use crate::time::millis;

/// A chat's events, as they happen.
pub struct Subscription(pub(crate) events::Subscription);

impl Subscription {
    /// Waits for events. An empty list means that the time ran out, and `None` that no more will come.
    pub fn next(&self, timeout: Duration) -> Result<Option<Vec<Event>>> {
        self.next_as(timeout)
    }

    /// Like [`Self::next`], in a type of your own. A `Value` keeps what this SDK does not know.
    pub fn next_as<T: DeserializeOwned>(&self, timeout: Duration) -> Result<Option<Vec<T>>> {
        let batch = self.0.next(millis(timeout))?;
        batch.map(|events| events.iter().map(|event| decode(event)).collect()).transpose()
    }
}

/// Hands over a message without waiting for the reply. It is on disk when this returns, so
/// acknowledge it to the service afterwards.
pub fn dispatch(message: &Inbound) -> Result<Dispatched> {
    decode(&runtime::dispatch(&encode(message))?)
}

/// Follows a chat from a cursor, or from now.
pub fn subscribe(chat: &str, cursor: Option<&str>) -> Result<Subscription> {
    Ok(Subscription(runtime::subscribe(chat, cursor)?))
}

pub fn history(query: &HistoryQuery) -> Result<History> {
    history_as(query)
}

/// Like [`history`], in a type of your own. A `Value` keeps what this SDK does not know.
pub fn history_as<T: DeserializeOwned>(query: &HistoryQuery) -> Result<T> {
    decode(&runtime::history(&encode(query))?)
}

/// This connector's chats, the most recent first.
pub fn chats() -> Result<Vec<Chat>> {
    decode(&runtime::chats()?)
}

pub fn get_turn(id: &str) -> Result<Turn> {
    decode(&runtime::get_turn(id)?)
}

/// The turn once it has ended or needs an approval, or as it stands when the time runs out.
pub fn await_turn(id: &str, timeout: Duration) -> Result<Turn> {
    decode(&runtime::await_turn(id, millis(timeout))?)
}

/// Stops one turn of a chat, or all of them, and returns how many stopped.
pub fn cancel(chat: &str, turn: Option<&str>) -> Result<u32> {
    Ok(runtime::cancel(chat, turn)?)
}

/// Passes on the press of a button, and returns text for whoever pressed it. Grant: `approvals`.
pub fn answer_approval(answer: &Answer) -> Result<String> {
    Ok(runtime::answer_approval(&encode(answer))?)
}

/// Stores a file that came with a message.
pub fn put_media(name: &str, media_type: &str, data: &[u8]) -> Result<Attachment> {
    decode(&runtime::put_media(name, media_type, data)?)
}

/// The bytes of an attachment in a delivery.
pub fn get_media(id: &str) -> Result<Vec<u8>> {
    Ok(runtime::get_media(id)?)
}

/// Promises to call this again `within` that time. If the receive loop does not, the host restarts it.
pub fn alive(within: Duration) {
    runtime::alive(millis(within));
}
