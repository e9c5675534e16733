//! The receive loop.
//!
//! The offset is not stored. Telegram repeats whatever was not confirmed, an update is confirmed only
//! once the host has it on disk, and the host drops repeats.

use std::time::Duration;

use alice_sdk::documents::{DispatchStatus, Inbound};
use alice_sdk::time::{self, Instant};
use alice_sdk::{Failure, Result, Value, config, json, log, runtime, store};
use chat_kit::inbound::{self, Handed};
use chat_kit::{Attempt, Setback, button, expiring, styled};
use serde::Deserialize;

use crate::api::{Api, PATIENCE};
use crate::update::{Message, Press, Update, User};

/// For one update, which takes a few calls at most.
const HANDLE_WITHIN: Duration = PATIENCE.saturating_mul(4);
/// Keeps a server that does not hold polls from being asked in a tight loop.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(250);
/// The items of an album come within seconds, but a download or a restart may lie between them.
const ALBUM_LIFETIME: Duration = Duration::from_secs(3600);
const MOST_UPDATES: usize = 100;
const LONGEST_TOAST: usize = 200;

pub fn run() -> Result<()> {
    let api = Api::new()?;
    let me = User::deserialize(patiently(|| api.call("getMe", json!({})))?)?;
    let handle = config::context()?.instance.handle;
    // The backlog is what was sent before this run began.
    let (mut offset, mut is_backlog) = (None, true);
    loop {
        expiring::sweep()?;
        let began = Instant::now();
        let updates = poll(&api, offset, if is_backlog { 0 } else { api.poll_seconds })?;
        // An offset is sent once and forgotten, because ids start again at random after a quiet week.
        offset = None;
        if updates.is_empty() && !is_backlog {
            time::sleep(SHORTEST_EMPTY_POLL.saturating_sub(began.elapsed()));
        }
        let is_full = updates.len() >= MOST_UPDATES;
        for update in updates {
            runtime::alive(HANDLE_WITHIN);
            match Update::deserialize(&update) {
                Ok(Update { message: Some(message), .. }) => {
                    receive(&api, &me, &handle, &message, is_backlog)?
                }
                Ok(Update { callback_query: Some(press), .. }) => answer(&api, press)?,
                Ok(_) => {}
                Err(error) => log!("Update {} is unreadable, and was skipped: {error}", update["update_id"]),
            }
            offset = update["update_id"].as_i64().map(|id| id + 1).or(offset);
        }
        is_backlog &= is_full;
    }
}

fn poll(api: &Api, offset: Option<i64>, seconds: u64) -> Result<Vec<Value>> {
    let mut request = json!({"timeout": seconds, "allowed_updates": ["message", "callback_query"]});
    if let Some(offset) = offset {
        request["offset"] = offset.into();
    }
    let ask = || {
        runtime::alive(Duration::from_millis(api.poll_seconds * 1500 + 1000));
        api.call("getUpdates", request.clone())
    };
    let updates = match patiently(ask) {
        Err(Setback::Refused { status: 409, message }) if message.contains("webhook") => {
            log!("Removing the bot's webhook, which keeps it from polling.");
            patiently(|| api.call("deleteWebhook", json!({})))?;
            patiently(ask)?
        }
        Err(Setback::Refused { status: 409, .. }) => {
            return Err(Failure::unavailable(
                "Another program is polling with this bot's token. Stop it, or give each its own bot.",
            ));
        }
        other => other?,
    };
    Ok(serde_json::from_value(updates)?)
}

/// Waits out rate limits.
fn patiently(call: impl Fn() -> Attempt<Value>) -> Attempt<Value> {
    loop {
        match call() {
            Err(Setback::Wait(wait)) => {
                runtime::alive(wait + HANDLE_WITHIN);
                time::sleep(wait);
            }
            other => return other,
        }
    }
}

fn receive(api: &Api, me: &User, handle: &str, message: &Message, is_backlog: bool) -> Result<()> {
    if let Some((group, supergroup)) = message.migration() {
        return store::set_json(&format!("formerly/{supergroup}"), &group);
    }
    let Some(mut facts) = message.facts(me, handle) else { return Ok(()) };
    // Only one item of an album has the caption, and with it the mention.
    let album = message.album();
    if let Some(album) = &album {
        facts.mentioned |= expiring::remaining(album)?.is_some();
    }
    // Dates are in whole seconds. One that came live must not seem older than the kill switch's release.
    facts.time_ms = facts.time_ms.map(|ms| if is_backlog { ms } else { ms.saturating_add(999) });
    // A group that became a supergroup goes on under its old id, while the config lists that one.
    if let Some(group) = store::get_json(&format!("formerly/{}", message.chat.id))? {
        let (chat, parent_chat) = message.place_in(group);
        let as_before = Inbound { chat, parent_chat, ..facts.clone() };
        if inbound::probe(&Inbound { mentioned: true, ..as_before.clone() })? != DispatchStatus::Ignored {
            facts = as_before;
        }
    }
    let private = facts.private;
    let handed = inbound::hand_over(facts, message.file().as_slice(), |file| api.download(&file.source))?;
    if let (Handed::Taken, Some(album)) = (&handed, &album) {
        expiring::set(album, &(), ALBUM_LIFETIME)?;
    }
    if let (Handed::Refused(reason), true) = (handed, private) {
        courtesy(api, "sendMessage", json!({"chat_id": message.chat.id, "text": reason}));
    }
    Ok(())
}

fn answer(api: &Api, press: Press) -> Result<()> {
    let Some(message) = press.message else { return Ok(()) };
    let pressed = button::press(&press.data, message.place_in(message.chat.id).0, press.from.as_sender())?;
    let toast = json!({
        "callback_query_id": press.id,
        "text": styled::head(&pressed.text, LONGEST_TOAST),
        "show_alert": !pressed.settled,
    });
    courtesy(api, "answerCallbackQuery", toast);
    if pressed.settled {
        let bare = json!({"chat_id": message.chat.id, "message_id": message.message_id});
        courtesy(api, "editMessageReplyMarkup", bare);
    }
    Ok(())
}

/// A call whose failure must not make Telegram repeat the update.
fn courtesy(api: &Api, method: &str, parameters: Value) {
    if let Err(setback) = api.call(method, parameters) {
        log!("{method} failed: {}", Failure::from(setback));
    }
}
