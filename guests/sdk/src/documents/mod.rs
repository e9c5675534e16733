//! The JSON documents that cross the WIT. `wit/schema/` is generated from these types.
//!
//! A reader ignores fields that it does not know, and an enum value that it does not know becomes
//! `Unknown`. Times are RFC 3339 unless their name ends in `Ms`.

mod addon;
mod chat;
mod history;
mod services;

pub use addon::*;
pub use chat::*;
pub use history::*;
pub use services::*;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Failure, Result};

pub(crate) fn encode(document: &impl Serialize) -> String {
    serde_json::to_string(document).expect("documents have only string keys")
}

pub(crate) fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        Failure::failed(format!("The host's JSON is not a {}: {error}.", std::any::type_name::<T>()))
    })
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
