//! Why an addon did not load, or a call did not succeed.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lift, Lower};

/// The WIT's `failure`, which a guest and the agent's services return to each other.
#[derive(
    Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, ComponentType, Lift, Lower,
)]
#[component(record)]
#[error("{message}")]
pub struct Failure {
    /// Such as `invalid`, `not-found`, `denied` or `failed`.
    pub code: String,
    /// A sentence for the model or the user.
    pub message: String,
}

impl Failure {
    /// A failure with this code and message.
    pub fn new(code: &str, message: impl ToString) -> Self {
        Self { code: code.to_owned(), message: message.to_string() }
    }
}

/// Why a component could not be loaded, or the sandbox not started.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum LoadError {
    #[error(
        "its SHA-256 is {actual}, but the config pins {pinned}; restore the pinned file, or change \
         `sha256` if you trust this one"
    )]
    WrongDigest { pinned: String, actual: String },
    #[error(
        "it is too large: it has {size} bytes, and a component may have {limit} ({} MiB); build it without \
         debug information",
        limit >> 20
    )]
    TooLarge { size: usize, limit: usize },
    #[error("it is empty, and so not a WebAssembly component; download or build it again")]
    Empty,
    #[error(
        "it is damaged or cut short: it ends after {size} bytes, in the middle of a section; download or \
         build it again"
    )]
    Truncated { size: usize },
    #[error("it is not a WebAssembly component; use the .wasm file that the build made")]
    NotWasm,
    #[error(
        "it is a core WebAssembly module with no `_start`, and so neither a program nor a component; build a \
         program for the target wasm32-wasip1, or a component for wasm32-wasip2"
    )]
    CoreModule,
    #[error("it does not compile ({}); {}", .0, invalid_advice(.0))]
    Invalid(String),
    #[error("compiling it took more than {0:?} and was stopped; the component is too complex")]
    CompileTimeout(Duration),
    #[error("the compiler process failed: {0}")]
    Compiler(String),
    #[error("it needs more than an instance may have: {0}")]
    Unsupported(String),
    #[error("it imports {0}")]
    MissingImport(String),
    #[error("its export `{name}` does not fit the WIT ({cause}); rebuild it against alice:addon 1.1")]
    BadExport { name: String, cause: String },
    #[error(
        "it exports part of alice:addon, but does not export alice:addon/manifest 1.x; add that export, or update Alice \
         if it was built for a later one"
    )]
    NoManifest,
    #[error(
        "it has no manifest, and exports no function that can be a tool{}",
        skipped.iter().map(|why| format!("\n  {why}")).collect::<String>()
    )]
    NothingToOffer { skipped: Vec<String> },
    #[error("{}", describe_failure(function, cause))]
    Describe { function: &'static str, cause: CallError },
    #[error("its manifest is not valid: {0}")]
    BadManifest(String),
    #[error("its list of tools is not valid: {0}")]
    BadTools(String),
    #[error("the compile cache {} cannot be used: {cause}", path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error("the WebAssembly engine did not start: {0}")]
    Engine(String),
}

/// Why a call has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum CallError {
    /// The guest's own failure.
    #[error(transparent)]
    Failed(Failure),
    #[error("the addon used up its {limit} units of fuel; raise `limits.fuel` if it needs more")]
    OutOfFuel { limit: u64 },
    #[error("the addon wanted more than {limit} bytes of memory; raise `limits.memory` if it needs more")]
    OutOfMemory { limit: u64 },
    #[error("the addon wanted more than {limit} bytes of memory, which is `sandbox.max_memory`")]
    OverMaxMemory { limit: u64 },
    #[error("the call's programs together wanted more than {limit} bytes of memory; raise `limits.memory`")]
    ProgramsOutOfMemory { limit: u64 },
    #[error("the call wanted more than {limit} programs running at once, which is the limit")]
    TooManyPrograms { limit: u32 },
    #[error("the addon held more than {limit} handles at once; the number grows with `limits.memory`")]
    TooManyHandles { limit: usize },
    #[error("the addon did not finish in {limit:?}; raise `limits.timeout` if it needs longer")]
    Timeout { limit: Duration },
    #[error("the addon returned {size} bytes, and may return {limit}; raise `limits.output` or ask for less")]
    OutputTooLarge { size: u64, limit: u64 },
    /// `message` ends with the last of the guest's log, which is where a panic says why.
    #[error("the addon crashed: {message}{}{backtrace}", if backtrace.is_empty() { "" } else { "\n" })]
    Trap { message: String, backtrace: String },
    #[error("the addon's answer is not valid: {cause}")]
    BadOutput { cause: String },
    #[error("all slots for {slots} are in use; try again later")]
    Busy { slots: &'static str },
    #[error("tools called each other more than {limit} deep")]
    TooDeep { limit: u32 },
    #[error("the addon does not export {interface}")]
    NotExported { interface: &'static str },
    #[error("stopped by the kill switch; `alice resume` releases it")]
    Killed,
    #[error("the call was cancelled")]
    Cancelled,
    /// A fault of Alice's, not of the addon.
    #[error("the sandbox failed: {cause}")]
    Internal { cause: String },
}

impl CallError {
    /// The code to report. A guest can return any code, so decide by the variant instead.
    pub fn code(&self) -> &str {
        match self {
            Self::Failed(failure) => &failure.code,
            Self::OutOfFuel { .. } => "out-of-fuel",
            Self::OutOfMemory { .. } | Self::OverMaxMemory { .. } | Self::ProgramsOutOfMemory { .. } => {
                "out-of-memory"
            }
            Self::TooManyPrograms { .. } => "too-many-programs",
            Self::TooManyHandles { .. } => "too-many-handles",
            Self::Timeout { .. } => "timeout",
            Self::OutputTooLarge { .. } => "output-too-large",
            Self::Trap { .. } => "trap",
            Self::BadOutput { .. } => "bad-output",
            Self::Busy { .. } => "busy",
            Self::TooDeep { .. } => "too-deep",
            Self::NotExported { .. } => "not-exported",
            Self::Killed => "killed",
            Self::Cancelled => "cancelled",
            Self::Internal { .. } => "internal",
        }
    }

    /// Whether the guest is at fault: it trapped, or returned what cannot be read.
    pub fn is_crash(&self) -> bool {
        matches!(self, Self::Trap { .. } | Self::BadOutput { .. })
    }
}

/// Tells a feature that the engine leaves out from a damaged file, by the validator's words.
fn invalid_advice(cause: &str) -> &'static str {
    if ["feature", "proposal", "enabled"].iter().any(|word| cause.contains(word)) {
        "Alice runs no component that uses async, threads, exceptions or garbage collection, so build it without"
    } else {
        "if the file is damaged or cut short, download or build it again"
    }
}

/// Words a failure to describe an addon. It leaves out advice to raise a limit, since these calls have fixed ones.
fn describe_failure(function: &str, cause: &CallError) -> String {
    let what = match function {
        "describe" => "manifest",
        "list-tools" => "list of tools",
        _ => "instructions",
    };
    let outcome = match cause {
        CallError::OutOfFuel { .. } | CallError::Timeout { .. } => "never returned",
        _ => "could not be read",
    };
    let cause = cause.to_string();
    let cause = cause.split("; raise `limits.").next().unwrap_or_default();
    format!("its {what} {outcome}: `{function}` must answer at once and without capabilities, but {cause}")
}

/// Cuts a text whose length a guest chose.
pub(crate) fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
    }
}
