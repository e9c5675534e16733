//! The tools as MCP offers them, in the process that holds the home, however a request reached it.

use std::path::PathBuf;
use std::time::Duration;

use alice_agent::config::MCP;
use alice_agent::text::{head, sha256};
use alice_agent::{AgentError, CallRequest, CallState, Result, Tool};
use alice_store::{Approval, ChatId, Conversation, Outcome};
use axum::Json;
use axum::extract::Query;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ResourceContents, ToolAnnotations};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::calls::{MAX_NAME_BYTES, ToolCall};
use super::{Operator, Route};

pub const LIST: Route<Query<ListQuery>, Listing> = Route::get("/control/mcp/tools");
pub const CALL: Route<Json<ToolCall>, CallToolResult> = Route::post("/control/mcp/call");

pub const COLLECT: &str = "collect_outcome";
const DEFAULT_WAIT_SECONDS: u64 = 25;
/// Clients commonly give up on a call after 60 seconds.
pub const MAX_WAIT_SECONDS: u64 = 50;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct ListQuery {
    /// Wait for a list with another digest than this, or until the gateway closes.
    pub unlike: Option<String>,
}

pub async fn list(operator: Operator, query: ListQuery) -> Result<Listing> {
    Ok(ToolService::for_stdio(operator).list(query).await)
}

pub async fn call(operator: Operator, call: ToolCall) -> Result<CallToolResult> {
    operator.check_not_stopping()?;
    ToolService::for_stdio(operator).call(call).await
}

#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub digest: String,
    pub tools: Vec<model::Tool>,
}

impl Listing {
    fn of(catalog: &[Tool]) -> Self {
        let offered = catalog.iter().filter(|tool| tool.name != COLLECT && !tool.needs_turn());
        let tools: Vec<_> = offered.map(describe).chain([describe_collect()]).collect();
        Self { digest: sha256(json!(tools).to_string()), tools }
    }
}

/// Whether an event is of a kind that never changes the catalogue.
fn is_routine(kind: &str) -> bool {
    ["tool.", "message.", "approval."].iter().any(|routine| kind.starts_with(routine))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Collect {
    approval_id: String,
    wait_seconds: Option<u64>,
}

/// Serves one chat of the connector `mcp`.
pub struct ToolService {
    operator: Operator,
    chat: String,
}

impl ToolService {
    /// Over HTTP, a chat is named after its token.
    pub fn for_token(operator: Operator, name: &str) -> Self {
        Self { operator, chat: name.to_owned() }
    }

    /// Every `alice mcp` shares one chat. Its client runs on this machine, in a shell that we know nothing
    /// of, so its advice always names the home.
    pub fn for_stdio(operator: Operator) -> Self {
        Self { operator: operator.naming_home(), chat: "stdio".into() }
    }

    fn conversation(&self, workspace: Option<PathBuf>) -> Conversation {
        let owner = self.operator.agent.env.config().mcp_is_owner;
        Conversation { workspace, ..Conversation::new(ChatId::new(MCP, &self.chat), owner) }
    }

    pub async fn list(&self, ListQuery { unlike }: ListQuery) -> Listing {
        let agent = &self.operator.agent;
        let mut events = agent.env.store.follow_events();
        loop {
            let listing = Listing::of(&agent.catalog.tools(&self.conversation(None)).await);
            let may_have_changed = async {
                while events.recv().await.is_ok_and(|event| is_routine(&event.kind)) {
                    // Sleeping lets events pile up, so that not every call wakes this task.
                    if events.is_empty() {
                        sleep(POLL_INTERVAL / 2).await;
                    }
                }
            };
            if unlike.as_ref() != Some(&listing.digest)
                || self.operator.closing.run_until_cancelled(may_have_changed).await.is_none()
            {
                return listing;
            }
            // An event may be logged just before its change is made.
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Dropping the future cancels a call that runs, but not one that waits for an answer.
    pub async fn call(&self, call: ToolCall) -> Result<CallToolResult> {
        self.operator.check_not_killed()?;
        if call.tool == COLLECT {
            return self.collect(parse_arguments(call.arguments)?).await;
        }
        let request = CallRequest::direct(self.conversation(call.workspace), call.tool, call.arguments);
        let unless_finished = request.cancel.clone().drop_guard();
        let state = self.operator.agent.calls.call_tool(request).await;
        unless_finished.disarm();
        self.report(state)
    }

    async fn collect(&self, Collect { approval_id: id, wait_seconds }: Collect) -> Result<CallToolResult> {
        let agent = &self.operator.agent;
        let own = ChatId::new(MCP, &self.chat);
        let approval = agent.env.store.read(|db| db.approval(&id))?.filter(|approval| approval.origin == own);
        let unknown = || AgentError::NotFound("None of your calls has an approval with this id.".into());
        let call = approval.ok_or_else(unknown)?.call;
        let answered = async {
            loop {
                match agent.calls.await_call(&call).await? {
                    CallState::Waiting { approval } if approval.id == id => sleep(POLL_INTERVAL).await,
                    state => return Ok::<_, AgentError>(state),
                }
            }
        };
        let wait = Duration::from_secs(wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(MAX_WAIT_SECONDS));
        let closing = &self.operator.closing;
        closing.run_until_cancelled(timeout(wait, answered)).await.ok_or(AgentError::Stopping)?.ok();
        match timeout(POLL_INTERVAL, agent.calls.await_call(&call)).await {
            Ok(state) => self.report(state?),
            Err(_) => {
                let text = format!("It was approved, and is still running. Call {COLLECT} again.");
                Ok(unfinished("running", &id, text))
            }
        }
    }

    fn report(&self, state: CallState) -> Result<CallToolResult> {
        match state {
            CallState::Waiting { approval } => Ok(self.waiting(&approval)),
            CallState::Done { outcome } => self.done(outcome),
        }
    }

    fn waiting(&self, approval: &Approval) -> CallToolResult {
        let Approval { id, title, expires_at, .. } = approval;
        let [list, approve] =
            ["approvals", &format!("approve {id}")].map(|command| self.operator.reader.command(command));
        let text = format!(
            "Not done yet: \"{title}\" waits for the owner's approval until {expires_at:.0}. Tell the user. They can read it \
             with {list} and answer with {approve}, or in Alice's console. Do not \
             answer it yourself, and do not repeat the call: {COLLECT} with approvalId \"{id}\" gives its outcome."
        );
        unfinished("waiting", id, text)
    }

    fn done(&self, outcome: Outcome) -> Result<CallToolResult> {
        // Some clients show their model the structured part alone, so the text is in it too.
        let structured = outcome.data.map(|data| json!({"text": outcome.text, "data": data}));
        let mut content = vec![ContentBlock::text(outcome.text)];
        for file in outcome.images.into_iter().chain(outcome.attachments) {
            let data = BASE64.encode(self.operator.agent.media.read(MCP, &file.id)?);
            content.push(if file.media_type.starts_with("image/") {
                ContentBlock::image(data, file.media_type)
            } else {
                let uri = format!("alice://attachment/{}/{}", file.id, alice_store::file_name(&file.name));
                ContentBlock::resource(ResourceContents::blob(data, uri).with_mime_type(file.media_type))
            });
        }
        let mut result = CallToolResult::success(content);
        (result.is_error, result.structured_content) = (Some(outcome.error.is_some()), structured);
        Ok(result)
    }
}

fn unfinished(state: &str, approval: &str, text: String) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text.clone())]);
    result.structured_content = Some(json!({"state": state, "approvalId": approval, "text": text}));
    result
}

