//! What the fake chat services share: a server on loopback, faults on cue, and form uploads.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::net::TcpListener;

use axum::Router;
use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::http::HeaderMap;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};

/// Serves until it is dropped.
pub struct Server {
    pub address: String,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// `routes` is given the server's address.
    pub fn start(routes: impl FnOnce(&str) -> Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let app = routes(&address).layer(DefaultBodyLimit::disable());
        let (_stop, stopped) = oneshot::channel();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            tokio::select! { _ = axum::serve(listener, app) => {}, _ = stopped => {} }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serve));
        Self { address, _stop }
    }
}

/// What becomes of one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    Refuse(u16, &'static str),
    /// 429 for this many seconds. Asking again sooner is a mistake.
    RateLimit(f64),
    /// It has no effect, and is never answered.
    Hang,
    /// It takes effect, and is never answered.
    LoseAnswer,
}

#[derive(Default)]
pub struct Faults(HashMap<String, VecDeque<Fault>>);

impl Faults {
    pub fn add(&mut self, route: &str, faults: &[Fault]) {
        self.0.entry(route.into()).or_default().extend(faults);
    }

    pub fn next(&mut self, route: &str) -> Fault {
        self.0.get_mut(route).and_then(VecDeque::pop_front).unwrap_or(Fault::None)
    }
}

/// The files that people have sent.
#[derive(Default)]
pub struct Files {
    pub held: Vec<Vec<u8>>,
    /// While this is set, a download stops halfway.
    pub stalled: watch::Sender<bool>,
}

impl Files {
    pub fn download(&self, id: usize) -> Option<Body> {
        let (mut start, mut stalled) = (self.held.get(id)?.clone(), self.stalled.subscribe());
        let end = start.split_off(start.len() / 2);
        let end = stream::once(async move {
            drop(stalled.wait_for(|stalled| !stalled).await);
            end
        });
        Some(Body::from_stream(stream::iter([start]).chain(end).map(Ok::<_, Infallible>)))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Upload {
    pub field: String,
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A message from the bot, as people see it now.
#[derive(Clone, Debug, Default)]
pub struct Shown {
    pub id: i64,
    pub chat: i64,
    pub text: String,
    /// The request that made it or last changed its text.
    pub request: Value,
    /// Each button's label and data.
    pub buttons: Vec<(String, String)>,
    pub file: Option<Upload>,
    pub edits: usize,
}

impl Shown {
    pub fn button(&self, label: &str) -> &str {
        &self.buttons.iter().find(|(known, _)| known == label).expect("the message has that button").1
    }
}

pub fn utf16_units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The fields and the file of a JSON or multipart body. `None` if it is malformed.
pub fn read_body(headers: &HeaderMap, body: &[u8]) -> Option<(Value, Option<Upload>)> {
    if body.is_empty() {
        return Some((json!({}), None));
    }
    if headers.get("content-type")? == "application/json" {
        return Some((serde_json::from_slice(body).ok()?, None));
    }
    read_form(headers, body, |field| serde_json::from_slice(field).ok())
}

/// The fields, each through `read`, and the file of a multipart body.
pub fn read_form(
    headers: &HeaderMap,
    body: &[u8],
    read: fn(&[u8]) -> Option<Value>,
) -> Option<(Value, Option<Upload>)> {
    let media_type = headers.get("content-type")?.to_str().ok()?;
    let boundary = media_type.strip_prefix("multipart/form-data; boundary=")?;
    // One character for each byte, so that a binary file can be cut out as text.
    let text: String = body.iter().copied().map(char::from).collect();
    let bytes = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<_>>();
    let parts =
        text.strip_prefix(&format!("--{boundary}\r\n"))?.strip_suffix(&format!("\r\n--{boundary}--\r\n"))?;
    let (mut fields, mut file) = (json!({}), None);
    for part in parts.split(&format!("\r\n--{boundary}\r\n")) {
        let (head, content) = part.split_once("\r\n\r\n")?;
        let quoted = |key| String::from_utf8(bytes(head.split_once(key)?.1.split_once('"')?.0)).ok();
        let (field, content) = (quoted("; name=\"")?, bytes(content));
        match quoted("; filename=\"") {
            Some(name) => file = Some(Upload { field, name, bytes: content }),
            None => fields[field] = read(&content)?,
        }
    }
    Some((fields, file))
}
