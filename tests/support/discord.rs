//! A fake of Discord's REST API that refuses what the real one is documented to refuse.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::discord_gateway::{self, Gateway};
use super::service::{Fault, Faults, Files, Server, Shown, Upload, read_body, utf16_units};

pub const TOKEN: &str = "OTAwMQ.Gfake0.Discord-token_0123456789abcdef";
pub const BOT: i64 = 9001;
const EPOCH_MS: i64 = 1_420_070_400_000;
/// Requests to one route of a channel in a window. The real window is five seconds.
const BUCKET: (u32, Duration) = (5, Duration::from_secs(1));
const SUPPRESS_EMBEDS: u64 = 1 << 2;
const GLOBAL_PER_SECOND: usize = 50;

struct Refusal(u16, Value);

fn refusal(status: u16, code: u32, message: &str) -> Refusal {
    Refusal(status, json!({"code": code, "message": message}))
}

fn require(condition: bool, problem: &str) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(refusal(400, 50035, problem)) }
}

fn too_many(seconds: f64) -> Refusal {
    Refusal(429, json!({"message": "You are being rate limited.", "retry_after": seconds, "global": false}))
}

#[derive(Default)]
pub(super) struct World {
    pub address: String,
    pub gateway: Gateway,
    pub mistakes: Vec<String>,
    last_id: i64,
    channels: HashMap<i64, Value>,
    /// What people wrote.
    written: Vec<Value>,
    shown: Vec<Shown>,
    nonces: HashMap<String, Value>,
    files: Files,
    /// When each request that counts towards the global limit was made.
    requested: Vec<Instant>,
    /// Each unanswered press: when it was made, and on which message.
    presses: HashMap<i64, (Instant, i64)>,
    calls: Vec<(String, Value)>,
    faults: Faults,
    /// By route and channel: the requests left, and when that resets.
    buckets: HashMap<(String, i64), (u32, Instant)>,
}

pub(super) type Shared = Arc<Mutex<World>>;

pub struct FakeDiscord {
    server: Server,
    pub(super) world: Shared,
}

impl FakeDiscord {
    pub fn start() -> Self {
        let world = Shared::default();
        let server = Server::start(|address| {
            world.lock().address = address.into();
            Router::new()
                .route("/api/v10/{*path}", any(call))
                .route("/cdn/{id}", get(file))
                .route("/gateway/{door}", get(discord_gateway::upgrade))
                .with_state(world.clone())
        });
        Self { server, world }
    }

    /// The settings that point the connector here.
    pub fn settings(&self) -> Value {
        let address = &self.server.address;
        json!({
            "apiUrl": format!("http://{address}/api/v10"),
            "gatewayUrl": format!("ws://{address}/gateway"),
            "cdnUrl": format!("http://{address}/cdn"),
        })
    }

    /// Type 0 is a server's channel, 1 a private chat and 11 a thread.
    pub fn add_channel(&self, id: i64, kind: u8, parent: Option<i64>) {
        let channel =
            json!({"id": id.to_string(), "type": kind, "parent_id": parent.map(|id| id.to_string())});
        self.world.lock().channels.insert(id, channel);
    }

    pub fn say(&self, channel: i64, user: i64, text: &str) -> Value {
        self.say_with(channel, user, text, json!({}))
    }

    /// Returns the message. `extra` holds fields to add to it or replace.
    pub fn say_with(&self, channel: i64, user: i64, text: &str, extra: Value) -> Value {
        let mut world = self.world.lock();
        let mut message = message(world.new_id(), channel, user, text);
        message.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        world.written.push(message.clone());
        world.announce("MESSAGE_CREATE", &message);
        message
    }

    /// Changes some fields of a message. Only a change to its content counts as an edit.
    pub fn update(&self, message: &mut Value, fields: Value) {
        if fields.get("content").is_some() {
            message["edited_timestamp"] =
                jiff::Timestamp::now().strftime("%FT%T%.6f+00:00").to_string().into();
        }
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.world.lock().announce("MESSAGE_UPDATE", message);
    }

    pub fn stall_downloads(&self, stalled: bool) {
        self.world.lock().files.stalled.send_replace(stalled);
    }

    /// Returns the attachment that stands for the file in a message.
    pub fn hold_file(&self, name: &str, media_type: &str, bytes: &[u8]) -> Value {
        let mut world = self.world.lock();
        let url = format!("http://{}/cdn/{}?ex=1&hm=2", world.address, world.files.held.len());
        world.files.held.push(bytes.into());
        json!({"url": url, "filename": name, "content_type": media_type, "size": bytes.len()})
    }

