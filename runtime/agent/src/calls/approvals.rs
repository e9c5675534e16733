//! Approvals: raised for one effect, and then answered once by the owner, cancelled or expired.

use std::collections::HashMap;
use std::sync::Arc;

use alice_store::{Approval, ApprovalKind, ApprovalState, Call, ChatId, Listener, Signal};
use jiff::SignedDuration;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::effects::{Effects, file_list};
use super::rows::{self, StandingApproval};
use crate::channels::Notifier;
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};
use crate::jobs;
use crate::text::{head, random_code, sha256, visible, visible_line};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub approve: bool,
    /// For the model.
    pub reason: Option<String>,
    /// Also approve this addon's later writes in the same folder, for the rest of the conversation.
    #[serde(default)]
    pub remember: bool,
    /// Files and folders to leave out of the approved changes.
    #[serde(default)]
    pub except: Vec<String>,
    /// The folder that the owner is in, from which those may be named.
    pub cwd: Option<String>,
}

/// An effect in the form that is stored, and how it is shown.
pub(super) struct Proposal {
    pub kind: ApprovalKind,
    pub title: String,
    pub preview: String,
    pub effect: String,
}

pub struct Approvals {
    env: Arc<Env>,
    notifier: Arc<Notifier>,
    /// The running calls that wait for an answer, by approval id.
    waiters: Mutex<HashMap<String, oneshot::Sender<Approval>>>,
}

impl Listener for Approvals {
    fn on_signal(self: Arc<Self>, signal: &Signal) {
        if let Signal::ApprovalChanged(approval) = signal
            && approval.state != ApprovalState::Pending
            && let Some(waiter) = self.waiters.lock().remove(&approval.id)
        {
            // Its guest may have just ended.
            let _ = waiter.send((**approval).clone());
        }
    }
}

/// A running call's wait for an answer. Dropping it first takes the request out of the owner's queue.
pub(super) struct Waiter {
    approvals: Arc<Approvals>,
    id: String,
    addon: String,
    pub answer: oneshot::Receiver<Approval>,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let (Approvals { env, waiters, .. }, id) = (&*self.approvals, std::mem::take(&mut self.id));
        // Under the kill switch, the sweep cancels the request and reports that.
        if waiters.lock().remove(&id).is_some() && !env.switch.is_addon_killed(&self.addon) {
            env.store
                .post(move |tx| rows::cancel_approvals(tx, |one| one.id == id, "its call stopped waiting"));
        }
    }
}

impl Approvals {
    pub fn new(env: &Arc<Env>, notifier: &Arc<Notifier>) -> Arc<Self> {
        env.store.subscribe(Self { env: env.clone(), notifier: notifier.clone(), waiters: Mutex::default() })
    }

    /// A pending approval that is not stored yet.
    pub(super) fn prepare(&self, call: &Call, proposal: &Proposal) -> Approval {
        let (env, now) = (&self.env, self.env.now());
        let timeout = SignedDuration::try_from(env.config().policy.approval_timeout.0).unwrap_or_default();
        Approval {
            id: random_code(8),
            state: ApprovalState::Pending,
            kind: proposal.kind,
            call: call.id.clone(),
            turn: call.turn.clone(),
            addon: call.addon.clone(),
            digest: call.digest.clone(),
            tool: call.tool.clone(),
            origin: call.conversation.id.clone(),
            sender: call.sender.clone(),
            title: visible_line(&env.scrub(&proposal.title)),
            preview: visible(&env.scrub(&proposal.preview)),
            preview_omitted: false,
            files: Vec::new(),
            draft: call.draft.clone(),
            except: Vec::new(),
            failure: None,
            effect_hash: sha256(&proposal.effect),
            folder: None,
            created_at: now,
            expires_at: now + timeout,
            answered_by: None,
            reason: None,
        }
    }