/// Reads the arguments of a tool that the server itself provides.
pub fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    // Only a message may be long. The parser's error would quote all of any other string.
    let mut others = arguments.as_object().into_iter().flatten().filter(|(name, _)| *name != "message");
    if let Some((name, _)) =
        others.find(|(_, value)| value.as_str().is_some_and(|text| text.len() > MAX_NAME_BYTES))
    {
        return Err(AgentError::Invalid(format!(
            "`{}` can have at most {MAX_NAME_BYTES} bytes.",
            head(name, 80)
        )));
    }
    serde_json::from_value(arguments)
        .map_err(|error| AgentError::Invalid(format!("The arguments are wrong: {error}.")))
}

/// A tool as MCP lists it. Strict clients refuse the whole list over one schema whose root is not
/// a plain object, so that is mended; the arguments are still checked against the original.
pub fn listed(
    name: &str,
    description: &str,
    schema: &Value,
    read_only: bool,
    open_world: bool,
) -> model::Tool {
    let mut schema: JsonObject = schema.as_object().cloned().unwrap_or_default();
    schema.insert("type".into(), "object".into());
    let properties = schema.entry("properties").or_insert_with(|| json!({}));
    for property in properties.as_object_mut().into_iter().flat_map(|properties| properties.values_mut()) {
        if !property.is_object() {
            *property = json!({});
        }
    }
    let hints = ToolAnnotations::new().read_only(read_only).destructive(!read_only).idempotent(read_only);
    model::Tool::new(name.to_owned(), description.to_owned(), schema)
        .with_annotations(hints.open_world(open_world))
}

fn describe(tool: &Tool) -> model::Tool {
    let spec = tool.spec();
    listed(&tool.name, &spec.description, &spec.input_schema, spec.read_only, tool.may_reach_outside())
}

fn describe_collect() -> model::Tool {
    let wait = format!("How long to wait for the answer; {DEFAULT_WAIT_SECONDS} unless given.");
    let schema = json!({
        "properties": {
            "approvalId": {"type": "string", "description": "The id that the waiting call returned."},
            "waitSeconds": {"type": "integer", "minimum": 0, "maximum": MAX_WAIT_SECONDS, "description": wait},
        },
        "required": ["approvalId"],
    });
    let description =
        "Get the outcome of a call that had to wait for the owner's approval. It cannot approve.";
    listed(COLLECT, description, &schema, true, false)
}
