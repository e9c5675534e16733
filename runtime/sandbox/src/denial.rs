//! Refusals. WASI's error codes carry no text, so they are collected per call.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// A guest can be refused in a loop; only this many are kept.
const MOST_KEPT: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    /// The key under `grants` or `limits` that it concerns, such as `http`.
    pub capability: String,
    /// What was refused, such as `GET https://example.com/`.
    pub action: String,
    /// What would allow it: the exact grant to add, or why no grant can.
    pub remedy: String,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "denied: {}; {}", self.action, self.remedy)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Denials(Arc<Mutex<Vec<Denial>>>);

impl Denials {
    pub(crate) fn record(&self, denial: Denial) {
        let mut denials = self.0.lock();
        if denials.len() < MOST_KEPT && !denials.contains(&denial) {
            denials.push(denial);
        }
    }

    pub(crate) fn take(&self) -> Vec<Denial> {
        std::mem::take(&mut self.0.lock())
    }
}
