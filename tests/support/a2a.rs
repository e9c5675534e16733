//! A caller of her A2A endpoint, and the reference room server.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::http::{Answer, Http};
use super::{Alice, Daemon, eventually, repository, test_cache};

pub const CARD: &str = "/.well-known/agent-card.json";

pub struct Caller(pub Http);

/// The `params` that send `text` in a context.
pub fn message(context: &str, text: &str) -> Value {
    let id = uuid::Uuid::new_v4().to_string();
    json!({"message": {"messageId": id, "contextId": context, "role": "ROLE_USER", "parts": [{"text": text}]}})
}

/// Without its prefix.
#[track_caller]
pub fn state(task: &Value) -> &str {
    task["status"]["state"]
        .as_str()
        .unwrap_or_else(|| panic!("no state: {task}"))
        .trim_start_matches("TASK_STATE_")
}

/// The reply, or why there is none.
#[track_caller]
pub fn said(task: &Value) -> &str {
    let holder = task["artifacts"].get(0).unwrap_or(&task["status"]["message"]);
    holder["parts"][0]["text"].as_str().unwrap_or_else(|| panic!("no text: {task}"))
}

impl Caller {
    pub fn new(alice: &Alice, daemon: &Daemon, name: &str) -> Self {
        Self(daemon.with_token(Some(alice.run(&["token", "a2a", "--name", name]).ok().trim())))
    }

    pub fn token(&self) -> &str {
        self.0.token.as_deref().unwrap()
    }

    /// 0.3's methods go with no version, as its clients send them.
    pub fn request(&self, method: &str, params: Value) -> reqwest::RequestBuilder {
        let body = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params});
        let request = self.0.request("POST", "/a2a").json(&body);
        if method.contains('/') { request } else { request.header("A2A-Version", "1.0") }
    }

    pub fn attempt(&self, method: &str, params: Value) -> Answer {
        self.0.exchange(self.request(method, params))
    }

    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        let body = self.attempt(method, params).ok();
        assert!(body["id"] == 7 && body.get("error").is_none(), "{body}");
        body["result"].clone()
    }

    pub fn error(&self, method: &str, params: Value) -> Value {
        self.attempt(method, params).json()["error"].clone()
    }

    /// The task, once it has ended or waits.
    #[track_caller]
    pub fn send(&self, context: &str, text: &str) -> Value {
        self.call("SendMessage", message(context, text))["task"].clone()
    }

    #[track_caller]
    pub fn get(&self, task: &Value) -> Value {
        self.call("GetTask", json!({"id": task["id"]}))
    }

    pub fn stream(&self, method: &str, params: Value) -> impl Iterator<Item = Value> + use<> {
        self.0.events(self.request(method, params)).map(|event| event["result"].clone())
    }
}

/// Something that `scripts/setup-a2a-tests` installs.
#[track_caller]
pub fn installed(path: &str) -> PathBuf {
    let path = test_cache().join("a2a").join(path);
    assert!(path.exists(), "run scripts/setup-a2a-tests first");
    path
}

/// A child that ends with the test.
pub struct Process(pub Child);

impl Process {
    /// For a server whose first line is its address.
    pub fn serving(command: &mut Command) -> (Self, String) {
        let mut process = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut url = String::new();
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http"), "{command:?} did not start");
        (process, url.trim().to_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Its members are the person `host`, and the bots `alice`, `echo` and `other`.
pub struct RoomServer {
    pub url: String,
    _process: Process,
}

pub fn room_token(member: &str) -> String {
    format!("room-secret-of-{member}")
}

impl RoomServer {
    pub fn start() -> Self {
        Self::on_port("0")
    }

    fn on_port(port: &str) -> Self {
        let mut command = Command::new("python3");
        command.arg(repository().join("tests/room/server.py")).args(["--port", port]);
        for (kind, name) in [("--person", "host"), ("--bot", "alice"), ("--bot", "echo"), ("--bot", "other")]
        {
            command.args([kind, &format!("{name}={}", room_token(name))]);
        }
        let (_process, url) = Process::serving(&mut command);
        Self { url, _process }
    }

    /// At the same address, with its messages and cursors lost.
    pub fn restart(self) -> Self {
        let port = self.url.rsplit(':').next().unwrap().to_owned();
        drop(self);
        Self::on_port(&port)
    }

    /// An instance that joins `rooms` as the member `handle`.
    pub fn member(&self, handle: &str, rooms: &[&str]) -> Alice {
        let alice = Alice::new();
        alice.replace("alice.toml", "handle = \"alice\"", &format!("handle = \"{handle}\""));
        alice.set_connector("a2a", json!({"roomUrl": self.url, "chatIds": rooms}));
        alice.run_with_input(&["secret", "set", "a2a.roomToken"], &room_token(handle)).ok();
        alice
    }

    pub fn client(&self, member: &str) -> Http {
        Http::new(&self.url, Some(&room_token(member)))
    }

    pub fn say(&self, member: &str, room: &str, text: &str) -> Value {
        let client = self.client(member);
        let request = client.request("POST", &format!("/rooms/{room}/messages")).json(&json!({"text": text}));
        client.exchange(request.header("Idempotency-Key", uuid::Uuid::new_v4().to_string())).ok()
    }

    pub fn messages(&self, room: &str) -> Vec<Value> {
        let page = self.client("host").get(&format!("/rooms/{room}/messages?limit=100")).ok();
        page["messages"].as_array().unwrap().clone()
    }

    pub fn posts_of(&self, member: &str, room: &str) -> Vec<String> {
        let own = self.messages(room).into_iter().filter(|message| message["sender"]["id"] == member);
        own.map(|message| message["text"].as_str().unwrap().to_owned()).collect()
    }

    /// Waits for the reply to a message that follows `earlier` others.
    #[track_caller]
    pub fn reply_to(&self, room: &str, asked: &Value, earlier: usize) -> String {
        eventually(&format!("she answers {asked}"), || {
            let reply = self
                .messages(room)
                .into_iter()
                .filter(|reply| reply["replyTo"] == asked["id"])
                .nth(earlier)?;
            Some(reply["text"].as_str().unwrap().to_owned())
        })
    }

    #[track_caller]
    pub fn ask(&self, room: &str, text: &str) -> String {
        self.reply_to(room, &self.say("host", room, text), 0)
    }
}
