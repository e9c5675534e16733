//! Applies a call's effects exactly once, also across a crash, and stores its outcome with them.

use std::sync::Arc;
use std::time::Duration;

use alice_store::{Approval, ApprovalKind, ApprovalState, Call, Outcome, Tx};

use super::effects::{Change, Effects};
use super::policy::{Decision, Effect, decide};
use super::{logging, reverse, rows};
use crate::addons::Registry;
use crate::addons::skills::learned_folder;
use crate::channels::Notifier;
use crate::env::{Env, LogEvent, blocking};
use crate::error::{AgentError, Result};
use crate::jobs;
use crate::text::sha256;

/// How the outcome of approved changes starts if they were not applied. A command that failed keeps its own text.
pub(super) const NOT_APPLIED: &str = "It was approved, but could not be applied";
pub(super) const INTERRUPTED: &str = "The call was interrupted by a restart, and was not repeated.";
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

pub struct Committer {
    env: Arc<Env>,
    registry: Arc<Registry>,
    notifier: Arc<Notifier>,
    /// Effects are checked and applied, or undone, one call at a time.
    pub(super) committing: tokio::sync::Mutex<()>,
}

impl Committer {
    pub fn new(env: &Arc<Env>, registry: &Arc<Registry>, notifier: &Arc<Notifier>) -> Arc<Self> {
        let (env, registry, notifier) = (env.clone(), registry.clone(), notifier.clone());
        Arc::new(Self { env, registry, notifier, committing: Default::default() })
    }

    /// Takes up the calls that the last run left open. What is staged goes on waiting, what was approved
    /// is applied, and a call that was still running is over.
    pub async fn recover(self: &Arc<Self>) -> Result<()> {
        let (store, journal) = (&self.env.store, self.env.home.journal());
        let recovered = blocking(move || alice_sandbox::recover_files(&journal)).await?;
        for call in store.read(|db| db.open_calls())? {
            let approval = store.read(|db| db.last_approval_of_call(&call.id))?;
            match approval.filter(|approval| approval.kind == ApprovalKind::Changes) {
                Some(approval) if approval.state == ApprovalState::Pending => continue,
                Some(approval) if approval.state == ApprovalState::Approved => {
                    self.apply(&approval, true).await?
                }
                _ => self.fail(call, &Outcome::default(), "interrupted", INTERRUPTED.into()).await?,
            };
        }
        Ok(recovered?)
    }

    /// Ends a call whose only effects are writes to the tools' own stores, which need no approval.
    pub(super) async fn commit_stores(
        self: &Arc<Self>,
        call: Call,
        outcome: Outcome,
        effects: Effects,
    ) -> Result<Outcome> {
        let _committing = if effects.is_empty() { None } else { Some(self.committing.lock().await) };
        match self.check_stores(&effects) {
            Ok(()) => self.finish(call, outcome, effects).await,
            Err(error) => self.fail(call, &outcome, error.code(), error.to_string()).await,
        }
    }

    /// Ends a call with no effect. `staged` is what its guest returned.
    pub(super) async fn fail(
        self: &Arc<Self>,
        call: Call,
        staged: &Outcome,
        code: &str,
        text: String,
    ) -> Result<Outcome> {
        let outcome = Outcome {
            call: staged.call.clone(),
            notices: staged.notices.clone(),
            model_use: staged.model_use,
            ..Outcome::failure(code, self.env.scrub(&text))
        };
        self.finish(call, outcome, Effects::default()).await
    }

    /// Applies what was approved. After a crash, the files may be in place already.
    pub(super) async fn apply(self: &Arc<Self>, approval: &Approval, after_crash: bool) -> Result<Outcome> {
        let _committing = self.committing.lock().await;
        let (call, effect) =
            self.env.store.read(|db| Ok((db.call(&approval.call)?, db.effect(&approval.id)?)))?;
        let call = call
            .ok_or_else(|| AgentError::NotFound(format!("the call of approval {} is gone", approval.id)))?;
        if let Some(outcome) = call.outcome {
            return Ok(outcome);
        }
        let staged = call.staged.clone().unwrap_or_default();
        let effect = effect.filter(|effect| sha256(effect) == approval.effect_hash);
        let outcome = match self.write_to_disk(approval, &call, effect, after_crash).await {
            Ok(effects) if staged.error.is_some() => {
                let text = format!("{}\n[What it had changed by then was applied.]", staged.text);
                self.finish(call, Outcome { text, ..staged }, effects).await
            }
            Ok(effects) => self.finish(call, staged, effects).await,
            Err(error) => {
                let error = logging::refusal(&self.env, &call, Vec::new(), error);
                let text = format!("{NOT_APPLIED}: {error}");
                self.fail(call, &staged, error.code(), text).await
            }
        };
        reverse::prune(&self.env).await;
        outcome
    }

