//! What becomes of a call's staged changes: they are refused, put before the owner, or allowed.

use std::path::PathBuf;
use std::sync::Arc;

use alice_sandbox::Scrubber;
use alice_store::{Approval, ApprovalKind, ApprovalState, Call, Draft, Outcome, TurnKind};
use tokio_util::sync::CancellationToken;

use super::approvals::{Approvals, Proposal};
use super::chain::Chain;
use super::effects::{Change, Effects, file_list};
use super::policy::{Decision, Effect, decide, denied_by_rule};
use super::{CallState, Committer, logging, rows};
use crate::channels::Channels;
use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::jobs::scope;

/// A longer preview is made again for each reader, because the row and its events would hold many copies.
const MAX_STORED_PREVIEW_BYTES: usize = 64 << 10;

/// How staged changes that are not denied go on.
pub(super) struct Terms {
    /// With `None`, the owner is asked.
    pub allowed_by: Option<String>,
    /// The folder that the owner may approve for the rest of the conversation.
    folder: Option<PathBuf>,
    pub except: Vec<String>,
}

impl Terms {
    /// For changes that the owner has approved as part of something else.
    pub fn as_answered(approval: &Approval) -> Self {
        let allowed_by = Some(approval.answered_by.clone().unwrap_or_default());
        Self { allowed_by, folder: None, except: approval.except.clone() }
    }
}

pub struct Changes {
    pub env: Arc<Env>,
    pub channels: Arc<Channels>,
    pub approvals: Arc<Approvals>,
    pub committer: Arc<Committer>,
}

impl Changes {
    /// Returns `None` if nothing is staged that needs a decision. Denied changes are logged, and are an error.
    pub(super) fn judge(&self, call: &Call, chain: &Chain, effects: &mut Effects) -> Result<Option<Terms>> {
        if !effects.need_approval() {
            return Ok(None);
        }
        effects.note_authors(chain);
        self.terms(call, effects, None).map(Some)
    }

    /// `draft` is the one that the effects make up, if they are not one call's.
    pub(super) fn terms(&self, call: &Call, effects: &Effects, draft: Option<&Draft>) -> Result<Terms> {
        let config = self.env.config();
        let always_ask = config.always_asks(&call.conversation);
        let folder =
            effects.folder().filter(|_| call.turn.is_some() && self.channels.is_attended(&call.conversation));
        let standing = self.env.store.read(|db| rows::standing_approvals(db, &call.conversation.id))?;
        let is_in_approved_folder = folder.as_ref().zip(draft).is_some_and(|(folder, draft)| {
            let covers = |digest: &String| {
                standing.iter().any(|known| known.digest == *digest && folder.starts_with(&known.folder))
            };
            draft.digests.iter().all(covers)
        });
        // A rule may have been made stricter since its addon staged its part.
        let now = config.addons.iter().filter(|addon| effects.authors.contains_key(&addon.name));
        let rules = effects.rules().chain(now.map(|addon| (addon.name.as_str(), addon.approval)));
        let must_ask = always_ask || draft.is_some_and(|draft| draft.must_ask);
        let effect = match effects.changes.iter().any(Change::adds_scope) {
            true => Effect::NewScope,
            false if self.is_in_scope(call, effects)? => Effect::InScope,
            false => Effect::Change { is_in_approved_folder },
        };
        let allowed_by = match decide(rules, effect, must_ask) {
            Decision::Allow { by } => Some(by.into()),
            Decision::Ask => None,
            Decision::Deny { addon } => {
                return Err(logging::refusal(&self.env, call, effects.titles(), denied_by_rule(addon)));
            }
        };
        Ok(Terms { allowed_by, folder: folder.filter(|_| !always_ask), except: Vec::new() })
    }

