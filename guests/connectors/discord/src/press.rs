//! Answers the press of a button, for which Discord allows three seconds.

use alice_sdk::{Result, Value, json};
use chat_kit::{button, styled};
use serde::Deserialize;

use crate::channel::{SUPPRESS_EMBEDS, button_row, quiet};
use crate::message::User;
use crate::rest::Rest;

const BUTTON_PRESS: u64 = 3;
const ONLY_FOR_THE_PRESSER: u32 = 1 << 6;
const MAX_LABEL: usize = 80;

pub fn answer(rest: &Rest, data: &Value) -> Result<()> {
    let user = data["member"].get("user").unwrap_or(&data["user"]);
    let (Ok(user), true) = (User::deserialize(user), data["type"] == BUTTON_PRESS) else { return Ok(()) };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let pressed =
        button::press(&text(&data["data"]["custom_id"]), text(&data["channel_id"]), user.as_sender(""))?;
    let response = if pressed.settled {
        let label = styled::head(&pressed.text, MAX_LABEL);
        let outcome =
            json!({"type": 2, "style": 2, "label": label, "custom_id": "settled", "disabled": true});
        let row = button_row(&[outcome]);
        json!({"type": 7, "data": {"components": row, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS}})
    } else {
        let mut note = quiet(&pressed.text);
        note["flags"] = (ONLY_FOR_THE_PRESSER | SUPPRESS_EMBEDS).into();
        json!({"type": 4, "data": note})
    };
    rest.courtesy(
        &format!("/interactions/{}/{}/callback", text(&data["id"]), text(&data["token"])),
        &response,
    );
    Ok(())
}
