//! A fake of Telegram's Bot API that refuses what the real one is documented to refuse.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::service::{Fault, Faults, Files, Server, Shown, Upload, read_body, utf16_units};

pub const TOKEN: &str = "9001:AAfake-Telegram_token-0123456789abcdef";
pub const BOT: i64 = 9001;
pub const USERNAME: &str = "helper_bot";
/// The fields beside which a message's words are a caption.
const MEDIA: [&str; 7] = ["animation", "audio", "document", "paid_media", "photo", "video", "voice"];

/// The status, the description and the `parameters`.
struct Refusal(u16, String, Value);

fn bad(problem: &str) -> Refusal {
    Refusal(400, format!("Bad Request: {problem}"), Value::Null)
}

fn require(condition: bool, problem: &str) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(bad(problem)) }
}

fn too_many(seconds: f64) -> Refusal {
    Refusal(429, "Too Many Requests".into(), json!({ "retry_after": seconds.ceil() as u64 }))
}

#[derive(Default)]
struct World {
    last_id: i64,
    /// Those that no offset has confirmed.
    updates: Vec<Value>,
    /// The highest update id that a poll has returned.
    handed_out: i64,
    polls: usize,
    webhook: bool,
    shown: Vec<Shown>,
    files: Files,
    /// The kinds of update that the last poll to name any asked for.
    allowed_updates: Vec<Value>,
    /// The ids of the presses that have not been answered.
    presses: Vec<Value>,
    /// The chats for direct messages to a channel.
    direct_chats: Vec<Value>,
    supergroups: HashMap<i64, i64>,
    calls: Vec<(String, Value)>,
    mistakes: Vec<String>,
    faults: Faults,
    limited_until: HashMap<String, Instant>,
    writes: Vec<(i64, Instant)>,
}

type Shared = Arc<Mutex<World>>;

pub struct FakeTelegram {
    server: Server,
    world: Shared,
}

impl FakeTelegram {
    pub fn start() -> Self {
        let world = Shared::default();
        let routes =
            Router::new().route("/{bot}/{method}", post(call)).route("/file/{bot}/files/{id}", get(file));
        Self { server: Server::start(|_| routes.with_state(world.clone())), world }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// A person writes in their private chat with the bot.
    pub fn say(&self, user: i64, text: &str) -> Value {
        self.say_in(user, user, text, json!({}))
    }

    /// Returns the message. `extra` holds fields to add to it or replace.
    pub fn say_in(&self, chat: i64, user: i64, text: &str, extra: Value) -> Value {
        let (mut entities, mut offset) = (Vec::new(), 0);
        for word in text.split(' ') {
            let kind = [('@', "mention"), ('/', "bot_command")]
                .into_iter()
                .find(|(sign, _)| word.starts_with(*sign));
            entities.extend(
                kind.map(|(_, kind)| json!({"type": kind, "offset": offset, "length": utf16_units(word)})),
            );
            offset += utf16_units(word) + 1;
        }
        let has_file = MEDIA.iter().any(|kind| extra.get(kind).is_some());
        let (text_key, entities_key) =
            if has_file { ("caption", "caption_entities") } else { ("text", "entities") };
        let mut message = json!({
            "message_id": self.world.lock().new_id(),
            "date": jiff::Timestamp::now().as_second(),
            "chat": place(chat),
            "from": person(user),
        });
        if !text.is_empty() {
            (message[text_key], message[entities_key]) = (text.into(), entities.into());
        }
        message.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        self.push("message", message.clone());
        message
    }

    /// Changes some fields of a message. Each edit is dated a second after the last.
    pub fn edit(&self, message: &mut Value, fields: Value) {
        let last = message["edit_date"].as_i64().or(message["date"].as_i64()).unwrap();
        message["edit_date"] = (last + 1).into();
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.push("edited_message", message.clone());
    }

    /// An update of a kind that the bot has not asked for is never made.
    pub fn push(&self, kind: &str, content: Value) {
        let mut world = self.world.lock();
        let is_by_default = !["chat_member", "message_reaction", "message_reaction_count"].contains(&kind);
        let allowed = &world.allowed_updates;
        if !(allowed.contains(&kind.into()) || allowed.is_empty() && is_by_default) {
            return;
        }
        if content["direct_messages_topic"].is_object() {
            world.direct_chats.push(content["chat"]["id"].clone());
        }
        if kind == "callback_query" {
            world.presses.push(content["id"].clone());
        }
        let id = world.new_id();
        world.updates.push(json!({"update_id": id, kind: content}));
    }

    /// Returns the fields that stand for the file in a message.
    pub fn hold_file(&self, bytes: &[u8]) -> Value {
        let mut world = self.world.lock();
        let id = world.files.held.len();
        world.files.held.push(bytes.into());
        json!({"file_id": id.to_string(), "file_unique_id": format!("u{id}"), "file_size": bytes.len()})
    }

    pub fn stall_downloads(&self, stalled: bool) {
        self.world.lock().files.stalled.send_replace(stalled);
    }

    pub fn press(&self, user: i64, message: &Shown, label: &str) {
        let on = json!({"message_id": message.id, "date": 1, "chat": place(message.chat)});
        let id = self.world.lock().new_id().to_string();
        self.push(
            "callback_query",
            json!({"id": id, "from": person(user), "message": on, "data": message.button(label)}),
        );
    }

    pub fn make_supergroup(&self, group: i64, supergroup: i64) {
        self.world.lock().supergroups.insert(group, supergroup);
        self.say_in(group, 1, "", json!({ "migrate_to_chat_id": supergroup }));
    }

    pub fn set_webhook(&self) {
        self.world.lock().webhook = true;
    }

    /// Decides what becomes of the next calls to a method.
    pub fn script(&self, method: &str, faults: &[Fault]) {
        self.world.lock().faults.add(method, faults);
    }

    pub fn shown(&self, chat: i64) -> Vec<Shown> {
        self.world.lock().shown.iter().filter(|message| message.chat == chat).cloned().collect()
    }

    /// The parameters of every call to a method, whatever became of it.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.world
            .lock()
            .calls
            .iter()
            .filter(|(name, _)| name == method)
            .map(|(_, call)| call.clone())
            .collect()
    }

