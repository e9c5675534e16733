//! Which capabilities an addon has used, so that the owner can see a grant that it does not need.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

/// The keys of `grants` that an addon, or one call, has used.
#[derive(Clone, Default)]
pub struct Used {
    own: Arc<Mutex<BTreeSet<&'static str>>>,
    others: Vec<Used>,
}

impl Used {
    /// The same record, with each note also going to `other`.
    pub(crate) fn and(&self, other: &Self) -> Self {
        Self { own: self.own.clone(), others: self.others.iter().chain([other]).cloned().collect() }
    }

    pub fn note(&self, capability: &'static str) {
        self.own.lock().insert(capability);
        self.others.iter().for_each(|other| other.note(capability));
    }

    pub(crate) fn has(&self, capability: &str) -> bool {
        self.own.lock().contains(capability)
    }

    pub fn list(&self) -> BTreeSet<&'static str> {
        self.own.lock().clone()
    }
}
