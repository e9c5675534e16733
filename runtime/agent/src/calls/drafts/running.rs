//! A draft as one running call has it.

use std::sync::{Arc, OnceLock};

use alice_sandbox::Overlay;
use alice_store::{Approval, Call};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Drafts, Opened, diff_of};
use crate::addons::skills::Learned;
use crate::calls::changes::Terms;
use crate::calls::effects::{Effects, file_list};
use crate::calls::rows::left_out;
use crate::env::blocking;
use crate::error::Result;
use crate::text::visible;

pub(in crate::calls) struct CallDraft {
    drafts: Arc<Drafts>,
    pub key: String,
    /// What the earlier calls have staged, unless that is nothing or has been applied.
    base: Mutex<Option<Opened>>,
    /// The base, once it has been applied during this call.
    applied: OnceLock<Arc<Effects>>,
    overlay: OnceLock<Overlay>,
    /// What the model is told with the call's result.
    notices: Mutex<Vec<String>>,
}

/// The draft so far, which is applied ahead of an effect that cannot be undone.
pub(in crate::calls) struct Ahead {
    base: Opened,
    terms: Terms,
}

impl CallDraft {
    pub(super) fn new(
        drafts: &Arc<Drafts>,
        key: String,
        base: Option<Opened>,
        notice: Option<String>,
    ) -> Self {
        let (applied, overlay) = Default::default();
        let (base, notices) = (Mutex::new(base), Mutex::new(notice.into_iter().collect()));
        Self { drafts: drafts.clone(), key, base, applied, overlay, notices }
    }

    pub(super) fn base(&self) -> Option<Opened> {
        self.base.lock().clone()
    }

    /// Fills a new overlay with the draft's files, and returns it with the rest of the draft.
    pub async fn start(&self, overlay: Overlay) -> Result<(Overlay, Effects)> {
        let Some(Opened { effects, .. }) = self.base() else { return Ok((overlay, Effects::default())) };
        let rest = effects.without_files();
        let overlay = blocking(move || overlay.resume(&effects.files)).await??;
        Ok((self.overlay.get_or_init(|| overlay).clone(), rest))
    }

    /// How many changes to notes, skills and jobs, and notifications, the call started with.
    pub fn count_changes(&self) -> usize {
        let started_with = self.applied.get().cloned().or_else(|| Some(self.base()?.effects));
        started_with.map_or(0, |effects| effects.changes.len())
    }

    pub fn skills(&self) -> Vec<Learned> {
        self.base().map(|base| base.effects.skills().cloned().collect()).unwrap_or_default()
    }

    /// `None` if there is nothing to apply first.
    pub fn ahead(&self, call: &Call) -> Result<Option<Ahead>> {
        let base = self.base().filter(|base| base.effects.need_approval() && !base.draft.is_refused);
        let Some(mut base) = base else { return Ok(None) };
        // The owner may have denied it with an earlier request of this call.
        let stored = self.drafts.env.store.read(|db| db.draft(&base.draft.id))?;
        base.draft.must_ask |= stored.is_some_and(|stored| stored.must_ask);
        let terms = self.drafts.changes.terms(call, &base.effects, Some(&base.draft))?;
        Ok(Some(Ahead { base, terms }))
    }

    /// Adds the draft to the approval of the effect that follows it.
    pub async fn show(&self, Ahead { base, .. }: &Ahead, approval: &mut Approval) -> Result<()> {
        let changes = visible(&self.drafts.env.scrub(&base.effects.preview(diff_of(&base.effects).await?)));
        approval.preview = format!("{changes}@@ and then @@\n{}", approval.preview);
        approval.title = format!("{}, and then {}", base.draft.title, approval.title);
        (approval.draft, approval.files) =
            (Some(base.draft.id.clone()), file_list(&self.drafts.env, &base.effects));
        Ok(())
    }

    /// Applies the draft under the running call. `approved` is the owner's answer, if they were asked.
    pub async fn apply(
        &self,
        call: &Call,
        Ahead { base, terms }: Ahead,
        approved: Option<&Approval>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let terms = approved.map_or(terms, Terms::as_answered);
        let (mut kept, except) = (base.effects.files.clone(), terms.except.clone());
        let rebase = self.overlay.get().map(Overlay::prepare_rebase);
        self.drafts.apply_early(call, &base, terms, cancel).await?;
        *self.base.lock() = None;
        self.applied.get_or_init(|| base.effects.clone());
        let left_out = approved.and_then(left_out).map(|text| format!(" {text}")).unwrap_or_default();
        self.notices.lock().push(format!("[Your draft so far was applied first.{left_out}]"));
        let rebased = blocking(move || {
            if !except.is_empty() {
                kept.leave_out(&except)?;
            }
            rebase.map_or(Ok(()), |rebase| rebase.finish(&kept))
        });
        Ok(rebased.await??)
    }

    /// Whether a call that has succeeded changed the draft. If so, `effects` is then the whole new draft, and
    /// otherwise only its writes to stores that the draft has no part in.
    pub fn is_changed(&self, effects: &mut Effects, wrote_files: bool) -> bool {
        effects.stores.retain(|_, store| !store.is_empty());
        if let Some(applied) = self.applied.get() {
            effects.subtract(applied);
        }
        let Some(Opened { effects: base, .. }) = self.base() else { return effects.need_approval() };
        let is_changed = wrote_files || !effects.has_same_state(&base);
        if !is_changed {
            effects.changes.clear();
            effects.stores.retain(|addon, _| !base.stores.contains_key(addon));
        } else if !wrote_files {
            effects.files = base.files.clone();
        }
        is_changed
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut *self.notices.lock())
    }
}

impl Ahead {
    pub fn must_ask(&self) -> bool {
        self.terms.allowed_by.is_none()
    }
}