    pub fn press(&self, user: i64, on: &Shown, label: &str) {
        let mut world = self.world.lock();
        let id = world.new_id();
        let mut press = json!({
            "id": id.to_string(), "token": "press", "type": 3, "channel_id": on.chat.to_string(),
            "data": {"custom_id": on.button(label), "component_type": 2},
        });
        if world.channels[&on.chat]["type"] == 1 {
            press["user"] = person(user);
        } else {
            press["member"] = json!({ "user": person(user) });
        }
        world.presses.insert(id, (Instant::now(), on.id));
        world.gateway.dispatch("INTERACTION_CREATE", press);
    }

    pub fn delete(&self, message: &Shown) {
        self.world.lock().shown.retain(|other| other.id != message.id);
    }

    /// Decides what becomes of the next calls to a route, such as `POST messages`.
    pub fn script(&self, route: &str, faults: &[Fault]) {
        self.world.lock().faults.add(route, faults);
    }

    pub fn shown(&self, channel: i64) -> Vec<Shown> {
        self.world.lock().shown.iter().filter(|message| message.chat == channel).cloned().collect()
    }

    /// The body of every call to a route, whatever became of it.
    pub fn calls(&self, route: &str) -> Vec<Value> {
        self.world
            .lock()
            .calls
            .iter()
            .filter(|(name, _)| name == route)
            .map(|(_, body)| body.clone())
            .collect()
    }

    /// The refusals that no script asked for.
    pub fn mistakes(&self) -> Vec<String> {
        self.world.lock().mistakes.clone()
    }
}

pub(super) fn person(id: i64) -> Value {
    json!({"id": id.to_string(), "username": format!("user{id}"), "global_name": null, "bot": id >= BOT})
}

fn message(id: i64, channel: i64, author: i64, text: &str) -> Value {
    let ids = text.split("<@").skip(1).filter_map(|rest| rest.split_once('>')?.0.parse().ok());
    json!({
        "id": id.to_string(), "channel_id": channel.to_string(), "type": 0, "author": person(author),
        "content": text, "mentions": ids.map(person).collect::<Vec<_>>(), "mention_roles": [],
        "mention_everyone": false, "attachments": [], "embeds": [], "components": [], "flags": 0,
        "timestamp": jiff::Timestamp::now().to_string(), "edited_timestamp": null, "pinned": false, "tts": false,
    })
}

async fn file(State(world): State<Shared>, Path(id): Path<usize>, headers: HeaderMap) -> Body {
    let mut world = world.lock();
    world.calls.push(("GET cdn".into(), Value::Null));
    world.mistakes.extend(headers.get("authorization").map(|_| "the token went to the CDN".to_owned()));
    world.files.download(id).unwrap()
}

async fn call(
    State(world): State<Shared>,
    method: Method,
    Path(path): Path<String>,
    Query(query): Query<HashMap<String, i64>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let ids: Vec<i64> = path.split('/').filter_map(|segment| segment.parse().ok()).collect();
    let last_word = path.rsplit('/').find(|segment| segment.parse::<i64>().is_err()).unwrap_or_default();
    let route = format!("{method} {last_word}");
    let (body, upload) = read_body(&headers, &body).unwrap_or_default();
    let body =
        if method == Method::GET { json!(query) } else { body.get("payload_json").unwrap_or(&body).clone() };
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();

    let (fault, response) = {
        let mut world = world.lock();
        world.calls.push((route.clone(), body.clone()));
        let (fault, now) = (world.faults.next(&route), Instant::now());
        let key = (route.clone(), ids.first().copied().unwrap_or(0));
        let (left, reset) = world
            .buckets
            .get(&key)
            .copied()
            .filter(|(_, reset)| *reset > now)
            .unwrap_or((BUCKET.0, now + BUCKET.1));
        let bucket = match fault {
            Fault::RateLimit(seconds) => (0, now + Duration::from_secs_f64(seconds)),
            _ => (left.saturating_sub(1), reset),
        };
        world.buckets.insert(key, bucket);
        let reset_after = (bucket.1 - now).as_secs_f64();
        let outcome = match fault {
            _ if header("authorization") != format!("Bot {TOKEN}") => {
                Err(refusal(401, 0, "401: Unauthorized"))
            }
            Fault::Hang => Ok(Value::Null),
            Fault::Refuse(status, message) => Err(refusal(status, 50013, message)),
            Fault::RateLimit(seconds) => Err(too_many(seconds)),
            Fault::None | Fault::LoseAnswer => match left {
                _ if !header("user-agent").starts_with("DiscordBot (") => {
                    Err(refusal(403, 40333, "no User-Agent"))
                }
                0 => Err(too_many(reset_after)),
                _ if route != "POST callback" && !world.is_within_global_limit() => Err(Refusal(
                    429,
                    json!({"message": "You are being rate limited.", "retry_after": 1, "global": true}),
                )),
                _ => world.perform(&route, &ids, body, upload),
            }
            .inspect_err(|Refusal(_, failure)| {
                world.mistakes.push(format!("{route}: {}", failure["message"]))
            }),
        };
        let (status, answer) =
            outcome.map_or_else(|Refusal(status, failure)| (status, failure), |answer| (200, answer));
        let limits = [
            ("x-ratelimit-remaining", bucket.0.to_string()),
            ("x-ratelimit-reset-after", reset_after.to_string()),
        ];
        (fault, (StatusCode::from_u16(status).unwrap(), limits, Json(answer)).into_response())
    };
    if matches!(fault, Fault::Hang | Fault::LoseAnswer) { std::future::pending().await } else { response }
}

