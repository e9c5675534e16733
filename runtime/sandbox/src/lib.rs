//! Runs WebAssembly addons under limits and grants.
//!
//! [`Sandbox::load`] turns bytes into an [`Addon`]. Each call to one gets a fresh instance, and only
//! what its [`Invocation`] holds. A guest reaches the agent through [`ToolServices`] or [`ConnectorServices`].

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
#[path = "../../../tests/fuzz/fuzzer.rs"]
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
mod repository;
mod response;
mod sandbox;
mod secrets;
mod sections;
mod slots;
pub mod temporary;
mod used;

/// What the config grants has the same keys as what a manifest requests.
pub use alice_documents::Capabilities as Grants;
pub use authority::Authority;
pub use denial::Denial;
pub use error::{CallError, Failure, LoadError};
pub use files::{
    ChangeSet, ChangedPath, Checkpoint, Excludes, FileAction, FileError, FileSummary, Mount, Overlay,
    Protected, Rebase, Reverse, Stale, recover_files, unfinished_files,
};
pub use instance::{
    ConnectorServices, EventSource, Exports, Invocation, KeyValueStore, Program, ProgramNames, Report,
    ToolServices, Usage,
};
pub use kill::{KillSwitch, Stopped};
pub use limits::Limits;
pub use load::{Addon, MAX_COMPONENT_BYTES, compile_child};
pub use nested::Nested;
pub use net::{Egress, Proxies, Request, RuleError, check_rule, exact_url, rule_marks, rules_cover};
pub use ordinary::Ordinary;
pub use response::ResponseBody;
pub use sandbox::{Sandbox, SandboxOptions};
pub use secrets::{ScrubStream, Scrubber, Secret};
pub use slots::Slots;
pub use used::Used;
