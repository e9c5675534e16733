//! The fuel that a call and the calls nested in it have burnt.
//!
//! Programs run side by side, so fuel cannot be lent to one at a time. Instead each instance reports what it
//! has burnt at every tick, and that counts for its callers too.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::CallError;

pub(crate) struct Fuel {
    limit: u64,
    burnt: AtomicU64,
    /// What the instance's own store had left when it last reported.
    in_store: AtomicU64,
    caller: Option<Arc<Fuel>>,
}

impl Fuel {
    pub(crate) fn new(limit: u64, caller: Option<Arc<Fuel>>) -> Arc<Self> {
        let left = caller.iter().flat_map(|caller| caller.chain()).map(Self::left).fold(limit, u64::min);
        Arc::new(Self { limit, burnt: 0.into(), in_store: left.into(), caller })
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |fuel| fuel.caller.as_deref())
    }

    fn left(&self) -> u64 {
        self.limit.saturating_sub(self.burnt.load(Ordering::Relaxed))
    }

    /// What the instance's store starts with.
    pub(crate) fn in_store(&self) -> u64 {
        self.in_store.load(Ordering::Relaxed)
    }

    pub(crate) fn burnt(&self) -> u64 {
        self.limit - self.left()
    }

    /// Takes note of what the store has left. Fails if this call or one of its callers has run out.
    pub(crate) fn report(&self, in_store: u64) -> Result<(), CallError> {
        let burnt = self.in_store.swap(in_store, Ordering::Relaxed).saturating_sub(in_store);
        for fuel in self.chain() {
            fuel.burnt.fetch_add(burnt, Ordering::Relaxed);
        }
        let empty = self.chain().find(|fuel| fuel.left() == 0);
        empty.map_or(Ok(()), |fuel| Err(CallError::OutOfFuel { limit: fuel.limit }))
    }
}
