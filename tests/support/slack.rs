//! A fake Slack workspace: what people do in it, and what they see. It follows Slack's docs, and a test runs
//! the official client against it. Its Web API, its blocks and its Socket Mode each have a file of their own.
//!
//! Tests name chats and people by number, as on the other services: `D500`, `C600` and `U42`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use axum::Router;
use axum::routing::{any, get, post};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::chats::{CHANNEL, DM, OWNER, Service};
use super::service::{Fault, Faults, Files, Server, Shown, Upload};
use super::{Alice, Daemon, slack_api, slack_blocks, slack_socket, wait_until};

pub const BOT_TOKEN: &str = "xoxb-fake-bot-token";
pub const APP_TOKEN: &str = "xapp-fake-app-token";
pub const USER_TOKEN: &str = "xoxp-fake-user-token";
pub const BOT: &str = "U9";
pub(super) const BOT_ID: &str = "B9";

pub(super) type Shared = Arc<Mutex<World>>;

#[derive(Default)]
pub(super) struct World {
    pub address: String,
    /// Each channel's messages, oldest first, with the replies in threads among them.
    pub channels: BTreeMap<String, Vec<Value>>,
    /// The request that last set each of the bot's messages, and how often it was edited, by `ts`.
    pub requests: HashMap<String, (Value, usize)>,
    last_micros: u128,
    pub sockets: slack_socket::Sockets,
    pub scopes: Vec<String>,
    pub is_revoked: bool,
    /// It leaves out what the official client does without: the bot's id, the scopes and `hello`.
    pub is_terse: bool,
    pub faults: Faults,
    pub limited_until: HashMap<String, Instant>,
    pub edited_at: Vec<Instant>,
    pub calls: Vec<(String, Value)>,
    pub mistakes: Vec<String>,
    pub files: Files,
    /// The object of each file, in the order of `files.held`.
    pub file_objects: Vec<Value>,
}

/// `keys` are added to `object`.
pub fn with(mut object: Value, keys: Value) -> Value {
    object.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    object
}

/// The numbers below 600 are direct messages.
pub fn channel_id(chat: i64) -> String {
    format!("{}{chat}", if chat < CHANNEL { 'D' } else { 'C' })
}

/// The app's manifest, as `docs/slack.md` tells people to paste it.
fn manifest() -> Value {
    let page = include_str!("../../docs/slack.md");
    let block = page.split("```json").nth(1).unwrap().split("```").next().unwrap();
    serde_json::from_str(block).unwrap()
}

impl World {
    pub fn next_ts(&mut self) -> String {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros();
        self.last_micros = now.max(self.last_micros + 1);
        format!("{}.{:06}", self.last_micros / 1_000_000, self.last_micros % 1_000_000)
    }

    pub fn find(&mut self, channel: &str, ts: &Value) -> Option<&mut Value> {
        self.channels.get_mut(channel)?.iter_mut().find(|message| message["ts"] == *ts)
    }

    /// Adds a message and sends its events, for the bot's own messages too.
    pub fn add(&mut self, channel: &str, message: Value) -> Value {
        let message = with(message, json!({"type": "message", "ts": self.next_ts()}));
        if let Some(first) = self.find(channel, &message["thread_ts"]) {
            let count = first["reply_count"].as_u64().unwrap_or(0) + 1;
            let keys = json!({"thread_ts": first["ts"], "reply_count": count, "latest_reply": message["ts"]});
            *first = with(first.take(), keys);
        }
        self.channels.entry(channel.into()).or_default().push(message.clone());
        self.announce(channel, &message, message.clone());
        message
    }

    pub fn change(&mut self, channel: &str, ts: &Value, keys: Value) {
        let event_ts = self.next_ts();
        let stored = self.find(channel, ts).unwrap();
        let previous = std::mem::replace(stored, with(stored.clone(), keys));
        let message = stored.clone();
        let event = json!({
            "type": "message", "subtype": "message_changed", "hidden": true, "ts": event_ts,
            "message": message, "previous_message": previous,
        });
        self.announce(channel, &message, event);
    }

