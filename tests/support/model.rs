//! A strict fake model server that speaks the OpenAI and Anthropic wire formats on loopback.
#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::{collections::VecDeque, convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    http::HeaderMap,
    response::Response,
    routing::post,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    OpenAi,
    Anthropic,
}

/// A request that the server accepted.
#[derive(Clone, Debug)]
pub struct Seen {
    pub wire: Wire,
    pub headers: HeaderMap,
    pub body: Value,
    pub system: String,
    pub tools: Vec<String>,
    pub last_user_text: String,
    /// The results that follow the last assistant message.
    pub tool_results: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    reasoning: Option<String>,
    chunks: Vec<String>,
    /// Each call's name and argument text.
    calls: Vec<(String, String)>,
    ending: Ending,
    delay: Duration,
    retry_after: Option<u64>,
    like_gemini: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Ending {
    #[default]
    Finished,
    Truncated,
    Cut,
    Hang,
    Error(String),
    Status(u16, String),
}

/// What reasoning and Gemini's calls are signed with.
pub const SIGNATURE: &str = "c2lnbmVk";

impl Reply {
    pub fn text(text: &str) -> Self {
        Self { chunks: fragments(text), ..Self::default() }
    }

    pub fn chunks(chunks: Vec<&str>) -> Self {
        Self { chunks: chunks.into_iter().map(String::from).collect(), ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls(vec![(name, arguments)])
    }

    pub fn calls(calls: Vec<(&str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.into(), arguments.to_string()));
        Self { calls: calls.collect(), ..Self::default() }
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        Self { calls: vec![(name.into(), arguments.into())], ..Self::default() }
    }

    pub fn status(code: u16, message: &str) -> Self {
        Self { ending: Ending::Status(code, message.into()), ..Self::default() }
    }

    pub fn hang() -> Self {
        Self::hang_after("")
    }

    pub fn hang_after(text: &str) -> Self {
        Self { ending: Ending::Hang, ..Self::text(text) }
    }

    /// The stream ends with no finish reason.
    pub fn cut_after(text: &str) -> Self {
        Self { ending: Ending::Cut, ..Self::text(text) }
    }

    /// An error event under HTTP 200.
    pub fn error_after(text: &str, message: &str) -> Self {
        Self { ending: Ending::Error(message.into()), ..Self::text(text) }
    }

    pub fn reasoning_only(reasoning: &str) -> Self {
        Self::default().with_reasoning(reasoning)
    }

    pub fn with_reasoning(self, reasoning: &str) -> Self {
        Self { reasoning: Some(reasoning.into()), ..self }
    }

    pub fn with_text(self, text: &str) -> Self {
        Self { chunks: fragments(text), ..self }
    }

    /// Ends at the limit on output tokens.
    pub fn truncated(self) -> Self {
        Self { ending: Ending::Truncated, ..self }
    }

    pub fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// Calls arrive whole, signed and with no index, and the finish reason is `stop`.
    pub fn like_gemini(self) -> Self {
        Self { like_gemini: true, ..self }
    }

