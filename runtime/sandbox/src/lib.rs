//! Runs WebAssembly components as an agent's tools, under limits and grants, and stages what they write.
//!
//! 1. [`Sandbox::load`] compiles a component into an [`Addon`], which lists its [`tools`](Addon::tools).
//! 2. [`Addon::invocation`] takes [`Grants`], and gives an [`Invocation`] to which you add [`Mount`]s. A call gets
//!    only what its invocation holds, and by default that is nothing.
//! 3. [`Sandbox::call_tool`] runs a tool in a fresh instance. The tool reaches your agent through
//!    [`ToolServices`], whose methods all refuse by default. [`NoServices`] has just those defaults.
//! 4. What it wrote is in the invocation's [`Overlay`], and not on the disk. [`Overlay::changes`] gives a
//!    [`ChangeSet`], with a [`diff`](ChangeSet::diff) to show and [`apply`](ChangeSet::apply) to make it happen.
//!    After a crash, [`recover_files`] finishes that. A [`Reverse`] undoes it.
//!
//! The README says what else you decide, and lists the limits. This is `examples/run_tool.rs`:
//!
#![doc = concat!("```no_run\n", include_str!("../examples/run_tool.rs"), "```")]
#![warn(missing_docs)]

mod authority;
mod clock;
mod denial;
mod engine;
mod error;
mod files;
mod fuel;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
#[path = "../tests/fuzz/fuzzer.rs"]
mod fuzzer;
mod instance;
mod kill;
mod limits;
mod load;
mod log;
mod manifest;
mod nested;
mod net;
mod ordinary;
mod programs;
#[allow(missing_docs, reason = "it is hidden, since only Alice records calls")]
mod replay;
mod repository;
mod response;
mod sandbox;
mod secrets;
mod sections;
mod slots;
#[allow(missing_docs, reason = "it is hidden, since only Alice records calls")]
mod tape;
#[doc(hidden)]
pub mod temporary;
mod used;

/// Tools' descriptions, results and other JSON documents.
pub use alice_documents as documents;
/// What an addon is granted. It has the same keys as what a manifest requests.
pub use alice_documents::Capabilities as Grants;
/// Goes on an implementation of [`ToolServices`] or [`KeyValueStore`].
pub use async_trait::async_trait;
pub use authority::Authority;
pub use denial::Denial;
pub use error::{CallError, Failure, LoadError};
pub use files::{
    ChangeSet, ChangedPath, Checkpoint, Excludes, FileAction, FileError, FileSummary, Mount, Overlay,
    Reverse, Stale, recover_files,
};
pub use instance::{Exports, Invocation, KeyValueStore, NoServices, Report, ToolServices, Usage};
pub use kill::{KillSwitch, Stopped};
pub use limits::Limits;
pub use load::{Addon, MAX_COMPONENT_BYTES, compile_child};
pub use nested::Nested;
pub use net::{Egress, Proxies, Request, RuleError};
pub use ordinary::Ordinary;
pub use sandbox::{Sandbox, SandboxOptions};
pub use secrets::{Scrubber, Secret};
pub use slots::Slots;
// What only Alice needs: her connectors, her shell's programs and the rules of her config.
#[doc(hidden)]
pub use {
    files::{Protected, Rebase, unfinished_files},
    instance::{ConnectorServices, EventSource, Program, ProgramNames},
    net::{ClientError, check_rule, checked_client, exact_url, rule_marks, rules_cover},
    response::ResponseBody,
    secrets::ScrubStream,
    used::Used,
};

/// Recording a call, and replaying it.
#[doc(hidden)]
pub mod recording {
    pub use crate::instance::{BundledPrograms, Recorded, Recorder};
    pub use crate::replay::{Aspect, Difference, Replay, Replayed, differences};
    pub use crate::tape::{
        Answer, Asked, Blob, Command, File, FileKind, Inputs, Left, MountSetup, Outcome, Recording, Request,
        Response, Run, Setup, Streams, Unrecorded, Writes, archives_may_hold_secret, mask,
    };
}
