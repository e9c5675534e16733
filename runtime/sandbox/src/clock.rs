//! The clock that times a call and the calls nested in it. It stops while one waits for an approval.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Clone)]
pub(crate) struct Clock(Arc<Mutex<Reading>>);

struct Reading {
    counted: Duration,
    since: Instant,
    pauses: u32,
}

impl Reading {
    fn advance(&mut self) -> &mut Self {
        let now = Instant::now();
        if self.pauses == 0 {
            self.counted += now - self.since;
        }
        self.since = now;
        self
    }
}

pub(crate) struct Pause(Clock);

impl Clock {
    pub(crate) fn start() -> Self {
        Self(Arc::new(Mutex::new(Reading { counted: Duration::ZERO, since: Instant::now(), pauses: 0 })))
    }

    pub(crate) fn now(&self) -> Duration {
        self.0.lock().advance().counted
    }

    pub(crate) fn pause(&self) -> Pause {
        self.0.lock().advance().pauses += 1;
        Pause(self.clone())
    }

    pub(crate) async fn reaches(&self, time: Duration) {
        // The floor keeps a clock that stopped just short of `time` from being polled in a tight loop.
        while let Some(left) = time.checked_sub(self.now()) {
            tokio::time::sleep(left.max(Duration::from_millis(10))).await;
        }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.0.lock().advance().pauses -= 1;
    }
}
