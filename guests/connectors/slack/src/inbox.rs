//! The messages that have been acknowledged and not yet handed over, and those that were handled lately.
//!
//! Slack allows three seconds for an acknowledgement, and a download can take minutes. So a message waits
//! in the store, and leaves it once the host has it.

use std::collections::BTreeMap;
use std::time::Duration;

use alice_sdk::time::{self, Instant};
use alice_sdk::{Result, Value, store};
use serde::{Deserialize, Serialize};

use crate::address::{Chat, micros};
use crate::message;

const WAITING: &str = "inbox/";
const HANDLED: &str = "handled/";
/// When she first connected. Nothing older is hers to answer.
const FIRST: &str = "first";
/// The time from which the history has yet to be read.
const BEHIND: &str = "behind";
/// How late a message can come after a newer one, in microseconds. Slack's last retry is after six minutes.
const MAX_LATENESS: i64 = 600_000_000;
/// How long an `app_mention` waits for the `message` event of the same message, which can hold more.
const WAIT_FOR_TWIN: Duration = Duration::from_millis(500);

/// A message, or a new version of one.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub channel: String,
    pub message: Value,
    /// The same for each event and retry that brings it.
    pub id: String,
    /// In microseconds.
    pub time: i64,
    pub is_edit: bool,
}

impl Entry {
    /// `None` for a notice. A message from the history counts as new, even if it has been edited.
    pub fn new(channel: &str, message: Value) -> Option<Self> {
        let (id, time) = (message["ts"].as_str()?.to_owned(), micros(&message["ts"])?);
        (!message::is_notice(&message)).then(|| Self {
            channel: channel.into(),
            message,
            id,
            time,
            is_edit: false,
        })
    }

    /// A link's preview is no edit, and a bot may edit its message every second.
    pub fn of_event(event: &Value) -> Option<Self> {
        let channel = event["channel"]
            .as_str()
            .filter(|_| event["type"] == "message" || event["type"] == "app_mention")?;
        let is_change = event["subtype"] == "message_changed";
        let message = if is_change { &event["message"] } else { event };
        let entry = Self::new(channel, message.clone())?;
        let edited = &message["edited"]["ts"];
        if !is_change && edited.is_null() {
            return (event["hidden"] != true).then_some(entry);
        }
        let earlier = &event["previous_message"];
        let is_new = earlier["edited"]["ts"] != *edited && !message["bot_id"].is_string();
        let (id, time) = (format!("{}/{}", entry.id, edited.as_str()?), micros(edited)?);
        is_new.then_some(Self { id, time: time.max(entry.time), is_edit: true, ..entry })
    }

    pub fn chat(&self) -> Chat {
        Chat::of(&self.channel, &self.message)
    }

    /// Keys sort by time.
    fn key(&self) -> String {
        format!("{:020}/{}/{}", self.time, self.channel, self.id)
    }
}

/// Each entry, oldest first, with the time at which it is due.
pub struct Inbox(BTreeMap<String, (Entry, Instant)>);

impl Inbox {
    pub fn load() -> Result<Self> {
        let mut inbox = Self(BTreeMap::new());
        for key in store::keys(WAITING)? {
            store::get_json(&key)?.into_iter().for_each(|entry| inbox.add_missed(entry));
        }
        Ok(inbox)
    }

    /// The entry is on disk when this returns.
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        let (key, is_mention) = (entry.key(), entry.message["type"] == "app_mention");
        if !(is_mention && self.0.contains_key(&key)) {
            store::set_json(&format!("{WAITING}{key}"), &entry)?;
            self.0.insert(
                key,
                (entry, Instant::now() + if is_mention { WAIT_FOR_TWIN } else { Duration::ZERO }),
            );
        }
        Ok(())
    }

    /// For an entry that need not be stored, since the history would be read again after a crash.
    pub fn add_missed(&mut self, entry: Entry) {
        self.0.entry(entry.key()).or_insert((entry, Instant::now()));
    }

    /// The oldest entry's chat, and how long it is until that entry is due.
    pub fn peek(&self) -> Option<(Chat, Duration)> {
        self.0.values().next().map(|(entry, due)| (entry.chat(), *due - Instant::now()))
    }

    /// It stays on disk until [`remove`].
    pub fn pop(&mut self) -> Option<Entry> {
        self.0.pop_first().map(|(_, (entry, _))| entry)
    }
}

pub fn remove(entry: &Entry) -> Result<()> {
    store::delete(&format!("{WAITING}{}", entry.key()))
}

/// The host drops a repeat of what it took. This also covers what it refused, whose sender is told only once.
pub fn is_handled(entry: &Entry) -> Result<bool> {
    Ok(store::get(&format!("{HANDLED}{}", entry.key()))?.is_some())
}

pub fn mark_handled(entry: &Entry) -> Result<()> {
    store::set(&format!("{HANDLED}{}", entry.key()), "1")
}

fn time_in(key: &str) -> Option<i64> {
    key.split('/').nth(1)?.parse().ok()
}

/// Notes, before a new connection brings anything, that messages may have been missed.
pub fn fall_behind() -> Result<()> {
    let Some(first) = store::get_json::<i64>(FIRST)? else {
        return store::set_json(FIRST, &(time::now_ms() * 1000));
    };
    if behind_since()?.is_some() {
        return Ok(());
    }
    let newest = store::keys(HANDLED)?.last().and_then(|key| time_in(key));
    store::set_json(BEHIND, &newest.map_or(first, |newest| (newest - MAX_LATENESS).max(first.min(newest))))
}

pub fn behind_since() -> Result<Option<i64>> {
    store::get_json(BEHIND)
}

pub fn mark_caught_up() -> Result<()> {
    store::delete(BEHIND)
}

/// Forgets the handled messages that neither a retry nor the history can bring again.
pub fn prune() -> Result<()> {
    let keys = store::keys(HANDLED)?;
    let (Some(newest), None) = (keys.last().and_then(|key| time_in(key)), behind_since()?) else {
        return Ok(());
    };
    keys.iter()
        .take_while(|key| time_in(key) < Some(newest - MAX_LATENESS))
        .try_for_each(|key| store::delete(key))
}
