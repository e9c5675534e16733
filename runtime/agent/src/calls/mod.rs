//! Tool calls, from the check of their arguments to the fate of their effects.

mod approvals;
mod chain;
mod changes;
mod commit;
pub mod drafts;
mod effects;
mod except;
mod gate;
mod held;
mod host;
mod host_tool;
pub mod key_value;
pub mod logging;
mod mcp;
mod memory;
mod mounts;
mod policy;
mod reasons;
mod reverse;
pub mod rows;
mod run;
mod runner;
mod skills;
mod staged;
mod state;
mod team;
mod undo;

use std::pin::pin;
use std::sync::Arc;

use alice_documents::{OutputFile, ToolOutput};
use alice_sandbox::{CallError, Report};
use alice_store::{
    Approval, ApprovalKind, ApprovalState, Attachment, Call, Db, Listener, MAX_DOCUMENT_DEPTH, Outcome,
    Signal, is_too_deep,
};
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::Value;
use tokio::sync::watch;

pub use approvals::{Answer, Approvals};
use chain::Chain;
pub use changes::Changes;
pub use commit::Committer;
use commit::NOT_APPLIED;
use drafts::Drafts;
use effects::Effects;
pub use host_tool::{HostCall, HostTools};
use logging::with_denials;
pub use memory::Memory;
pub use run::CallRequest;
use run::Run;
pub use runner::ToolRunner;
pub use state::CallState;
pub use team::Team;
pub use undo::{Undo, UndoRequest, describe_undone};

use crate::chats::Media;
use crate::env::{Env, LogEvent, blocking};
use crate::error::{AgentError, Result};
use crate::text::head;

fn failed(error: &AgentError) -> Outcome {
    Outcome::failure(error.code(), error)
}

pub struct Calls {
    pub(crate) env: Arc<Env>,
    pub(crate) media: Arc<Media>,
    pub approvals: Arc<Approvals>,
    pub(crate) runner: Arc<ToolRunner>,
    pub(crate) changes: Arc<Changes>,
    pub(crate) drafts: Arc<Drafts>,
    /// Ticks when a call ends or raises an approval.
    pub(crate) changed: watch::Sender<()>,
}

impl Listener for Calls {
    fn on_signal(self: Arc<Self>, signal: &Signal) {
        if let Signal::CallChanged = signal {
            self.changed.send_replace(());
        }
    }
}

impl Calls {
    /// Runs a tool until it ends or must wait. A waiting call goes on by itself once it is answered.
    pub async fn call_tool(self: &Arc<Self>, mut request: CallRequest) -> CallState {
        let mut arguments = request.arguments.take();
        let (name, chat) = (head(&request.tool, 80).to_owned(), request.conversation.id.clone());
        let reader = request.reader.clone().unwrap_or_else(|| self.env.home.clone());
        let prepared = async {
            let tool = self.runner.prepare(&request, &mut arguments, &reader).await?;
            let draft = match request.draft.take().zip(request.turn.as_ref()) {
                Some((key, (turn, _))) => Some(Arc::new(self.drafts.for_call(key, turn).await?)),
                None => None,
            };
            let (skills, chat) = (&self.runner.skills, &request.conversation);
            let built_in = mounts::built_in(&self.env, skills, chat, &tool, draft.as_deref()).await?;
            let (run, first_state) = Run::new(self, &tool, request, built_in, draft, reader.clone()).await?;
            // A task goes on while its turn waits for an approval, so the turn must find it among its calls.
            if tool.needs_turn() && run.call.turn.is_some() {
                run.gate.store_call().await?;
            }
            Ok::<_, AgentError>((Chain::new(tool), run, first_state))
        };
        match prepared.await {
            Ok((chain, run, first_state)) => {
                // The call is a task of its own, so that its commit finishes even if the caller goes away.
                let (this, stored) = (self.clone(), run.gate.was_used().then(|| run.call.id.clone()));
                self.env.tasks.spawn(async move {
                    let state = this.execute(&run, &chain, arguments).await;
                    run.gate.tell_caller(
                        state.unwrap_or_else(|error| CallState::Done { outcome: failed(&error) }),
                    );
                });
                let interrupted = || failed(&AgentError::Unavailable("the call was interrupted".into()));
                let first_state = async { first_state.await.ok() };
                let state = match stored {
                    Some(id) => {
                        tokio::select! { state = first_state => state, state = self.await_in_turn(&id) => state.ok() }
                    }
                    None => first_state.await,
                };
                state.unwrap_or_else(|| CallState::Done { outcome: interrupted() })
            }
            Err(error) => {
                let cause = head(&error.to_string(), 400).to_owned();
                self.env.log(LogEvent::ToolRefused { tool: name, chat, cause });
                CallState::Done { outcome: Outcome::failure(error.code(), error.for_reader(&reader)) }
            }
        }
    }

