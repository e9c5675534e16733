//! The files that are sent in chats, and how many of them a channel may store.

use std::collections::HashMap;
use std::sync::Arc;

use alice_store::{Attachment, new_id, plain_name};
use jiff::SignedDuration;
use parking_lot::Mutex;

use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::text::{head, visible_line};

// Each is a multiple of `policy.max_upload`.
const MAX_UPLOADS_PER_DAY: u64 = 50;
const MAX_STRANGERS_UPLOADS_PER_DAY: u64 = 10;
const MAX_STRANGERS_UPLOADS_KEPT: u64 = 25;

pub struct Media {
    pub(crate) env: Arc<Env>,
    /// The files that are only in memory, by channel and id.
    pub(crate) lent: Mutex<HashMap<(String, String), Vec<u8>>>,
}

/// A file that its channel can read until this is dropped.
pub(crate) struct Lent<'a> {
    media: &'a Media,
    channel: String,
    pub attachment: Attachment,
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        self.media.lent.lock().remove(&(self.channel.clone(), self.attachment.id.clone()));
    }
}

impl Media {
    /// A file that is not the owner's expires, and may push out the oldest such file.
    pub async fn put(
        &self,
        channel: &str,
        name: &str,
        media_type: &str,
        data: Vec<u8>,
        is_owners: bool,
    ) -> Result<Attachment> {
        let max = self.uploads(1);
        if data.len() as u64 > max {
            return Err(AgentError::Invalid(format!(
                "a file can have at most {max} bytes (policy.max_upload)"
            )));
        }
        if self.stored_today(channel)? + data.len() as u64 > self.uploads(MAX_UPLOADS_PER_DAY) {
            return Err(AgentError::Quota(format!(
                "`{channel}` has stored {MAX_UPLOADS_PER_DAY} times policy.max_upload in a day"
            )));
        }
        let name = plain_name(&visible_line(&self.env.scrub(name)));
        let media_type = visible_line(head(&self.env.scrub(media_type), 200));
        let (channel, max_kept) = (channel.to_owned(), self.uploads(MAX_STRANGERS_UPLOADS_KEPT));
        let stored = self.env.store.write(move |tx| {
            let attachment = tx.put_media(&channel, &name, &media_type, &data)?;
            if !is_owners {
                tx.let_media_expire(&attachment.id)?;
                tx.expire_media(max_kept)?;
            }
            Ok(attachment)
        });
        Ok(stored.await?)
    }

    /// Lets a connector send a file that is not stored.
    pub(crate) fn lend(&self, channel: &str, name: &str, media_type: &str, data: Vec<u8>) -> Lent<'_> {
        let (id, size) = (new_id(), data.len() as u64);
        self.lent.lock().insert((channel.to_owned(), id.clone()), data);
        let attachment = Attachment { id, name: name.into(), media_type: media_type.into(), size };
        Lent { media: self, channel: channel.to_owned(), attachment }
    }

    pub fn read(&self, channel: &str, id: &str) -> Result<Vec<u8>> {
        if let Some(data) = self.lent.lock().get(&(channel.to_owned(), id.to_owned())) {
            return Ok(data.clone());
        }
        let attachment = self.env.store.read(|db| db.attachment(channel, id))?;
        let attachment =
            attachment.ok_or_else(|| AgentError::NotFound("there is no such attachment".into()))?;
        Ok(self.env.store.media(&attachment)?)
    }

    /// Files need no approval, so strangers stop early and leave the rest of the day's allowance to the owner.
    pub(crate) fn has_room_for_strangers(&self, channel: &str) -> Result<bool> {
        Ok(self.stored_today(channel)? < self.uploads(MAX_STRANGERS_UPLOADS_PER_DAY))
    }

    /// Deletes the strangers' files that are too old or too many.
    pub(crate) fn expire(&self) {
        let max_kept = self.uploads(MAX_STRANGERS_UPLOADS_KEPT);
        self.env.store.post(move |tx| tx.expire_media(max_kept));
    }

    fn uploads(&self, count: u64) -> u64 {
        self.env.config().policy.max_upload.0.saturating_mul(count)
    }

    fn stored_today(&self, channel: &str) -> Result<u64> {
        let since = self.env.now() - SignedDuration::from_hours(24);
        Ok(self.env.store.read(|db| db.media_bytes(channel, since))?)
    }
}
