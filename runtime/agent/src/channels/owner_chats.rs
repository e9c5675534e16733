//! Which chat reaches the owner on each channel.

use alice_store::{ChatId, Db, DeliveryKind, Inbound, Result, Tx};

use super::admission::{Admission, paired, source_of};
use super::{Channels, Connector, Role};
use crate::config::WEB;

const LAST_SPOKE: &str = "last-spoke";

pub(super) fn key(channel: &str) -> String {
    format!("owner-chat/{channel}")
}

/// Notes a message from the owner in a chat of their own.
pub fn note_message(tx: &mut Tx, channels: &Channels, channel: &str, message: &Inbound) -> Result<()> {
    if channels.can_push(channel) {
        tx.set_meta(&key(channel), &source_of(message))?;
        tx.set_meta(LAST_SPOKE, &channel)?;
    }
    Ok(())
}

/// The owner's latest message on a channel, unless the config has since made its chat someone else's.
pub fn last_message(db: &Db, channel: &str, admission: &Admission) -> Result<Option<Inbound>> {
    let Some(message) = db.meta::<Inbound>(&key(channel))? else { return Ok(None) };
    Ok((admission.role_of_earlier(db, channel, &message)? == Role::Owner).then_some(message))
}

/// The owner's chat on one channel, even while its connector is down.
pub fn on(db: &Db, channels: &Channels, channel: &str) -> Result<Option<ChatId>> {
    let connector = channels.loaded(channel).filter(|connector| connector.info().push);
    connector.map_or(Ok(None), |connector| address(db, &*connector, DeliveryKind::Notification))
}

/// The owner's chat on each channel that can push, starting with the one where they last spoke.
pub(super) fn all(db: &Db, channels: &Channels, kind: DeliveryKind) -> Result<Vec<ChatId>> {
    let last: Option<String> = db.meta(LAST_SPOKE)?;
    let mut connectors = channels.all_up();
    connectors.retain(|connector| connector.info().push && !channels.is_killed(&connector.info().channel));
    connectors.sort_by_key(|connector| last.as_ref() != Some(&connector.info().channel));
    connectors.iter().filter_map(|connector| address(db, &**connector, kind).transpose()).collect()
}

/// With no connector up, the web chat keeps the message until the owner looks.
pub fn first_and_rest(db: &Db, channels: &Channels, kind: DeliveryKind) -> Result<(ChatId, Vec<ChatId>)> {
    let mut chats = all(db, channels, kind)?.into_iter();
    Ok((chats.next().unwrap_or_else(|| ChatId::new(WEB, "default")), chats.collect()))
}

/// Never guesses a chat that could be a group. The operator may point `to` at one, but a request for
/// approval does not go there.
fn address(db: &Db, connector: &dyn Connector, kind: DeliveryKind) -> Result<Option<ChatId>> {
    let (channel, admission) = (&connector.info().channel, &connector.info().admission);
    if let Some(spoke) = last_message(db, channel, admission)? {
        return Ok(Some(ChatId::new(channel, &spoke.chat)));
    }
    let may_take =
        |to: &String| kind != DeliveryKind::Approval || admission.owner || connector.is_private(to);
    let mut listed = admission.listed_owners().into_iter().map(|id| id.0.clone());
    let chat = (admission.config.to.clone().map(|id| id.0).filter(may_take))
        .or(paired(db, channel)?.pop().map(|paired| paired.chat))
        .or_else(|| listed.find(|id| connector.is_private(id)))
        .or_else(|| admission.owner.then(|| "default".into()));
    Ok(chat.map(|chat| ChatId::new(channel, &chat)))
}
