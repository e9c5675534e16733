//! A call to one of Alice's own tools. What they do needs the model, so a part above this one runs them.
//!
//! The tools that `research` calls are nested in its call, so they share its approvals and its end. Those of
//! `delegate` are calls of the turn.

use std::sync::Arc;
use std::time::Instant;

use alice_documents::ToolOutput;
use alice_sandbox::{CallError, Failure, Nested, Report, Usage};
use alice_store::{Call, ModelUse, Outcome};
use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::chain::Chain;
use super::commit::INTERRUPTED;
use super::effects::Change;
use super::logging::{self, with_denials};
use super::run::{CallRequest, Run};
use super::{Team, ToolRunner, failed};
use crate::addons::{HostTool, Tool};
use crate::error::{AgentError, Result};
use crate::profile::ProfileEdit;
use crate::text::head;

#[async_trait]
pub trait HostTools: Send + Sync {
    /// The arguments fit the tool's schema. `used` is what this call has asked of the model so far, and is to be
    /// added to. The future is dropped if the call is stopped.
    async fn run(&self, call: &HostCall, arguments: &Value, used: &mut ModelUse) -> Result<ToolOutput>;
}

/// What one of Alice's own tools may do with the call that it runs in.
pub struct HostCall {
    pub tool: HostTool,
    runner: Arc<ToolRunner>,
    run: Arc<Run>,
    chain: Chain,
}

impl HostCall {
    /// What the chat calls the tool.
    pub fn name(&self) -> &str {
        &self.chain.tool.name
    }

    pub fn origin(&self) -> &Call {
        &self.run.call
    }

    pub fn cancel(&self) -> CancellationToken {
        self.run.cancel.clone()
    }

    /// The steps that its turn had taken when it was called.
    pub fn steps(&self) -> u32 {
        self.run.steps
    }

    pub fn team(&self) -> &Arc<Team> {
        &self.run.team
    }

    /// The chat's tools that it may call now, in the form in which it may.
    pub async fn tools(&self) -> Vec<Tool> {
        let all = self.runner.catalog.tools(&self.run.call.conversation).await;
        all.iter().filter_map(|tool| self.tool.borrow(tool)).collect()
    }

    /// Returns once `text` may be given to these confined tools, and so to any site that they reach.
    pub async fn hold_disclosure(&self, text: &str, tools: &[Tool]) -> Result<()> {
        self.run.gate.hold_disclosure(&self.chain, text, tools).await
    }

    /// Stages an edit of the profile, and returns whether it changes anything. It is approved as a note would
    /// be, by the strictest rule of the addons that keep notes.
    pub async fn edit_profile(&self, old: &str, new: &str) -> Result<bool> {
        let (keepers, mut effects) = (self.tools().await, self.run.effects.lock());
        if keepers.is_empty() {
            return Err(AgentError::Denied(
                "No addon has the grant `memory`, so nothing was changed.".into(),
            ));
        }
        let Some(edit) = ProfileEdit::new(&self.runner.env.home, effects.profile(), old, new)? else {
            return Ok(false);
        };
        effects.changes.push(Change::EditProfile { edit });
        keepers.into_iter().for_each(|keeper| effects.note_authors(&self.chain.calling(keeper)));
        Ok(true)
    }

    /// Runs one of `offered`, with the grants that it has now. `steps` is how many its sub-turn has reached.
    pub async fn call_tool(&self, offered: &[Tool], name: &str, arguments: Value, steps: u32) -> Outcome {
        let tool = match self.tool {
            HostTool::Delegate => return self.call_in_turn(offered, name, arguments, steps).await,
            _ if offered.iter().all(|tool| tool.name != name) => None,
            _ => self.tools().await.into_iter().find(|tool| tool.name == name),
        };
        let Some(tool) = tool else {
            let names: Vec<_> = offered.iter().map(|tool| tool.name.as_str()).collect();
            let message =
                format!("There is no tool `{}`. The tools are: {}.", head(name, 80), names.join(", "));
            return failed(&AgentError::NotFound(message));
        };
        self.call_nested(tool, arguments).await
    }

