//! The connection to Socket Mode. It stores and acknowledges envelopes, answers presses and reconnects,
//! even while the receive loop is busy with a download.

use std::time::Duration;

use alice_sdk::time::{self, Instant};
use alice_sdk::websocket::{self, CloseFrame, Frame, Socket};
use alice_sdk::{Failure, Result, Value, json, log, runtime};

use crate::api::{self, Api, OPEN_SOCKET};
use crate::events::{Events, Refusal, Triage};
use crate::inbox::{self, Entry, Inbox};
use crate::notices::{self, Notices};
use crate::press;

/// Longer than a download, during which a socket may be opened.
const ALIVE_FOR: Duration = Duration::from_secs(300);
const TICK: Duration = Duration::from_millis(50);
/// The most frames that are read at once, so that a flood does not keep the inbox from being emptied.
const MAX_FRAMES: usize = 100;
/// After this many connections in a row that each ended within [`SHORT_LIFE`], the host backs off.
const MAX_SHORT_LIVES: u32 = 3;
const SHORT_LIFE: Duration = Duration::from_secs(5);
const SOCKET_MODE_OFF: &str =
    "Socket Mode is off. Turn it on on the app's Socket Mode page at api.slack.com/apps.";
const SLASH_COMMAND_HINT: &str = "Write to me instead, with ! in place of /, as in !help.";

pub struct Connection {
    api: Api,
    /// For triage. The receive loop has one of its own, which it may be using.
    events: Events,
    socket: Socket,
    opened_at: Instant,
    short_lives: u32,
    /// Set by each new socket, after which the history must be read.
    pub is_new: bool,
    pub inbox: Inbox,
    notices: Notices,
    /// What went wrong while the receive loop was busy.
    failure: Option<Failure>,
}

impl Connection {
    pub fn open(api: Api, events: Events) -> Result<Self> {
        let (inbox, socket, notices) = (Inbox::load()?, connect(&api)?, Notices::new(api.clone()));
        let opened_at = Instant::now();
        Ok(Self {
            api,
            events,
            socket,
            opened_at,
            short_lives: 0,
            is_new: true,
            inbox,
            notices,
            failure: None,
        })
    }

    /// Deals with what has arrived, after waiting at most `timeout` for it.
    pub fn receive(&mut self, timeout: Duration) -> Result<()> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let mut wait = if self.notices.is_empty() { timeout } else { timeout.min(TICK) };
        for _ in 0..MAX_FRAMES {
            match self.socket.receive(std::mem::take(&mut wait))? {
                Some(Frame::Text(text)) => {
                    let envelope: Value = serde_json::from_str(&text).unwrap_or_default();
                    match (envelope["type"].as_str(), envelope["reason"].as_str()) {
                        // The host keeps trying, so she is back once the operator has turned it on.
                        (Some("disconnect"), Some("link_disabled")) => {
                            return Err(Failure::unavailable(SOCKET_MODE_OFF));
                        }
                        (Some("disconnect"), _) => self.refresh()?,
                        _ => self.take(&envelope, None)?,
                    }
                }
                Some(Frame::Close(CloseFrame { code, .. })) => {
                    log!("Connecting to Slack again: the socket was closed with {code}");
                    self.reconnect()?;
                }
                Some(_) => {}
                None => break,
            }
        }
        self.notices.advance();
        Ok(())
    }

    /// Does what cannot wait, for a receive loop that is busy.
    pub fn attend(&mut self) {
        self.failure = self.receive(Duration::ZERO).err();
    }

    pub fn tell(&mut self, entry: &Entry, refusal: Refusal) {
        if let Some(reason) = refusal {
            self.notices.add("chat.postMessage", notices::plain(&entry.chat(), &reason));
        }
    }

    /// Takes a message that was read from the history.
    pub fn take_missed(&mut self, entry: Entry) -> Result<()> {
        match self.events.triage(&entry, false)? {
            Triage::Queue => self.inbox.add_missed(entry),
            Triage::Handled(refusal) => self.tell(&entry, refusal),
        }
        Ok(())
    }

    /// Acknowledges an envelope once it is safe, on the `old` socket if it came by that. After a failure
    /// Slack sends it again.
    fn take(&mut self, envelope: &Value, old: Option<&Socket>) -> Result<()> {
        let Some(id) = envelope["envelope_id"].as_str() else { return Ok(()) };
        let (payload, mut acknowledgement) = (&envelope["payload"], json!({"envelope_id": id}));
        match envelope["type"].as_str().unwrap_or_default() {
            "events_api" => self.take_event(&payload["event"])?,
            "interactive" if payload["type"] == "block_actions" => press::answer(payload, &mut self.notices)?,
            "slash_commands" => acknowledgement["payload"] = json!({"text": SLASH_COMMAND_HINT}),
            _ => {}
        }
        // If this fails, Slack repeats the envelope, and the repeat is dropped.
        let _ = old.unwrap_or(&self.socket).send_text(acknowledgement.to_string());
        let event = &payload["event"];
        let is_revoked = event["tokens"]["bot"].as_array().is_some_and(|bots| !bots.is_empty());
        if event["type"] == "app_uninstalled" || event["type"] == "tokens_revoked" && is_revoked {
            return Err(Failure::rejected(api::bad_token("auth.test", "token_revoked")));
        }
        Ok(())
    }

    fn take_event(&mut self, event: &Value) -> Result<()> {
        let Some(entry) = Entry::of_event(event) else { return Ok(()) };
        match self.events.triage(&entry, true)? {
            Triage::Queue => self.inbox.add(entry)?,
            Triage::Handled(refusal) => self.tell(&entry, refusal),
        }
        Ok(())
    }

    /// Slack renews a connection every few hours. The old one is read until the new one is open.
    fn refresh(&mut self) -> Result<()> {
        let old = self.reconnect()?;
        while let Ok(Some(Frame::Text(text))) = old.receive(TICK) {
            self.take(&serde_json::from_str(&text).unwrap_or_default(), Some(&old))?;
        }
        // It may be closed already.
        let _ = old.send(&Frame::Close(CloseFrame { code: 1000, reason: String::new() }));
        Ok(())
    }

    /// Returns the old socket.
    fn reconnect(&mut self) -> Result<Socket> {
        self.short_lives = if self.opened_at.elapsed() < SHORT_LIFE { self.short_lives + 1 } else { 0 };
        if self.short_lives > MAX_SHORT_LIVES {
            return Err(Failure::unavailable("Slack keeps closing the connection."));
        }
        time::sleep(TICK * self.short_lives);
        let new = connect(&self.api)?;
        (self.opened_at, self.is_new) = (Instant::now(), true);
        Ok(std::mem::replace(&mut self.socket, new))
    }
}

/// Each address opens one connection. Like Slack's own clients, she does not wait for its `hello`.
fn connect(api: &Api) -> Result<Socket> {
    let opened = api.call_patiently(OPEN_SOCKET, &json!({}), &mut || {})?;
    let url =
        opened["url"].as_str().ok_or_else(|| Failure::failed("Slack named no socket. Check apiUrl."))?;
    runtime::alive(ALIVE_FOR);
    inbox::fall_behind()?;
    websocket::connect(url, &[]).map_err(|failure| api::outside_of("socketUrl", failure))
}
