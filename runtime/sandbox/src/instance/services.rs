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
    /// Those that come with the host.
    pub bundled: Vec<&'static str>,
    /// Those that the operator added, which need a grant.
    pub added: Vec<String>,
}

/// An addon's private key-value store. `None` stands for a key that does not exist.
///
/// By default, every method refuses.
#[async_trait]
pub trait KeyValueStore: Send + Sync {
    /// Reads a key.
    async fn get(&self, _key: String) -> Result<Option<Vec<u8>>> {
        unavailable("key-value store")
    }
    /// Writes a key, or deletes it.
    async fn put(&self, _key: String, _value: Option<Vec<u8>>) -> Result<()> {
        unavailable("key-value store")
    }
    /// The keys that start with `prefix`.
    async fn keys(&self, _prefix: String) -> Result<Vec<String>> {
        unavailable("key-value store")
    }

    /// Writes `value` only if the key holds `expected`, and returns whether it did.
    async fn compare_and_swap(
        &self,
        _key: String,
        _expected: Option<Vec<u8>>,
        _value: Option<Vec<u8>>,
    ) -> Result<bool> {
        unavailable("key-value store")
    }
}

/// What a tool may ask for. `wit/imports.wit` describes each function.
///
/// By default, every method refuses, so implement only those that you offer. The sandbox checks the grant first.
#[async_trait]
pub trait ToolServices: KeyValueStore {
    /// Returns the note's id.
    async fn save_note(&self, _text: String) -> Result<String> {
        unavailable("notes")
    }
    /// The best matches first.
    async fn search_notes(&self, _query: String, _limit: u32) -> Result<Vec<Note>> {
        unavailable("notes")
    }
    /// Deletes a note.
    async fn forget_note(&self, _id: String) -> Result<()> {
        unavailable("notes")
    }
    /// Searches earlier conversations.
    async fn search_sessions(&self, _query: String, _limit: u32) -> Result<Vec<Excerpt>> {
        unavailable("earlier conversations")
    }

    /// Schedules a job.
    async fn add_job(&self, _job: NewJob) -> Result<Job> {
        unavailable("jobs")
    }
    /// The jobs that the tool may see.
    async fn jobs(&self) -> Result<Vec<Job>> {
        unavailable("jobs")
    }
    /// Deletes a job.
    async fn remove_job(&self, _id: String) -> Result<()> {
        unavailable("jobs")
    }

    /// Sends a message to the owner.
    async fn notify(&self, _notification: Notification) -> Result<()> {
        unavailable("notifications")
    }

    /// The best matches first.
    async fn search_skills(&self, _query: String, _limit: u32) -> Result<Vec<SkillSummary>> {
        unavailable("skills")
    }
    /// A skill's instructions, or its file at `path`.
    async fn read_skill(&self, _name: String, _path: Option<String>) -> Result<SkillFile> {
        unavailable("skills")
    }
    /// Runs a skill, as a call with `nested` in its [`Invocation`](crate::Invocation).
    async fn run_skill(&self, _name: String, _arguments: Vec<String>, _nested: Nested) -> Result<ToolOutput> {
        unavailable("skills")
    }
    /// Returns the output of the skill's check.
    async fn save_skill(&self, _skill: NewSkill, _nested: Nested) -> Result<String> {
        unavailable("skills")
    }

    /// The other tools that there are. By default there are none.
    async fn tools(&self) -> Result<Vec<Tool>> {
        Ok(Default::default())
    }
    /// Runs another tool, as a call with `nested` in its [`Invocation`](crate::Invocation).
    async fn call_tool(&self, _name: String, _arguments: Value, _nested: Nested) -> Result<ToolOutput> {
        unavailable("other tools")
    }

    /// The programs that there are. By default there are none.
    async fn programs(&self) -> Result<ProgramNames> {
        Ok(Default::default())
    }
    /// A bundled program, under this tool's own authority.
    async fn bundled_program(&self, _name: &str) -> Result<Program> {
        unavailable("programs")
    }
    /// A program that the operator added, under its own authority.
    async fn added_program(&self, _name: &str) -> Result<Program> {
        unavailable("programs")
    }

    /// Whether a request may leave at once. Any other goes to [`Self::hold`].
    fn is_free(&self, _request: &Request) -> bool {
        false
    }
    /// Returns once a request is approved and recorded, or fails with the reason. The wait does not count
    /// towards the call's timeout.
    async fn hold(&self, _request: &Request) -> Result<()> {
        unavailable("network access")
    }
    /// Reports that the server has answered a request with a redirect to `location`.
    fn redirected(&self, _request: &Request, _location: Url) {}
}

/// Offers nothing, and lets no request leave. A tool still gets the folders that it is granted.
pub struct NoServices;

impl KeyValueStore for NoServices {}
impl ToolServices for NoServices {}

fn unavailable<T>(service: &str) -> Result<T> {
    Err(Failure::new("unavailable", format!("this host offers no {service}")))
}

/// What a connector may ask for: the `runtime` interface of `wit/imports.wit`.
#[async_trait]
pub trait ConnectorServices: KeyValueStore {
    /// Hands a message to the agent.
    async fn dispatch(&self, message: Inbound) -> Result<Dispatched>;
    /// Follows a chat's events from `cursor` on.
    async fn subscribe(&self, chat: String, cursor: Option<String>) -> Result<Box<dyn EventSource>>;
    /// A page of a chat's records.
    async fn history(&self, query: HistoryQuery) -> Result<History>;
    /// The connector's chats.
    async fn chats(&self) -> Result<Vec<Chat>>;
    /// First waits up to `timeout` while the turn is queued or running.
    async fn turn(&self, id: String, timeout: Duration) -> Result<Turn>;
    /// Returns how many turns it stopped.
    async fn cancel(&self, chat: String, turn: Option<String>) -> Result<u32>;
    /// Returns text to show to whoever pressed the button.
    async fn answer_approval(&self, answer: Answer) -> Result<String>;
    /// Stores a file that came with a message.
    async fn put_media(&self, name: String, media_type: String, data: Vec<u8>) -> Result<Attachment>;
    /// The content of a stored file.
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
