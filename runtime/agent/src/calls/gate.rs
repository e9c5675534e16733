//! What one call sends out. The guest waits while the owner decides, and each write is on disk before it goes.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use alice_sandbox::Request;
use alice_store::{Approval, ApprovalKind, ApprovalState, Call};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{MutexGuard, oneshot};
use tokio_util::sync::CancellationToken;

use super::approvals::{Approvals, Proposal};
use super::chain::Chain;
use super::drafts::{Ahead, CallDraft};
use super::held::{self, NewHost, Warning, explained};
use super::policy::{Decision, Effect, Reason, decide, denied_by_rule};
use super::reasons::{Doubt, Reasons};
use super::{CallState, logging, rows};
use crate::addons::{Provider, Tool};
use crate::chats::{TypedUrls, records};
use crate::env::{Env, LogEvent};
use crate::error::{AgentError, Result};
use crate::text::visible_line;

/// Among a call's approved hosts, this stands for every host that its confined tools may reach.
const ANY_HOST: &str = "*";

pub(super) struct Gate {
    env: Arc<Env>,
    approvals: Arc<Approvals>,
    call: Arc<Call>,
    cancel: CancellationToken,
    pub reasons: Reasons,
    draft: Option<Arc<CallDraft>>,
    /// The hosts that were approved for this call. It is locked while a request waits, so that a call asks
    /// one thing at a time.
    approved_hosts: tokio::sync::Mutex<HashSet<String>>,
    was_used: AtomicBool,
    /// The titles of what has gone out.
    sent: Mutex<Vec<String>>,
    caller: Mutex<Option<oneshot::Sender<CallState>>>,
}

impl Gate {
    /// Also returns the receiver of the first state that the call reaches.
    pub fn new(
        env: &Arc<Env>,
        approvals: &Arc<Approvals>,
        call: &Arc<Call>,
        cancel: &CancellationToken,
        typed: TypedUrls,
        draft: Option<Arc<CallDraft>>,
    ) -> (Self, oneshot::Receiver<CallState>) {
        let reasons = Reasons::new(env, call, typed);
        let (env, approvals, call, cancel) = (env.clone(), approvals.clone(), call.clone(), cancel.clone());
        let ((approved_hosts, was_used, sent), (caller, first_state)) =
            (Default::default(), oneshot::channel());
        let caller = Mutex::new(Some(caller));
        (
            Self { env, approvals, call, cancel, reasons, draft, approved_hosts, was_used, sent, caller },
            first_state,
        )
    }

    /// Only the first state is told. The stored call has the later ones.
    pub fn tell_caller(&self, state: CallState) {
        if let Some(caller) = self.caller.lock().take() {
            // The caller may have gone.
            let _ = caller.send(state);
        }
    }

    /// If so, the call may have a stored row, which must get its outcome.
    pub fn was_used(&self) -> bool {
        self.was_used.load(Ordering::SeqCst)
    }

    /// Gives the call its stored row before it runs.
    pub async fn store_call(&self) -> Result<()> {
        let call = self.call.clone();
        self.env.store.write(move |tx| tx.save_call(&call)).await?;
        self.was_used.store(true, Ordering::SeqCst);
        Ok(())
    }

    pub fn sent(&self) -> Vec<String> {
        self.sent.lock().clone()
    }

