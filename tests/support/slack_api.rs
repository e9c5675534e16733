//! The fake Slack's Web API and files. Besides what Slack refuses, it refuses a message that could get a
//! preview or that pings someone.

use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::service::Fault;
use super::slack::{APP_TOKEN, BOT, BOT_ID, BOT_TOKEN, Shared, USER_TOKEN, World, with};
use super::slack_blocks;

/// A refusal is its `error`.
type Answer = Result<Value, &'static str>;

/// Slack may return fewer messages than were asked for.
const MAX_PAGE: usize = 100;
const MAX_EDITS_PER_MINUTE: usize = 50;
/// These say that the request was wrong, and not that the workspace has changed.
const MISTAKES: [&str; 8] = [
    "could_ping",
    "could_unfurl",
    "invalid_arguments",
    "invalid_blocks",
    "msg_too_long",
    "no_text",
    "not_authed",
    "unknown_method",
];

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
}

/// Only methods that write take JSON. Any other ignores such a body.
fn arguments(method: &str, headers: &HeaderMap, query: &str, body: &[u8]) -> Value {
    let is_json =
        headers.get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    if is_json && (method.starts_with("chat.") || method == "files.completeUploadExternal") {
        return serde_json::from_slice(body).unwrap_or(json!({}));
    }
    let form = if is_json { &[] } else { body };
    let field = |(name, text): (String, String)| {
        let value = match name.as_str() {
            "blocks" | "files" | "length" | "limit" => serde_json::from_str(&text).unwrap_or_default(),
            "link_names" | "unfurl_links" | "unfurl_media" => json!(text == "1" || text == "true"),
            _ => json!(text),
        };
        (name, value)
    };
    let fields =
        [query.as_bytes(), form].into_iter().flat_map(|text| url::form_urlencoded::parse(text).into_owned());
    Value::Object(fields.map(field).collect())
}

fn rate_limited(seconds: f64) -> Response {
    let body = Json(json!({"ok": false, "error": "ratelimited"}));
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.ceil().to_string())], body).into_response()
}

pub(super) async fn call(
    State(world): State<Shared>,
    Path(method): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let arguments = arguments(&method, &headers, &query.unwrap_or_default(), &body);
    let token = bearer(&headers).or(arguments["token"].as_str());
    let response = respond(&mut world.lock(), &method, token, &arguments);
    match response {
        Some(response) => response,
        None => std::future::pending().await,
    }
}

/// `None` if the request is never answered.
fn respond(world: &mut World, method: &str, token: Option<&str>, arguments: &Value) -> Option<Response> {
    world.calls.push((method.into(), arguments.clone()));
    let now = Instant::now();
    if method == "chat.update" {
        world.edited_at.retain(|at| at.elapsed() < Duration::from_secs(60));
        world.edited_at.push(now);
    }
    if world.limited_until.get(method).is_some_and(|until| now < *until)
        || method == "chat.update" && world.edited_at.len() > MAX_EDITS_PER_MINUTE
    {
        world.mistakes.push(format!("{method} went past its rate limit"));
        return Some(rate_limited(1.0));
    }
    let fault = world.faults.next(method);
    match fault {
        Fault::None | Fault::LoseAnswer => {}
        Fault::Hang => return None,
        Fault::Refuse(status, error) => {
            let status = StatusCode::from_u16(status).unwrap();
            return Some((status, Json(json!({"ok": false, "error": error}))).into_response());
        }
        Fault::RateLimit(seconds) => {
            world.limited_until.insert(method.into(), now + Duration::from_secs_f64(seconds));
            return Some(rate_limited(seconds));
        }
    }
    let scopes = world.scopes.join(",");
    let body = match authorise(world, method, token, arguments)
        .and_then(|()| run(world, method, token, arguments))
    {
        Ok(answer) => with(json!({"ok": true}), answer),
        Err(error @ "missing_scope") => {
            json!({"ok": false, "error": error, "needed": scope_of(method, arguments), "provided": scopes})
        }
        Err(error) => {
            world.mistakes.extend(MISTAKES.contains(&error).then(|| format!("{method}: {error}")));
            json!({"ok": false, "error": error})
        }
    };
    let header = (!world.is_terse).then_some([("x-oauth-scopes", scopes)]);
    (fault != Fault::LoseAnswer).then(|| (header, Json(body)).into_response())
}

fn scope_of(method: &str, arguments: &Value) -> Option<&'static str> {
    let is_direct = arguments["channel"].as_str().is_some_and(|channel| channel.starts_with('D'));
    Some(match method {
        "conversations.history" | "conversations.replies" if is_direct => "im:history",
        "conversations.history" | "conversations.replies" => "channels:history",
        "conversations.info" => "channels:read",
        "files.info" => "files:read",
        "users.conversations" => "im:read",
        "users.info" => "users:read",
        _ if method.starts_with("files.") => "files:write",
        _ if method.starts_with("chat.") => "chat:write",
        _ => return None,
    })
}

