//! MCP Ask: another agent talks to Alice, in sessions that it names.

use std::collections::HashMap;
use std::time::Duration;

use alice_agent::config::MCP_ASK;
use alice_agent::text::head;
use alice_agent::{AgentError, Result};
use alice_documents::SessionLine;
use alice_model::Block;
use alice_store::{ChatId, RecordKind, TurnState};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{arguments, bearer, failure, implementation};
use crate::operator::Operator;
use crate::operator::chats::{self, ChatQuery};
use crate::operator::tool_service::{MAX_WAIT_SECONDS, listed, parse_arguments};

const DEFAULT_MESSAGES: usize = 50;
const MAX_MESSAGES: usize = 500;

#[derive(Clone)]
pub struct AskServer(pub Operator);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Question {
    message: String,
    session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HistoryArguments {
    session_id: String,
    limit: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    text: String,
    session_id: String,
    state: TurnState,
    /// What the caller should do about a turn that has not ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_id: Option<String>,
}

impl AskServer {
    async fn call(&self, sender: &str, tool: &str, arguments: Value) -> Result<CallToolResult> {
        match tool {
            "askWithSession" => self.ask(sender, parse_arguments(arguments)?).await,
            "listSessions" => self.sessions().await.map(CallToolResult::structured),
            "getSessionHistory" => {
                self.history(parse_arguments(arguments)?).await.map(CallToolResult::structured)
            }
            _ => Err(AgentError::NotFound(format!(
                "There is no tool `{}`. The tools are: askWithSession, listSessions, getSessionHistory.",
                head(tool, 80)
            ))),
        }
    }

    async fn ask(&self, sender: &str, Question { message, session_id }: Question) -> Result<CallToolResult> {
        let turn =
            chats::ask(&self.0, sender, &session_id, message, Duration::from_secs(MAX_WAIT_SECONDS)).await?;
        let state = turn.state;
        let approval_id = turn.approval_id.filter(|_| state == TurnState::Waiting);
        let later =
            "Do not ask again: the reply will be in getSessionHistory, once `finished` is true there.";
        let next = state.is_open().then(|| match &approval_id {
            Some(id) => {
                format!("The owner answers with `alice approve {id}`, or in Alice's console. {later}")
            }
            None => format!("She is still at work. {later}"),
        });
        let reply = json!(Reply { text: turn.text, session_id, state, next, approval_id });
        Ok(match state.is_open() || state == TurnState::Done {
            true => CallToolResult::structured(reply),
            false => CallToolResult::structured_error(reply),
        })
    }

    async fn sessions(&self) -> Result<Value> {
        let chats = chats::list(self.0.clone(), Some(MCP_ASK)).await?;
        let sessions = chats.iter().map(|chat| json!({"id": chat.id.chat, "updatedAt": chat.updated_at}));
        Ok(json!({"sessions": sessions.collect::<Value>()}))
    }

    async fn history(&self, HistoryArguments { session_id, limit }: HistoryArguments) -> Result<Value> {
        let (chat, limit) =
            (ChatId::new(MCP_ASK, &session_id), limit.unwrap_or(DEFAULT_MESSAGES).min(MAX_MESSAGES));
        // This is read first, so that a session which is finished never lacks its last reply.
        let finished = chats::open_turns(self.0.clone(), chat.clone()).await?.is_empty();
        let (mut messages, mut before, mut outcomes) = (Vec::new(), None, HashMap::new());
        loop {
            let page = chats::history(self.0.clone(), ChatQuery { before, ..chat.clone().into() }).await?;
            messages.extend(page.records.iter().rev().filter_map(|record| spoken(record, &mut outcomes)));
            before = page.before;
            if messages.len() >= limit || before.is_none() {
                break;
            }
        }
        messages.truncate(limit);
        messages.reverse();
        Ok(json!({"messages": messages, "finished": finished}))
    }
}

/// What was said in a record, without its tool calls, their results or the model's reasoning.
///
/// Records come latest first. What became of a turn's draft waits in `outcomes`, and then ends her answer.
fn spoken(record: &SessionLine, outcomes: &mut HashMap<Option<String>, String>) -> Option<Value> {
    if record.subtype.as_deref() == Some("draft") {
        let said = record.rest.get("said")?.as_str()?;
        outcomes.entry(record.turn.clone()).or_insert_with(|| format!("\n\n{said}"));
        return None;
    }
    let texts = chats::blocks(&record.message.content).filter_map(|block| match block {
        Block::Text { text } => Some(text),
        _ => None,
    });
    let texts: Vec<_> = texts.collect();
    let is_said = !texts.is_empty() && !matches!(record.kind, RecordKind::System | RecordKind::Unknown);
    is_said.then(|| {
        let outcome = (record.message.role == "assistant").then(|| outcomes.remove(&record.turn)).flatten();
        let text = texts.join("\n") + &outcome.unwrap_or_default();
        json!({"role": record.message.role, "text": text, "timestamp": record.timestamp})
    })
}

impl ServerHandler for AskServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(implementation("alice-ask"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let session = json!({"type": "string", "description": "A name of your choice. The same name continues a conversation."});
        let ask = json!({
            "properties": {"message": {"type": "string", "description": "What to say to Alice."}, "sessionId": session},
            "required": ["message", "sessionId"],
        });
        let limit = format!("How many of the latest messages; {DEFAULT_MESSAGES} unless given.");
        let recall = json!({
            "properties": {
                "sessionId": session,
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_MESSAGES, "description": limit},
            },
            "required": ["sessionId"],
        });
        Ok(ListToolsResult::with_all_items(vec![
            listed(
                "askWithSession",
                "Send Alice a message and get her reply. She may use her tools.",
                &ask,
                false,
                true,
            ),
            listed(
                "listSessions",
                "List the sessions of this server, the latest first.",
                &json!({}),
                true,
                false,
            ),
            listed(
                "getSessionHistory",
                "Read what was said in a session, oldest first.",
                &recall,
                true,
                false,
            ),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = arguments(request.arguments, &context.extensions);
        let called = self.call(bearer(&context.extensions)?.name(), &request.name, arguments).await;
        Ok(called.unwrap_or_else(failure).into())
    }
}