    /// Makes a call as the turn's own model would, so that it has the same checks and approvals, and the same draft.
    async fn call_in_turn(&self, offered: &[Tool], name: &str, arguments: Value, steps: u32) -> Outcome {
        if name == self.name() {
            return failed(&AgentError::Denied("A delegated task cannot delegate. Do it yourself.".into()));
        }
        let Run { call, draft, cancel, team, calls, delegated, .. } = &*self.run;
        let request = CallRequest {
            sender: call.sender.clone(),
            turn: call.turn.clone().map(|turn| (turn, String::new())),
            draft: draft.as_ref().map(|draft| draft.key.clone()),
            cancel: cancel.clone(),
            steps,
            team: team.clone(),
            parent: Some(call.id.clone()),
            ..CallRequest::direct(call.conversation.clone(), name.into(), arguments)
        };
        let leaves_draft = |tool: &Tool| tool.spec().read_only || tool.is_host_tool(HostTool::Research);
        let _writer = match offered.iter().any(|tool| tool.name == name && leaves_draft(tool)) {
            true => None,
            false => Some(team.lock_draft().await),
        };
        let outcome = calls.call_to_end(request).await;
        let mut delegated = delegated.lock();
        delegated.attachments.extend_from_slice(&outcome.attachments);
        delegated.notices.retain(|earlier| !outcome.notices.contains(earlier));
        delegated.notices.extend_from_slice(&outcome.notices);
        outcome
    }

    /// Runs a tool inside this call. Its files and images are left out.
    async fn call_nested(&self, tool: Tool, mut arguments: Value) -> Outcome {
        if let Err(error) = tool.check(&mut arguments) {
            return failed(&error);
        }
        let chain = self.chain.calling(tool);
        let report = self.runner.run(&self.run, &chain, &arguments, None).await;
        logging::call(&self.runner.env, &self.run.call, &chain.tool, &arguments, &report, Vec::new());
        match report.result {
            Ok(ToolOutput { text, is_error, images, .. }) => Outcome {
                text,
                error: is_error.then(|| "failed".into()),
                notices: Vec::from_iter((!images.is_empty()).then(|| "[You cannot see its images.]".into())),
                ..Outcome::default()
            },
            Err(error) => Outcome::failure(error.code(), with_denials(&error.to_string(), &report.denials)),
        }
    }
}

pub(super) async fn call(
    runner: &Arc<ToolRunner>,
    run: &Arc<Run>,
    chain: &Chain,
    tool: HostTool,
    arguments: &Value,
    nested: Option<Nested>,
) -> Report<ToolOutput> {
    let call = HostCall { tool, runner: runner.clone(), run: run.clone(), chain: chain.clone() };
    let (started, _paused) = (Instant::now(), nested.as_ref().map(Nested::pause_clock));
    let called = async {
        if nested.as_ref().is_some_and(Nested::read_only) && !chain.tool.spec().read_only {
            return Err(AgentError::Denied(format!(
                "denied: a read-only tool cannot call `{}`",
                call.name()
            )));
        }
        if chain.tool.needs_turn() && (nested.is_some() || run.call.turn.is_none()) {
            return Err(AgentError::Denied(format!(
                "`{}` works only in a conversation, and not from a script, an addon or `alice call`. `alice ask` starts one.",
                call.name()
            )));
        }
        // A script's calls take turns, so that each knows what the earlier ones have used.
        let mut used = run.model_use.lock().await;
        runner.host_tools.run(&call, arguments, &mut used).await
    };
    let result = match run.cancel.run_until_cancelled(called).await {
        Some(Ok(output)) => Ok(output),
        _ if runner.env.tasks.draining.is_cancelled() => {
            Err(CallError::Failed(Failure::new("interrupted", INTERRUPTED)))
        }
        Some(Err(error)) if !run.cancel.is_cancelled() => Err(CallError::Failed(error.into())),
        _ => Err(CallError::Cancelled),
    };
    let usage = Usage { elapsed: started.elapsed(), ..Usage::default() };
    Report { result, usage, ..Report::from(CallError::Cancelled) }
}