fn authorise(
    world: &World,
    method: &str,
    token: Option<&str>,
    arguments: &Value,
) -> Result<(), &'static str> {
    let is_granted = |scope| world.scopes.iter().any(|granted| granted == scope);
    match (token.ok_or("not_authed")?, method) {
        (APP_TOKEN, "apps.connections.open" | "auth.test") | (USER_TOKEN, "auth.test") => Ok(()),
        (APP_TOKEN, _) | (BOT_TOKEN, "apps.connections.open") => Err("not_allowed_token_type"),
        (BOT_TOKEN, _) if world.is_revoked => Err("token_revoked"),
        (BOT_TOKEN, _) if scope_of(method, arguments).is_none_or(is_granted) => Ok(()),
        (BOT_TOKEN, _) => Err("missing_scope"),
        _ => Err("invalid_auth"),
    }
}

fn run(world: &mut World, method: &str, token: Option<&str>, arguments: &Value) -> Answer {
    let text =
        |name: &str| arguments[name].as_str().filter(|text| !text.is_empty()).ok_or("invalid_arguments");
    let known = |channel: &str| world.channels.contains_key(channel).then(|| channel.to_owned());
    let channel = text("channel").or(text("channel_id")).and_then(|id| known(id).ok_or("channel_not_found"));
    match method {
        "auth.test" if token == Some(APP_TOKEN) => Ok(json!({"app_name": "Alice", "app_id": "A1"})),
        "auth.test" if token == Some(USER_TOKEN) || world.is_terse => Ok(json!({"user_id": BOT})),
        "auth.test" => Ok(json!({"team_id": "T1", "user": "alice", "user_id": BOT, "bot_id": BOT_ID})),
        "apps.connections.open" => {
            let ticket = world.sockets.new_ticket();
            Ok(json!({"url": format!("ws://{}/link/?ticket={ticket}&app_id=A1", world.address)}))
        }
        "chat.postMessage" => {
            let channel = channel?;
            check_message(arguments, 40_000)?;
            let message = post(world, &channel, arguments, content(arguments));
            Ok(json!({"channel": channel, "ts": message["ts"], "message": message}))
        }
        "chat.postEphemeral" => {
            channel.and(text("user")).and(check_message(arguments, 40_000))?;
            Ok(json!({"message_ts": world.next_ts()}))
        }
        "chat.update" => {
            let (channel, ts) = (channel?, text("ts")?);
            let (_, edits) = own(world, &channel, ts, "cant_update_message")?;
            check_message(arguments, 4000)?;
            world.requests.insert(ts.into(), (arguments.clone(), edits + 1));
            let edited = json!({"edited": {"user": BOT, "ts": world.next_ts()}});
            world.change(&channel, &json!(ts), with(content(arguments), edited));
            Ok(json!({"channel": channel, "ts": ts}))
        }
        "chat.delete" => {
            let (channel, ts) = (channel?, text("ts")?);
            own(world, &channel, ts, "cant_delete_message")?;
            world.channels.get_mut(&channel).unwrap().retain(|message| message["ts"] != ts);
            Ok(json!({"channel": channel, "ts": ts}))
        }
        "conversations.history" => {
            let is_in_channel =
                |message: &&Value| message.get("thread_ts").is_none_or(|ts| *ts == message["ts"]);
            Ok(page(world.channels[&channel?].iter().rev().filter(is_in_channel), None, arguments))
        }
        "conversations.replies" => {
            let (messages, ts) = (&world.channels[&channel?], text("ts")?);
            let first = messages.iter().find(|message| message["ts"] == ts).ok_or("thread_not_found")?;
            let replies = messages.iter().filter(|message| message["thread_ts"] == ts && message["ts"] != ts);
            Ok(page(replies, Some(first), arguments))
        }
        "conversations.info" => {
            Ok(json!({"channel": {"id": channel?, "name": "general", "is_private": false}}))
        }
        "users.conversations" => {
            let is_direct = text("types") == Ok("im");
            let ids = world.channels.keys().filter(|id| id.starts_with('D') == is_direct);
            Ok(json!({"channels": ids.map(|id| json!({"id": id})).collect::<Vec<_>>()}))
        }
        "users.info" => {
            let name = text("user")?.replace('U', "user");
            Ok(json!({"user": {"id": arguments["user"], "real_name": name, "profile": {"display_name": ""}}}))
        }
        "files.info" => {
            let file = world.file_objects.iter().find(|file| file["id"] == arguments["file"]);
            Ok(json!({"file": file.ok_or("file_not_found")?}))
        }
        "files.getUploadURLExternal" => {
            let length =
                arguments["length"].as_u64().filter(|&length| length > 0).ok_or("missing_argument")?;
            let index = world.files.held.len();
            let file = world.hold_file(text("filename")?, "application/octet-stream", b"");
            world.file_objects[index]["size"] = length.into();
            Ok(
                json!({"file_id": file["id"], "upload_url": format!("http://{}/files/upload/{index}", world.address)}),
            )
        }
        "files.completeUploadExternal" => complete_upload(world, &channel?, arguments),
        _ => Err("unknown_method"),
    }
}

