//! Stands in for the agent: records what it is asked, and runs nested calls in the same addon.

use std::collections::BTreeMap;
use std::sync::Arc;

use alice_sandbox::{
    Addon, EventSource, Failure, Held, Host, Invocation, Sandbox, Service, StoreReply, StoreRequest,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

pub struct TestHost {
    sandbox: Sandbox,
    addon: Arc<Addon>,
    /// The latest invocation without its host, which would be a cycle.
    caller: Mutex<Option<Box<dyn Fn() -> Invocation + Send>>>,
    asked: Mutex<Vec<String>>,
    store: Mutex<BTreeMap<String, Vec<u8>>>,
    pub held: Mutex<Vec<Held>>,
    /// Whether the owner approves. `None` keeps a request waiting.
    pub verdict: watch::Sender<Option<bool>>,
    /// The thread that a task spawned by a service ran on.
    pub spawned_on: Mutex<Option<String>>,
}

impl TestHost {
    pub fn new(sandbox: Sandbox, addon: Arc<Addon>) -> Self {
        Self {
            sandbox,
            addon,
            caller: Mutex::default(),
            asked: Mutex::default(),
            store: Mutex::default(),
            held: Mutex::default(),
            verdict: watch::Sender::new(Some(true)),
            spawned_on: Mutex::default(),
        }
    }

    pub fn nest_like(self: &Arc<Self>, invocation: &Invocation) {
        let spare = Arc::new(Self::new(self.sandbox.clone(), self.addon.clone()));
        let (like, host) = (Invocation { host: spare, ..invocation.clone() }, Arc::downgrade(self));
        let nested = move || Invocation { host: host.upgrade().unwrap(), read_only: false, ..like.clone() };
        *self.caller.lock() = Some(Box::new(nested));
    }

    /// The imports that reached the host, by their names in the WIT.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().clone()
    }

    fn note<T>(&self, import: &str, answer: T) -> Result<T, Failure> {
        self.asked.lock().push(import.to_owned());
        Ok(answer)
    }
}

#[async_trait]
impl Host for TestHost {
    async fn store(&self, request: StoreRequest) -> Result<StoreReply, Failure> {
        let mut store = self.store.lock();
        let (import, key, value) = match request {
            StoreRequest::Get { key } => {
                return self.note("store.get", StoreReply::Value(store.get(&key).cloned()));
            }
            StoreRequest::Keys { prefix } => {
                let keys = store.keys().filter(|key| key.starts_with(&prefix)).cloned().collect();
                return self.note("store.keys", StoreReply::Keys(keys));
            }
            StoreRequest::Swap { key, expected, .. } if store.get(&key) != expected.as_ref() => {
                return self.note("store.compare-and-swap", StoreReply::Written(false));
            }
            StoreRequest::Swap { key, value, .. } => ("store.compare-and-swap", key, value),
            StoreRequest::Put { key, value: None } => ("store.delete", key, None),
            StoreRequest::Put { key, value } => ("store.set", key, value),
        };
        match value {
            Some(value) => store.insert(key, value),
            None => store.remove(&key),
        };
        self.note(import, StoreReply::Written(true))
    }

    async fn service(&self, request: Service) -> Result<Value, Failure> {
        let tool = |name| json!({ "name": name, "description": "", "inputSchema": {}, "readOnly": true });
        let (import, answer) = match request {
            Service::ToolCall { name, arguments, nested } => {
                let like = self.caller.lock().as_ref().unwrap()();
                let invocation = Invocation { nested: Some(nested), ..like };
                let output = self.sandbox.call_tool(&self.addon, invocation, &name, &arguments).await.result;
                ("catalog.invoke", json!(output.map_err(|error| Failure::new(error.code(), &error))?))
            }
            Service::Tools => ("catalog.available", json!([tool("rogue_echo"), tool("rogue_spin")])),
            Service::MemorySave { .. } => ("memory.save", json!("1")),
            Service::MemorySearch { .. } => {
                ("memory.search", json!([{ "id": "1", "text": super::SECRET, "savedAt": "" }]))
            }
            Service::MemoryForget { .. } => ("memory.forget", Value::Null),
            Service::SessionSearch { .. } => ("memory.search-sessions", json!([])),
            Service::JobAdd { job } => (
                "schedule.add",
                json!({ "id": "1", "prompt": job["prompt"], "schedule": "", "timeZone": "" }),
            ),
            Service::Jobs => ("schedule.jobs", json!([])),
            Service::JobRemove { .. } => ("schedule.remove", Value::Null),
            Service::Notify { .. } => ("notify.post", Value::Null),
            Service::SkillSearch { .. } => ("skills.search", json!([])),
            Service::SkillRead { name, .. } => ("skills.read", json!({ "text": name })),
            Service::SkillRun { nested, .. } => {
                ("skills.run", json!({ "text": format!("read-only: {}", nested.read_only()) }))
            }
            Service::SkillSave { .. } => ("skills.save", json!("checked")),
            Service::Dispatch { .. } => {
                let thread = tokio::spawn(async { std::thread::current().name().map(str::to_owned) }).await;
                *self.spawned_on.lock() = thread.unwrap();
                ("runtime.dispatch", json!({ "status": "accepted" }))
            }
            Service::History { .. } => ("runtime.history", json!({})),
            Service::Chats => ("runtime.chats", json!([])),
            Service::Turn { id, patience } => (
                if patience.is_zero() { "runtime.get-turn" } else { "runtime.await-turn" },
                json!({ "id": id, "chat": "", "state": "done", "text": "", "createdAt": "", "updatedAt": "" }),
            ),
            Service::Cancel { .. } => ("runtime.cancel", json!(2)),
            Service::AnswerApproval { .. } => ("runtime.answer-approval", json!("Approved.")),
            Service::PutMedia { name, media_type, data } => (
                "runtime.put-media",
                json!({ "id": "1", "name": name, "mediaType": media_type, "size": data.len() }),
            ),
            Service::Alive { .. } => ("runtime.alive", Value::Null),
        };
        self.note(import, answer)
    }

    async fn hold(&self, held: Held) -> Result<(), Failure> {
        self.held.lock().push(held);
        match *self.verdict.subscribe().wait_for(Option::is_some).await.unwrap() {
            Some(true) => Ok(()),
            _ => Err(Failure::new("denied", "the owner said no")),
        }
    }

    async fn subscribe(&self, _: String, _: Option<String>) -> Result<Box<dyn EventSource>, Failure> {
        let (events, feed) = Feed::open();
        events.send(json!({ "type": "status", "text": "thinking" })).unwrap();
        self.note("runtime.subscribe", feed)
    }

    async fn media(&self, id: String) -> Result<Vec<u8>, Failure> {
        self.note("runtime.get-media", id.into_bytes())
    }
}

pub struct Feed(mpsc::UnboundedReceiver<Value>);

impl Feed {
    pub fn open() -> (mpsc::UnboundedSender<Value>, Box<dyn EventSource>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (sender, Box::new(Self(receiver)))
    }
}

#[async_trait]
impl EventSource for Feed {
    async fn next(&mut self) -> Option<Vec<Value>> {
        Some(vec![self.0.recv().await?])
    }
}