impl World {
    fn new_id(&mut self) -> i64 {
        self.last_id = (self.last_id + 1).max((jiff::Timestamp::now().as_millisecond() - EPOCH_MS) << 22);
        self.last_id
    }

    fn is_within_global_limit(&mut self) -> bool {
        self.requested.retain(|at| at.elapsed() < Duration::from_secs(1));
        self.requested.push(Instant::now());
        self.requested.len() <= GLOBAL_PER_SECOND
    }

    fn announce(&mut self, event: &str, message: &Value) {
        let mut message = self.as_the_bot_sees(message);
        if !self.is_private(&message) {
            (message["guild_id"], message["member"]) =
                (json!("1"), json!({"roles": [], "nick": null, "flags": 0}));
        }
        self.gateway.dispatch(event, message);
    }

    fn is_private(&self, message: &Value) -> bool {
        self.channels.values().any(|channel| channel["id"] == message["channel_id"] && channel["type"] == 1)
    }

    /// Without the Message Content intent, a server's message is blank unless it is the bot's or mentions it.
    fn as_the_bot_sees(&self, message: &Value) -> Value {
        let mut seen = message.clone();
        let is_hers = |user: &Value| *user == person(BOT);
        let is_for_her =
            is_hers(&message["author"]) || message["mentions"].as_array().unwrap().iter().any(is_hers);
        if !(is_for_her || self.is_private(message) || self.gateway.reads_content()) {
            seen["content"] = json!("");
            ["attachments", "embeds", "components"].into_iter().for_each(|field| seen[field] = json!([]));
            seen.as_object_mut().unwrap().remove("poll");
        }
        if message["referenced_message"].is_object() {
            seen["referenced_message"] = self.as_the_bot_sees(&message["referenced_message"]);
        }
        seen
    }

    fn perform(
        &mut self,
        route: &str,
        ids: &[i64],
        body: Value,
        file: Option<Upload>,
    ) -> Result<Value, Refusal> {
        require(body.is_object(), "the body is malformed")?;
        if route == "GET bot" {
            let limit = json!({"total": 1000, "remaining": 999, "reset_after": 1000, "max_concurrency": 1});
            return Ok(
                json!({"url": format!("ws://{}/gateway/main", self.address), "session_start_limit": limit}),
            );
        } else if route == "POST callback" {
            return self.answer_press(ids[0], &body).map(|()| Value::Null);
        }
        let chat = ids[0];
        let channel = self.channels.get(&chat).ok_or(refusal(404, 10003, "Unknown Channel"))?;
        let existing = self.shown.iter().position(|old| old.chat == chat && ids.get(1) == Some(&old.id));
        let existing = existing.ok_or(refusal(404, 10008, "Unknown Message"));
        Ok(match route {
            "GET channels" => channel.clone(),
            "GET messages" => {
                let limit = body["limit"].as_u64().unwrap_or(50) as usize;
                require((1..=100).contains(&limit), "limit is from 1 to 100")?;
                let number = |field: &Value| field.as_str().and_then(|id| id.parse::<i64>().ok());
                let is_wanted = |old: &&Value| {
                    number(&old["channel_id"]) == Some(chat) && number(&old["id"]) > body["after"].as_i64()
                };
                let page: Vec<_> = self.written.iter().filter(is_wanted).take(limit).collect();
                page.into_iter().rev().map(|message| self.as_the_bot_sees(message)).collect()
            }
            "POST typing" => Value::Null,
            "POST messages" => self.post(chat, body, file)?,
            "PATCH messages" => {
                let old = &mut self.shown[existing?];
                *old = Shown { id: old.id, chat, edits: old.edits + 1, ..check(body, None)? };
                let mut edited = message(old.id, chat, BOT, &old.text);
                edited["edited_timestamp"] = edited["timestamp"].clone();
                self.announce("MESSAGE_UPDATE", &edited);
                edited
            }
            "DELETE messages" => json!(self.shown.remove(existing?).id),
            _ => return Err(refusal(404, 0, "404: Not Found")),
        })
    }

