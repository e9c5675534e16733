//! Runs one tool's guest, for a caller or for another tool.

use std::sync::Arc;

use alice_documents::ToolOutput;
use alice_sandbox::{Addon, Failure, Invocation, Nested, Overlay, Program, Report, Sandbox};
use serde_json::Value;

use super::chain::Chain;
use super::host::ToolHost;
use super::host_tool::{self, HostTools};
use super::logging::{self, with_denials};
use super::mcp;
use super::run::{CallRequest, Run};
use crate::addons::{Catalog, Component, Programs, Provider, Registry, Skills, Tool};
use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::home::Home;
use crate::jobs::Jobs;
use crate::recordings::Recordings;
use crate::search::Search;

pub struct ToolRunner {
    pub env: Arc<Env>,
    pub search: Arc<Search>,
    pub sandbox: Sandbox,
    pub registry: Arc<Registry>,
    pub catalog: Arc<Catalog>,
    pub programs: Arc<Programs>,
    pub skills: Arc<Skills>,
    pub jobs: Arc<Jobs>,
    pub host_tools: Arc<dyn HostTools>,
    pub recordings: Arc<Recordings>,
}

impl ToolRunner {
    /// Finds the tool of a request, and checks and scrubs its arguments.
    pub(super) async fn prepare(
        &self,
        request: &CallRequest,
        arguments: &mut Value,
        reader: &Home,
    ) -> Result<Tool> {
        self.env.switch.check(None)?;
        let tool = self.catalog.find(&request.conversation, &request.tool, reader).await?;
        tool.check(arguments)?;
        if tool.entry.config.grants.skills {
            // Any addon may be a skill or run its script, and compiling must not use up the call's time.
            self.registry.load_all().await;
        }
        let given = (!tool.spec().read_only).then(|| arguments.clone());
        self.env.scrubber().scrub_json(arguments);
        if given.is_some_and(|given| given != *arguments) {
            let message = "The arguments hold a secret, which no tool is given. Nothing was changed.";
            return Err(AgentError::Denied(message.into()));
        }
        Ok(tool)
    }

    /// Runs the innermost tool of the chain.
    pub(super) async fn run(
        self: &Arc<Self>,
        run: &Arc<Run>,
        chain: &Chain,
        arguments: &Value,
        nested: Option<Nested>,
    ) -> Report<ToolOutput> {
        let tool = &chain.tool;
        let component = match &tool.provider {
            Provider::Component(component) => component,
            Provider::Mcp(_) => return Box::pin(mcp::call(&self.env, run, chain, arguments, nested)).await,
            Provider::Host(own) => {
                return Box::pin(host_tool::call(self, run, chain, *own, arguments, nested)).await;
            }
        };
        let host = Arc::new(ToolHost { runner: self.clone(), run: run.clone(), chain: chain.clone() });
        let recorder = self.recordings.recorder(&run.call.conversation, tool, component);
        let invocation = Invocation { nested, recorder, ..self.invocation(run, tool, component) };
        let files_before = run.overlay.version();
        let guest = self.sandbox.call_tool(&component.addon, invocation, host, &tool.spec().name, arguments);
        let report = run.cancel_when(&tool.entry.revoked, guest).await;
        if report.result.is_ok() && run.overlay.version() != files_before {
            run.effects.lock().note_authors(chain);
        }
        report
    }

    fn invocation(&self, run: &Run, tool: &Tool, component: &Component) -> Invocation {
        // A confined tool shares no file with its callers, not even in `/tmp`.
        let (mounts, overlay) = match tool.is_confined() {
            true => (Vec::new(), Overlay::new(0, 0).with_tmp_bytes(tool.entry.config.limits.tmp_bytes)),
            false => (run.mounts.clone(), run.overlay.clone()),
        };
        Invocation {
            mounts,
            read_only: tool.spec().read_only,
            owner: run.call.conversation.owner,
            overlay,
            ..component.invocation(&self.env, &tool.entry.config, run.cancel.clone())
        }
    }

    /// A program under the authority of the chain's innermost addon. Without `bundled`, it is that addon.
    pub(super) fn program(
        self: &Arc<Self>,
        run: &Arc<Run>,
        chain: Chain,
        bundled: Option<Arc<Addon>>,
    ) -> Result<Program> {
        let Provider::Component(component) = &chain.tool.provider else {
            return Err(AgentError::Invalid("an MCP server runs no programs".into()));
        };
        // A bundled program is recorded as part of its caller's call.
        let own_recorder = || self.recordings.recorder(&run.call.conversation, &chain.tool, component);
        let recorder = bundled.is_none().then(own_recorder).flatten();
        let addon = bundled.unwrap_or_else(|| component.addon.clone());
        let (invocation, revoked) =
            (self.invocation(run, &chain.tool, component), chain.tool.entry.revoked.clone());
        Ok(addon.program(
            Invocation { recorder, ..invocation },
            Arc::new(ToolHost { runner: self.clone(), run: run.clone(), chain }),
            revoked,
        ))
    }

    /// Runs a tool that the chain's innermost one calls. Its effects join the caller's, unless it fails.
    pub(super) async fn run_nested(
        self: &Arc<Self>,
        run: &Arc<Run>,
        chain: &Chain,
        name: &str,
        mut arguments: Value,
        nested: Nested,
    ) -> Result<ToolOutput, Failure> {
        if !chain.tool.may_call(name) {
            let remedy = format!(
                "add \"{name}\" to grants.tools under [addons.{}] in alice.toml",
                chain.tool.entry.name()
            );
            return Err(Failure::new("denied", format!("denied: calling `{name}`; {remedy}")));
        }
        let tool = self.catalog.find(&run.call.conversation, name, &self.env.home).await?;
        tool.check(&mut arguments)?;
        let (chain, before) = (chain.calling(tool), run.effects.lock().clone());
        let report = self.run(run, &chain, &arguments, Some(nested.clone())).await;
        logging::call(&self.env, &run.call, &chain.tool, &arguments, &report, run.gate.sent());
        report.result.map_err(|error| {
            let mut effects = run.effects.lock();
            if effects.changes.len() != before.changes.len() {
                nested.fail_programs(name, &error);
            }
            *effects = before;
            Failure::new(error.code(), with_denials(&error.to_string(), &report.denials))
        })
    }
}
