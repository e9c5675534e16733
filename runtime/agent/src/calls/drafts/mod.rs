//! A turn's draft. Each call starts from it and adds to it, and it is put before the owner once.

mod locks;
mod running;
mod shelf;

use std::sync::Arc;

use alice_sandbox::Stale;
use alice_store::{Approval, ApprovalState, Call, Draft, Outcome, Turn, Tx};
use tokio_util::sync::CancellationToken;

use locks::{Locked, Locks};
pub(super) use running::{Ahead, CallDraft};
pub use shelf::Shelf;

use super::changes::{Changes, Terms};
use super::effects::Effects;
use super::logging;
use super::rows::{drafts as rows, end_call};
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};
use crate::text::{random_code, visible_line};

/// What the model reads after the result of a call that changed the draft.
pub const STAGED: &str =
    "[Staged in your draft. Your later calls see it, and it is not applied before you answer.]";
/// The most changes to notes, skills, jobs and notifications in a stranger's draft.
const MAX_STRANGERS_CHANGES: usize = 64;
/// How many files a notice to the model names.
const MAX_NAMED: usize = 20;
/// The title of a draft that has only her versions of files which someone has changed since.
const TO_REDO: &str = "changes that must be redone";

/// A stored draft with what it holds.
#[derive(Clone)]
pub(super) struct Opened {
    pub draft: Draft,
    pub effects: Arc<Effects>,
}

/// What came of the end of a turn for its draft.
pub enum Offered {
    /// There is no draft for this turn to offer.
    Nothing,
    /// Its call is stored, and waits or has ended.
    Call,
    /// Part of it no longer fitted, and was taken out. This tells the model what.
    Stale(String),
    /// None of it fits any more. It stays open, since it has her versions of those files.
    ToRedo,
    /// It was not offered, and is shelved. This tells the chat why.
    Shelved(String),
}

pub struct Drafts {
    env: Arc<Env>,
    changes: Arc<Changes>,
    locks: Locks,
}

impl Drafts {
    pub(crate) fn new(env: &Arc<Env>, changes: &Arc<Changes>) -> Arc<Self> {
        Arc::new(Self { env: env.clone(), changes: changes.clone(), locks: Locks::default() })
    }

    /// Keeps calls from starting on a draft, while its approval is answered and applied.
    pub(super) async fn lock(&self, id: &str) -> Locked {
        self.locks.lock(id).await
    }

    /// The draft that a call with this key starts from.
    pub(super) async fn for_call(self: &Arc<Self>, key: String, turn: &str) -> Result<CallDraft> {
        let opened = self.open(&key, turn).await?.map(|(_locked, opened, notice)| (opened, notice));
        let (base, notice) = opened.unzip();
        Ok(CallDraft::new(self, key, base, notice.flatten()))
    }

    /// Reads a draft, and takes out what no longer fits the disk or the stores. The text tells the model of that.
    /// A change withdraws the draft's offer, so it is then for `turn` to offer it again.
    async fn open(&self, key: &str, turn: &str) -> Result<Option<(Locked, Opened, Option<String>)>> {
        let find = || self.env.store.read(|db| db.open_draft(key));
        let Some(found) = find()? else { return Ok(None) };
        let mut locked = self.lock(&found.id).await;
        let Some(mut draft) = find()?.filter(|draft| draft.id == found.id) else { return Ok(None) };
        let (env, id, known) = (self.env.clone(), draft.id.clone(), locked.effects(draft.revision));
        let (effects, stale, others, has_shrunk) = blocking(move || {
            let mut effects = known.map_or_else(|| read(&env, &id), |known| Ok((*known).clone()))?;
            let before = effects.files.paths().len();
            let stale = effects.files.set_aside_stale()?;
            // What someone has done just as she would have is taken out too, with no notice.
            let has_shrunk = effects.files.paths().len() < before;
            let stores = env.store.read(|db| Ok(effects.take_stale_stores(db)))?;
            let mut others: Vec<_> = stores.iter().map(|addon| format!("the store of `{addon}`")).collect();
            others.extend(effects.take_stale_profile(&env.home).then(|| "the profile".into()));
            Ok::<_, AgentError>((Arc::new(effects), stale, others, has_shrunk))
        })
        .await??;
        let notice = stale_notice(&stale, &others);
        if notice.is_some() || has_shrunk {
            if !self.env.store.read(|db| rows::offers(db, &draft.id))?.is_empty() {
                draft.turn = turn.into();
            }
            draft = self.save(draft, effects.clone(), |_| Ok(Ok(()))).await?;
        }
        locked.remember(draft.revision, &effects);
        Ok(Some((locked, Opened { draft, effects }, notice)))
    }

