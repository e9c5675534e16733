//! A real Synapse, which all the tests share and which ends with them, and people's accounts on it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::http::{Http, serve};
use super::repository;

const CLIENT: &str = "/_matrix/client/v3";

/// The script stops the server when its input closes, which is when this process ends.
static SERVER: LazyLock<(Child, String)> = LazyLock::new(|| {
    let mut script = Command::new(repository().join("scripts/synapse"));
    #[allow(clippy::zombie_processes, reason = "it outlives the tests")]
    let mut child = script.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut url = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut url).unwrap();
    assert!(url.starts_with("http"), "Synapse did not start");
    (child, url.trim().into())
});

/// Like the other tests' wait, but it asks less often. Synapse has one thread, which she needs too.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    super::eventually(what, || {
        check().or_else(|| {
            std::thread::sleep(std::time::Duration::from_millis(80));
            None
        })
    })
}

#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(what, || check().then_some(()));
}

fn serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub struct Account {
    pub id: String,
    pub http: Http,
}

impl Account {
    pub fn register(name: &str) -> Self {
        let http = Http::new(&SERVER.1, None);
        let (username, auth) = (format!("{name}{}", serial()), json!({"type": "m.login.dummy"}));
        let request = json!({"username": username, "password": "password", "auth": auth});
        let made = http.post(&format!("{CLIENT}/register"), request).ok();
        Self {
            id: made["user_id"].as_str().unwrap().into(),
            http: http.with_token(made["access_token"].as_str()),
        }
    }

