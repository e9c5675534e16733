//! A lock for each draft that is in use.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::calls::effects::Effects;

/// The revision that was last read, so that the calls of one step read a large draft once between them.
type LastRead = Option<(u64, Arc<Effects>)>;

#[derive(Default)]
pub(super) struct Locks(Mutex<HashMap<String, Weak<tokio::sync::Mutex<LastRead>>>>);

impl Locks {
    pub async fn lock(&self, id: &str) -> Locked {
        let lock = {
            let mut locks = self.0.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(id).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(id.to_owned(), Arc::downgrade(&lock));
            lock
        };
        Locked(lock.lock_owned().await)
    }
}

pub(in crate::calls) struct Locked(OwnedMutexGuard<LastRead>);

impl Locked {
    pub(super) fn effects(&self, revision: u64) -> Option<Arc<Effects>> {
        self.0.as_ref().filter(|(known, _)| *known == revision).map(|(_, effects)| effects.clone())
    }

    pub(super) fn remember(&mut self, revision: u64, effects: &Arc<Effects>) {
        *self.0 = Some((revision, effects.clone()));
    }
}
