//! Programs: WASI commands that a guest runs beside itself.
//!
//! The caller holds a `process`, and the two exchange bytes through `pipes`. All the programs of one tool's
//! call are a `group`, which they share their limits and their fate with.

mod group;
mod pipes;
mod process;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub(crate) use self::group::{Group, MAX_PROGRAMS, ProgramMemory};
pub(crate) use self::pipes::{Event, Input, Output};
pub(crate) use self::process::Launch;
pub use self::process::Process;
use crate::instance::Invocation;
use crate::load::Addon;
use crate::services::ToolServices;

/// The names of the programs in a chat.
#[derive(Default)]
pub struct ProgramNames {
    pub bundled: Vec<&'static str>,
    /// Those that the operator added, which need a grant.
    pub added: Vec<String>,
}

/// A program that is ready to run, and what it runs under.
pub struct Program {
    pub addon: Arc<Addon>,
    /// The sandbox fills in `nested`.
    pub invocation: Invocation,
    pub services: Arc<dyn ToolServices>,
    /// Cancelled when it must stop, because one of its grants was taken away.
    pub revoked: CancellationToken,
}
