//! Delivers a message step by step, so that a retry carries on where the last try stopped.

use std::time::Duration;

use alice_sdk::documents::{Attachment, Delivery, Receipt};
use alice_sdk::{Failure, Result, log, runtime};
use serde::{Deserialize, Serialize};

use crate::button::{self, Button};
use crate::{SendError, SendResult, expiring};

/// How long a delivery's progress is kept, which is longer than the host keeps trying it.
const REMEMBER_FOR: Duration = Duration::from_secs(2 * 86_400);

/// One chat of a service.
pub trait Surface {
    /// As much text as one message holds.
    type Part: PartialEq;

    fn split(&self, markdown: &str) -> Vec<Self::Part>;

    /// Returns the new message's id. `step` counts the messages of a delivery from 0.
    fn post(&self, step: usize, part: &Self::Part, buttons: Option<&[Button; 2]>) -> SendResult<String>;

    fn edit(&self, message: &str, part: &Self::Part, buttons: Option<&[Button; 2]>) -> SendResult<()>;

    fn delete(&self, message: &str) -> SendResult<()>;

    fn upload(&self, step: usize, attachment: &Attachment, bytes: &[u8]) -> SendResult<()>;

    fn typing(&self) -> SendResult<()>;

    /// Shows unfinished text without leaving a message, and says whether the chat can do that.
    fn sketch(&self, _part: &Self::Part) -> SendResult<bool> {
        Ok(false)
    }

    /// Called before each view of unfinished text, where chats share a limit. A wait puts the view off.
    fn reserve_preview(&self) -> SendResult<()> {
        Ok(())
    }

    /// The least time between two views of unfinished text.
    fn pace(&self) -> Duration;
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The message that shows unfinished text. It becomes the first part.
    pub preview: Option<String>,
    steps_done: usize,
}

impl Progress {
    pub fn load(delivery: &str) -> Result<Self> {
        Ok(expiring::get(&format!("sent/{delivery}"))?.unwrap_or_default())
    }

    /// A failure here must not fail the delivery, whose retry would repeat what was just sent.
    pub fn save(&self, delivery: &str) {
        if let Err(failure) = expiring::set(&format!("sent/{delivery}"), self, REMEMBER_FOR) {
            log!("The progress of a delivery was not saved: {failure}");
        }
    }

    pub fn withdraw_preview(&mut self, surface: &impl Surface, delivery: &str) {
        if let Some(preview) = self.preview.take() {
            if let Err(error) = surface.delete(&preview) {
                log!("An unfinished message was left in the chat: {}", Failure::from(error));
            }
            self.save(delivery);
        }
    }
}

pub fn send(surface: &impl Surface, delivery: &Delivery) -> Result<Receipt> {
    finish(surface, delivery, Progress::load(&delivery.id)?)
}

pub(crate) fn finish(surface: &impl Surface, delivery: &Delivery, progress: Progress) -> Result<Receipt> {
    match take_steps(surface, delivery, progress) {
        Ok(()) => Ok(Receipt::default()),
        Err(SendError::Wait(wait)) => Ok(Receipt { retry_after_ms: Some(wait.as_millis() as u64 + 1) }),
        Err(SendError::Refused { message, .. }) => Err(Failure::rejected(message)),
        // The message can go once the operator has replaced the token.
        Err(SendError::BadToken(message)) => Err(Failure::unavailable(message)),
        Err(SendError::Failed(failure)) => Err(failure),
    }
}

fn take_steps(surface: &impl Surface, delivery: &Delivery, mut progress: Progress) -> SendResult<()> {
    let parts = surface.split(&delivery.text);
    if parts.is_empty() {
        progress.withdraw_preview(surface, &delivery.id);
    }
    let buttons = button::offered(delivery);
    for step in progress.steps_done..parts.len() + delivery.attachments.len() {
        match parts.get(step) {
            Some(part) => {
                let buttons = buttons.as_ref().filter(|_| step + 1 == parts.len());
                match progress.preview.take().map(|preview| surface.edit(&preview, part, buttons)) {
                    // An edit is refused when someone has deleted the preview.
                    None | Some(Err(SendError::Refused { .. })) => drop(surface.post(step, part, buttons)?),
                    Some(edited) => edited?,
                }
            }
            None => send_file(surface, step, delivery, &delivery.attachments[step - parts.len()])?,
        }
        progress.steps_done = step + 1;
        progress.save(&delivery.id);
    }
    Ok(())
}

/// A file that can never be sent is replaced by the reason. An approval's file fails its delivery instead,
/// so that the host offers no buttons for what the owner cannot read.
fn send_file(
    surface: &impl Surface,
    step: usize,
    delivery: &Delivery,
    attachment: &Attachment,
) -> SendResult<()> {
    let cause = match runtime::get_media(&attachment.id).map(|bytes| surface.upload(step, attachment, &bytes))
    {
        Ok(Err(SendError::Refused { message, .. })) => message,
        Ok(Err(SendError::Failed(failure))) if failure.is(Failure::QUOTA) => failure.message,
        Ok(uploaded) => return uploaded,
        Err(failure) if failure.is(Failure::NOT_FOUND) => failure.message,
        Err(failure) => return Err(failure.into()),
    };
    if delivery.approval.is_some() {
        return Err(Failure::rejected(cause).into());
    }
    let note = surface.split(&format!("The file {} could not be sent: {cause}", attachment.name));
    note.iter().take(1).try_for_each(|part| surface.post(step, part, None).map(drop))
}
