//! An MCP server over streamable HTTP, in the 2025 era, that restarts and drops connections on request.
//!
//! Its tools `look` and `send` answer with their argument `result`, or else with their arguments.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, post};
use futures_util::stream;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Alice;
use super::http::serve;

/// What happens to the next `tools/call`.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// The server restarts just before it, and so does not know its session.
    Restart,
    /// The tool runs, and the connection breaks.
    Disconnect,
    /// The tool runs, and the stream of events ends with no answer.
    EmptyStream,
}

#[derive(Default)]
struct World {
    sessions: Vec<String>,
    handshakes: usize,
    mishaps: Vec<Mishap>,
    refuses_with_400: bool,
    calls: Vec<String>,
    tools: Option<Value>,
}

pub struct FakeMcp {
    pub origin: String,
    world: Arc<Mutex<World>>,
}

impl FakeMcp {
    /// It is at `/mcp/`. `/307`, `/301` and so on redirect there with that status.
    pub fn start() -> Self {
        let world = Arc::<Mutex<World>>::default();
        let mut router = Router::new().route("/mcp/", post(answer));
        for status in [301, 302, 307, 308] {
            let moved = (StatusCode::from_u16(status).unwrap(), [("location", "/mcp/")]);
            router = router.route(&format!("/{status}"), any(moved));
        }
        Self { origin: serve(router.with_state(world.clone())), world }
    }

    /// Lists these tools in place of the usual ones.
    pub fn list(&self, tools: Value) {
        self.world.lock().tools = Some(json!({"tools": tools}));
    }

    pub fn restart(&self) {
        self.world.lock().sessions.clear();
    }

    /// Answers an unknown session as the TypeScript SDK's examples do, and not with 404.
    pub fn refuse_with_400(&self) {
        self.world.lock().refuses_with_400 = true;
    }

    pub fn expect(&self, mishap: Mishap) {
        self.world.lock().mishaps.push(mishap);
    }

    /// The tools that have run since the last look.
    pub fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.world.lock().calls)
    }

    pub fn handshakes(&self) -> usize {
        self.world.lock().handshakes
    }
}

impl Alice {
    /// Adds the server at `url` as the addon `far`, and accepts its tools.
    pub fn add_mcp(&self, url: &str) {
        self.configure(&format!("[addons.far]\nmcp = {{ url = \"{url}\", read_only = [\"look\"] }}"));
        self.run(&["mcp", "accept", "far", "--yes"]).ok();
    }
}

fn tools() -> Value {
    let properties = json!({
        "count": {"type": "integer"},
        "urgent": {"type": "boolean"},
        "label": {"type": ["string", "integer"]},
        "rows": {"type": "array", "items": {"type": "object", "properties": {"price": {"type": "number"}}}},
    });
    let tool = |name| json!({"name": name, "inputSchema": {"type": "object", "properties": properties}});
    json!({"tools": [tool("look"), tool("send")]})
}

async fn answer(State(world): State<Arc<Mutex<World>>>, headers: HeaderMap, body: String) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if !header("accept")
        .is_some_and(|all| all.contains("application/json") && all.contains("text/event-stream"))
    {
        return StatusCode::NOT_ACCEPTABLE.into_response();
    }
    let (mut world, request) = (world.lock(), serde_json::from_str::<Value>(&body).unwrap());
    let reply = |result: Value| axum::Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
    if method == "initialize" {
        world.handshakes += 1;
        let session = format!("session-{}", world.handshakes);
        world.sessions.push(session.clone());
        let info = json!({"name": "far", "version": "1"});
        let result =
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info});
        return ([("mcp-session-id", session)], reply(result)).into_response();
    }
    let mishap = if method == "tools/call" { world.mishaps.pop() } else { None };
    if matches!(mishap, Some(Mishap::Restart)) {
        world.sessions.clear();
    }
    match (header("mcp-session-id"), method) {
        (None, _) => (StatusCode::BAD_REQUEST, "Missing session ID").into_response(),
        (Some(id), _) if !world.sessions.iter().any(|known| known == id) => {
            let error = json!({"code": -32000, "message": "Bad Request: No valid session ID provided"});
            let refusal =
                (StatusCode::BAD_REQUEST, axum::Json(json!({"jsonrpc": "2.0", "id": null, "error": error})));
            if world.refuses_with_400 {
                refusal.into_response()
            } else {
                StatusCode::NOT_FOUND.into_response()
            }
        }
        (_, "tools/list") => reply(world.tools.clone().unwrap_or_else(tools)).into_response(),
        (_, "tools/call") => {
            world.calls.push(params["name"].as_str().unwrap().to_owned());
            let echo = json!({"content": [{"type": "text", "text": params["arguments"].to_string()}]});
            match mishap {
                Some(Mishap::Disconnect) => {
                    let broken = stream::iter([Err::<String, _>(std::io::Error::other("gone"))]);
                    ([("content-type", "application/json")], Body::from_stream(broken)).into_response()
                }
                Some(Mishap::EmptyStream) => {
                    ([("content-type", "text/event-stream")], ": \n\n").into_response()
                }
                _ => reply(params["arguments"].get("result").cloned().unwrap_or(echo)).into_response(),
            }
        }
        _ => StatusCode::ACCEPTED.into_response(),
    }
}
