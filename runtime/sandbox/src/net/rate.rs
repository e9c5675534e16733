//! A token bucket that holds one minute's allowance.

use parking_lot::Mutex;
use tokio::time::Instant;

/// How much of the allowance was in use, and when.
#[derive(Default)]
pub(super) struct Rate(Mutex<Option<(f64, Instant)>>);

impl Rate {
    /// Takes one from the allowance, if one is left.
    pub(super) fn take(&self, per_minute: u32) -> bool {
        let allowance = f64::from(per_minute);
        let mut state = self.0.lock();
        let now = Instant::now();
        let used = state.map_or(0.0, |(used, then)| used - (now - then).as_secs_f64() * allowance / 60.0);
        let used = used.max(0.0) + 1.0;
        if used <= allowance {
            *state = Some((used, now));
        }
        used <= allowance
    }
}
