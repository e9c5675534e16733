//! Refusals. WASI's error codes carry no text, so they are collected per call.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::shorten;
use crate::secrets::Scrubber;

/// A guest can be refused in a loop; only this many are kept.
const MAX_KEPT: usize = 16;

/// A denial is cut to this length, since it quotes a URL or path that the guest chose.
const MAX_TEXT_BYTES: usize = 1000;

/// Something that a guest tried, and that its grants or limits refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    /// The key under `grants` or `limits` that it concerns, such as `http`.
    pub capability: String,
    /// What was refused, such as `GET https://example.com/`.
    pub action: String,
    /// What would allow it: the exact grant to add, or why no grant can.
    pub remedy: String,
}

impl Denial {
    pub(crate) fn new(capability: &str, action: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { capability: capability.to_owned(), action: action.into(), remedy: remedy.into() }
    }

    /// Whether it refused a write for lack of room.
    fn is_limit(&self) -> bool {
        matches!(self.capability.as_str(), "staged_bytes" | "staged_files" | "tmp_bytes")
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "denied: {}; {}", self.action, self.remedy)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Denials {
    kept: Arc<Mutex<Vec<Denial>>>,
    scrubber: Scrubber,
    /// Set to the addon's name for a long-lived instance, which logs each denial at once.
    live_as: Option<Arc<str>>,
    /// Gets each denial too.
    copy: Option<Arc<Denials>>,
}

impl Denials {
    pub(crate) fn new(scrubber: Scrubber, live_as: Option<Arc<str>>) -> Self {
        Self { kept: Arc::default(), scrubber, live_as, copy: None }
    }

    pub(crate) fn copied_to(&self, other: &Self) -> Self {
        Self { copy: Some(Arc::new(other.clone())), ..self.clone() }
    }

    pub(crate) fn record(&self, denial: Denial) {
        let clean =
            |text: &str| shorten(&self.scrubber.scrub(text), MAX_TEXT_BYTES).replace(char::is_control, " ");
        let denial = Denial { action: clean(&denial.action), remedy: clean(&denial.remedy), ..denial };
        self.copy.iter().for_each(|copy| copy.record(denial.clone()));
        let mut kept = self.kept.lock();
        let is_first_limit = denial.is_limit() && !kept.iter().any(Denial::is_limit);
        if (kept.len() < MAX_KEPT || is_first_limit) && !kept.contains(&denial) {
            if let Some(addon) = &self.live_as {
                tracing::warn!(addon = &**addon, "{denial}");
            }
            kept.push(denial);
        }
    }

    pub(crate) fn last(&self) -> Option<Denial> {
        self.kept.lock().last().cloned()
    }

    pub(crate) fn limit(&self) -> Option<Denial> {
        self.kept.lock().iter().find(|denial| denial.is_limit()).cloned()
    }

    pub(crate) fn take(&self) -> Vec<Denial> {
        std::mem::take(&mut self.kept.lock())
    }
}