    /// Writes the files, the skills and the profile of a stored effect, and returns all that it holds.
    async fn write_to_disk(
        &self,
        approval: &Approval,
        call: &Call,
        effect: Option<String>,
        after_crash: bool,
    ) -> Result<Effects> {
        let altered = || AgentError::Conflict("the stored change is not the one that was approved".into());
        let mut effects: Effects = serde_json::from_str(&effect.ok_or_else(altered)?)?;
        if !approval.except.is_empty() {
            effects.files.leave_out(&approval.except)?;
        }
        let (skills, journal) = (learned_folder(&self.env.home, &call.conversation), self.env.home.journal());
        let (profile, home) = (effects.profile(), self.env.home.clone());
        let has_begun = after_crash
            && (!effects.files.is_empty() && effects.files.is_applied()
                || reverse::has_written(&self.env, approval)?
                || effects.skills().any(|skill| skill.has_begun(&skills))
                || profile.iter().any(|edit| edit.is_applied(&home)));
        if !has_begun {
            self.check_authority(call, &effects).await?;
            self.check_stores(&effects)?;
            effects.skills().try_for_each(|skill| skill.check(&skills))?;
            profile.iter().try_for_each(|edit| edit.check(&home))?;
            effects = reverse::keep(&self.env, approval, call, effects).await?;
        }
        let written = blocking(move || {
            if !has_begun {
                effects.files.apply(&journal)?;
            }
            effects.skills().try_for_each(|skill| skill.install(&skills))?;
            profile.iter().try_for_each(|edit| edit.apply(&home))?;
            Ok(effects)
        });
        let written = written.await?;
        reverse::note_written(&self.env, approval, written.as_ref().err()).await;
        written
    }

    /// Fails if the config has changed, while the effects waited, so that it no longer allows them.
    async fn check_authority(&self, call: &Call, effects: &Effects) -> Result<()> {
        let config = self.env.config();
        for (name, author) in &effects.authors {
            let entry = self.registry.require(name)?;
            let digest = self.registry.loaded(&entry).await.map(|component| component.addon.digest.clone());
            if self.env.switch.is_addon_killed(name) {
                return Err(AgentError::Killed);
            }
            let (rule, effect) = (entry.config.approval, Effect::Change { is_in_approved_folder: false });
            if digest.as_ref() != Some(&author.digest)
                || entry.config.grants != author.grants
                || matches!(
                    decide([(name.as_str(), rule)], effect, config.policy.always_ask),
                    Decision::Deny { .. }
                )
                || !config.allows_addon(&call.conversation, name)
            {
                return Err(AgentError::Conflict(format!(
                    "the addon `{name}` or its grants have changed since"
                )));
            }
        }
        let mounts = config.mounts_for(&call.conversation)?;
        for changed in effects.files.paths() {
            if !mounts.iter().any(|mount| mount.root == changed.root && mount.allows_change(&changed.path)) {
                return Err(AgentError::Conflict(format!(
                    "the mount `{}` no longer allows it",
                    changed.mount
                )));
            }
        }
        Ok(())
    }

    fn check_stores(&self, effects: &Effects) -> Result<()> {
        self.env.store.read(|db| Ok(effects.stores.values().try_for_each(|staged| staged.check(db))))?
    }

    /// Commits every effect that is not on the disk, together with the call's outcome.
    async fn finish(self: &Arc<Self>, call: Call, outcome: Outcome, effects: Effects) -> Result<Outcome> {
        let (this, ending) = (self.clone(), Arc::new((call, outcome, effects)));
        let write = move || {
            let (committer, ending) = (this.clone(), ending.clone());
            this.env.store.write_synced(move |tx| committer.write_ending(tx, &ending.0, &ending.1, &ending.2))
        };
        let finished = write().await;
        if finished.is_err() {
            // The disk may be full. The files may be in place already and a turn may wait, so it keeps trying.
            self.env.tasks.spawn_background(async move {
                while write().await.is_err() {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
            });
        }
        Ok(finished?)
    }

    fn write_ending(
        &self,
        tx: &mut Tx,
        call: &Call,
        outcome: &Outcome,
        effects: &Effects,
    ) -> alice_store::Result<Outcome> {
        let call = tx.call(&call.id)?.unwrap_or_else(|| call.clone());
        if let Some(outcome) = call.outcome {
            return Ok(outcome);
        }
        if effects.need_approval() {
            reverse::list(tx, &call)?;
            let effects = effects.titles().iter().map(|title| self.env.scrub(title)).collect();
            let (addon, digest, call) = (call.addon.clone(), call.digest.clone(), call.id.clone());
            LogEvent::EffectApplied { addon, digest, call, effects }.log(tx)?;
        }
        effects.stores.values().try_for_each(|staged| staged.commit(tx))?;
        let scope = call.conversation.scope();
        for change in effects.changes.iter().cloned() {
            match change {
                Change::SaveNote { note } => tx.add_note(&scope, note).map(drop)?,
                Change::ForgetNote { note } => tx.forget_note(&scope, &note.id)?,
                // These went to the disk with the files.
                Change::SaveSkill { .. } | Change::EditProfile { .. } => {}
                Change::AddJob { job, .. } => jobs::insert(tx, *job)?,
                Change::RemoveJob { id, .. } => jobs::delete(tx, id).map(drop)?,
                Change::Notify { text, all } => self.notifier.post(tx, &text, all).map(drop)?,
            }
        }
        if effects.changes.iter().any(|change| matches!(change, Change::ForgetNote { .. })) {
            tx.erase_forgotten_words()?;
        }
        rows::end_call(tx, call, outcome.clone())
    }
}
