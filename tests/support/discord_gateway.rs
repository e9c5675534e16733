//! The fake Discord's gateway: hello, identify, heartbeat and resume.

use std::time::{Duration, Instant};

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use axum::extract::{Path, RawQuery, State, WebSocketUpgrade};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::discord::{BOT, FakeDiscord, Shared, TOKEN, World, person};

const HEARTBEAT_MS: u64 = 600;
const MESSAGE_CONTENT: u64 = 1 << 15;
const GUILD_AND_PRIVATE_MESSAGES: u64 = 1 << 9 | 1 << 12;

struct Session {
    id: String,
    intents: u64,
    /// Every event so far. The first has the sequence number 1.
    events: Vec<Value>,
}

#[derive(Default)]
pub(super) struct Gateway {
    session: Option<Session>,
    /// The connection that has the session.
    line: Option<UnboundedSender<Message>>,
    identifies: Vec<Instant>,
    resumes: usize,
    heartbeats: Vec<Value>,
    /// Set until the next resume.
    is_deaf: bool,
}

fn frame(payload: &Value) -> Message {
    Message::text(payload.to_string())
}

fn close(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code, reason: "".into() }))
}

impl Gateway {
    /// With no session, the event is lost.
    pub fn dispatch(&mut self, kind: &str, data: Value) {
        if let Some(session) = &mut self.session {
            let event = json!({"op": 0, "t": kind, "s": session.events.len() + 1, "d": data});
            session.events.push(event.clone());
            self.send(frame(&event));
        }
    }

    pub fn reads_content(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.intents & MESSAGE_CONTENT != 0)
    }

    fn send(&self, message: Message) {
        self.line.iter().for_each(|line| drop(line.send(message.clone())));
    }
}

impl FakeDiscord {
    pub fn is_connected(&self) -> bool {
        self.world.lock().gateway.line.as_ref().is_some_and(|line| !line.is_closed())
    }

    pub fn identifies(&self) -> Vec<Instant> {
        self.world.lock().gateway.identifies.clone()
    }

    pub fn resumes(&self) -> usize {
        self.world.lock().gateway.resumes
    }

    /// The sequence number in each.
    pub fn heartbeats(&self) -> Vec<Value> {
        self.world.lock().gateway.heartbeats.clone()
    }

    pub fn send_op(&self, op: u8) {
        self.world.lock().gateway.send(frame(&json!({"op": op, "d": null})));
    }

    pub fn close(&self, code: u16) {
        self.world.lock().gateway.send(close(code));
    }

    /// The connection stays open, but carries nothing more.
    pub fn go_silent(&self) {
        let gateway = &mut self.world.lock().gateway;
        (gateway.line, gateway.is_deaf) = (None, true);
    }

    pub fn forget_session(&self) {
        self.world.lock().gateway.session = None;
    }
}

pub(super) async fn upgrade(
    State(world): State<Shared>,
    Path(door): Path<String>,
    RawQuery(query): RawQuery,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.on_upgrade(move |socket| converse(world, socket, door, query))
}

async fn converse(world: Shared, mut socket: WebSocket, door: String, query: Option<String>) {
    let (line, mut outgoing) = mpsc::unbounded_channel();
    let hello = frame(&json!({"op": 10, "d": {"heartbeat_interval": HEARTBEAT_MS}}));
    line.send(if query.as_deref() == Some("v=10&encoding=json") { hello } else { close(4012) }).unwrap();
    loop {
        tokio::select! {
            Some(message) = outgoing.recv() => drop(socket.send(message).await),
            received = socket.recv() => match received {
                Some(Ok(Message::Text(text))) => {
                    let mut world = world.lock();
                    if let Err(code) = hear(&mut world, &line, &door, &text) {
                        world.mistakes.push(format!("the gateway closed with {code}"));
                        line.send(close(code)).unwrap();
                    }
                }
                Some(Ok(Message::Close(Some(CloseFrame { code: 1000 | 1001, .. })))) => world.lock().gateway.session = None,
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

/// The error is a close code.
fn hear(world: &mut World, line: &UnboundedSender<Message>, door: &str, text: &str) -> Result<(), u16> {
    let payload: Value = serde_json::from_str(text).ok().filter(|_| text.len() <= 4096).ok_or(4002u16)?;
    let (gateway, data) = (&mut world.gateway, &payload["d"]);
    let answer = |payload: Value| drop(line.send(frame(&payload)));
    match payload["op"].as_u64() {
        Some(1) if gateway.is_deaf => {}
        Some(1) => {
            gateway.heartbeats.push(data.clone());
            answer(json!({"op": 11}));
        }
        Some(2 | 6) if data["token"] != TOKEN => return Err(4004),
        Some(2) => {
            let has_messages =
                |intents: &u64| intents & GUILD_AND_PRIVATE_MESSAGES == GUILD_AND_PRIVATE_MESSAGES;
            let intents = data["intents"]
                .as_u64()
                .filter(has_messages)
                .filter(|_| data["properties"].is_object())
                .ok_or(4013u16)?;
            // The margin is for the time that the earlier frame took to arrive.
            if gateway.identifies.last().is_some_and(|last| last.elapsed() < Duration::from_millis(4500)) {
                return Err(4008);
            }
            gateway.identifies.push(Instant::now());
            let id = format!("session-{}", gateway.identifies.len());
            let url = format!("ws://{}/gateway/resume", world.address);
            let ready = json!({"session_id": id, "resume_gateway_url": url, "user": person(BOT)});
            (gateway.session, gateway.line) =
                (Some(Session { id, intents, events: Vec::new() }), Some(line.clone()));
            gateway.dispatch("READY", ready);
        }
        Some(6) => match gateway
            .session
            .as_ref()
            .filter(|session| data["session_id"] == session.id && door == "resume")
        {
            None => answer(json!({"op": 9, "d": false})),
            Some(session) => {
                let missed = data["seq"]
                    .as_u64()
                    .and_then(|seen| session.events.get(seen as usize..))
                    .ok_or(4007u16)?;
                missed.iter().cloned().for_each(answer);
                (gateway.line, gateway.is_deaf) = (Some(line.clone()), false);
                gateway.resumes += 1;
                gateway.dispatch("RESUMED", json!({}));
            }
        },
        _ => return Err(4001),
    }
    Ok(())
}