    fn output_tokens(&self) -> usize {
        self.chunks.len() + self.calls.len()
    }
}

type Responder = Arc<dyn Fn(&Seen) -> Reply + Send + Sync>;

#[derive(Default)]
struct Script {
    queue: VecDeque<Reply>,
    responder: Option<Responder>,
    key: Option<String>,
    context_limit: Option<usize>,
    requests: Vec<Seen>,
    refusals: Vec<String>,
    /// Each reply in flight holds a clone.
    streams: Arc<()>,
}

type Shared = Arc<Mutex<Script>>;

pub struct FakeModel {
    address: SocketAddr,
    script: Shared,
    _stop_on_drop: oneshot::Sender<()>,
}

impl FakeModel {
    /// Until told otherwise it answers `echo: <last user text>`, or `result: <tool results>`.
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let script = Shared::default();
        let route = |wire| post(move |State(script), headers, body| answer(wire, script, headers, body));
        let app = Router::new()
            .route("/v1/chat/completions", route(Wire::OpenAi))
            .route("/v1/messages", route(Wire::Anthropic))
            .layer(DefaultBodyLimit::disable())
            .with_state(script.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                let listener = axum::serve::ListenerExt::tap_io(listener, |tcp| drop(tcp.set_nodelay(true)));
                tokio::spawn(axum::serve(listener, app).into_future());
                stopped.await.ok();
            });
        });
        Self { address, script, _stop_on_drop: stop }
    }

    pub fn base_url(&self, wire: Wire) -> String {
        format!("http://{}{}", self.address, if wire == Wire::OpenAi { "/v1" } else { "" })
    }

    /// Queued replies go before the responder's.
    pub fn push(&self, reply: Reply) {
        self.script.lock().queue.push_back(reply);
    }

    pub fn respond_with(&self, responder: impl Fn(&Seen) -> Reply + Send + Sync + 'static) {
        self.script.lock().responder = Some(Arc::new(responder));
    }

    pub fn require_key(&self, key: &str) {
        self.script.lock().key = Some(key.into());
    }

    /// A token is four bytes of the request body.
    pub fn limit_context(&self, tokens: usize) {
        self.script.lock().context_limit = Some(tokens);
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.script.lock().requests.clone()
    }

    /// For a long run, which would otherwise fill the memory. Call ids then start again.
    pub fn forget_requests(&self) {
        self.script.lock().requests.clear();
    }

    /// Why each request that is not in `requests` was refused.
    pub fn refusals(&self) -> Vec<String> {
        self.script.lock().refusals.clone()
    }

    pub fn open_streams(&self) -> usize {
        Arc::strong_count(&self.script.lock().streams) - 1
    }
}

async fn answer(wire: Wire, script: Shared, headers: HeaderMap, body: Bytes) -> Response {
    let tokens = body.len() / 4;
    let admitted = admit(wire, &script.lock(), headers, &body);
    let seen = match admitted {
        Ok(seen) => seen,
        Err((code, reason)) => {
            script.lock().refusals.push(reason.clone());
            return failure(code, &reason, None);
        }
    };
    let (queued, responder, open, serial) = {
        let mut script = script.lock();
        script.requests.push(seen.clone());
        (script.queue.pop_front(), script.responder.clone(), script.streams.clone(), script.requests.len())
    };
    let reply = queued.unwrap_or_else(|| match responder {
        Some(responder) => responder(&seen),
        None if seen.tool_results.is_empty() => Reply::text(&format!("echo: {}", seen.last_user_text)),
        None => Reply::text(&format!("result: {}", seen.tool_results.join("\n"))),
    });
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    if let Ending::Status(code, message) = &reply.ending {
        return failure(*code, message, reply.retry_after);
    }
    let events = match wire {
        Wire::OpenAi => openai_events(&reply, serial, tokens),
        Wire::Anthropic => anthropic_events(&reply, serial, tokens),
    };
    let silence = stream::pending().take(usize::from(reply.ending == Ending::Hang));
    let events = stream::iter(events).chain(silence).map(move |event| {
        let _held = &open;
        Ok::<String, Infallible>(event)
    });
    Response::builder().header("content-type", "text/event-stream").body(Body::from_stream(events)).unwrap()
}

fn failure(code: u16, message: &str, retry_after: Option<u64>) -> Response {
    let mut response = Response::builder().status(code).header("content-type", "application/json");
    if let Some(seconds) = retry_after {
        response = response.header("retry-after", seconds);
    }
    response.body(json!({"type": "error", "error": {"message": message}}).to_string().into()).unwrap()
}

fn admit(wire: Wire, script: &Script, headers: HeaderMap, body: &[u8]) -> Result<Seen, (u16, String)> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let key = header("x-api-key").or(header("authorization").and_then(|value| value.strip_prefix("Bearer ")));
    if script.key.is_some() && script.key.as_deref() != key {
        return Err((401, format!("Incorrect API key provided: {}", key.unwrap_or_default())));
    }
    let tokens = body.len() / 4;
    if let Some(limit) = script.context_limit.filter(|limit| tokens > *limit) {
        let reason = match wire {
            Wire::OpenAi => format!("This model's maximum context length is {limit} tokens, not {tokens}"),
            Wire::Anthropic => format!("prompt is too long: {tokens} tokens > {limit} maximum"),
        };
        return Err((400, reason));
    }
    let body = serde_json::from_slice(body).map_err(|error| (400, error.to_string()))?;
    read_request(wire, headers, body).map_err(|reason| (400, reason))
}

