//! Sends the preview of a long request for approval as a file, ahead of the request.
//!
//! The outbox stores such a request without buttons, and it gets them only once its file has arrived. The
//! file is made for each try and never stored, so no copy of it outlives the approval.

use std::sync::Arc;

use alice_documents::Receipt;
use alice_sandbox::Failure;
use alice_store::{Approval, ApprovalKind, ApprovalState, Delivery, Parcel};
use futures_util::future::BoxFuture;

use super::{Connector, request_text};
use crate::chats::Media;
use crate::env::Env;
use crate::error::Result;

/// Discord takes files of up to 10 MiB from every bot.
const MAX_FILE_BYTES: u64 = 8 << 20;
/// After this many tries, the request goes without its file.
const MAX_ATTEMPTS: u32 = 3;

/// Gives an approval its whole preview.
pub type WithPreview = Box<dyn Fn(Approval) -> BoxFuture<'static, Result<Approval>> + Send + Sync>;

pub struct RequestFiles {
    pub(crate) env: Arc<Env>,
    pub(crate) media: Arc<Media>,
    pub(crate) with_preview: WithPreview,
}

pub(super) enum Prepared {
    /// The delivery to send now.
    Ready(Delivery),
    /// The file is to be tried again, after this answer from the connector.
    Postponed(Result<Receipt, Failure>),
}

impl RequestFiles {
    /// Sends a parcel's file, if it has one.
    pub(super) async fn prepare(&self, connector: &dyn Connector, parcel: &Parcel) -> Result<Prepared> {
        let mut delivery = parcel.delivery.clone();
        let Some(approval) = self.long_approval(connector, &delivery).await? else {
            return Ok(Prepared::Ready(delivery));
        };
        let extension = if approval.kind == ApprovalKind::Changes { "diff" } else { "txt" };
        let name = format!("{}.{extension}", approval.id);
        let file = self.media.lend(&parcel.connector, &name, "text/plain", approval.preview.clone().into());
        let with_file = Delivery {
            id: format!("{}-file", delivery.id),
            text: String::new(),
            attachments: vec![file.attachment.clone()],
            ..delivery.clone()
        };
        match connector.send(&with_file).await {
            Ok(Receipt { retry_after_ms: None }) => {
                delivery.text = request_text::after_file(&delivery.text, &approval, &name);
                delivery.approval.iter_mut().for_each(|prompt| prompt.buttons = true);
            }
            Err(failure) if failure.code == "rejected" || parcel.attempts >= MAX_ATTEMPTS => {
                tracing::warn!(chat = %parcel.chat(), "a request goes without its file: {failure}");
            }
            later => return Ok(Prepared::Postponed(later)),
        }
        Ok(Prepared::Ready(delivery))
    }

    /// The approval that a delivery asks for, if its preview needs a file and can be one.
    async fn long_approval(
        &self,
        connector: &dyn Connector,
        delivery: &Delivery,
    ) -> Result<Option<Approval>> {
        let info = connector.info();
        let Some(prompt) = delivery.approval.as_ref().filter(|_| info.media && info.admission.approvals)
        else {
            return Ok(None);
        };
        let approval = self.env.store.read(|db| db.approval(&prompt.id))?;
        let is_due = |one: &Approval| one.state == ApprovalState::Pending && !request_text::fits(one);
        let Some(approval) = approval.filter(is_due) else { return Ok(None) };
        let max_bytes = MAX_FILE_BYTES.min(self.env.config().policy.max_upload.0);
        // The request itself must get through, even if its preview cannot be made.
        let whole = (self.with_preview)(approval).await.ok();
        Ok(whole.filter(|whole| !whole.preview_omitted && whole.preview.len() as u64 <= max_bytes))
    }
}