    pub fn unconfirmed(&self) -> usize {
        self.world.lock().updates.len()
    }

    /// The refusals that no script asked for, and that a client could have avoided.
    pub fn mistakes(&self) -> Vec<String> {
        let is_avoidable =
            |mistake: &&String| !mistake.ends_with("not modified") && !mistake.ends_with("supergroup chat");
        self.world.lock().mistakes.iter().filter(is_avoidable).cloned().collect()
    }
}

fn person(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": format!("User {id}")})
}

fn place(id: i64) -> Value {
    json!({"id": id, "type": if id > 0 { "private" } else { "supergroup" }})
}

async fn file(
    State(world): State<Shared>,
    Path((bot, id)): Path<(String, usize)>,
) -> Result<Body, StatusCode> {
    world.lock().files.download(id).filter(|_| bot == format!("bot{TOKEN}")).ok_or(StatusCode::NOT_FOUND)
}

async fn call(
    State(world): State<Shared>,
    Path((bot, method)): Path<(String, String)>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let (request, upload) = read_body(&headers, &body).unwrap_or_default();
    let fault = {
        let mut world = world.lock();
        world.calls.push((method.clone(), request.clone()));
        world.faults.next(&method)
    };
    let outcome = match fault {
        _ if bot != format!("bot{TOKEN}") => Err(Refusal(401, "Unauthorized".into(), Value::Null)),
        Fault::Hang => std::future::pending().await,
        Fault::Refuse(status, description) => Err(Refusal(status, description.into(), Value::Null)),
        Fault::RateLimit(seconds) => {
            world.lock().limited_until.insert(method, Instant::now() + Duration::from_secs_f64(seconds));
            Err(too_many(seconds))
        }
        Fault::None | Fault::LoseAnswer => {
            let outcome = world.lock().perform(&method, &request, upload);
            if let Err(Refusal(_, description, _)) = &outcome {
                world.lock().mistakes.push(format!("{method}: {description}"));
            }
            if method == "getUpdates" && outcome.is_ok() { poll(&world, &request).await } else { outcome }
        }
    };
    match outcome {
        _ if fault == Fault::LoseAnswer => std::future::pending().await,
        Ok(result) => (StatusCode::OK, Json(json!({"ok": true, "result": result}))),
        Err(Refusal(status, description, parameters)) => {
            let failure = json!({"ok": false, "error_code": status, "description": description, "parameters": parameters});
            (StatusCode::from_u16(status).unwrap(), Json(failure))
        }
    }
}