    /// Makes an omitted preview again. If a file has changed meanwhile, so that the effect cannot be
    /// applied, the preview says that instead.
    pub async fn with_preview(&self, approval: Approval) -> Result<Approval> {
        if !approval.preview_omitted {
            return Ok(approval);
        }
        let env = self.env.clone();
        blocking(move || {
            let effect = env.store.read(|db| db.effect(&approval.id))?;
            let Some(effect) = effect.filter(|effect| sha256(effect) == approval.effect_hash) else {
                return Ok(approval);
            };
            let effects: Effects = serde_json::from_str(&effect)?;
            drop(effect);
            let (preview, preview_omitted) = match effects.files.remake_diff() {
                Ok(diff) => (effects.preview(diff), false),
                Err(error) => (format!("{}It cannot be shown: {error}\n", approval.preview), true),
            };
            let files = file_list(&env, &effects);
            Ok(Approval {
                preview: visible(&env.scrubber().scrub(&preview)),
                preview_omitted,
                files,
                ..approval
            })
        })
        .await?
    }

    pub(super) fn wait_for(self: &Arc<Self>, call: &Call, approval: &Approval) -> Waiter {
        let (waiter, answer) = oneshot::channel();
        self.waiters.lock().insert(approval.id.clone(), waiter);
        Waiter { approvals: self.clone(), id: approval.id.clone(), addon: call.addon.clone(), answer }
    }

    /// Stores an approval with its effect and its call, and sends it to the owner if it is pending.
    pub(super) async fn raise(
        self: &Arc<Self>,
        call: Call,
        mut approval: Approval,
        effect: String,
        cancel: CancellationToken,
    ) -> Result<Approval> {
        let this = self.clone();
        let raised = self.env.store.write_synced(move |tx| {
            // This is checked in the transaction, so that whoever cancels later finds this approval.
            if cancel.is_cancelled() || this.env.switch.is_addon_killed(&approval.addon) {
                return Ok(Err(AgentError::Denied("The call was stopped, and nothing was changed.".into())));
            }
            let is_pending = approval.state == ApprovalState::Pending;
            if let Some(draft) = &approval.draft {
                rows::drafts::claim(tx, draft, call.turn.as_deref())?;
            }
            if is_pending && let Err(full) = this.check_room(&tx.pending_approval_origins()?, &call) {
                return Ok(Err(full));
            }
            let call =
                Call { sent: tx.call(&call.id)?.map(|stored| stored.sent).unwrap_or_default(), ..call };
            rows::add_approval(tx, &mut approval, &effect)?;
            if is_pending {
                this.notifier.post_approval(tx, &call.conversation, &approval)?;
                rows::save_call(tx, &call)?;
            } else {
                tx.save_call(&call)?;
            }
            Ok(Ok(approval))
        });
        raised.await?
    }

    /// Strangers can fill only half the queue, so that the owner's own requests get in.
    fn check_room(&self, pending: &[ChatId], call: &Call) -> Result<()> {
        // The owner's jobs have limits of their own, so they neither fail here nor keep the owner out.
        if call.conversation.id.connector == jobs::CHANNEL {
            return Ok(());
        }
        let pending: Vec<_> = pending.iter().filter(|chat| chat.connector != jobs::CHANNEL).collect();
        let policy = &self.env.config().policy;
        let in_chat = pending.iter().filter(|chat| ***chat == call.conversation.id).count();
        let max = if call.conversation.owner { policy.max_pending } else { policy.max_pending.div_ceil(2) };
        let key = match (in_chat >= policy.max_pending_per_chat, pending.len() >= max) {
            (true, _) => "max_pending_per_chat",
            (false, true) => "max_pending",
            (false, false) => return Ok(()),
        };
        Err(AgentError::Quota(format!(
            "Too many approvals are waiting (policy.{key}), so nothing was changed. The owner must answer some first."
        )))
    }