    /// Waits until a call that had to wait has ended, or needs an answer.
    pub async fn await_call(&self, id: &str) -> Result<CallState> {
        self.await_state(id, |db, call| db.last_approval_of_call(&call.id)).await
    }

    /// As [`Self::await_call`], but an approval that any call of its turn needs ends the wait too.
    pub async fn await_in_turn(&self, id: &str) -> Result<CallState> {
        let first_pending = |db: &Db, call: &Call| {
            for open in db.calls_of_turn(call.turn.as_deref().unwrap_or_default())? {
                let approval = db.last_approval_of_call(&open.id)?;
                if approval.as_ref().is_some_and(|approval| approval.state == ApprovalState::Pending) {
                    return Ok(approval);
                }
            }
            Ok(None)
        };
        self.await_state(id, first_pending).await
    }

    /// Waits until a call has ended, or `approval_of` gives an approval that is pending.
    async fn await_state(
        &self,
        id: &str,
        approval_of: impl Fn(&Db, &Call) -> alice_store::Result<Option<Approval>>,
    ) -> Result<CallState> {
        let mut changed = self.changed.subscribe();
        loop {
            let (call, approval) = self.env.store.read(|db| {
                let call = db.call(id)?;
                let approval = call.as_ref().map(|call| approval_of(db, call)).transpose()?;
                Ok((call, approval.flatten()))
            })?;
            let call = call.ok_or_else(|| AgentError::NotFound(format!("there is no call {id}")))?;
            if let Some(outcome) = call.outcome {
                return Ok(CallState::Done { outcome });
            }
            if let Some(approval) = approval.filter(|approval| approval.state == ApprovalState::Pending) {
                return Ok(CallState::Waiting { approval: Box::new(approval) });
            }
            if self.env.tasks.stopped.run_until_cancelled(changed.changed()).await.is_none() {
                return Err(AgentError::Stopping);
            }
        }
    }