async fn poll(world: &Shared, request: &Value) -> Result<Value, Refusal> {
    let until = Instant::now() + Duration::from_secs(request["timeout"].as_u64().unwrap_or(0).min(50));
    let serial = world.lock().polls;
    loop {
        {
            let mut world = world.lock();
            let conflict = |cause| Err(Refusal(409, format!("Conflict: {cause}"), Value::Null));
            if world.webhook {
                return conflict("can't use getUpdates method while webhook is active");
            } else if world.polls != serial {
                return conflict("terminated by other getUpdates request");
            } else if !world.updates.is_empty() || Instant::now() >= until {
                let batch: Vec<_> = world.updates.iter().take(100).cloned().collect();
                world.handed_out =
                    batch.last().and_then(|last| last["update_id"].as_i64()).unwrap_or(world.handed_out);
                return Ok(batch.into());
            }
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

impl World {
    fn new_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    fn perform(&mut self, method: &str, request: &Value, upload: Option<Upload>) -> Result<Value, Refusal> {
        require(request.is_object(), "the body is malformed")?;
        if let Some(left) =
            self.limited_until.get(method).and_then(|until| until.checked_duration_since(Instant::now()))
        {
            return Err(too_many(left.as_secs_f64()));
        }
        match method {
            "getMe" => {
                return Ok(json!({"id": BOT, "is_bot": true, "first_name": "Bot", "username": USERNAME}));
            }
            "getUpdates" => {
                self.polls += 1;
                if let Some(kinds) = request["allowed_updates"].as_array() {
                    self.allowed_updates.clone_from(kinds);
                }
                let offset = request["offset"].as_i64().unwrap_or(0);
                require((0..=self.handed_out + 1).contains(&offset), "this offset would discard updates")?;
                self.updates.retain(|update| update["update_id"].as_i64() >= Some(offset));
            }
            "deleteWebhook" => self.webhook = false,
            "getFile" => {
                let id = request["file_id"].as_str().ok_or(bad("file_id not specified"))?;
                let file = id.parse().ok().and_then(|id: usize| self.files.held.get(id));
                require(file.ok_or(bad("invalid file_id"))?.len() <= 20 << 20, "file is too big")?;
                return Ok(json!({"file_id": id, "file_path": format!("files/{id}")}));
            }
            "answerCallbackQuery" => {
                let press = self.presses.iter().position(|id| *id == request["callback_query_id"]);
                self.presses.remove(press.ok_or(bad("query is too old or query ID is invalid"))?);
                require(
                    utf16_units(request["text"].as_str().unwrap_or_default()) <= 200,
                    "MESSAGE_TOO_LONG",
                )?;
            }
            _ => return self.write(method, request, upload),
        }
        Ok(true.into())
    }

    fn write(&mut self, method: &str, request: &Value, file: Option<Upload>) -> Result<Value, Refusal> {
        let chat = request["chat_id"].as_i64().ok_or(bad("chat_id is empty"))?;
        if let Some(supergroup) = self.supergroups.get(&chat) {
            let upgraded = bad("group chat was upgraded to a supergroup chat");
            return Err(Refusal(400, upgraded.1, json!({ "migrate_to_chat_id": supergroup })));
        }
        if method.starts_with("send") && self.direct_chats.contains(&request["chat_id"]) {
            let has_topic = request["direct_messages_topic_id"].is_i64();
            require(has_topic && method != "sendChatAction", "direct messages topic must be specified")?;
        }
        if method != "sendChatAction" {
            self.spend(chat)?;
        }
        // Telegram would take this, and fetch the first link in it. No other method has the field.
        let has_preview = matches!(method, "sendMessage" | "editMessageText");
        require(
            !has_preview || request["link_preview_options"]["is_disabled"] == true,
            "it could fetch a link",
        )?;
        let existing = self.shown.iter().position(|old| old.chat == chat && request["message_id"] == old.id);
        let mut new = Shown {
            id: self.new_id(),
            chat,
            request: request.clone(),
            buttons: buttons(request)?,
            file,
            ..Shown::default()
        };
        match method {
            "sendChatAction" => require(request["action"] == "typing", "wrong parameter action in request")?,
            "sendMessageDraft" => {
                require(chat > 0, "TEXTDRAFT_PEER_INVALID")?;
                require(request["draft_id"].as_i64().is_some_and(|id| id != 0), "RANDOM_ID_INVALID")?;
                visible_text(request)?;
            }
            "sendMessage" | "sendPhoto" | "sendDocument" => {
                match method[4..].to_lowercase().as_str() {
                    "message" => new.text = visible_text(request)?,
                    field => require(
                        new.file.as_ref().is_some_and(|file| file.field == field),
                        "there is no file",
                    )?,
                }
                let sent = json!({"message_id": new.id, "chat": place(chat)});
                self.shown.push(new);
                return Ok(sent);
            }
            "editMessageText" => {
                let old = &mut self.shown[existing.ok_or(bad("message to edit not found"))?];
                let is_same = old.request["text"] == request["text"] && old.buttons == new.buttons;
                require(!is_same, "message is not modified")?;
                *old = Shown { id: old.id, text: visible_text(request)?, edits: old.edits + 1, ..new };
            }
            "editMessageReplyMarkup" => {
                self.shown[existing.ok_or(bad("message to edit not found"))?].buttons = new.buttons
            }
            "deleteMessage" => drop(self.shown.remove(existing.ok_or(bad("message to delete not found"))?)),
            _ => return Err(Refusal(404, "Not Found".into(), Value::Null)),
        }
        Ok(true.into())
    }

    /// Thirty writes a second in all, and twenty a minute in a group.
    fn spend(&mut self, chat: i64) -> Result<(), Refusal> {
        let within = |seconds| self.writes.iter().filter(move |(_, at)| at.elapsed().as_secs() < seconds);
        if within(1).count() >= 30 || chat < 0 && within(60).filter(|(to, _)| *to == chat).count() >= 20 {
            return Err(too_many(1.0));
        }
        self.writes.push((chat, Instant::now()));
        Ok(())
    }
}

fn buttons(request: &Value) -> Result<Vec<(String, String)>, Refusal> {
    let rows = request["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let read = |button: &Value| match (button["text"].as_str(), button["callback_data"].as_str()) {
        (Some(label), Some(data)) if (1..=64).contains(&data.len()) => Ok((label.into(), data.into())),
        _ => Err(bad("BUTTON_DATA_INVALID")),
    };
    rows.flat_map(|row| row.as_array().into_iter().flatten()).map(read).collect()
}

fn visible_text(request: &Value) -> Result<String, Refusal> {
    let text = request["text"].as_str().unwrap_or_default();
    let text = match request["parse_mode"].as_str() {
        None => text.to_owned(),
        Some("HTML") => {
            parse_html(text).map_err(|problem| bad(&format!("can't parse entities: {problem}")))?
        }
        Some(_) => return Err(bad("unsupported parse_mode")),
    };
    require(!text.trim().is_empty(), "message text is empty")?;
    require(utf16_units(&text) <= 4096, "message is too long")?;
    Ok(text)
}

fn parse_html(mut html: &str) -> Result<String, String> {
    const TAGS: &str =
        "b strong i em u ins s strike del a code pre blockquote tg-spoiler tg-emoji tg-time span";
    const ENTITIES: [(&str, char); 4] = [("lt;", '<'), ("gt;", '>'), ("amp;", '&'), ("quot;", '"')];
    let (mut text, mut open) = (String::new(), Vec::new());
    while let Some(at) = html.find(['<', '>', '&']) {
        text += &html[..at];
        let (sign, rest) = html[at..].split_at(1);
        if sign != "<" {
            let entity = ENTITIES.into_iter().find(|(name, _)| sign == "&" && rest.starts_with(name));
            let (name, c) = entity.ok_or(format!("{sign} is not escaped"))?;
            text.push(c);
            html = &rest[name.len()..];
            continue;
        }
        let (tag, after) = rest.split_once('>').ok_or("Unclosed start tag")?;
        html = after;
        let name = tag.split(' ').next().unwrap_or_default();
        match name.strip_prefix('/') {
            Some(name) if open.pop() == Some(name) => {}
            Some(name) => return Err(format!("Unmatched end tag {name}")),
            None if !TAGS.split(' ').any(|known| known == name) => {
                return Err(format!("Unsupported start tag {name}"));
            }
            None => open.push(name),
        }
    }
    open.pop()
        .map_or(Ok(text + html), |name| Err(format!("Can't find end tag corresponding to start tag {name}")))
}

#[test]
fn the_fake_refuses_what_telegram_refuses() {
    let send = |text: &str| {
        let no_preview = json!({"is_disabled": true});
        let request =
            json!({"chat_id": 1, "text": text, "parse_mode": "HTML", "link_preview_options": no_preview});
        World::default().perform("sendMessage", &request, None).is_ok()
    };
    for refused in
        ["<ann@example.com>", "<p>a</p>", "<b>a", "<b><i>a</b></i>", "a & b", "<b> </b>", &"😀".repeat(2049)]
    {
        assert!(!send(refused), "{refused}");
    }
    assert!(send(&format!("<b>{}</b>", "&lt;".repeat(4096))));
    assert!(
        World::default().perform("sendMessage", &json!({"chat_id": 1, "text": "a.example"}), None).is_err()
    );
}