    async fn enter(&self, chain: &Chain) -> Result<MutexGuard<'_, HashSet<String>>> {
        let approved_hosts = self.approved_hosts.lock().await;
        if chain.is_withdrawn() {
            return Err(withdrawn());
        }
        self.was_used.store(true, Ordering::SeqCst);
        Ok(approved_hosts)
    }

    /// Whether a guest's request may go out with nothing asked or recorded.
    pub fn is_free(&self, chain: &Chain, request: &Request) -> bool {
        !request.is_write
            && !request.is_new_host
            && self.is_free_read(chain, self.reasons.of_request(chain, request).ok())
    }

    fn is_free_read(&self, chain: &Chain, reason: Option<Reason>) -> bool {
        matches!(self.decide(chain, Effect::Read { reason }), Decision::Allow { .. })
    }

    /// Returns once a guest's request may go out. The owner is asked at most once, also about a new host.
    pub async fn hold(&self, chain: &Chain, request: &Request) -> Result<()> {
        let mut approved_hosts = self.enter(chain).await?;
        let (Request { body, is_write, .. }, title) = (request, held::title(request));
        let found = self.reasons.of_request(chain, request);
        let (reason, how_to_trust) = (found.ok(), request.how_to_trust.clone());
        let effect = if *is_write { Effect::Send { reason } } else { Effect::Read { reason } };
        // A write says why only where trust would have spared the question.
        let is_allowed_if_trusted = || {
            matches!(
                self.decide(chain, Effect::Send { reason: Some(Reason::Trusted) }),
                Decision::Allow { .. }
            )
        };
        let doubt = found.err().filter(|_| !is_write || is_allowed_if_trusted());
        let warning = doubt.map(|doubt| Warning { doubt, how_to_trust });
        let is_held =
            self.must_ask(chain, effect, &title).map_err(|error| explained(error, warning.as_ref()))?;
        let ahead = self.draft_ahead_of(*is_write)?;
        let is_held = is_held || ahead.as_ref().is_some_and(Ahead::must_ask);
        let is_too_large = body.len() as u64 > self.env.config().policy.max_stranger_change.0;
        if !self.call.conversation.owner && is_too_large && (*is_write || is_held) {
            return Err(AgentError::Quota("the body is larger than policy.max_stranger_change".into()));
        }

        let (host, mut approved) = (self.new_host(chain, request, &approved_hosts)?, None);
        if is_held {
            let proposal = held::proposal(request, host.as_ref());
            approved = Some(self.ask_about(chain, proposal, ahead.as_ref(), warning).await?);
        } else if let Some(host) = &host {
            self.ask(chain, host.proposal(request), None).await?;
        }
        if let Some(NewHost { key, is_remembered, .. }) = host {
            approved_hosts.insert(key.clone());
            if is_remembered {
                self.env.store.write(move |tx| tx.set_meta(&key, &true)).await?;
            }
        }
        self.apply_draft(chain, ahead, approved).await?;
        if *is_write { self.record_sent(chain, &title).await } else { self.check_may_send(chain) }
    }

    /// The request's host, if the owner must be asked about it. `approved` are those of this call.
    fn new_host(
        &self,
        chain: &Chain,
        request: &Request,
        approved: &HashSet<String>,
    ) -> Result<Option<NewHost>> {
        if !request.is_new_host || chain.tool.is_confined() && approved.contains(ANY_HOST) {
            return Ok(None);
        }
        let (addon, chat) = (chain.tool.entry.name().to_owned(), &self.call.conversation);
        let origin = request.url.origin().ascii_serialization();
        let key = format!("host/{addon}/{}/{origin}/{}", chain.tool.digest(), chat.scope());
        let is_approved =
            self.env.store.read(|db| db.meta::<bool>(&key))?.is_some() || self.reasons.is_in_scope(request);
        let host = NewHost { addon, origin, key, is_remembered: !self.env.config().always_asks(chat) };
        let must_ask = self.must_ask(chain, Effect::NewHost { is_approved }, &host.title())?;
        Ok((must_ask && !approved.contains(&host.key)).then_some(host))
    }

    /// Returns once `text` may be given to these confined tools. The owner's approval also covers the hosts that
    /// are new to them. A public context needs none, and so is asked about new hosts as usual.
    pub async fn hold_disclosure(&self, chain: &Chain, text: &str, tools: &[Tool]) -> Result<()> {
        let (effect, title) =
            (Effect::Read { reason: self.reasons.public(chain) }, "read the web about a question");
        let mut is_held = false;
        for tool in tools {
            is_held |= self.must_ask(&chain.calling(tool.clone()), effect, title)?;
        }
        if !is_held {
            return Ok(());
        }
        let mut approved_hosts = self.enter(chain).await?;
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let preview = format!(
            "Any public site may see this question. She will read pages about it without asking again, using {}, \
             and nothing else of yours.\n\n{text}\n",
            names.join(", ")
        );
        let effect = json!({"text": text, "tools": names}).to_string();
        self.ask(chain, Proposal { kind: ApprovalKind::Request, title: title.into(), preview, effect }, None)
            .await?;
        approved_hosts.insert(ANY_HOST.into());
        // The reading may take minutes, during which the turn is at work and not waiting.
        let turn = self.call.turn.clone();
        Ok(self.env.store.write(move |tx| turn.map_or(Ok(()), |turn| records::wake_turn(tx, &turn))).await?)
    }

    /// Returns once a call to an MCP server's tool may go out, and says whether the owner was asked.
    pub async fn hold_mcp_call(
        &self,
        chain: &Chain,
        title: &str,
        arguments: &Value,
        found: Result<Reason, Doubt>,
    ) -> Result<bool> {
        let (tool, reason) = (&chain.tool, found.ok());
        let is_write = !tool.spec().read_only;
        if !is_write && self.is_free_read(chain, reason) {
            return Ok(false);
        }
        let _entered = self.enter(chain).await?;
        let how_to_trust = format!(
            "add its host to mcp.trusted under [addons.{}] in alice.toml, which frees only a call whose arguments \
             are all URLs",
            tool.entry.name()
        );
        let warning = found.err().map(|doubt| Warning { doubt, how_to_trust });
        let effect = if is_write { Effect::Send { reason } } else { Effect::Read { reason } };
        let is_held =
            self.must_ask(chain, effect, title).map_err(|error| explained(error, warning.as_ref()))?;
        let ahead = self.draft_ahead_of(is_write)?;
        if !is_held && !ahead.as_ref().is_some_and(Ahead::must_ask) {
            return self.apply_draft(chain, ahead, None).await.map(|()| false);
        }
        let preview = format!("{}\n{arguments:#}\n", tool.name);
        let effect = json!({"tool": tool.name, "arguments": arguments}).to_string();
        let proposal = Proposal { kind: ApprovalKind::Mcp, title: title.into(), preview, effect };
        let approved = self.ask_about(chain, proposal, ahead.as_ref(), warning).await?;
        self.apply_draft(chain, ahead, Some(approved)).await?;
        self.check_may_send(chain).map(|()| true)
    }

    /// What cannot be undone comes after the draft so far, so that the two happen in the order that she made them.
    fn draft_ahead_of(&self, is_write: bool) -> Result<Option<Ahead>> {
        self.draft.as_ref().filter(|_| is_write).map_or(Ok(None), |draft| draft.ahead(&self.call))
    }

    async fn apply_draft(
        &self,
        chain: &Chain,
        ahead: Option<Ahead>,
        approved: Option<Approval>,
    ) -> Result<()> {
        let Some((draft, ahead)) = self.draft.as_ref().zip(ahead) else { return Ok(()) };
        self.check_may_send(chain)?;
        let applied = draft.apply(&self.call, ahead, approved.as_ref(), &self.cancel).await;
        applied.map_err(|error| {
            AgentError::Conflict(format!(
                "It was not sent, because the draft before it was not applied. {error}"
            ))
        })
    }

    fn decide<'a>(&self, chain: &'a Chain, effect: Effect) -> Decision<'a> {
        decide(chain.rules(), effect, self.env.config().always_asks(&self.call.conversation))
    }

    /// Whether the owner must be asked first. An effect that is denied is logged, and is an error.
    fn must_ask(&self, chain: &Chain, effect: Effect, title: &str) -> Result<bool> {
        match self.decide(chain, effect) {
            Decision::Allow { .. } => Ok(false),
            Decision::Ask => Ok(true),
            Decision::Deny { addon } => {
                Err(logging::refusal(&self.env, &self.call, vec![visible_line(title)], denied_by_rule(addon)))
            }
        }
    }

    /// Asks about a request or an MCP call. The owner sees the warning, and so does the model if it is denied.
    async fn ask_about(
        &self,
        chain: &Chain,
        mut proposal: Proposal,
        ahead: Option<&Ahead>,
        warning: Option<Warning>,
    ) -> Result<Approval> {
        if let Some(warning) = &warning {
            let _ = writeln!(proposal.preview, "\n{warning}");
        }
        self.ask(chain, proposal, ahead).await.map_err(|error| explained(error, warning.as_ref()))
    }

    /// Returns the approval once the owner has given it. With `ahead`, it is for that draft too.
    async fn ask(&self, chain: &Chain, proposal: Proposal, ahead: Option<&Ahead>) -> Result<Approval> {
        let (mut approval, tool) = (self.approvals.prepare(&self.call, &proposal), &chain.tool);
        (approval.addon, approval.digest) = (tool.entry.name().to_owned(), tool.digest().to_owned());
        let title = approval.title.clone();
        if let Some((draft, ahead)) = self.draft.as_ref().zip(ahead) {
            draft.show(ahead, &mut approval).await?;
        }
        let mut waiter = self.approvals.wait_for(&self.call, &approval);
        let raised =
            self.approvals.raise((*self.call).clone(), approval, proposal.effect, self.cancel.clone());
        self.tell_caller(CallState::Waiting { approval: Box::new(raised.await?) });
        // A daemon that is stopping takes no more answers, so it need not wait for this one.
        let leaving = if self.env.is_daemon { &self.env.tasks.draining } else { &self.env.tasks.stopped };
        let answer = tokio::select! {
            biased;
            () = chain.withdrawn() => return Err(withdrawn()),
            answer = leaving.run_until_cancelled(&mut waiter.answer) => answer,
        };
        match answer.and_then(Result::ok).ok_or(AgentError::Stopping)? {
            approval if approval.state == ApprovalState::Approved => Ok(approval),
            approval => Err(AgentError::Denied(format!(
                "{} `{title}` was not sent{}.",
                rows::refusal(&approval),
                if ahead.is_some() { ", and your draft was not applied" } else { "" }
            ))),
        }
    }

    fn check_may_send(&self, chain: &Chain) -> Result<()> {
        let config = self.env.config();
        let mut of_addons = chain.tools().filter(|tool| !matches!(tool.provider, Provider::Host(_)));
        if self.cancel.is_cancelled()
            || !of_addons.all(|tool| config.allows_addon(&self.call.conversation, tool.entry.name()))
        {
            return Err(AgentError::Denied(
                "It was not sent, because this call may no longer send it.".into(),
            ));
        }
        Ok(())
    }

    /// Records that an effect is about to go out, if the call may still send it.
    pub async fn record_sent(&self, chain: &Chain, title: &str) -> Result<()> {
        self.check_may_send(chain)?;
        let title = self.env.scrub(&visible_line(title));
        let (first, effect) = (self.call.clone(), title.clone());
        let recorded = self.env.store.write_synced(move |tx| {
            let mut call = tx.call(&first.id)?.unwrap_or_else(|| (*first).clone());
            call.sent.push(effect.clone());
            tx.save_call(&call)?;
            LogEvent::EffectSent { addon: call.addon, digest: call.digest, call: call.id, effect }.log(tx)
        });
        recorded.await?;
        self.sent.lock().push(title);
        Ok(())
    }
}

fn withdrawn() -> AgentError {
    AgentError::Denied("It was not sent, because the operator has disabled or removed the addon.".into())
}
