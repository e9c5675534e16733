//! What a guest can ask of the agent. The agent implements these traits for each call.
//!
//! The sandbox checks grants and read-only mode before it calls any method. The futures are polled on a
//! guest's thread, so they must not block. Tasks that they spawn run on the caller's runtime.

use std::time::Duration;

use alice_documents::{
    Answer, Attachment, Chat, Dispatched, Event, Excerpt, History, HistoryQuery, Inbound, Job, NewJob,
    NewSkill, Note, Notification, SkillFile, SkillSummary, Tool, ToolOutput, Turn,
};
use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Program;
use crate::error::Failure;
use crate::nested::Nested;
use crate::net::Request;

type Result<T> = std::result::Result<T, Failure>;

/// The names of the programs in a chat.
#[derive(Default)]
pub struct ProgramNames {
    pub bundled: Vec<&'static str>,
    /// Those that the operator added, which need a grant.
    pub added: Vec<String>,
}

/// An addon's private key-value store. `None` stands for a key that does not exist.
#[async_trait]
pub trait KeyValueStore: Send + Sync {
    async fn get(&self, key: String) -> Result<Option<Vec<u8>>>;
    async fn put(&self, key: String, value: Option<Vec<u8>>) -> Result<()>;
    async fn keys(&self, prefix: String) -> Result<Vec<String>>;

    /// Writes `value` only if the key holds `expected`, and returns whether it did.
    async fn compare_and_swap(
        &self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<bool>;
}

/// What a tool may ask for. `wit/imports.wit` describes each function.
#[async_trait]
pub trait ToolServices: KeyValueStore {
    /// Returns the note's id.
    async fn save_note(&self, text: String) -> Result<String>;
    async fn search_notes(&self, query: String, limit: u32) -> Result<Vec<Note>>;
    async fn forget_note(&self, id: String) -> Result<()>;
    async fn search_sessions(&self, query: String, limit: u32) -> Result<Vec<Excerpt>>;

    async fn add_job(&self, job: NewJob) -> Result<Job>;
    async fn jobs(&self) -> Result<Vec<Job>>;
    async fn remove_job(&self, id: String) -> Result<()>;

    async fn notify(&self, notification: Notification) -> Result<()>;

    async fn search_skills(&self, query: String, limit: u32) -> Result<Vec<SkillSummary>>;
    async fn read_skill(&self, name: String, path: Option<String>) -> Result<SkillFile>;
    async fn run_skill(&self, name: String, arguments: Vec<String>, nested: Nested) -> Result<ToolOutput>;
    /// Returns the output of the skill's check.
    async fn save_skill(&self, skill: NewSkill, nested: Nested) -> Result<String>;

    async fn tools(&self) -> Result<Vec<Tool>>;
    async fn call_tool(&self, name: String, arguments: Value, nested: Nested) -> Result<ToolOutput>;

    async fn programs(&self) -> Result<ProgramNames>;
    /// A bundled program, under this tool's own authority.
    async fn bundled_program(&self, name: &str) -> Result<Program>;
    /// A program that the operator added, under its own authority.
    async fn added_program(&self, name: &str) -> Result<Program>;

    /// Whether a request may leave at once. Any other goes to [`Self::hold`].
    fn is_free(&self, request: &Request) -> bool;
    /// Returns once a request is approved and recorded, or fails with the reason. The wait does not count
    /// towards the call's timeout.
    async fn hold(&self, request: &Request) -> Result<()>;
    /// Reports that the server has answered a request with a redirect to `location`.
    fn redirected(&self, request: &Request, location: Url);
}

/// What a connector may ask for: the `runtime` interface of `wit/imports.wit`.
#[async_trait]
pub trait ConnectorServices: KeyValueStore {
    async fn dispatch(&self, message: Inbound) -> Result<Dispatched>;
    async fn subscribe(&self, chat: String, cursor: Option<String>) -> Result<Box<dyn EventSource>>;
    async fn history(&self, query: HistoryQuery) -> Result<History>;
    async fn chats(&self) -> Result<Vec<Chat>>;
    /// First waits up to `timeout` while the turn is queued or running.
    async fn turn(&self, id: String, timeout: Duration) -> Result<Turn>;
    /// Returns how many turns it stopped.
    async fn cancel(&self, chat: String, turn: Option<String>) -> Result<u32>;
    /// Returns text to show to whoever pressed the button.
    async fn answer_approval(&self, answer: Answer) -> Result<String>;
    async fn put_media(&self, name: String, media_type: String, data: Vec<u8>) -> Result<Attachment>;
    async fn media(&self, id: String) -> Result<Vec<u8>>;
    /// The receive loop works, and promises to report again within this time.
    fn alive(&self, within: Duration);
}

/// Supplies the events of a WIT `subscription`.
#[async_trait]
pub trait EventSource: Send {
    /// Waits for at least one event, and returns `None` when no more will come. Dropping its future must
    /// lose no event.
    async fn next(&mut self) -> Option<Vec<Event>>;

    /// For a streamed reply, a token that is cancelled once the reply is finished. Until then the guest's
    /// requests count as previews, which give way to the addon's other requests.
    fn finished(&self) -> Option<CancellationToken> {
        None
    }
}