    /// Stores the next revision of a draft, if the one before is still there. `also` runs first, and may refuse.
    async fn save(
        &self,
        mut draft: Draft,
        effects: Arc<Effects>,
        also: impl FnOnce(&mut Tx) -> alice_store::Result<Result<()>> + Send + 'static,
    ) -> Result<Draft> {
        draft.title = visible_line(&self.env.scrub(&effects.titles().join(", ")));
        if draft.title.is_empty() && effects.files.has_set_aside() {
            draft.title = TO_REDO.into();
        }
        draft.authors = effects.authors.keys().cloned().collect();
        let effect = blocking(move || serde_json::to_string(&*effects)).await??;
        let saved = self.env.store.write(move |tx| {
            let stored = draft.key.as_deref().map(|key| tx.open_draft(key)).transpose()?.flatten();
            draft.must_ask |= stored.as_ref().is_some_and(|stored| stored.must_ask);
            let is_base = |stored: Draft| stored.id == draft.id && stored.revision == draft.revision;
            if !stored.map_or(draft.revision == 0, is_base) {
                return Ok(Err(moved_on()));
            }
            if let Err(error) = also(tx)? {
                return Ok(Err(error));
            }
            rows::withdraw_offers(tx, &draft.id, rows::SUPERSEDED)?;
            (draft.revision, draft.is_refused) = (draft.revision + 1, false);
            tx.save_draft(&mut draft)?;
            tx.set_draft_effect(&draft.id, &effect)?;
            Ok(Ok(draft))
        });
        saved.await?
    }

    /// Makes `effects` the draft. The call's outcome is stored with it, so that a crash cannot make it run twice.
    pub(super) async fn stage(
        &self,
        call: &Call,
        cancel: &CancellationToken,
        from: &CallDraft,
        outcome: Outcome,
        effects: Effects,
    ) -> Result<Outcome> {
        let titles = effects.titles();
        match self.try_stage(call, cancel, from, outcome.clone(), effects).await {
            Err(error) => {
                let error = logging::refusal(&self.env, call, titles, error);
                self.changes.committer.fail(call.clone(), &outcome, error.code(), error.to_string()).await
            }
            staged => staged,
        }
    }

    async fn try_stage(
        &self,
        call: &Call,
        cancel: &CancellationToken,
        from: &CallDraft,
        mut outcome: Outcome,
        mut effects: Effects,
    ) -> Result<Outcome> {
        self.changes.check_no_secret_is_overwritten(&effects.files.take_diff())?;
        let (call, env, cancel) = (call.clone(), self.env.clone(), cancel.clone());
        self.check_size(&call, &effects)?;
        let base = from.base().map(|base| base.draft);
        let mut draft = Draft {
            id: base.as_ref().map_or_else(|| random_code(8), |base| base.id.clone()),
            key: Some(from.key.clone()),
            conversation: call.conversation.clone(),
            turn: call.turn.clone().unwrap_or_default(),
            revision: base.as_ref().map_or(0, |base| base.revision),
            title: String::new(),
            addon: call.addon.clone(),
            digest: call.digest.clone(),
            tool: call.tool.clone(),
            must_ask: false,
            digests: base.map(|base| base.digests).unwrap_or_default(),
            authors: Default::default(),
            is_refused: false,
            updated_at: env.now(),
        };
        draft.digests.insert(call.digest.clone());
        outcome.notices.push(STAGED.into());
        let (_locked, stored) = (self.lock(&draft.id).await, outcome.clone());
        let store_call = move |tx: &mut Tx| {
            if cancel.is_cancelled() || env.switch.is_addon_killed(&call.addon) {
                return Ok(Err(AgentError::Denied("The call was stopped, and nothing was changed.".into())));
            }
            let call = tx.call(&call.id)?.unwrap_or(call);
            end_call(tx, call, stored).map(|_| Ok(()))
        };
        self.save(draft, Arc::new(effects), store_call).await.map(|_| outcome)
    }

