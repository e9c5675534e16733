//! The fake Slack's Socket Mode: tickets, hello, envelopes and their retries.

use std::collections::HashMap;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::slack::{FakeSlack, Shared, World};

enum Order {
    Send(Value),
    /// Ends the connection without a close frame.
    Drop,
    /// Keeps the connection open, and no longer answers even a ping.
    Freeze,
}

#[derive(Default)]
pub(super) struct Sockets {
    tickets: usize,
    unused_tickets: Vec<String>,
    connections: usize,
    /// The newest connection, which gets the envelopes.
    line: Option<UnboundedSender<Order>>,
    /// Every envelope so far, and whether Slack is done with it. Its id is its index.
    envelopes: Vec<(Value, bool)>,
    is_off: bool,
}

fn disconnect(reason: &str) -> Order {
    Order::Send(json!({"type": "disconnect", "reason": reason, "debug_info": {"host": "wss-1"}}))
}

impl Sockets {
    pub fn new_ticket(&mut self) -> usize {
        self.tickets += 1;
        self.unused_tickets.push(self.tickets.to_string());
        self.tickets
    }

    pub fn deliver(&mut self, kind: &str, payload: Value) {
        let envelope = json!({
            "envelope_id": self.envelopes.len().to_string(), "type": kind, "payload": payload,
            "accepts_response_payload": false, "retry_attempt": 0, "retry_reason": "",
        });
        self.envelopes.push((envelope.clone(), false));
        self.order(Order::Send(envelope));
    }

    /// A retry is a new envelope with the same event.
    fn retry(&mut self, acknowledged_too: bool) {
        for index in 0..self.envelopes.len() {
            let (mut envelope, is_done) = self.envelopes[index].clone();
            self.envelopes[index].1 = true;
            if envelope["type"] == "events_api" && (acknowledged_too || !is_done) {
                envelope["envelope_id"] = self.envelopes.len().to_string().into();
                (envelope["retry_attempt"], envelope["retry_reason"]) = (json!(1), json!("timeout"));
                self.envelopes.push((envelope.clone(), false));
                self.order(Order::Send(envelope));
            }
        }
    }

    fn order(&self, order: Order) {
        if let Some(line) = &self.line {
            drop(line.send(order));
        }
    }
}

impl FakeSlack {
    pub fn connections(&self) -> usize {
        self.world.lock().sockets.connections
    }

    pub fn await_acknowledgements(&self) {
        let is_done = || self.world.lock().sockets.envelopes.iter().all(|(_, is_done)| *is_done);
        super::wait_until("every envelope is acknowledged", is_done);
    }

    /// Sends every event again, as if no acknowledgement had arrived.
    pub fn retry_everything(&self) {
        self.world.lock().sockets.retry(true);
    }

    /// As happens after the last retry.
    pub fn give_up_on_envelopes(&self) {
        self.world.lock().sockets.envelopes.iter_mut().for_each(|(_, is_done)| *is_done = true);
    }

    pub fn ask_to_refresh(&self) {
        self.world.lock().sockets.order(disconnect("refresh_requested"));
    }

    pub fn drop_connection(&self) {
        self.world.lock().sockets.order(Order::Drop);
    }

    pub fn freeze_connection(&self) {
        self.world.lock().sockets.order(Order::Freeze);
    }

    pub fn set_socket_mode(&self, is_on: bool) {
        let sockets = &mut self.world.lock().sockets;
        sockets.is_off = !is_on;
        if sockets.is_off {
            sockets.order(disconnect("link_disabled"));
        }
    }
}

pub(super) async fn upgrade(
    State(world): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let mut locked = world.lock();
    if headers.contains_key("authorization") {
        locked.mistakes.push("a token was sent to the socket".into());
    }
    let tickets = &mut locked.sockets.unused_tickets;
    let Some(index) = tickets.iter().position(|ticket| Some(ticket) == query.get("ticket")) else {
        return StatusCode::UNAUTHORIZED.into_response();
    };
    tickets.remove(index);
    drop(locked);
    upgrade.on_upgrade(move |socket| converse(world, socket))
}

async fn converse(world: Shared, mut socket: WebSocket) {
    let (line, mut orders) = mpsc::unbounded_channel();
    {
        let World { sockets, is_terse, .. } = &mut *world.lock();
        sockets.line = Some(line.clone());
        if sockets.is_off {
            sockets.order(disconnect("link_disabled"));
        } else {
            sockets.connections += 1;
            let hello = json!({"type": "hello", "num_connections": 1, "connection_info": {"app_id": "A1"}});
            if !*is_terse {
                sockets.order(Order::Send(hello));
            }
            sockets.retry(false);
        }
    }
    loop {
        tokio::select! {
            Some(order) = orders.recv() => match order {
                Order::Send(frame) => drop(socket.send(Message::text(frame.to_string())).await),
                Order::Drop => return,
                Order::Freeze => std::future::pending().await,
            },
            received = socket.recv() => match received {
                Some(Ok(Message::Text(text))) => acknowledge(&world, &text),
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

fn acknowledge(world: &Shared, text: &str) {
    let (mut world, frame) = (world.lock(), serde_json::from_str::<Value>(text).unwrap_or_default());
    let index = frame["envelope_id"].as_str().and_then(|id| id.parse::<usize>().ok());
    match index.and_then(|index| world.sockets.envelopes.get_mut(index)) {
        Some((_, is_done)) => *is_done = true,
        None => world.mistakes.push(format!("not an acknowledgement: {text}")),
    }
}