    fn post(&mut self, chat: i64, body: Value, file: Option<Upload>) -> Result<Value, Refusal> {
        let nonce = body["nonce"].as_str().unwrap_or_default().to_owned();
        require(nonce.len() <= 25, "the nonce is too long")?;
        if let Some(earlier) = self.nonces.get(&nonce).filter(|_| body["enforce_nonce"] == true) {
            return Ok(earlier.clone());
        }
        let shown = Shown { id: self.new_id(), chat, ..check(body, file)? };
        let posted = message(shown.id, chat, BOT, &shown.text);
        self.shown.push(shown);
        self.nonces.insert(nonce, posted.clone());
        // A bot hears its own messages.
        self.announce("MESSAGE_CREATE", &posted);
        Ok(posted)
    }

    fn answer_press(&mut self, id: i64, body: &Value) -> Result<(), Refusal> {
        let press = self.presses.remove(&id).filter(|(at, _)| at.elapsed() < Duration::from_secs(3));
        let (_, on) = press.ok_or(refusal(404, 10062, "Unknown interaction"))?;
        match (body["type"].as_u64(), self.shown.iter_mut().find(|message| message.id == on)) {
            (Some(4), _) => drop(check(body["data"].clone(), None)?),
            (Some(7), Some(message)) => {
                check_flags(&body["data"])?;
                message.buttons = buttons(&body["data"])?;
            }
            _ => require(false, "that is no answer to a button")?,
        }
        Ok(())
    }
}

fn check(request: Value, file: Option<Upload>) -> Result<Shown, Refusal> {
    let text = request["content"].as_str().unwrap_or_default().trim().to_owned();
    require(utf16_units(&text) <= 2000, "content must be 2000 or fewer in length")?;
    require(
        !text.is_empty() || file.as_ref().is_some_and(|file| file.field == "files[0]"),
        "Cannot send an empty message",
    )?;
    // Discord would take this, and ping whoever the text names.
    require(request["allowed_mentions"] == json!({"parse": []}), "it could ping")?;
    check_flags(&request)?;
    Ok(Shown { text, buttons: buttons(&request)?, request, file, ..Shown::default() })
}

/// Discord would take a message without `SUPPRESS_EMBEDS`, and fetch each link in it.
fn check_flags(request: &Value) -> Result<(), Refusal> {
    require(
        request["flags"].as_u64().is_some_and(|flags| flags & SUPPRESS_EMBEDS != 0),
        "it could fetch a link",
    )
}

/// Those that can be pressed.
fn buttons(request: &Value) -> Result<Vec<(String, String)>, Refusal> {
    let mut live = Vec::new();
    for button in request["components"][0]["components"].as_array().into_iter().flatten() {
        let [label, data] =
            ["label", "custom_id"].map(|key| button[key].as_str().unwrap_or_default().to_owned());
        require(
            (1..=80).contains(&utf16_units(&label)) && (1..=100).contains(&data.len()),
            "a button is malformed",
        )?;
        live.extend((button["disabled"] != true).then_some((label, data)));
    }
    Ok(live)
}

#[test]
fn the_fake_refuses_what_discord_refuses() {
    let message =
        |text: &str, flags: u64| json!({"content": text, "allowed_mentions": {"parse": []}, "flags": flags});
    let takes = |text: &str| check(message(text, SUPPRESS_EMBEDS), None).is_ok();
    assert!(check(message("https://a.example", 64), None).is_err());
    assert!(takes(&"a".repeat(2000)) && !takes(&"😀".repeat(1001)) && !takes(" "));
    assert!(check(json!({"content": "@everyone", "flags": SUPPRESS_EMBEDS}), None).is_err());
}
