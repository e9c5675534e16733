//! Lets a call begin on its caller's thread, since waking another takes longer than a short call does.
//!
//! A tick stops a guest's own code, but not a bulk copy or the host's work for it. So one thread is lent
//! at a time, and the rest of its runtime goes on without it.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::threads::Remains;

/// A thread that one call has kept for longer than this is not lent for `REST` times as long.
const SHORT: Duration = Duration::from_micros(500);
const REST: u32 = 10;

thread_local! {
    /// From when this thread may run a guest, if it is lent.
    static LENT_FROM: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The runtime that has this thread alone. A caller may have entered another when it starts a call.
    static OWN_RUNTIME: RefCell<Option<Handle>> = const { RefCell::new(None) };
}

/// Lets a call that this thread starts run here until it first waits or a tick ends, and only then move
/// to the guests' threads. A runtime that serves the kill switch must have a second thread.
pub fn lend_this_thread() {
    LENT_FROM.set(Some(Instant::now()));
    let runtime = Handle::try_current().ok();
    OWN_RUNTIME.set(runtime.filter(|own| own.runtime_flavor() == RuntimeFlavor::CurrentThread));
}

/// Since when a thread is lent, and the runtime that lacks it.
#[derive(Default)]
pub(crate) struct Lender(Mutex<Option<(Instant, Handle)>>);

impl Lender {
    /// The lent thread may be the one that watched the sockets and timers. Any task wakes another to do so.
    pub(crate) fn cover_if_away_for(&self, time: Duration) {
        if let Some((_, runtime)) = self.0.lock().as_ref().filter(|(since, _)| since.elapsed() > time) {
            runtime.spawn(async {});
        }
    }
}

pub(crate) struct Loan<'a>(&'a Lender, Instant);

impl<'a> Loan<'a> {
    pub(crate) fn take(lender: &'a Lender) -> Option<Self> {
        let now = Instant::now();
        LENT_FROM.get().filter(|from| *from <= now)?;
        let mut lent = lender.0.lock();
        if lent.is_some() {
            return None;
        }
        *lent = Some((now, Handle::try_current().ok()?));
        Some(Self(lender, now))
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Self(lender, began) = *self;
        lender.0.lock().take();
        let kept = began.elapsed();
        if kept > SHORT {
            LENT_FROM.set(Some(began + kept * REST));
        }
    }
}

/// Resetting an instance is a fifth of a short call. A thread that was lent from a runtime of its own does it
/// once the caller has answered. On any other, a task would cost more than it saves.
pub(crate) fn clear_away(remains: Remains) {
    if let Some(own) = OWN_RUNTIME.with_borrow(Clone::clone) {
        own.spawn(async move { drop(remains) });
    }
}