fn read_request(wire: Wire, headers: HeaderMap, body: Value) -> Result<Seen, String> {
    require(body["stream"] == true && body["model"].is_string(), "stream and model are required")?;
    require(wire == Wire::OpenAi || body["max_tokens"].is_u64(), "max_tokens is required")?;
    let tools = read_tools(wire, &body)?;
    let mut system = text_of(&body["system"]);
    let (mut last_user_text, mut tool_results) = (String::new(), Vec::new());
    let mut unanswered: Vec<&Value> = Vec::new();
    for message in list(&body["messages"]) {
        let content = &message["content"];
        let blocks = |kind: &'static str| list(content).iter().filter(move |block| block["type"] == kind);
        let results: Vec<_> = if message["role"] == "tool" {
            vec![(&message["tool_call_id"], content)]
        } else {
            let leading = list(content).iter().take_while(|block| block["type"] == "tool_result");
            require(leading.count() == blocks("tool_result").count(), "tool results must come first")?;
            blocks("tool_result").map(|block| (&block["tool_use_id"], &block["content"])).collect()
        };
        for (id, result) in results {
            require(unanswered.contains(&id), &format!("the result {id} answers no call"))?;
            unanswered.retain(|open| *open != id);
            tool_results.push(text_of(result));
        }
        if message["role"] == "tool" {
            continue;
        }
        require(unanswered.is_empty(), &format!("the calls {unanswered:?} have no result"))?;
        let text = text_of(content);
        let calls = list(&message["tool_calls"]).iter().chain(blocks("tool_use"));
        for call in calls {
            require(!unanswered.contains(&&call["id"]), "call ids must be unique")?;
            require(wire == Wire::OpenAi || call["input"].is_object(), "a call's input must be an object")?;
            check_name(call.get("name").unwrap_or(&call["function"]["name"]))?;
            unanswered.push(&call["id"]);
        }
        let empty = text.trim().is_empty() && list(content).is_empty() && unanswered.is_empty();
        let blank_block = blocks("text").any(|block| text_of(&block["text"]).trim().is_empty());
        require(!empty && !blank_block, "content must not be empty")?;
        require(blocks("thinking").all(|block| block["signature"] == SIGNATURE), "bad thinking signature")?;
        match message["role"].as_str() {
            Some("system") => system.push_str(&text),
            Some("assistant") => tool_results.clear(),
            Some("user") if !text.is_empty() => last_user_text = text,
            role => require(role == Some("user"), "unknown role")?,
        }
    }
    require(unanswered.is_empty(), &format!("the calls {unanswered:?} have no result"))?;
    let last = list(&body["messages"]).last().map(|message| message["role"].as_str());
    require(matches!(last, Some(Some("user" | "tool"))), "the last message must be the user's")?;
    Ok(Seen { wire, headers, body, system, tools, last_user_text, tool_results })
}

fn read_tools(wire: Wire, body: &Value) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for tool in list(&body["tools"]) {
        let (name, schema) = match wire {
            Wire::OpenAi => (check_name(&tool["function"]["name"])?, &tool["function"]["parameters"]),
            Wire::Anthropic => (check_name(&tool["name"])?, &tool["input_schema"]),
        };
        let plain = ["oneOf", "anyOf", "allOf", "enum", "not"].iter().all(|key| schema.get(key).is_none());
        let object = schema["type"] == "object" && schema["properties"].is_object();
        require(plain && object, &format!("the schema of {name} must be a plain object with properties"))?;
        require(!names.contains(&name), "tool names must be unique")?;
        names.push(name);
    }
    Ok(names)
}

fn check_name(name: &Value) -> Result<String, String> {
    let name = text_of(name);
    let legal = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(legal, &format!("bad tool name {name:?}")).map(|()| name)
}