    /// Whether a run of a job or of the heartbeat has kept to its scope. One of the owner's may also notify them,
    /// since its answer reaches them unasked anyway.
    fn is_in_scope(&self, call: &Call, effects: &Effects) -> Result<bool> {
        let only_notifies =
            |change: &Change| call.conversation.owner && matches!(change, Change::Notify { .. });
        let Some(id) = call.turn.as_ref().filter(|_| effects.changes.iter().all(only_notifies)) else {
            return Ok(false);
        };
        let (turn, job) = self.env.store.read(|db| Ok((db.turn(id)?, db.job_of_turn(id)?)))?;
        Ok(match job {
            Some(job) => scope::covers(&self.env.config(), &job, &effects.files.paths()),
            None => effects.files.is_empty() && turn.is_some_and(|turn| turn.kind != TurnKind::Chat),
        })
    }

    /// Ends a call that staged something or had a request held, or leaves it waiting for the owner.
    pub(super) async fn settle(
        &self,
        call: Call,
        cancel: &CancellationToken,
        outcome: Outcome,
        mut effects: Effects,
        terms: Option<Terms>,
    ) -> Result<CallState> {
        let (titles, diff) = (effects.titles(), effects.files.take_diff());
        let outcome = match terms {
            None => self.committer.commit_stores(call, outcome, effects).await?,
            Some(terms) => {
                match self.propose(call.clone(), cancel, outcome.clone(), effects, diff, terms).await {
                    Ok(approval) if approval.state == ApprovalState::Pending => {
                        return Ok(CallState::Waiting { approval: Box::new(approval) });
                    }
                    Ok(approval) => self.committer.apply(&approval, false).await?,
                    Err(error) => {
                        let error = logging::refusal(&self.env, &call, titles, error);
                        self.committer.fail(call, &outcome, error.code(), error.to_string()).await?
                    }
                }
            }
        };
        Ok(CallState::Done { outcome })
    }

    /// Stores the approval of some effects, which is answered already if `terms` allow them.
    pub(super) async fn propose(
        &self,
        call: Call,
        cancel: &CancellationToken,
        outcome: Outcome,
        effects: Effects,
        diff: String,
        terms: Terms,
    ) -> Result<Approval> {
        let mut preview = effects.preview(diff);
        self.check_no_secret_is_overwritten(&preview)?;
        let preview_omitted = preview.len() > MAX_STORED_PREVIEW_BYTES;
        if preview_omitted {
            preview = format!("({} lines, too long to keep)\n", preview.lines().count());
        }
        let files = if preview_omitted { Vec::new() } else { file_list(&self.env, &effects) };
        let (title, effect) = (effects.titles().join(", "), serde_json::to_string(&effects)?);
        // The database copies the effect twice, so the files' content is freed first.
        drop(effects);
        let proposal = Proposal { kind: ApprovalKind::Changes, title, preview, effect };
        let mut approval = Approval {
            preview_omitted,
            files,
            except: terms.except,
            ..self.approvals.prepare(&call, &proposal)
        };
        approval.folder = terms.folder.and_then(|folder| folder.to_str().map(str::to_owned));
        if let Some(by) = terms.allowed_by {
            (approval.state, approval.answered_by) = (ApprovalState::Approved, Some(by));
        }
        let call = Call { staged: Some(outcome), ..call };
        self.approvals.raise(call, approval, proposal.effect, cancel.clone()).await
    }

    /// The model reads a secret in a file as the marker. Writing that back would destroy the secret, in a
    /// diff whose two sides look the same.
    pub(super) fn check_no_secret_is_overwritten(&self, diff: &str) -> Result<()> {
        let (scrubber, marker) = (self.env.scrubber(), Scrubber::MARKER);
        if diff.lines().any(|line| line.starts_with('+') && line.contains(marker))
            && diff.lines().any(|line| line.starts_with('-') && scrubber.scrub(line) != line)
        {
            return Err(AgentError::Denied(format!(
                "Nothing was changed: this would replace a secret with the text {marker}. Edit only the lines that must change."
            )));
        }
        Ok(())
    }
}
