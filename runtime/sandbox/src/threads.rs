//! The threads that guests run on, and the ticker that makes them take turns.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::thread::{self, Thread};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::Engine;

use crate::lending::{Lender, Loan, clear_away};

/// How long a guest runs before the next one has a turn.
pub(crate) const TICK: Duration = Duration::from_millis(1);

/// What is left of a call that has ended: its instance, and the places that it holds.
pub(crate) type Remains = Box<dyn Send>;

/// Gives `None` if the guest's task panicked. Dropping it stops the guest.
pub(crate) enum Spawned<T> {
    Ended(Option<T>),
    Running(AbortOnDropHandle<T>),
}

impl<T> Unpin for Spawned<T> {}

impl<T> Future for Spawned<T> {
    type Output = Option<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        match &mut *self {
            Self::Ended(output) => Poll::Ready(output.take()),
            Self::Running(task) => task.poll_unpin(context).map(Result::ok),
        }
    }
}

/// A runtime for guests alone, so that spinning ones take turns with each other and nothing else.
pub(crate) struct GuestThreads {
    runtime: Option<Runtime>,
    ticker: Thread,
    activity: Arc<Activity>,
}

#[derive(Default)]
struct Activity {
    /// Guests that are on a thread right now. One that waits in a host call needs no ticks.
    running: AtomicUsize,
    closed: AtomicBool,
    lender: Lender,
}

struct Running<'a>(&'a Activity);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Ordering::SeqCst);
    }
}

impl GuestThreads {
    pub(crate) fn start(engine: Engine, tick: Duration) -> std::io::Result<Self> {
        let activity = Arc::<Activity>::default();
        let seen = activity.clone();
        let ticker = thread::Builder::new().name("alice-epoch".into()).spawn(move || {
            while !seen.closed.load(Ordering::SeqCst) {
                if seen.running.load(Ordering::SeqCst) == 0 {
                    thread::park();
                }
                thread::sleep(tick);
                engine.increment_epoch();
                seen.lender.cover_if_away_for(tick);
            }
        })?;
        let mut threads = Self { runtime: None, ticker: ticker.thread().clone(), activity };
        // Tokio's defaults assume polls of microseconds, and a guest's takes a whole tick.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.thread_name("alice-guest").event_interval(4).global_queue_interval(2).enable_all();
        threads.runtime = Some(runtime.build()?);
        Ok(threads)
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        guest: impl Future<Output = (T, Remains)> + Send + 'static,
    ) -> Spawned<T> {
        let (activity, ticker) = (self.activity.clone(), self.ticker.clone());
        let ticking = async move {
            let mut guest = pin!(guest);
            poll_fn(|context| {
                activity.running.fetch_add(1, Ordering::SeqCst);
                let _running = Running(&activity);
                ticker.unpark();
                guest.as_mut().poll(context)
            })
            .await
        };
        let runtime = self.runtime.as_ref().expect("taken only on drop");
        let mut ticking = Box::pin(ticking);
        if let Some(loan) = Loan::take(&self.activity.lender) {
            let first_slice = catch_unwind(AssertUnwindSafe(|| {
                let _entered = runtime.enter();
                ticking.as_mut().now_or_never()
            }));
            drop(loan);
            match first_slice {
                Ok(None) => {}
                Ok(Some((output, remains))) => {
                    clear_away(remains);
                    return Spawned::Ended(Some(output));
                }
                Err(_) => return Spawned::Ended(None),
            }
        }
        Spawned::Running(AbortOnDropHandle::new(runtime.spawn(ticking.map(|(output, _)| output))))
    }
}

impl Drop for GuestThreads {
    fn drop(&mut self) {
        self.activity.closed.store(true, Ordering::SeqCst);
        self.ticker.unpark();
        // A plain drop would block, which panics inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
