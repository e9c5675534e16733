//! One instance of an addon, from its admission to its report.
//!
//! The `runner` makes an instance from an `invocation`, with a `state` and a `meter`, and calls one of its
//! `exports` on the guests' `threads`. The guest's `imports` reach the services through `agent`.

mod agent;
mod backtrace;
mod exports;
mod imports;
mod invocation;
mod meter;
pub(crate) mod preview1;
mod process;
mod recorder;
mod runner;
mod services;
mod start;
mod state;
mod taped_run;
mod taped_services;
mod threads;

pub(crate) use agent::Services;
pub use exports::Exports;
pub(crate) use exports::{ExportedFunc, ExportedFuncs, Parameters, TextFunc};
pub(crate) use imports::linker;
pub(crate) use invocation::append_denials;
pub use invocation::{Invocation, Report, Usage};
pub use process::{Process, Program};
pub use recorder::{Recorded, Recorder};
pub(crate) use runner::{ExportCall, Runner, Running};
pub use services::{ConnectorServices, EventSource, KeyValueStore, NoServices, ProgramNames, ToolServices};
pub(crate) use start::Start;
pub(crate) use state::State;
pub use taped_services::BundledPrograms;
pub(crate) use taped_services::TapedServices;
