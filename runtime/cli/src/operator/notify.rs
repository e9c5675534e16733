//! Messages to the owner, and pairing the chats that they go to.

use alice_agent::{AgentError, Result};
use alice_documents::Notification;
use alice_store::ChatId;
use axum::Json;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::{Operator, Route};

pub const NOTIFY: Route<Json<Notification>, Notified> = Route::post("/api/notify");
/// Its body is plain text.
pub const NOTIFY_STREAM: Route<(), Notified> = Route::post("/api/notify/stream");
pub const PAIR: Route<Json<Pairing>, Paired> = Route::post("/api/pair");

#[derive(Serialize, Deserialize)]
pub struct Notified {
    pub chats: Vec<ChatId>,
    /// Whether it waits in the outbox for the kill switch to be released.
    pub held: bool,
}

pub async fn notify(Operator { agent, .. }: Operator, message: Notification) -> Result<Notified> {
    Ok(Notified {
        chats: agent.notifier.notify(&message.text, message.all).await?,
        held: agent.env.switch.is_killed(),
    })
}

/// Shows each line of `text` as it arrives.
pub async fn notify_stream(
    Operator { agent, .. }: Operator,
    text: impl AsyncBufRead + Unpin,
) -> Result<Notified> {
    let text = text.take(agent.env.config().policy.max_message.0.saturating_add(1));
    let lines = futures_util::stream::try_unfold(text, |mut text| async move {
        let mut line = Vec::new();
        let read = text.read_until(b'\n', &mut line).await;
        let count = read.map_err(|error| AgentError::Invalid(format!("the text broke off: {error}")))?;
        Ok((count > 0).then(|| (String::from_utf8_lossy(&line).into_owned(), text)))
    });
    Ok(Notified {
        chats: vec![agent.notifier.notify_stream(lines).await?],
        held: agent.env.switch.is_killed(),
    })
}

#[derive(Serialize, Deserialize)]
pub struct Pairing {
    pub connector: String,
    #[serde(default)]
    pub revoke: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Paired {
    Code { code: String, daemon: bool },
    Revoked { unpaired: usize },
}

pub async fn pair(
    Operator { agent, .. }: Operator,
    Pairing { connector, revoke }: Pairing,
) -> Result<Paired> {
    Ok(match revoke {
        true => Paired::Revoked { unpaired: agent.pairing.unpair(&connector).await? },
        false => {
            agent.env.switch.check(None)?;
            Paired::Code { code: agent.pairing.new_code(&connector).await?, daemon: agent.env.is_daemon }
        }
    })
}
