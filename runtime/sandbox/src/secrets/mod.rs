//! Secrets: where the host puts them, and how they are kept out of what comes back.

mod pins;
mod scrub;
mod spellings;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use pins::Pins;
pub use scrub::{ScrubStream, Scrubber};

/// Where a secret goes: a host, and one of `header`, `path`, `query` or `json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    /// A network rule, such as `api.example.com`.
    pub host: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// Text that goes before the value, such as `Bearer `.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// With `/bot`, a request for `/bot/getMe` is sent as `/bot<secret>/getMe`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// A field of an outgoing WebSocket text frame, such as `d.token`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Secret {
    pub name: String,
    pub value: String,
    pub places: Vec<Place>,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret")
            .field("name", &self.name)
            .field("places", &self.places)
            .finish_non_exhaustive()
    }
}
