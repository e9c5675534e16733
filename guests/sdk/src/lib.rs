//! Write Alice's tools, skills and connectors in Rust.
//!
//! ```no_run
#![doc = include_str!("../examples/word_count.rs")]
//! # fn main() {}
//! ```
//!
//! The same source builds for `wasm32-wasip2` and `wasm32-unknown-unknown`. It also builds
//! natively, for unit tests: there [`time`] and [`log!`] work, and any other call to the host aborts.

mod bindings;
pub mod documents;
mod export;
mod failure;
pub mod fs;
#[doc(hidden)]
pub mod glue;
mod host;
pub mod http;
pub mod programs;
pub mod random;
pub mod repository;
pub mod runtime;
mod schema;
pub mod time;
mod tools;
pub mod websocket;

pub use alice_sdk_macros::tool;
pub use documents::{Capability, Manifest, ToolOutput};
pub use failure::{Failure, Result};
pub use host::{catalog, config, memory, metadata, notify, schedule, skills, store};
pub use serde_json::{Value, json};
pub use tools::{IntoOutput, ToolFunction};
pub use {schemars, serde, serde_json, wasip2};

/// Starts a [`Manifest`] with the crate's name, version and description.
#[macro_export]
macro_rules! manifest {
    () => {
        $crate::Manifest::new(
            env!("CARGO_PKG_NAME"),
            env!("CARGO_PKG_VERSION"),
            env!("CARGO_PKG_DESCRIPTION"),
        )
    };
}

/// Writes a line to the host's log. It takes what `format!` takes.
#[macro_export]
macro_rules! log {
    ($($format:tt)*) => {
        $crate::glue::log(::std::format_args!($($format)*))
    };
}
