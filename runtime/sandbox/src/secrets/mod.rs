//! Secrets, and the scrubber that keeps them out of what guests and callers see.

mod scrub;
pub(crate) mod spellings;
#[cfg(test)]
mod tests;

use std::fmt;

use alice_documents::Place;

pub use scrub::{ScrubStream, Scrubber};

/// A value that the host puts into a guest's requests, and that the guest never sees.
#[derive(Clone, PartialEq)]
pub struct Secret {
    /// What the guest calls it.
    pub name: String,
    /// The secret itself.
    pub value: String,
    /// The hosts that may get it, and where in a request.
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