    fn check_size(&self, call: &Call, effects: &Effects) -> Result<()> {
        let (policy, is_owners) = (&self.env.config().policy, call.conversation.owner);
        let limit = match effects.files.bytes() {
            bytes if !is_owners && bytes > policy.max_stranger_change.0 => {
                "policy.max_stranger_change".into()
            }
            bytes if bytes > policy.max_draft.0 => "policy.max_draft".into(),
            _ if !is_owners && effects.changes.len() > MAX_STRANGERS_CHANGES => {
                format!("{MAX_STRANGERS_CHANGES} changes")
            }
            _ => return Ok(()),
        };
        Err(AgentError::Quota(format!(
            "This call changed nothing, because the draft would be larger than {limit}. Answer now, so that it can be applied."
        )))
    }

    /// Whether the end of this turn has a draft to deal with. With `has_answered`, that includes one which an
    /// earlier turn has left unoffered.
    pub fn is_due(&self, turn: &Turn, has_answered: bool) -> Result<bool> {
        Ok(self.env.store.read(|db| {
            let Some(draft) = db.open_draft(&turn.draft_key())? else { return Ok(false) };
            let is_left = || {
                Ok::<_, alice_store::StoreError>(
                    db.turn(&draft.turn)?.is_none_or(|last| !last.state.is_open()),
                )
            };
            Ok((draft.turn == turn.id || has_answered && is_left()?)
                && rows::offers(db, &draft.id)?.is_empty())
        })?)
    }

    /// Puts a turn's draft before the owner as the call `id`, or applies it if that needs no question.
    pub async fn offer(&self, turn: &Turn, id: &str, cancel: &CancellationToken) -> Result<Offered> {
        match self.try_offer(turn, id, cancel).await {
            Err(error @ AgentError::Store(_)) => Err(error),
            // Whoever stopped the turn deals with its draft.
            Err(_) if cancel.is_cancelled() => Ok(Offered::Nothing),
            Err(error) => {
                let cause = format!("{}.", error.to_string().trim_end_matches('.'));
                Ok(self.shelve(turn, &cause).await?.map_or(Offered::Nothing, Offered::Shelved))
            }
            offered => offered,
        }
    }

    /// Sets a turn's draft aside, if it has one. Returns `cause`, with how to take it up again.
    pub async fn shelve(&self, turn: &Turn, cause: &str) -> Result<Option<String>> {
        let (key, cause) = (turn.draft_key(), self.env.scrub(cause));
        Ok(self.env.store.write(move |tx| rows::shelve(tx, &key, &cause)).await?)
    }

    /// Takes out of a turn's draft what no longer fits, and says so. If that fails, the next call says why.
    pub async fn refresh(&self, turn: &Turn) -> Option<String> {
        self.open(&turn.draft_key(), &turn.id).await.ok().flatten()?.2
    }

