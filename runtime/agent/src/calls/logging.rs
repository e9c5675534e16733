//! What the event log and a result say about a call.

use alice_documents::{CallReport, ToolOutput};
use alice_sandbox::{Denial, Report};
use alice_store::Call;
use serde_json::Value;

use crate::addons::Tool;
use crate::env::{CallEvent, Env, LogEvent};
use crate::error::AgentError;
use crate::text::{head, visible_line};

/// Logs a run of `tool` within `call`, and returns the facts that its session record shows.
pub(super) fn call(
    env: &Env,
    call: &Call,
    tool: &Tool,
    arguments: &Value,
    report: &Report<ToolOutput>,
    effects: Vec<String>,
) -> CallReport {
    let facts = CallReport {
        addon: tool.entry.name().to_owned(),
        digest: tool.digest().to_owned(),
        fuel: report.usage.fuel,
        peak_memory: report.usage.peak_memory,
        elapsed_ms: report.usage.elapsed.as_micros() as f64 / 1000.0,
        denials: report.denials.iter().map(Denial::to_string).collect(),
    };
    let error = match &report.result {
        Ok(output) => output.is_error.then(|| ("failed", output.text.clone())),
        Err(error) => Some((error.code(), error.to_string())),
    };
    env.log(LogEvent::ToolCall(Box::new(CallEvent {
        call: call.id.clone(),
        tool: tool.name.clone(),
        chat: call.conversation.id.clone(),
        turn: call.turn.clone(),
        arguments: head(&arguments.to_string(), 1024).to_owned(),
        error: error.as_ref().map(|(code, _)| (*code).to_owned()),
        cause: error.map(|(_, cause)| head(&cause, 1024).to_owned()),
        effects,
        log: head(&report.log, 2048).to_owned(),
        facts: facts.clone(),
    })));
    denials(env, tool.entry.name(), &report.denials);
    facts
}

/// Logs that the effects with these titles will not happen, and passes the cause on.
pub(super) fn refusal(env: &Env, call: &Call, effects: Vec<String>, error: AgentError) -> AgentError {
    let (addon, call, cause) = (call.addon.clone(), call.id.clone(), error.to_string());
    env.log(LogEvent::EffectRefused { addon, call, effects, cause });
    error
}

pub fn denials(env: &Env, addon: &str, denials: &[Denial]) {
    for denial in denials {
        tracing::warn!(addon, "{}", env.scrub(&visible_line(&denial.to_string())));
        let Denial { capability, action, remedy } = denial.clone();
        env.log(LogEvent::CapabilityDenied { addon: addon.into(), capability, action, remedy });
    }
}

/// Adds what was denied to a result, because WASI's error codes carry no text.
pub fn with_denials(text: &str, denials: &[Denial]) -> String {
    let unsaid = denials.iter().filter(|denial| !text.contains(&denial.remedy));
    unsaid.fold(text.to_owned(), |text, denial| format!("{text}\n{denial}"))
}
