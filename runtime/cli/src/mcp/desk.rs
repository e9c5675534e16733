//! What the main server does in the process that holds the home, however a request reached it.

use std::path::PathBuf;
use std::time::Duration;

use alice_agent::config::MCP;
use alice_agent::text::sha256;
use alice_agent::{AgentError, CallRequest, CallState, Result, Tool};
use alice_store::{Approval, ChatId, Conversation, Outcome};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ResourceContents, ToolAnnotations};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::parse;
use crate::gateway::Gateway;

const COLLECT: &str = "collect_outcome";
/// Clients commonly give up on a call after 60 seconds.
const USUAL_WAIT: u64 = 25;
const LONGEST_WAIT: u64 = 50;
const POLL: Duration = Duration::from_millis(100);
/// The chat of every `alice mcp`. Over HTTP, a chat is named after its token.
pub const STDIO: &str = "stdio";

/// Serves one caller.
pub struct Desk<'a> {
    pub gateway: &'a Gateway,
    pub chat: &'a str,
}

#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub digest: String,
    pub tools: Vec<model::Tool>,
}

impl Listing {
    fn of(catalog: &[Tool]) -> Self {
        let offered = catalog.iter().filter(|tool| tool.name != COLLECT);
        let tools: Vec<_> = offered.map(describe).chain([describe_collect()]).collect();
        Self { digest: sha256(json!(tools).to_string()), tools }
    }
}

/// Whether an event is of a kind that never changes the catalogue.
fn is_routine(kind: &str) -> bool {
    ["tool.", "message.", "approval."].iter().any(|routine| kind.starts_with(routine))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub tool: String,
    pub arguments: Value,
    pub workspace: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Collect {
    approval_id: String,
    wait_seconds: Option<u64>,
}

impl Desk<'_> {
    fn conversation(&self, workspace: Option<PathBuf>) -> Conversation {
        let owner = self.gateway.agent.config().mcp_is_owner;
        Conversation { workspace, ..Conversation::new(ChatId::new(MCP, self.chat), owner) }
    }

    /// With `unlike`, it waits for a list with another digest, or until the gateway closes.
    pub async fn list(&self, unlike: Option<&str>) -> Listing {
        let agent = &self.gateway.agent;
        let mut events = agent.store().follow_events();
        loop {
            let listing = Listing::of(&agent.tools(&self.conversation(None)).await);
            let may_have_changed = async {
                while events.recv().await.is_ok_and(|event| is_routine(&event.kind)) {
                    // Otherwise each call would wake this task.
                    if events.is_empty() {
                        sleep(POLL / 2).await;
                    }
                }
            };
            if unlike != Some(listing.digest.as_str())
                || self.gateway.closing.run_until_cancelled(may_have_changed).await.is_none()
            {
                return listing;
            }
            // An event may be logged just before its change is made.
            sleep(POLL).await;
        }
    }

    /// Dropping the future cancels a call that runs, but not one that waits for an answer.
    pub async fn call(&self, order: Order) -> Result<CallToolResult> {
        let agent = &self.gateway.agent;
        agent.check_not_stopping()?;
        if agent.is_killed() {
            return Err(AgentError::Killed);
        }
        if order.tool == COLLECT {
            return self.collect(parse(order.arguments)?).await;
        }
        let request = CallRequest::direct(self.conversation(order.workspace), order.tool, order.arguments);
        let unless_finished = request.cancel.clone().drop_guard();
        let state = agent.call_tool(request).await;
        unless_finished.disarm();
        self.report(state)
    }

    async fn collect(&self, Collect { approval_id: id, wait_seconds }: Collect) -> Result<CallToolResult> {
        let agent = &self.gateway.agent;
        let own = ChatId::new(MCP, self.chat);
        let approval = agent.store().read(|db| db.approval(&id))?.filter(|approval| approval.origin == own);
        let unknown = || AgentError::NotFound("None of your calls has an approval with this id.".into());
        let call = approval.ok_or_else(unknown)?.call;
        let answered = async {
            loop {
                match agent.await_call(&call).await? {
                    CallState::Waiting { approval } if approval.id == id => sleep(POLL).await,
                    state => return Ok::<_, AgentError>(state),
                }
            }
        };
        let wait = Duration::from_secs(wait_seconds.unwrap_or(USUAL_WAIT).min(LONGEST_WAIT));
        let closing = &self.gateway.closing;
        closing.run_until_cancelled(timeout(wait, answered)).await.ok_or(AgentError::Stopping)?.ok();
        match timeout(POLL, agent.await_call(&call)).await {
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
        // Only a client on this machine is told where the home is.
        let flag =
            if self.chat == STDIO { crate::home::flag(self.gateway.agent.home()) } else { String::new() };
        let text = format!(
            "Not done yet: \"{title}\" waits for the owner's approval until {expires_at:.0}. Tell the user. They can read it \
             with `alice approvals{flag}` and answer with `alice approve {id}{flag}`, or in Alice's console. Do not \
             answer it yourself, and do not repeat the call: {COLLECT} with approvalId \"{id}\" gives its outcome."
        );
        unfinished("waiting", id, text)
    }

    fn done(&self, outcome: Outcome) -> Result<CallToolResult> {
        // Some clients show their model the structured part alone, so the text is in it too.
        let structured = outcome.data.map(|data| json!({"text": outcome.text, "data": data}));
        let mut content = vec![ContentBlock::text(outcome.text)];
        for file in outcome.attachments {
            let data = BASE64.encode(self.gateway.agent.media(MCP, &file.id)?.1);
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
    let wait = format!("How long to wait for the answer; {USUAL_WAIT} unless given.");
    let schema = json!({
        "properties": {
            "approvalId": {"type": "string", "description": "The id that the waiting call returned."},
            "waitSeconds": {"type": "integer", "minimum": 0, "maximum": LONGEST_WAIT, "description": wait},
        },
        "required": ["approvalId"],
    });
    let description =
        "Get the outcome of a call that had to wait for the owner's approval. It cannot approve.";
    listed(COLLECT, description, &schema, true, false)
}
