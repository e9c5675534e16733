//! Messages to the owner.

use alice_sdk::documents::Notification;
use alice_sdk::{Capability, Failure, Result, export, manifest, tool};

/// Sends the owner a message, where they last spoke. Not for replying in this chat.
#[tool]
fn notify(
    text: String,
    /// Send it on every connector.
    all: Option<bool>,
) -> Result<&'static str> {
    if text.trim().is_empty() {
        return Err(Failure::invalid("The text is empty. Give the message to send."));
    }
    alice_sdk::notify::post(&Notification { text, all: all.unwrap_or(false) })?;
    Ok("The message is queued for the owner.")
}

export! {
    manifest: manifest!().request([Capability::Notify]),
    tools: [notify],
}
