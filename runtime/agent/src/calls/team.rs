//! What the calls of one step share with each other, and with the sub-turns that they start.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use tokio::sync::{Mutex, MutexGuard};

#[derive(Default)]
pub struct Team {
    /// What the turn has used, and what its requests in flight will.
    tokens: AtomicU64,
    /// The most steps that one delegated task has taken.
    longest_task: AtomicU32,
    writer: Mutex<()>,
}

/// Tokens that count as used until this is dropped.
pub struct Claim {
    team: Arc<Team>,
    tokens: u64,
}

impl Team {
    /// `tokens` is what the turn has used so far.
    pub fn new(tokens: u64) -> Arc<Self> {
        Arc::new(Self { tokens: tokens.into(), ..Self::default() })
    }

    pub fn tokens(&self) -> u64 {
        self.tokens.load(Relaxed)
    }

    pub fn claim(self: &Arc<Self>, tokens: u64) -> Claim {
        self.tokens.fetch_add(tokens, Relaxed);
        Claim { team: self.clone(), tokens }
    }

    /// Returns how many steps a finished task adds to the turn's, where steps taken side by side count once.
    pub fn count_steps(&self, steps: u32) -> u32 {
        steps.saturating_sub(self.longest_task.fetch_max(steps, Relaxed))
    }

    /// Calls that may change the draft take turns, since each must start from the revision before it.
    pub(super) async fn lock_draft(&self) -> MutexGuard<'_, ()> {
        self.writer.lock().await
    }
}

impl Claim {
    /// Replaces the estimate with what was really used.
    pub fn settle(self, tokens: u64) {
        // A provider may report any number, and the sum must not wrap around.
        self.team.tokens.fetch_add(tokens.min(u32::MAX.into()), Relaxed);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.team.tokens.fetch_sub(self.tokens, Relaxed);
    }
}