    /// Runs a tool to its end, however many approvals it waits for.
    fn call_to_end(self: &Arc<Self>, request: CallRequest) -> BoxFuture<'_, Outcome> {
        Box::pin(async move {
            let mut state = self.call_tool(request).await;
            loop {
                state = match state {
                    CallState::Done { outcome } => return outcome,
                    CallState::Waiting { approval } => {
                        match self.await_state(&approval.call, |_, _| Ok(None)).await {
                            Ok(state) => state,
                            Err(error) => return failed(&error),
                        }
                    }
                };
            }
        })
    }

    /// Answers an approval. The caller has made sure that `by` is the owner. Staged effects have been
    /// applied when this returns.
    pub async fn answer(self: &Arc<Self>, id: &str, answer: Answer, by: &str) -> Result<Approval> {
        let (this, id, by) = (self.clone(), id.trim().to_lowercase(), by.to_owned());
        let applied = self.env.tasks.spawn(async move {
            let draft = this.env.store.read(|db| db.approval(&id))?.and_then(|approval| approval.draft);
            let locked = OptionFuture::from(draft.as_deref().map(|draft| this.drafts.lock(draft))).await;
            let approval = this.approvals.record_answer(id, answer, by).await?;
            let failure = match approval.kind {
                _ if approval.state != ApprovalState::Approved => None,
                ApprovalKind::Changes => {
                    let outcome = this.changes.committer.apply(&approval, false).await?;
                    outcome.error.and(Some(outcome.text)).filter(|text| text.starts_with(NOT_APPLIED))
                }
                _ if draft.is_some() => {
                    let earlier = this.applications(&approval)?.len();
                    drop(locked);
                    this.await_application(&approval, earlier).await?
                }
                _ => None,
            };
            Ok(Approval { failure, ..approval })
        });
        applied.await?
    }

    /// How each try of an approval's turn to apply its draft has ended, the oldest first.
    fn applications(&self, approval: &Approval) -> Result<Vec<Outcome>> {
        let turn = approval.turn.as_deref().unwrap_or_default();
        let calls = self.env.store.read(|db| db.calls_of_turn(turn))?.into_iter();
        Ok(calls.filter(|call| call.draft == approval.draft).filter_map(|call| call.outcome).collect())
    }

    /// Waits for a running call to apply the draft that was approved with its write. Returns why it did not.
    async fn await_application(&self, approval: &Approval, earlier: usize) -> Result<Option<String>> {
        let (mut changed, mut call) = (self.changed.subscribe(), pin!(self.await_call(&approval.call)));
        let mut moved_on: Option<CallState> = None;
        loop {
            if let Some(outcome) = self.applications(approval)?.into_iter().nth(earlier) {
                return Ok(outcome.error.and(Some(outcome.text)));
            }
            match moved_on {
                // A draft that is found stale is not even tried, and only the call's result says why.
                Some(CallState::Done { outcome }) => return Ok(Some(head(&outcome.text, 1000).to_owned())),
                Some(CallState::Waiting { .. }) => return Ok(Some("The request was not sent.".into())),
                None => {}
            }
            moved_on = tokio::select! { _ = changed.changed() => None, state = &mut call => Some(state?) };
        }
    }

    async fn execute(&self, run: &Arc<Run>, chain: &Chain, arguments: Value) -> Result<CallState> {
        let (tool, registry) = (&chain.tool, &self.runner.registry);
        let (killed, stopped) = (self.env.switch.next_engagement(), &self.env.tasks.stopped);
        let guest = run.cancel_when(stopped, self.runner.run(run, chain, &arguments, None));
        let mut report = run.cancel_when(&killed, guest).await;
        if self.env.switch.is_killed() {
            report.result = Err(CallError::Killed);
        }
        // The changes are judged before the call is logged, so that a refusal is logged as a failure.
        let judged = self.collect(run, chain, &report).await.and_then(|(outcome, mut effects)| {
            let has_files = run.overlay.version() > 0;
            let is_drafted = report.result.is_ok()
                && run.draft.as_ref().is_some_and(|draft| draft.is_changed(&mut effects, has_files));
            let terms = self.changes.judge(&run.call, chain, &mut effects)?;
            Ok((outcome, effects, terms, is_drafted))
        });
        let (outcome, effects, terms, is_drafted) = judged.unwrap_or_else(|error| {
            let outcome = failed(&error);
            if report.result.is_ok() {
                report.result = Err(CallError::Failed(error.into()));
            }
            (outcome, Effects::default(), None, false)
        });
        let titles = [effects.titles(), run.gate.sent()].concat();
        let facts = logging::call(&self.env, &run.call, tool, &arguments, &report, titles);
        drop(arguments);
        let mut notices = run.draft.as_ref().map(|draft| draft.take_notices()).unwrap_or_default();
        let mut delegated = std::mem::take(&mut *run.delegated.lock());
        notices.append(&mut delegated.notices);
        let model_use = Some(*run.model_use.lock().await).filter(|used| used.tokens > 0);
        let mut outcome = Outcome { call: Some(facts), notices, model_use, ..outcome };
        outcome.attachments.append(&mut delegated.attachments);
        match &report.result {
            // Only the owner's calls count, or a stranger could crash an addon to switch it off.
            Err(error) if error.is_crash() && run.call.conversation.owner => {
                registry.note_crash(&tool.entry, &error.to_string()).await;
            }
            Ok(_) => registry.note_success(&tool.entry),
            Err(_) => {}
        }
        if let Some(draft) = run.draft.as_ref().filter(|_| is_drafted) {
            return Ok(CallState::Done {
                outcome: self.drafts.stage(&run.call, &run.cancel, draft, outcome, effects).await?,
            });
        }
        if effects.is_empty() && !run.gate.was_used() {
            return Ok(CallState::Done { outcome });
        }
        self.changes.settle((*run.call).clone(), &run.cancel, outcome, effects, terms).await
    }

    /// What the guest returned and, only if it succeeded, what it staged.
    async fn collect(
        &self,
        run: &Run,
        chain: &Chain,
        report: &Report<ToolOutput>,
    ) -> Result<(Outcome, Effects)> {
        let output = match &report.result {
            Ok(output) => output,
            Err(error) => {
                // Only the agent knows which switch it was, and so how to release it.
                let switch = self
                    .env
                    .switch
                    .check(Some(&run.call.addon))
                    .err()
                    .filter(|_| *error == CallError::Killed);
                let cause = switch.map_or_else(|| error.to_string(), |cause| cause.for_reader(&run.reader));
                let mut text = with_denials(&cause, &report.denials);
                if chain.tool.entry.revoked.is_cancelled() {
                    text += "\nThe operator changed this addon's grants while it ran.";
                }
                let is_too_large = report.denials.iter().any(|denial| denial.capability == "staged_bytes");
                if !run.call.conversation.owner && is_too_large {
                    text += "\nIn this chat policy.max_stranger_change limits it too.";
                }
                if run.overlay.version() > 0 {
                    text += if run.draft.is_some() {
                        "\nNo file was changed by this call."
                    } else {
                        "\nNo file was changed."
                    };
                }
                let files = std::mem::take(&mut *run.error_files.lock());
                let attachments = self.keep_attachments(run, &files).await?;
                return Ok((
                    Outcome { attachments, ..Outcome::failure(error.code(), text) },
                    Effects::default(),
                ));
            }
        };
        if output.data.as_ref().is_some_and(is_too_deep) {
            let problem =
                format!("its `data` is nested more than {MAX_DOCUMENT_DEPTH} deep, so nothing was changed");
            return Err(AgentError::Invalid(problem));
        }
        let mut effects = std::mem::take(&mut *run.effects.lock());
        effects.authors.append(&mut run.of_programs.lock().authors);
        if run.overlay.version() > 0 {
            let overlay = run.overlay.clone();
            effects.files = blocking(move || overlay.take_changes()).await??;
        }
        let outcome = Outcome {
            text: output.text.clone(),
            error: output.is_error.then(|| "failed".into()),
            data: output.data.clone(),
            attachments: self.keep_attachments(run, &output.attachments).await?,
            images: self.keep_attachments(run, &output.images).await?,
            ..Outcome::default()
        };
        Ok((outcome, effects))
    }

    async fn keep_attachments(&self, run: &Run, files: &[OutputFile]) -> Result<Vec<Attachment>> {
        let (channel, is_owners) = (&run.call.conversation.id.connector, run.call.conversation.owner);
        let mut kept = Vec::new();
        for file in files {
            if !is_owners && !self.media.has_room_for_strangers(channel)? {
                return Err(AgentError::Quota("no more files can be sent to this chat today".into()));
            }
            let data = self.env.scrubber().scrub_bytes(&file.data).into_owned();
            kept.push(self.media.put(channel, &file.name, &file.media_type, data, is_owners).await?);
        }
        Ok(kept)
    }
}
