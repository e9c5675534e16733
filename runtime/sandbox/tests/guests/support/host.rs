//! Stands in for the agent: records what it is asked, and runs nested calls in the same addon.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use alice_documents::*;
use alice_sandbox::{
    Addon, ConnectorServices, EventSource, Failure, Invocation, KeyValueStore, Nested, Program, ProgramNames,
    Request, Sandbox, ToolServices,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, watch};

type Result<T> = std::result::Result<T, Failure>;

pub struct TestHost {
    sandbox: Sandbox,
    addon: Arc<Addon>,
    this: Weak<Self>,
    /// The latest invocation, which nested calls copy.
    pub caller: Mutex<Option<Invocation>>,
    asked: Mutex<Vec<String>>,
    store: Mutex<BTreeMap<String, Vec<u8>>>,
    pub held: Mutex<Vec<Request>>,
    /// Whether the owner approves. `None` keeps a request waiting.
    pub verdict: watch::Sender<Option<bool>>,
    /// The thread that a task spawned by a service ran on.
    pub spawned_on: Mutex<Option<String>>,
}

impl TestHost {
    pub fn new(sandbox: Sandbox, addon: Arc<Addon>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            sandbox,
            addon,
            caller: Mutex::default(),
            asked: Mutex::default(),
            store: Mutex::default(),
            held: Mutex::default(),
            verdict: watch::Sender::new(Some(true)),
            spawned_on: Mutex::default(),
        })
    }

    /// The imports that reached the host, by their names in the WIT.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().clone()
    }

    fn note<T>(&self, import: &str, answer: T) -> Result<T> {
        self.asked.lock().push(import.to_owned());
        Ok(answer)
    }

    fn write(&self, key: String, value: Option<Vec<u8>>) {
        match value {
            Some(value) => self.store.lock().insert(key, value),
            None => self.store.lock().remove(&key),
        };
    }
}

#[async_trait]
impl KeyValueStore for TestHost {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>> {
        self.note("store.get", self.store.lock().get(&key).cloned())
    }

    async fn put(&self, key: String, value: Option<Vec<u8>>) -> Result<()> {
        let import = if value.is_some() { "store.set" } else { "store.delete" };
        self.write(key, value);
        self.note(import, ())
    }

    async fn keys(&self, prefix: String) -> Result<Vec<String>> {
        self.note(
            "store.keys",
            self.store.lock().keys().filter(|key| key.starts_with(&prefix)).cloned().collect(),
        )
    }

    async fn compare_and_swap(
        &self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool> {
        let matches = self.store.lock().get(&key) == expected.as_ref();
        if matches {
            self.write(key, value);
        }
        self.note("store.compare-and-swap", matches)
    }
}

#[async_trait]
impl ToolServices for TestHost {
    async fn save_note(&self, _: String) -> Result<String> {
        self.note("memory.save", "1".into())
    }

    async fn search_notes(&self, _: String, _: u32) -> Result<Vec<Note>> {
        self.note("memory.search", vec![Note { text: super::SECRET.into(), ..Note::default() }])
    }

    async fn forget_note(&self, _: String) -> Result<()> {
        self.note("memory.forget", ())
    }

    async fn search_sessions(&self, _: String, _: u32) -> Result<Vec<Excerpt>> {
        self.note("memory.search-sessions", Vec::new())
    }

    async fn add_job(&self, job: NewJob) -> Result<Job> {
        self.note("schedule.add", Job { prompt: job.prompt, ..Job::default() })
    }

    async fn jobs(&self) -> Result<Vec<Job>> {
        self.note("schedule.jobs", Vec::new())
    }

    async fn remove_job(&self, _: String) -> Result<()> {
        self.note("schedule.remove", ())
    }

    async fn notify(&self, _: Notification) -> Result<()> {
        self.note("notify.post", ())
    }

    async fn search_skills(&self, _: String, _: u32) -> Result<Vec<SkillSummary>> {
        self.note("skills.search", Vec::new())
    }

    async fn read_skill(&self, name: String, _: Option<String>) -> Result<SkillFile> {
        self.note("skills.read", SkillFile { text: name, files: Vec::new() })
    }

    async fn run_skill(&self, _: String, _: Vec<String>, nested: Nested) -> Result<ToolOutput> {
        self.note("skills.run", ToolOutput::new(format!("read-only: {}", nested.read_only())))
    }

