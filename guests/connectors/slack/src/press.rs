//! Answers the press of a button.

use alice_sdk::documents::Sender;
use alice_sdk::{Result, Value, json};
use chat_kit::{button, styled};

use crate::address::Chat;
use crate::notices::{self, Notices};
use crate::render;
use crate::words::items;

const MAX_OUTCOME: usize = 1000;

pub fn answer(payload: &Value, notices: &mut Notices) -> Result<()> {
    let (message, user) = (&payload["message"], &payload["user"]);
    let channel = payload["channel"]["id"].as_str().or(payload["container"]["channel_id"].as_str());
    let (Some(channel), Some(id), Some(data)) =
        (channel, user["id"].as_str(), payload["actions"][0]["value"].as_str())
    else {
        return Ok(());
    };
    let chat = Chat::of(channel, message);
    let sender =
        Sender { id: id.into(), name: user["username"].as_str().map(String::from), ..Sender::default() };
    let pressed = button::press(data, chat.to_string(), sender)?;
    let request = items(&message["blocks"]).iter().take_while(|block| block["type"] != "actions");
    let mut blocks: Vec<_> = request.cloned().collect();
    if pressed.settled && !blocks.is_empty() {
        // The outcome takes the place of the buttons.
        blocks.push(render::footnote(&styled::shorten(&pressed.text, MAX_OUTCOME)));
        let mut update = render::quiet(message["text"].as_str().unwrap_or_default(), blocks);
        (update["channel"], update["ts"]) = (json!(channel), message["ts"].clone());
        notices.add("chat.update", update);
    } else {
        let mut note = notices::plain(&chat, &pressed.text);
        note["user"] = id.into();
        notices.add("chat.postEphemeral", note);
    }
    Ok(())
}