    /// Slack sends `app_mention` as well as `message`, wherever in the text the bot's id is.
    fn announce(&mut self, channel: &str, message: &Value, event: Value) {
        let is_direct = channel.starts_with('D');
        if !is_direct && message["text"].as_str().is_some_and(|text| text.contains(&format!("<@{BOT}>"))) {
            self.emit(
                "app_mention",
                with(message.clone(), json!({"type": "app_mention", "channel": channel})),
            );
        }
        let (name, kind) = if is_direct { ("message.im", "im") } else { ("message.channels", "channel") };
        self.emit(name, with(event, json!({"channel": channel, "channel_type": kind})));
    }

    pub fn emit(&mut self, name: &str, event: Value) {
        if manifest()["settings"]["event_subscriptions"]["bot_events"]
            .as_array()
            .unwrap()
            .contains(&json!(name))
        {
            let id = format!("Ev{}", self.next_ts());
            let payload = json!({"type": "event_callback", "team_id": "T1", "event_id": id, "event": event});
            self.sockets.deliver("events_api", payload);
        }
    }

    pub fn hold_file(&mut self, name: &str, media_type: &str, bytes: &[u8]) -> Value {
        let index = self.files.held.len();
        let file = json!({
            "id": format!("F{index}"), "name": name, "title": name, "mimetype": media_type, "size": bytes.len(),
            "mode": "hosted", "is_external": false, "url_private": format!("http://{}/files/pri/{index}", self.address),
        });
        self.files.held.push(bytes.into());
        self.file_objects.push(file.clone());
        file
    }
}

pub struct FakeSlack {
    pub(super) world: Shared,
    server: Server,
}

impl FakeSlack {
    pub fn start() -> Self {
        let world = Shared::default();
        let server = Server::start(|address| {
            let mut new = world.lock();
            new.address = address.into();
            new.scopes = serde_json::from_value(manifest()["oauth_config"]["scopes"]["bot"].take()).unwrap();
            new.channels.extend([DM, CHANNEL].map(|chat| (channel_id(chat), Vec::new())));
            Router::new()
                .route("/api/{method}", any(slack_api::call))
                .route("/files/pri/{index}", get(slack_api::download))
                .route("/files/upload/{index}", post(slack_api::upload))
                .route("/link/", get(slack_socket::upgrade))
                .with_state(world.clone())
        });
        Self { world, server }
    }

    pub fn settings(&self) -> Value {
        let address = &self.server.address;
        json!({
            "apiUrl": format!("http://{address}/api"), "socketUrl": format!("ws://{address}"),
            "filesUrl": format!("http://{address}/files"),
        })
    }

    /// Returns the message. `keys` are added to it.
    pub fn say(&self, chat: i64, user: i64, text: &str, keys: Value) -> Value {
        let message =
            json!({"user": format!("U{user}"), "text": text.replace("@alice", &format!("<@{BOT}>"))});
        self.world.lock().add(&channel_id(chat), with(message, keys))
    }

    pub fn edit(&self, chat: i64, message: &Value, text: &str) {
        let mut world = self.world.lock();
        let edited = json!({"user": message["user"], "ts": world.next_ts()});
        world.change(&channel_id(chat), &message["ts"], json!({"text": text, "edited": edited}));
    }

    /// Adds a link's preview, which Slack announces like an edit.
    pub fn unfurl(&self, chat: i64, message: &Value) {
        let keys = json!({"attachments": [{"title": "A page", "from_url": "https://a.example"}]});
        self.world.lock().change(&channel_id(chat), &message["ts"], keys);
    }

    pub fn delete(&self, shown: &Shown) {
        let mut world = self.world.lock();
        world.channels.get_mut(&channel_id(shown.chat)).unwrap().retain(|message| id_of(message) != shown.id);
    }

    pub fn press(&self, user: i64, shown: &Shown, label: &str) {
        let (mut world, channel) = (self.world.lock(), channel_id(shown.chat));
        let message =
            world.channels[&channel].iter().find(|message| id_of(message) == shown.id).unwrap().clone();
        let payload = json!({
            "type": "block_actions", "user": {"id": format!("U{user}"), "username": format!("user{user}")},
            "container": {"type": "message", "channel_id": channel, "message_ts": message["ts"]},
            "channel": {"id": channel}, "message": message,
            "actions": [{"type": "button", "value": shown.button(label)}],
        });
        world.sockets.deliver("interactive", payload);
    }

