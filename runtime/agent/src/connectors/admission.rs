//! Whom a connector admits, and who on it is the owner. Connectors report facts; this decides.

use alice_store::{Db, Inbound, Tx};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::agent::Agent;
use crate::config::{ConnectorConfig, Id};
use crate::error::{AgentError, Result};
use crate::text::{random_code, sha256};

const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, Default)]
pub struct Admission {
    pub config: ConnectorConfig,
    /// Whoever calls it with the owner's token is the owner, in any of its chats.
    pub owner: bool,
    /// The owner can answer approvals on it.
    pub approvals: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    Owner,
    Stranger,
    Refused,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Pairing {
    pub chat: String,
    sender: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PairingCode {
    hash: String,
    expires_at: Timestamp,
}

pub(super) fn pairings(db: &Db, channel: &str) -> alice_store::Result<Vec<Pairing>> {
    Ok(db.meta(&format!("pairings/{channel}"))?.unwrap_or_default())
}

fn lists(ids: &[Id], id: &str) -> bool {
    ids.iter().any(|listed| listed.0 == id)
}

impl Admission {
    /// For a surface that only the owner can reach.
    pub fn of_owner() -> Self {
        Self { owner: true, approvals: true, ..Self::default() }
    }

    /// `caller` is the name of the token that the host checked, if the message came with one.
    pub(crate) fn standing(
        &self,
        db: &Db,
        channel: &str,
        caller: Option<&str>,
        message: &Inbound,
    ) -> alice_store::Result<Standing> {
        match caller {
            Some("owner") if self.owner => return Ok(Standing::Owner),
            Some(_) => return Ok(Standing::Stranger),
            None => {}
        }
        let chat = message.parent_chat.as_ref().unwrap_or(&message.chat);
        let is_listed = lists(&self.config.chat_ids, chat);
        let sender = message.sender.as_ref().filter(|sender| !sender.is_bot);
        let is_owner = match sender {
            Some(sender) if message.private => {
                is_listed && self.config.owner_ids.is_none() || self.is_pinned(db, channel, &sender.id)?
            }
            _ => false,
        };
        Ok(match (is_owner, is_listed || lists(&self.config.chat_ids, "*")) {
            (true, _) => Standing::Owner,
            (false, true) => Standing::Stranger,
            (false, false) => Standing::Refused,
        })
    }

    /// Without `ownerIds`, the owner is whoever has a listed private chat under their own id.
    pub(super) fn listed_owners(&self) -> &[Id] {
        self.config.owner_ids.as_ref().unwrap_or(&self.config.chat_ids)
    }

    /// Whether the owner wrote a message, in whatever chat.
    pub(crate) fn is_from_owner(
        &self,
        db: &Db,
        channel: &str,
        message: &Inbound,
    ) -> alice_store::Result<bool> {
        let sender = message.sender.as_ref().filter(|sender| !sender.is_bot);
        sender.map_or(Ok(false), |sender| self.is_pinned(db, channel, &sender.id))
    }

    /// Whether a sender is the owner, wherever on this connector they speak.
    pub(crate) fn is_pinned(&self, db: &Db, channel: &str, sender: &str) -> alice_store::Result<bool> {
        let listed = self.listed_owners();
        Ok(sender != "*" && lists(listed, sender)
            || pairings(db, channel)?.iter().any(|paired| paired.sender == sender))
    }
}

impl Agent {
    /// A code that makes the owner of whoever first sends it in a private chat.
    pub async fn pairing_code(&self, channel: &str) -> Result<String> {
        if !self.carrier(channel).is_some_and(|entry| entry.config.enabled && !entry.config.grants.owner) {
            return Err(AgentError::NotFound(format!(
                "`{channel}` is not a chat service that is on in connectors.json"
            )));
        }
        let (code, key) = (random_code(12), format!("pairing-code/{channel}"));
        let stored = PairingCode { hash: sha256(&code), expires_at: self.now() + CODE_LIFETIME };
        self.store.write_synced(move |tx| tx.set_meta(&key, &stored)).await?;
        Ok(code)
    }

    /// Returns how many chats had been paired.
    pub async fn unpair(&self, channel: &str) -> Result<usize> {
        let channel = channel.to_owned();
        let unpaired = self.store.write_synced(move |tx| {
            let count = pairings(tx, &channel)?.len();
            tx.delete_meta(&format!("pairings/{channel}"))?;
            tx.delete_meta(&format!("pairing-code/{channel}"))?;
            tx.delete_meta(&super::notify::owner_chat_key(&channel))?;
            tx.log("chat.unpaired", json!({"connector": channel}))?;
            Ok(count)
        });
        Ok(unpaired.await?)
    }

    /// Pairs the chat if the message is `/pair CODE` or `/start CODE` with the code in force.
    pub(crate) async fn try_pairing(&self, channel: &str, message: &Inbound) -> Result<bool> {
        let offered =
            message.text.trim().split_once(' ').filter(|(command, _)| ["/pair", "/start"].contains(command));
        let (Some((_, code)), Some(sender), true) = (offered, &message.sender, message.private) else {
            return Ok(false);
        };
        let chat = message.parent_chat.as_ref().unwrap_or(&message.chat).clone();
        let pairing = Pairing { chat, sender: sender.id.clone() };
        let (channel, hash) = (channel.to_owned(), sha256(code.trim().to_lowercase()));
        Ok(self.store.write(move |tx| pair(tx, &channel, &hash, pairing)).await?)
    }
}

fn pair(tx: &mut Tx, channel: &str, hash: &str, pairing: Pairing) -> alice_store::Result<bool> {
    let key = format!("pairing-code/{channel}");
    if !tx.meta::<PairingCode>(&key)?.is_some_and(|code| code.hash == hash && tx.now() < code.expires_at) {
        return Ok(false);
    }
    tx.delete_meta(&key)?;
    tx.log("chat.paired", json!({"connector": channel, "chat": pairing.chat, "sender": pairing.sender}))?;
    let mut paired = pairings(tx, channel)?;
    paired.retain(|other| *other != pairing);
    paired.push(pairing);
    tx.set_meta(&format!("pairings/{channel}"), &paired)?;
    Ok(true)
}
