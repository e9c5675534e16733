//! A call to one of Alice's own tools. What they do needs the model, so a part above this one runs them.
//!
//! The tools that such a tool calls are nested in its call, so they share its approvals and its end.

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
use super::logging::{self, with_denials};
use super::run::Run;
use super::{ToolRunner, failed};
use crate::addons::{HostTool, Tool};
use crate::error::{AgentError, Result};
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

    /// The chat's tools that it may call now, in the form in which it may.
    pub async fn tools(&self) -> Vec<Tool> {
        let all = self.runner.catalog.tools(&self.run.call.conversation).await;
        all.iter().filter_map(|tool| self.tool.borrow(tool)).collect()
    }

    /// Returns once `text` may be given to these confined tools, and so to any site that they reach.
    pub async fn hold_disclosure(&self, text: &str, tools: &[Tool]) -> Result<()> {
        self.run.gate.hold_disclosure(&self.chain, text, tools).await
    }

    /// Runs one of `offered`, with the grants that it has now. Its files and images are left out.
    pub async fn call_tool(&self, offered: &[Tool], name: &str, mut arguments: Value) -> Outcome {
        let is_offered = offered.iter().any(|tool| tool.name == name);
        let Some(tool) = self.tools().await.into_iter().find(|tool| is_offered && tool.name == name) else {
            let names: Vec<_> = offered.iter().map(|tool| tool.name.as_str()).collect();
            let message =
                format!("There is no tool `{}`. The tools are: {}.", head(name, 80), names.join(", "));
            return failed(&AgentError::NotFound(message));
        };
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