fn require(holds: bool, reason: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(reason.into()) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(content: &Value) -> String {
    let parts = list(content).iter().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

/// Small pieces, though never so many that a long reply is slow.
fn fragments(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks((characters.len() / 40).max(5)).map(String::from_iter).collect()
}

fn openai_events(reply: &Reply, serial: usize, input_tokens: usize) -> Vec<String> {
    let choice = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        json!({"object": "chat.completion.chunk", "choices": [choice]})
    };
    let mut deltas = vec![json!({"role": "assistant"})];
    if let Some(text) = &reply.reasoning {
        let details = json!([{"type": "reasoning.encrypted", "data": SIGNATURE}]);
        deltas.push(json!({"reasoning": text, "reasoning_details": details}));
    }
    deltas.extend(reply.chunks.iter().map(|text| json!({"content": text})));
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let mut call = json!({"id": format!("call_{serial}_{index}"), "type": "function"});
        if reply.like_gemini {
            call["function"] = json!({"name": name, "arguments": arguments});
            call["extra_content"] = json!({"google": {"thought_signature": SIGNATURE}});
            deltas.push(json!({"tool_calls": [call]}));
            continue;
        }
        call["index"] = json!(index);
        call["function"] = json!({"name": name, "arguments": ""});
        deltas.push(json!({"tool_calls": [call]}));
        for part in fragments(arguments) {
            deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": part}}]}));
        }
    }
    let mut events: Vec<Value> = deltas.into_iter().map(|delta| choice(delta, None)).collect();
    let finish = match &reply.ending {
        Ending::Finished if reply.calls.is_empty() || reply.like_gemini => Some("stop"),
        Ending::Finished => Some("tool_calls"),
        Ending::Truncated => Some("length"),
        _ => None,
    };
    if let Ending::Error(message) = &reply.ending {
        events.push(json!({"error": {"code": 502, "message": message}}));
    }
    if finish.is_some() {
        let usage = json!({"prompt_tokens": input_tokens, "completion_tokens": reply.output_tokens()});
        events.push(choice(json!({}), finish));
        events.push(json!({"object": "chat.completion.chunk", "choices": [], "usage": usage}));
    }
    let data = events.iter().map(|event| format!("data: {event}\n\n"));
    [": keep-alive\n\n".into()]
        .into_iter()
        .chain(data)
        .chain(finish.map(|_| "data: [DONE]\n\n".into()))
        .collect()
}

fn anthropic_events(reply: &Reply, serial: usize, input_tokens: usize) -> Vec<String> {
    let mut blocks = Vec::new();
    if let Some(text) = &reply.reasoning {
        let deltas = vec![
            json!({"type": "thinking_delta", "thinking": text}),
            json!({"type": "signature_delta", "signature": SIGNATURE}),
        ];
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !reply.chunks.is_empty() {
        let deltas = reply.chunks.iter().map(|text| json!({"type": "text_delta", "text": text}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let id = format!("toolu_{serial}_{index}");
        let parts = fragments(arguments).into_iter();
        let deltas = parts.map(|part| json!({"type": "input_json_delta", "partial_json": part}));
        blocks.push((json!({"type": "tool_use", "id": id, "name": name, "input": {}}), deltas.collect()));
    }
    // Half of the prompt counts as cached, which this format reports apart from the rest.
    let cached = input_tokens / 2;
    let usage =
        json!({"input_tokens": input_tokens - cached, "cache_read_input_tokens": cached, "output_tokens": 0});
    let message = json!({"id": format!("msg_{serial}"), "type": "message", "role": "assistant",
        "model": "fake", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let finish = match &reply.ending {
        Ending::Finished if reply.calls.is_empty() => Some("end_turn"),
        Ending::Finished => Some("tool_use"),
        Ending::Truncated => Some("max_tokens"),
        _ => None,
    };
    if let Ending::Error(message) = &reply.ending {
        events.push(json!({"type": "error", "error": {"type": "overloaded_error", "message": message}}));
    }
    if finish.is_some() {
        let usage = json!({"output_tokens": reply.output_tokens()});
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": finish}, "usage": usage}));
        events.push(json!({"type": "message_stop"}));
    }
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]))).collect()
}
