//! The agent, in layers. [`Agent`] is one running instance: it builds the parts and hands them out.
//!
//! Each part owns its state and is built from the parts below it. From the bottom:
//!
//! 0. `config`, `env` (with the kill switch) and `models`, with the plain helpers
//! 1. `chats`: records, feeds and media. `search` finds notes and what was said, and `profile` is the owner's
//! 2. `channels`: each channel's state, admission, the outbox and notifications
//! 3. `addons` and `jobs`, and on them `recordings`
//! 4. `calls`: tool calls, their effects and their approvals
//! 5. `turns`: intake, the queue, chat commands, the runner and the budget
//! 6. `supervisor` and `scheduler`: the loops that connectors and the clock drive
//! 7. `agent`: start, stop, reload, the kill sweep and reports
//!
//! A part reaches one above it only by raising an [`alice_store::Signal`] in a transaction, or through a
//! channel that the upper part reads.

mod addons;
mod advice;
mod agent;
mod backoff;
mod caller;
mod calls;
mod channels;
mod chats;
pub mod config;
mod env;
mod error;
#[cfg(test)]
#[path = "../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
mod home;
mod jobs;
mod models;
mod profile;
pub mod recordings;
mod scheduler;
mod search;
mod supervisor;
pub mod text;
mod turns;
mod workers;

pub use addons::oauth;
pub use addons::skills::prompts::CommandFile;
pub use addons::skills::{Source as SkillSource, skill_names};
pub use addons::{
    AddonState, AddonStatus, Bundled, BundledProgram, McpReview, Skill, Tool, ToolView, vet, with_settings,
};
pub use advice::Advice;
pub use agent::{Agent, Finding, Level, Options, Status};
pub use caller::Caller;
pub use calls::{Answer, CallRequest, CallState, UndoRequest, describe_undone};
pub use channels::{
    Admission, Connector, ConnectorInfo, Registration, TERMINAL, changed_files, describe_answer,
};
pub use chats::TypedUrls;
pub use env::LogEvent;
pub use error::{AgentError, Result};
pub use home::Home;
pub use profile::Profile;
pub use supervisor::RouteMatch;
pub use turns::{
    CallDetails, DayUsage, Entry, EntryKind, Health, MAX_ATTACHMENTS, Origin, Resend, Share, Timeline,
    is_own_command,
};