    async fn try_offer(&self, turn: &Turn, id: &str, cancel: &CancellationToken) -> Result<Offered> {
        let Some((_locked, Opened { draft, effects }, notice)) =
            self.open(&turn.draft_key(), &turn.id).await?
        else {
            return Ok(Offered::Nothing);
        };
        if let Some(notice) = notice {
            return Ok(Offered::Stale(notice));
        }
        let call = call_of(&draft, id.into(), Some(turn.id.clone()), turn.message.sender.clone());
        if !effects.need_approval() {
            if effects.files.has_set_aside() {
                return Ok(Offered::ToRedo);
            }
            // She has taken it all back, so only the tools' own stores are left.
            self.changes.committer.commit_stores(call, Outcome::default(), (*effects).clone()).await?;
            return Ok(Offered::Nothing);
        }
        if draft.is_refused {
            return Err(AgentError::Denied("Nothing was changed.".into()));
        }
        let terms = self.changes.terms(&call, &effects, Some(&draft))?;
        let approval = self.propose(call, &effects, terms, cancel).await?;
        if approval.state == ApprovalState::Approved {
            self.changes.committer.apply(&approval, false).await?;
        }
        Ok(Offered::Call)
    }

    async fn propose(
        &self,
        call: Call,
        effects: &Arc<Effects>,
        terms: Terms,
        cancel: &CancellationToken,
    ) -> Result<Approval> {
        let diff = diff_of(effects).await?;
        self.changes.propose(call, cancel, Outcome::default(), (**effects).clone(), diff, terms).await
    }

    /// Applies the draft that a running call started from, ahead of an effect that cannot be undone.
    async fn apply_early(
        &self,
        running: &Call,
        base: &Opened,
        terms: Terms,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let _locked = self.lock(&base.draft.id).await;
        let stored = self.env.store.read(|db| db.draft(&base.draft.id))?;
        if stored.is_none_or(|stored| stored.key.is_none() || stored.revision != base.draft.revision) {
            return Err(moved_on());
        }
        let call = call_of(&base.draft, alice_store::new_id(), running.turn.clone(), running.sender.clone());
        let approval = self.propose(call, &base.effects, terms, cancel).await?;
        let outcome = self.changes.committer.apply(&approval, false).await?;
        outcome.error.map_or(Ok(()), |_| Err(AgentError::Conflict(outcome.text)))
    }
}

/// The row that stands for the application of a draft. The model did not make this call, so it gets no result.
fn call_of(draft: &Draft, id: String, turn: Option<String>, sender: Option<alice_store::Sender>) -> Call {
    Call {
        id,
        conversation: draft.conversation.clone(),
        sender,
        turn,
        tool_use_id: String::new(),
        parent: None,
        addon: draft.addon.clone(),
        digest: draft.digest.clone(),
        tool: draft.tool.clone(),
        draft: Some(draft.id.clone()),
        sent: Vec::new(),
        staged: None,
        outcome: None,
        reported: true,
    }
}

fn read(env: &Env, id: &str) -> Result<Effects> {
    let effect = env.store.read(|db| db.draft_effect(id))?.ok_or_else(moved_on)?;
    Ok(serde_json::from_str(&effect)?)
}

async fn diff_of(effects: &Arc<Effects>) -> Result<String> {
    let effects = effects.clone();
    Ok(blocking(move || effects.files.remake_diff()).await??)
}

fn moved_on() -> AgentError {
    AgentError::Conflict(
        "The draft was answered or changed while this call ran, so the call changed nothing. Make it again."
            .into(),
    )
}

fn stale_notice(files: &[Stale], others: &[String]) -> Option<String> {
    let file = |Stale { path, copy }: &Stale| match copy {
        Some(copy) => format!("{path} (your version is in {copy})"),
        None => path.clone(),
    };
    let mut named: Vec<_> = files.iter().take(MAX_NAMED).map(file).collect();
    named.extend((files.len() > MAX_NAMED).then(|| format!("{} more files", files.len() - MAX_NAMED)));
    named.extend_from_slice(others);
    (!named.is_empty()).then(|| {
        format!(
            "[Your draft no longer fits these, which someone has changed meanwhile: {}. Your changes to them were \
             taken out of it, and the rest is kept. Read them again, and redo what is still needed.]",
            visible_line(&named.join(", "))
        )
    })
}
