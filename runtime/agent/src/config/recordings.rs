//! `[recordings]`: which calls are kept for `alice addon replay`.

use std::time::Duration;

use serde::Deserialize;

use super::values::{Size, Span};

/// The limits hold for each addon, and apart for the owner's calls and for strangers'.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordingsConfig {
    pub enabled: bool,
    pub max_calls: usize,
    pub max_call_size: Size,
    pub max_size: Size,
    pub max_age: Span,
}

impl Default for RecordingsConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            max_calls: 50,
            max_call_size: Size(4 << 20),
            max_size: Size(32 << 20),
            max_age: Span(Duration::from_secs(7 * 24 * 3600)),
        }
    }
}
