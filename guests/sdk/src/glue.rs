//! What the macros' expansions call. Nothing here is for authors.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::imports;
use crate::documents::{Delivery, Receipt, decode, encode};
use crate::runtime::Subscription;
use crate::{Failure, Result, ToolOutput};

pub use crate::http::server::serve;
pub use crate::schema::{compact_schema, unwrap_lines};

pub mod worlds {
    pub use crate::bindings::{health, instructions, manifest, receiver, sender, streamer, tools};
}

pub type Outcome<T> = Result<T, imports::types::Failure>;
pub type Events = imports::events::Subscription;
type Call = fn(&str) -> Result<ToolOutput>;

pub fn log(message: fmt::Arguments) {
    if cfg!(target_family = "wasm") {
        let stderr = wasip2::cli::stderr::get_stderr();
        // WASI takes at most 4096 bytes at once. A log that fails has nowhere to say so.
        for chunk in format!("{message}\n").as_bytes().chunks(4096) {
            let _ = stderr.blocking_write_and_flush(chunk);
        }
    } else {
        eprintln!("{message}");
    }
}

/// On `wasm32-unknown-unknown` a panic would otherwise be a trap with no message.
pub fn report_panics() {
    if cfg!(target_family = "wasm") {
        std::panic::set_hook(Box::new(|panic| crate::log!("{panic}")));
    }
}

pub fn document<T: Serialize>(make: impl FnOnce() -> T) -> String {
    report_panics();
    encode(&make())
}

pub fn attempt<T>(function: impl FnOnce() -> Result<T>) -> Outcome<T> {
    report_panics();
    function().map_err(|Failure { code, message }| imports::types::Failure { code, message })
}

pub fn arguments<T: DeserializeOwned>(tool: &str, json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| Failure::invalid(format!("Bad arguments for {tool}: {error}.")))
}

pub fn call(name: &str, arguments: &str, tools: &[(&str, Call)]) -> Outcome<String> {
    attempt(|| match tools.iter().find(|(known, _)| *known == name) {
        Some((_, call)) => Ok(encode(&call(arguments)?)),
        None => {
            let known: Vec<_> = tools.iter().map(|(known, _)| *known).collect();
            Err(Failure::not_found(format!("There is no tool {name}. This addon has: {}.", known.join(", "))))
        }
    })
}

pub fn send(delivery: &str, function: impl FnOnce(Delivery) -> Result<Receipt>) -> Outcome<String> {
    attempt(|| Ok(encode(&function(decode(delivery)?)?)))
}

pub fn send_stream(
    target: &str,
    reply: Events,
    function: impl FnOnce(Delivery, Subscription) -> Result<Receipt>,
) -> Outcome<String> {
    send(target, |target| function(target, Subscription(reply)))
}
