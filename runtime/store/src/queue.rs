//! The changes that wait for the writer.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::writer::Change;

const LARGEST_BATCH: usize = 512;
/// How long a change that nobody waits for waits for others to share its commit.
const GATHER: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    ready: Condvar,
}

#[derive(Default)]
struct State {
    changes: VecDeque<Box<dyn Change>>,
    /// One of the changes must not be kept waiting.
    urgent: bool,
    closed: bool,
}

impl State {
    fn is_gathering(&self) -> bool {
        !self.changes.is_empty() && !self.urgent && !self.closed
    }
}

impl Queue {
    /// A closed queue drops the change, which is how its caller learns of it.
    pub fn push(&self, change: Box<dyn Change>, awaited: bool) {
        let mut state = self.state.lock();
        if state.closed {
            // The change may hold the last handle on the store, whose drop takes this lock.
            drop(state);
            return;
        }
        state.changes.push_back(change);
        state.urgent |= awaited || state.changes.len() >= LARGEST_BATCH;
        let wakes = state.urgent || state.changes.len() == 1;
        drop(state);
        if wakes {
            self.ready.notify_one();
        }
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.ready.notify_one();
    }

    /// The next batch, which is empty if `patience` ran out. `None` once the queue is closed and done.
    pub fn take(&self, patience: Duration) -> Option<Vec<Box<dyn Change>>> {
        let mut state = self.state.lock();
        self.ready.wait_while_for(&mut state, |state| state.changes.is_empty() && !state.closed, patience);
        self.ready.wait_while_for(&mut state, |state| state.is_gathering(), GATHER);
        let count = state.changes.len().min(LARGEST_BATCH);
        let batch: Vec<_> = state.changes.drain(..count).collect();
        state.urgent = !state.changes.is_empty();
        (count > 0 || !state.closed).then_some(batch)
    }

    /// For a writer that has died: whoever waits is told, and nothing more is taken.
    pub fn abandon(&self) {
        self.close();
        let left = std::mem::take(&mut self.state.lock().changes);
        drop(left);
    }
}
