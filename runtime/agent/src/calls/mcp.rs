//! A call to a tool of an MCP server. The host cannot see inside it, so the call itself is held.

use std::time::Instant;

use alice_documents::ToolOutput;
use alice_sandbox::{CallError, Failure, Nested, Report, Usage};
use serde_json::Value;

use super::chain::Chain;
use super::policy::Reason;
use super::run::Run;
use crate::addons::Tool;
use crate::addons::mcp::{own_name, tool_output};
use crate::env::Env;
use crate::error::AgentError;

pub(super) async fn call(
    env: &Env,
    run: &Run,
    chain: &Chain,
    arguments: &Value,
    nested: Option<Nested>,
) -> Report<ToolOutput> {
    let (tool, addon, mut usage) = (&chain.tool, chain.tool.entry.name(), Usage::default());
    let called = async {
        env.switch.check(Some(addon))?;
        let (server, mutates, title) =
            (tool.entry.server()?, !tool.spec().read_only, format!("call {}", tool.name));
        if mutates && nested.as_ref().is_some_and(Nested::read_only) {
            return Err(AgentError::Denied(format!(
                "denied: a read-only tool cannot call `{}`, which is not in mcp.read_only under [addons.{addon}]",
                tool.name
            )));
        }
        let name = own_name(addon, &tool.spec().name);
        let hold = async |is_open_world: bool| {
            let has_read_private = nested.as_ref().is_some_and(Nested::has_read_private);
            let reason = match is_open_world {
                true => run.gate.reasons.of_arguments(chain, arguments, server.trusted(), has_read_private),
                // It reaches only the server that the config names.
                false => Ok(Reason::Trusted),
            };
            let _paused = nested.as_ref().map(Nested::pause_clock);
            run.gate.hold_mcp_call(chain, &title, arguments, reason).await
        };
        let was_open_world = server.is_open_world(name);
        let was_asked = hold(was_open_world).await?;
        let mut started = Instant::now();
        let connect = || server.session_for(&tool.spec().name, tool.digest());
        let mut session = connect().await?;
        // The server's hints are known only once it has listed its tools.
        if !was_asked && !was_open_world && server.is_open_world(name) && hold(true).await? {
            started = Instant::now();
            session = connect().await?;
        }
        if mutates {
            run.gate.record_sent(chain, &title).await?;
        }
        let result = match session.call(name, arguments).await {
            Err(error) if error.allows_retry(mutates) => connect().await?.call(name, arguments).await,
            result => result,
        };
        usage.elapsed = started.elapsed();
        result.map_err(|error| {
            let may_have_acted = mutates && error.may_have_acted();
            let fate = if may_have_acted { ". It may have acted, and was not asked again." } else { "." };
            let advice =
                error.cause.prefixed(&format!("The MCP server `{addon}` failed: ")).ending_with(fate);
            AgentError::Advised { code: "unavailable", advice: advice.map_text(|text| env.scrub(text)) }
        })
    };
    let changed =
        || AgentError::Conflict("The addon's config changed, or Alice stopped, during the call.".into());
    let called = run.cancel.run_until_cancelled(tool.entry.retired.run_until_cancelled(called)).await;
    // What the server read for its answer cannot be seen from here.
    nested.iter().for_each(Nested::note_private);
    let result = match called.map(|called| called.unwrap_or_else(|| Err(changed()))) {
        Some(Ok(result)) => read_result(env, run, tool, result, nested.is_some()),
        _ if env.switch.is_addon_killed(addon) => Err(CallError::Killed),
        // A calling addon reads the failure of a nested call, and must not learn the home's path.
        Some(Err(error)) => {
            let reader = if nested.is_some() { &env.home } else { &run.reader };
            Err(CallError::Failed(alice_sandbox::Failure::new(error.code(), error.for_reader(reader))))
        }
        None => Err(CallError::Cancelled),
    };
    Report { result, usage, fault: None, denials: Vec::new(), log: String::new() }
}

fn read_result(
    env: &Env,
    run: &Run,
    tool: &Tool,
    mut result: Value,
    is_nested: bool,
) -> Result<ToolOutput, CallError> {
    let (size, limit) = (result.to_string().len() as u64, tool.entry.config.limits.output);
    if size > limit {
        return Err(CallError::OutputTooLarge { size, limit });
    }
    env.scrubber().scrub_json(&mut result);
    let mut output = tool_output(tool.entry.name(), &result);
    // A secret may have been inside a file's base64.
    output.text = env.scrub(&output.text);
    if result["isError"] != true {
        return Ok(output);
    }
    if !is_nested {
        *run.error_files.lock() = output.attachments;
    }
    Err(CallError::Failed(Failure::new("failed", output.text)))
}