fn check_message(arguments: &Value, max_bytes: usize) -> Result<(), &'static str> {
    let (text, blocks) = (arguments["text"].as_str().unwrap_or_default(), arguments.get("blocks"));
    let faults = [
        (text.is_empty() && blocks.is_none(), "no_text"),
        (text.len() > max_bytes, "msg_too_long"),
        (blocks.is_some_and(|blocks| !slack_blocks::are_valid(blocks)), "invalid_blocks"),
        (arguments["unfurl_links"] != false || arguments["unfurl_media"] != false, "could_unfurl"),
        (slack_blocks::pings(arguments), "could_ping"),
    ];
    faults.into_iter().find(|(is_found, _)| *is_found).map_or(Ok(()), |(_, error)| Err(error))
}

fn content(arguments: &Value) -> Value {
    json!({"text": arguments["text"], "blocks": arguments["blocks"]})
}

fn post(world: &mut World, channel: &str, arguments: &Value, content: Value) -> Value {
    let mut message = with(content, json!({"user": BOT, "bot_id": BOT_ID}));
    if let Some(thread) = arguments.get("thread_ts") {
        message["thread_ts"] = thread.clone();
    }
    let message = world.add(channel, message);
    world.requests.insert(message["ts"].as_str().unwrap().into(), (arguments.clone(), 0));
    message
}

/// The bot can change only its own messages.
fn own(
    world: &mut World,
    channel: &str,
    ts: &str,
    error: &'static str,
) -> Result<(Value, usize), &'static str> {
    world.find(channel, &json!(ts)).ok_or("message_not_found")?;
    world.requests.get(ts).cloned().ok_or(error)
}

/// Each page of a thread starts with its `first` message.
fn page<'a>(messages: impl Iterator<Item = &'a Value>, first: Option<&'a Value>, arguments: &Value) -> Value {
    let start = arguments["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let limit = arguments["limit"].as_u64().map_or(MAX_PAGE, |limit| MAX_PAGE.min(limit as usize));
    let mut rest = messages.skip(start);
    let page: Vec<_> = first.into_iter().chain(rest.by_ref().take(limit)).collect();
    let cursor = rest.next().map(|_| (start + limit).to_string());
    json!({"messages": page, "has_more": cursor.is_some(), "response_metadata": {"next_cursor": cursor.unwrap_or_default()}})
}

/// It can be called once for a file. A comment has no way to turn its previews off.
fn complete_upload(world: &mut World, channel: &str, arguments: &Value) -> Answer {
    if arguments.get("initial_comment").is_some() {
        return Err("could_unfurl");
    }
    let index = world.file_objects.iter().position(|file| file["id"] == arguments["files"][0]["id"]);
    let index = index.ok_or("file_not_found")?;
    let file = &mut world.file_objects[index];
    if file["size"] != world.files.held[index].len() || file["is_shared"] == true {
        return Err("invalid_arguments");
    }
    file["is_shared"] = true.into();
    let files = json!([file]);
    post(world, channel, arguments, json!({"text": "", "files": files}));
    Ok(json!({"files": files}))
}

pub(super) async fn upload(State(world): State<Shared>, Path(index): Path<usize>, body: Bytes) -> String {
    world.lock().files.held[index] = body.to_vec();
    format!("OK - {}", body.len())
}

/// Without a token that may read files, or on cue, the answer is a page to sign in.
pub(super) async fn download(
    State(world): State<Shared>,
    Path(index): Path<usize>,
    headers: HeaderMap,
) -> Response {
    let mut world = world.lock();
    world.calls.push(("download".into(), json!(index)));
    if authorise(&world, "files.info", bearer(&headers), &Value::Null).is_err()
        || world.faults.next("download") != Fault::None
    {
        return ([("content-type", "text/html; charset=utf-8")], "<html>Sign in to Slack</html>")
            .into_response();
    }
    world.files.download(index).ok_or(StatusCode::NOT_FOUND).into_response()
}