    pub fn hold_file(&self, name: &str, media_type: &str, bytes: &[u8]) -> Value {
        self.world.lock().hold_file(name, media_type, bytes)
    }

    pub fn stall_downloads(&self, stalled: bool) {
        self.world.lock().files.stalled.send_replace(stalled);
    }

    /// What becomes of the next calls of a method. A refusal's text is its `error`.
    pub fn script(&self, method: &str, faults: &[Fault]) {
        self.world.lock().faults.add(method, faults);
    }

    pub fn withdraw_scope(&self, scope: &str) {
        self.world.lock().scopes.retain(|granted| granted != scope);
    }

    pub fn grant_scope(&self, scope: &str) {
        self.world.lock().scopes.push(scope.into());
    }

    pub fn be_terse(&self) {
        self.world.lock().is_terse = true;
    }

    pub fn revoke_token(&self) {
        let mut world = self.world.lock();
        world.is_revoked = true;
        world.emit("tokens_revoked", json!({"type": "tokens_revoked", "tokens": {"bot": [BOT]}}));
    }

    /// The arguments of each call of a method, or of `download`.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.world.lock().calls.iter().filter(|call| call.0 == method).map(|call| call.1.clone()).collect()
    }

    /// What the bot did that it never should.
    pub fn mistakes(&self) -> Vec<String> {
        self.world.lock().mistakes.clone()
    }
}

fn id_of(message: &Value) -> i64 {
    message["ts"].as_str().unwrap().replace('.', "").parse().unwrap()
}

impl Service for FakeSlack {
    fn write(&self, chat: i64, user: i64, text: &str) {
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        // Slack's app keeps a leading slash for itself.
        assert!(!text.starts_with('/'), "Slack would not send {text}");
        self.say(chat, user, &escaped, json!({}));
    }

    /// Those in threads are among them.
    fn messages(&self, chat: i64) -> Vec<Shown> {
        let world = self.world.lock();
        let all = world.channels.get(&channel_id(chat)).into_iter().flatten();
        let shown = |message: &Value| {
            let (request, edits) = world.requests[message["ts"].as_str().unwrap()].clone();
            let file = world.file_objects.iter().position(|file| file["id"] == message["files"][0]["id"]);
            let file = file.map(|index| Upload {
                name: world.file_objects[index]["name"].as_str().unwrap().into(),
                bytes: world.files.held[index].clone(),
                ..Upload::default()
            });
            let (text, buttons) = (slack_blocks::text_of(message), slack_blocks::buttons_of(message));
            Shown { id: id_of(message), chat, text, request, buttons, file, edits }
        };
        all.filter(|message| message["bot_id"] == BOT_ID).map(shown).collect()
    }
}

impl Alice {
    /// `keys` are added to its entry in `connectors.json`.
    pub fn join_slack(&mut self, keys: Value) -> FakeSlack {
        let fake = FakeSlack::start();
        self.env.extend([("SLACK_BOT".into(), BOT_TOKEN.into()), ("SLACK_APP".into(), APP_TOKEN.into())]);
        let entry = json!({
            "botToken": {"env": "SLACK_BOT"}, "appToken": {"env": "SLACK_APP"},
            "chatIds": ([DM, CHANNEL].map(channel_id)), "ownerIds": [format!("U{OWNER}")],
        });
        self.set_connector("slack", with(with(entry, fake.settings()), keys));
        fake
    }

    pub fn start_on_slack(&self, fake: &FakeSlack) -> Daemon {
        let before = fake.connections();
        let daemon = self.start();
        wait_until("she is connected to Slack", || fake.connections() > before);
        daemon
    }
}

pub fn on_slack() -> (Alice, FakeSlack, Daemon) {
    let mut alice = Alice::new();
    let slack = alice.join_slack(json!({}));
    let daemon = alice.start_on_slack(&slack);
    (alice, slack, daemon)
}