    async fn save_skill(&self, _: NewSkill, _: Nested) -> Result<String> {
        self.note("skills.save", "checked".into())
    }

    async fn tools(&self) -> Result<Vec<Tool>> {
        let tool = |name: &str| Tool { name: name.into(), ..Tool::default() };
        self.note("catalog.available", vec![tool("rogue_echo"), tool("rogue_spin")])
    }

    async fn call_tool(&self, name: String, arguments: Value, nested: Nested) -> Result<ToolOutput> {
        let like = self.caller.lock().clone().unwrap();
        let invocation = Invocation { nested: Some(nested), read_only: false, ..like };
        let call =
            self.sandbox.call_tool(&self.addon, invocation, self.this.upgrade().unwrap(), &name, &arguments);
        let output = call.await.result.map_err(|error| Failure::new(error.code(), &error))?;
        self.note("catalog.invoke", output)
    }

    async fn programs(&self) -> Result<ProgramNames> {
        Ok(ProgramNames::default())
    }

    async fn bundled_program(&self, name: &str) -> Result<Program> {
        Err(Failure::new("not-found", name))
    }

    async fn added_program(&self, name: &str) -> Result<Program> {
        Err(Failure::new("not-found", name))
    }

    fn is_free(&self, request: &Request) -> bool {
        !request.is_write && !request.is_new_host
    }

    fn redirected(&self, _: &Request, _: url::Url) {}

    async fn hold(&self, request: &Request) -> Result<()> {
        self.held.lock().push(request.clone());
        match *self.verdict.subscribe().wait_for(Option::is_some).await.unwrap() {
            Some(true) => Ok(()),
            _ => Err(Failure::new("denied", "the owner said no")),
        }
    }
}

#[async_trait]
impl ConnectorServices for TestHost {
    async fn dispatch(&self, _: Inbound) -> Result<Dispatched> {
        let thread = tokio::spawn(async { std::thread::current().name().map(str::to_owned) }).await;
        *self.spawned_on.lock() = thread.unwrap();
        self.note(
            "runtime.dispatch",
            Dispatched { status: DispatchStatus::Accepted, ..Dispatched::default() },
        )
    }

    async fn subscribe(&self, _: String, _: Option<String>) -> Result<Box<dyn EventSource>> {
        let (events, feed) = Feed::open();
        events.send(EventKind::Status { text: "thinking".into() }).unwrap();
        self.note("runtime.subscribe", feed)
    }

    async fn history(&self, _: HistoryQuery) -> Result<History> {
        self.note("runtime.history", History::default())
    }

    async fn chats(&self) -> Result<Vec<Chat>> {
        self.note("runtime.chats", Vec::new())
    }

    async fn turn(&self, id: String, timeout: Duration) -> Result<Turn> {
        let import = if timeout.is_zero() { "runtime.get-turn" } else { "runtime.await-turn" };
        self.note(import, Turn { id, state: TurnState::Done, ..Turn::default() })
    }

    async fn cancel(&self, _: String, _: Option<String>) -> Result<u32> {
        self.note("runtime.cancel", 2)
    }

    async fn answer_approval(&self, _: Answer) -> Result<String> {
        self.note("runtime.answer-approval", "Approved.".into())
    }

    async fn put_media(&self, name: String, media_type: String, data: Vec<u8>) -> Result<Attachment> {
        self.note(
            "runtime.put-media",
            Attachment { id: "1".into(), name, media_type, size: data.len() as u64 },
        )
    }

    async fn media(&self, id: String) -> Result<Vec<u8>> {
        self.note("runtime.get-media", id.into_bytes())
    }

    fn alive(&self, _: Duration) {
        self.asked.lock().push("runtime.alive".into());
    }
}

pub struct Feed(mpsc::UnboundedReceiver<EventKind>);

impl Feed {
    pub fn open() -> (mpsc::UnboundedSender<EventKind>, Box<dyn EventSource>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (sender, Box::new(Self(receiver)))
    }
}

#[async_trait]
impl EventSource for Feed {
    async fn next(&mut self) -> Option<Vec<Event>> {
        Some(vec![Event { kind: self.0.recv().await?, ..Event::default() }])
    }
}
