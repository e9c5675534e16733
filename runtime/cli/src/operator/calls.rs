//! Tools and skills, and calls that no model makes.

use std::path::PathBuf;

use alice_agent::{AgentError, CallRequest, CallState, Result, Skill, TERMINAL, Tool, ToolView, TypedUrls};
use alice_store::{ChatId, Conversation};
use axum::Json;
use axum::extract::Path;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Done, Operator, Route};

pub const TOOLS: Route<(), Vec<ToolView>> = Route::get("/api/tools");
pub const SKILLS: Route<(), Vec<Skill>> = Route::get("/api/skills");
pub const CALL: Route<Json<ToolCall>, CallState> = Route::post("/api/calls");
pub const AWAIT_CALL: Route<Path<String>, CallState> = Route::get("/api/calls/{id}");
pub const FLUSH_RECORDINGS: Route<(), Done> = Route::post("/api/recordings/flush");

/// The limit on a name or an id in a request, which errors and the event log may quote.
pub const MAX_NAME_BYTES: usize = 1024;

#[derive(Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub arguments: Value,
    pub workspace: Option<PathBuf>,
}

fn conversation(workspace: Option<PathBuf>) -> Conversation {
    Conversation { workspace, ..Conversation::new(ChatId::new(TERMINAL, "call"), true) }
}

pub async fn tools(operator: Operator, (): ()) -> Result<Vec<ToolView>> {
    Ok(operator.agent.catalog.tools(&conversation(None)).await.iter().map(Tool::view).collect())
}

pub async fn skills(operator: Operator, (): ()) -> Result<Vec<Skill>> {
    operator.agent.skills.list(&conversation(None)).await
}

pub async fn call(operator: Operator, call: ToolCall) -> Result<CallState> {
    operator.check_not_stopping()?;
    if call.tool.len() > MAX_NAME_BYTES {
        return Err(AgentError::Invalid(format!("a tool's name can have at most {MAX_NAME_BYTES} bytes")));
    }
    let typed_urls = TypedUrls::in_arguments(&call.arguments);
    let request = CallRequest::direct(conversation(call.workspace), call.tool, call.arguments);
    Ok(operator
        .agent
        .calls
        .call_tool(CallRequest { reader: Some(operator.reader), typed_urls, ..request })
        .await)
}

/// Waits until the call has ended or needs an answer.
pub async fn await_call(operator: Operator, id: String) -> Result<CallState> {
    operator.agent.calls.await_call(&id).await
}

pub async fn flush_recordings(operator: Operator, (): ()) -> Result<Done> {
    operator.agent.recordings.flush().await;
    Ok(Done {})
}