    /// A new token, asked for as docs/matrix.md says.
    pub fn sign_in(&self) -> String {
        let user = json!({"type": "m.id.user", "user": self.id});
        let request = json!({"type": "m.login.password", "identifier": user, "password": "password"});
        let signed_in = self.http.with_token(None).post(&format!("{CLIENT}/login"), request).ok();
        signed_in["access_token"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.http.get(&format!("{CLIENT}{path}")).ok()
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.http.exchange(self.http.request(method, &format!("{CLIENT}{path}")).json(&body)).ok()
    }

    #[track_caller]
    pub fn create_room(&self, options: Value) -> String {
        self.call("POST", "/createRoom", options)["room_id"].as_str().unwrap().into()
    }

    /// As Element makes it, but without encryption.
    pub fn start_chat(&self, with: &Account) -> String {
        self.create_room(json!({"preset": "trusted_private_chat", "is_direct": true, "invite": [with.id]}))
    }

    pub fn join(&self, room: &str) {
        self.call("POST", &format!("/rooms/{room}/join"), json!({}));
    }

    /// Waits for an invitation, accepts it and returns its room.
    #[track_caller]
    pub fn accept_invitation(&self) -> String {
        // Synapse keeps the answer to a sync, so each asks with another filter.
        let room = eventually("an invitation comes", || {
            let sync =
                self.get(&format!(r#"/sync?filter={{"room":{{"timeline":{{"limit":{}}}}}}}"#, serial()));
            sync["rooms"]["invite"].as_object()?.keys().next().cloned()
        });
        self.join(&room);
        room
    }

    pub fn membership(&self, room: &str, of: &Account) -> Value {
        self.get(&format!("/rooms/{room}/state/m.room.member/{}", of.id))["membership"].take()
    }

    #[track_caller]
    pub fn await_membership(&self, room: &str, of: &Account, membership: &str) {
        wait_until(&format!("{} has {membership} in {room}", of.id), || {
            self.membership(room, of) == membership
        });
    }

    #[track_caller]
    pub fn send(&self, room: &str, kind: &str, content: Value) -> String {
        let sent = self.call("PUT", &format!("/rooms/{room}/send/{kind}/{}", serial()), content);
        sent["event_id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn say(&self, room: &str, body: &str) -> String {
        self.say_with(room, body, json!({}))
    }

    /// `fields` are added to a text message's content.
    #[track_caller]
    pub fn say_with(&self, room: &str, body: &str, fields: Value) -> String {
        let mut content = json!({"msgtype": "m.text", "body": body});
        content.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.send(room, "m.room.message", content)
    }

    pub fn react(&self, room: &str, event: &str, key: &str) {
        let relation = json!({"rel_type": "m.annotation", "event_id": event, "key": key});
        self.send(room, "m.reaction", json!({"m.relates_to": relation}));
    }

    pub fn upload(&self, media_type: &str, bytes: &[u8]) -> Value {
        let request =
            self.http.request("POST", "/_matrix/media/v3/upload").header("content-type", media_type);
        self.http.exchange(request.body(bytes.to_vec())).ok()["content_uri"].take()
    }

    pub fn download(&self, address: &Value) -> String {
        let path = address.as_str().unwrap().replace("mxc://", "/_matrix/client/v1/media/download/");
        self.http.get(&path).text
    }

    /// All of someone's events in a room, the oldest first.
    pub fn events_of(&self, room: &str, sender: &Account) -> Vec<Value> {
        let filter = json!({"senders": [sender.id]});
        let page = self.get(&format!("/rooms/{room}/messages?dir=b&limit=1000&filter={filter}"));
        page["chunk"].as_array().unwrap().iter().rev().cloned().collect()
    }

    /// Someone's messages as a client shows them: with their edits applied, and without the deleted ones.
    pub fn messages_of(&self, room: &str, sender: &Account) -> Vec<Message> {
        let mut messages: Vec<Message> = Vec::new();
        for event in self.events_of(room, sender).iter().filter(|event| event["content"]["body"].is_string())
        {
            let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
            if relation["rel_type"] != "m.replace" {
                let id = event["event_id"].as_str().unwrap().into();
                messages.push(Message { id, content: content.clone(), relation: relation.clone() });
            } else if let Some(edited) =
                messages.iter_mut().find(|message| relation["event_id"] == *message.id)
            {
                edited.content = content["m.new_content"].clone();
            }
        }
        messages
    }
}

#[derive(Debug)]
pub struct Message {
    pub id: String,
    pub content: Value,
    pub relation: Value,
}

impl Message {
    pub fn text(&self) -> &str {
        self.content["body"].as_str().unwrap()
    }
}

#[derive(Clone, Copy)]
pub enum Fault {
    /// Refuses the request as Synapse does, with a wait of this many milliseconds.
    RateLimit(u64),
    /// Synapse gets the request, but a proxy's error comes back.
    LoseAnswer,
}

/// A reverse proxy in front of Synapse for one Alice, which keeps her requests and can spoil them.
#[derive(Clone, Default)]
pub struct Front {
    requests: Arc<Mutex<Vec<(String, std::time::Instant)>>>,
    faults: Arc<Mutex<Vec<(&'static str, Fault)>>>,
}

impl Front {
    /// Returns its URL.
    pub fn serve(&self) -> String {
        let (front, synapse) = (self.clone(), Http::new(&SERVER.1, None));
        let pass = move |head: Parts, body: Bytes| async move {
            let target = head.uri.to_string();
            front.requests.lock().push((target.clone(), std::time::Instant::now()));
            let fault = front.faults.lock().extract_if(.., |(part, _)| target.contains(*part)).next();
            if let Some((_, Fault::RateLimit(wait))) = fault {
                let refusal = json!({"errcode": "M_LIMIT_EXCEEDED", "error": "Too Many Requests", "retry_after_ms": wait});
                return (StatusCode::TOO_MANY_REQUESTS, axum::Json(refusal)).into_response();
            }
            let request = synapse.request(head.method.as_str(), &target).headers(head.headers).body(body);
            let response = request.send().await.unwrap();
            let (status, kind) = (response.status(), response.headers()[header::CONTENT_TYPE].clone());
            let body = response.bytes().await.unwrap();
            match fault {
                Some(_) => StatusCode::BAD_GATEWAY.into_response(),
                None => (status, [(header::CONTENT_TYPE, kind)], body).into_response(),
            }
        };
        serve(axum::Router::new().fallback(pass))
    }

    /// Spoils the next request whose target has `part`.
    pub fn script(&self, part: &'static str, fault: Fault) {
        self.faults.lock().push((part, fault));
    }

    /// When each request whose target has `part` came.
    pub fn times(&self, part: &str) -> Vec<std::time::Instant> {
        self.requests.lock().iter().filter(|(target, _)| target.contains(part)).map(|(_, at)| *at).collect()
    }
}
