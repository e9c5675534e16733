//! Which capabilities an addon has used, so that the owner can see a grant that it does not need.
//! For a call, also whether it has read anything private.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// The keys of `grants` that an addon, or one call, has used.
#[derive(Clone, Default)]
pub struct Used {
    own: Arc<Mutex<BTreeSet<&'static str>>>,
    has_read_private: Arc<AtomicBool>,
    others: Vec<Used>,
}

impl Used {
    /// The same record, with each note also going to `other`.
    pub(crate) fn and(&self, other: &Self) -> Self {
        Self { others: self.others.iter().chain([other]).cloned().collect(), ..self.clone() }
    }

    /// Records that a capability was used.
    pub fn note(&self, capability: &'static str) {
        self.own.lock().insert(capability);
        self.others.iter().for_each(|other| other.note(capability));
    }

    pub(crate) fn note_private(&self) {
        self.has_read_private.store(true, Ordering::SeqCst);
        self.others.iter().for_each(Self::note_private);
    }

    /// What a caller has read counts too, since it chose this call's arguments.
    pub(crate) fn has_read_private(&self) -> bool {
        self.has_read_private.load(Ordering::SeqCst) || self.others.iter().any(Self::has_read_private)
    }

    pub(crate) fn has(&self, capability: &str) -> bool {
        self.own.lock().contains(capability)
    }

    /// The capabilities that were used.
    pub fn list(&self) -> BTreeSet<&'static str> {
        self.own.lock().clone()
    }
}
