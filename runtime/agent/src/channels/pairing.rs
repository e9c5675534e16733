//! Pairing: a code from `alice pair` makes an owner of whoever first sends it in a private chat.

use std::sync::Arc;

use alice_store::{Inbound, Tx};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::admission::{Paired, paired, paired_key};
use super::owner_chats;
use crate::env::{Env, LogEvent};
use crate::error::{AgentError, Result};
use crate::text::{random_code, sha256};

const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Code {
    hash: String,
    expires_at: Timestamp,
}

impl Code {
    /// The lower bound rejects a code that was made while the clock was fast.
    fn is_current(&self, now: Timestamp) -> bool {
        (self.expires_at - 2 * CODE_LIFETIME..self.expires_at).contains(&now)
    }
}

fn code_key(channel: &str) -> String {
    format!("pairing-code/{channel}")
}

pub struct Pairing {
    pub(crate) env: Arc<Env>,
}

impl Pairing {
    pub async fn new_code(&self, channel: &str) -> Result<String> {
        let config = self.env.config();
        if !config.addons.iter().any(|addon| addon.carries(channel) && addon.enabled && !addon.grants.owner) {
            let message = format!("`{channel}` is not a chat service that is on in connectors.json");
            return Err(AgentError::NotFound(message));
        }
        let (code, key) = (random_code(12), code_key(channel));
        let stored = Code { hash: sha256(&code), expires_at: self.env.now() + CODE_LIFETIME };
        self.env.store.write_synced(move |tx| tx.set_meta(&key, &stored)).await?;
        Ok(code)
    }

    /// The ids of the people who have paired a chat.
    pub fn owners(&self, channel: &str) -> Result<Vec<String>> {
        let paired = self.env.store.read(|db| paired(db, channel))?;
        Ok(paired.into_iter().map(|paired| paired.sender).collect())
    }

    /// Returns how many chats had been paired.
    pub async fn unpair(&self, channel: &str) -> Result<usize> {
        let connector = channel.to_owned();
        let unpaired = self.env.store.write_synced(move |tx| {
            let count = paired(tx, &connector)?.len();
            for key in [paired_key, code_key, owner_chats::key] {
                tx.delete_meta(&key(&connector))?;
            }
            LogEvent::ChatUnpaired { connector }.log(tx)?;
            Ok(count)
        });
        Ok(unpaired.await?)
    }

    /// Whether a code is waiting to be sent.
    pub(crate) fn is_open(&self, channel: &str) -> Result<bool> {
        let code: Option<Code> = self.env.store.read(|db| db.meta(&code_key(channel)))?;
        Ok(code.is_some_and(|code| code.is_current(self.env.now())))
    }

    /// Pairs the chat if the message is `/pair CODE` or `/start CODE` with the current code.
    pub(crate) async fn try_pair(&self, channel: &str, message: &Inbound) -> Result<bool> {
        let offered =
            message.text.trim().split_once(' ').filter(|(command, _)| ["/pair", "/start"].contains(command));
        let (Some((_, code)), Some(sender), true) = (offered, &message.sender, message.private) else {
            return Ok(false);
        };
        let chat = message.parent_chat.as_ref().unwrap_or(&message.chat).clone();
        let new = Paired { chat, sender: sender.id.clone() };
        let (channel, hash) = (channel.to_owned(), sha256(code.trim().to_lowercase()));
        Ok(self.env.store.write(move |tx| pair(tx, &channel, &hash, new)).await?)
    }
}

fn pair(tx: &mut Tx, channel: &str, hash: &str, new: Paired) -> alice_store::Result<bool> {
    let is_valid = |code: Code| code.hash == hash && code.is_current(tx.now());
    if !tx.meta(&code_key(channel))?.is_some_and(is_valid) {
        return Ok(false);
    }
    tx.delete_meta(&code_key(channel))?;
    let Paired { chat, sender } = new.clone();
    LogEvent::ChatPaired { connector: channel.into(), chat, sender }.log(tx)?;
    let mut all = paired(tx, channel)?;
    all.retain(|other| *other != new);
    all.push(new);
    tx.set_meta(&paired_key(channel), &all)?;
    Ok(true)
}