    pub(super) async fn record_answer(
        self: &Arc<Self>,
        id: String,
        answer: Answer,
        by: String,
    ) -> Result<Approval> {
        self.expire().await?;
        let except = self.left_out(&id, &answer).await?;
        let reason = answer.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        let (this, reason) = (self.clone(), reason.map(|reason| self.env.scrub(head(reason, 2000))));
        let answered = self.env.store.write_synced(move |tx| {
            let approval = match this.answerable(tx.approval(&id)?, &id, &answer) {
                Ok(approval) => Approval { answered_by: Some(by), except, ..approval },
                Err(error) => return Ok(Err(error)),
            };
            if let Some(folder) = approval.folder.clone().filter(|_| answer.remember && answer.approve) {
                let draft = approval.draft.as_deref().map(|id| tx.draft(id)).transpose()?.flatten();
                for digest in draft.map_or_else(|| [approval.digest.clone()].into(), |draft| draft.digests) {
                    rows::add_standing_approval(
                        tx,
                        &approval.origin,
                        StandingApproval { folder: folder.clone(), digest },
                    )?;
                }
            }
            let state = if answer.approve { ApprovalState::Approved } else { ApprovalState::Denied };
            rows::close_approval(tx, approval, state, reason).map(Ok)
        });
        answered.await?
    }

    /// Every path that an answer leaves out. One that the changes lack is an error, so that a slip approves nothing.
    async fn left_out(&self, id: &str, answer: &Answer) -> Result<Vec<String>> {
        if answer.except.is_empty() || !answer.approve {
            return Ok(Vec::new());
        }
        let approval = self.answerable(self.env.store.read(|db| db.approval(id))?, id, answer)?;
        let (env, Answer { except, cwd, .. }) = (self.env.clone(), answer.clone());
        blocking(move || {
            let effect = env.store.read(|db| match (approval.kind, &approval.draft) {
                (ApprovalKind::Changes, _) => db.effect(&approval.id),
                (_, Some(draft)) => db.draft_effect(draft),
                (_, None) => Ok(None),
            })?;
            let no_files =
                || AgentError::Invalid(format!("approval {} changes no files to leave out", approval.id));
            let mut effects: Effects = serde_json::from_str(&effect.ok_or_else(no_files)?)?;
            let except = super::except::resolve(&env, &effects, &except, cwd.as_ref().map(AsRef::as_ref));
            effects.files.leave_out(&except).map_err(|error| AgentError::Invalid(error.to_string()))
        })
        .await?
    }

    fn answerable(&self, found: Option<Approval>, id: &str, answer: &Answer) -> Result<Approval> {
        let approval = found.ok_or_else(|| {
            let unknown = format!("there is no approval `{}`; ", head(id, 40));
            AgentError::advised("not-found", unknown, "approvals", " lists them")
        })?;
        let fate = match approval.state {
            ApprovalState::Pending if answer.approve && self.env.switch.is_addon_killed(&approval.addon) => {
                return Err(AgentError::Killed);
            }
            ApprovalState::Pending if answer.approve && answer.remember && approval.folder.is_none() => {
                let why = "only file changes in the owner's own chats can be approved for a folder, and none under policy.always_ask";
                return Err(AgentError::Invalid(why.into()));
            }
            ApprovalState::Pending => return Ok(approval),
            ApprovalState::Approved => "was already answered: it was approved".into(),
            ApprovalState::Denied => "was already answered: it was denied".into(),
            ApprovalState::Expired => "has expired; ask again to get a new one".into(),
            _ => format!("was dropped, because {}", approval.reason.unwrap_or_default()),
        };
        Err(AgentError::Conflict(format!("approval {id} {fate}")))
    }

    /// Closes the approvals whose time has run out.
    pub async fn expire(&self) -> Result<()> {
        if self.env.store.read(|db| db.overdue_approvals(self.env.now()))?.is_empty() {
            return Ok(());
        }
        let expired = self.env.store.write(|tx| {
            for id in tx.overdue_approvals(tx.now())? {
                if let Some(approval) = tx.approval(&id)?.filter(|one| one.state == ApprovalState::Pending) {
                    rows::close_approval(tx, approval, ApprovalState::Expired, None)?;
                }
            }
            Ok(())
        });
        Ok(expired.await?)
    }
}
