//! Runs the shell and its jobs on one thread, and blocks in the host when all of them wait.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use alice_program::process::{self, Event, Process};
use bashkit::Task;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};

/// What the tasks wait for. They are all woken after each wait, and sign up again if they must.
#[derive(Default)]
struct Waiting {
    processes: Vec<Weak<Process>>,
    deadlines: BTreeSet<Instant>,
    wakers: Vec<Waker>,
}

thread_local! {
    static SPAWNED: RefCell<Vec<Task>> = RefCell::default();
    static WAITING: RefCell<Waiting> = RefCell::default();
    static IS_FOREGROUND: Cell<bool> = const { Cell::new(false) };
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Whether the caller is the shell itself, and not a task that was spawned.
pub fn is_foreground() -> bool {
    IS_FOREGROUND.get()
}

pub fn spawn(task: Task) {
    SPAWNED.with_borrow_mut(|tasks| tasks.push(task));
}

/// Runs `future`, and every task that it spawns, to the end. Tasks that were running before stand still meanwhile.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let outer = (SPAWNED.take(), WAITING.take(), IS_FOREGROUND.get());
    let outcome = run(future);
    SPAWNED.set(outer.0);
    WAITING.set(outer.1);
    IS_FOREGROUND.set(outer.2);
    outcome.unwrap_or_else(|| {
        eprintln!("bash: deadlock: every command is waiting for another");
        std::process::exit(2)
    })
}

fn run<T>(future: impl Future<Output = T>) -> Option<T> {
    let outcome = Cell::new(None);
    let mut tasks = FuturesUnordered::<LocalBoxFuture<()>>::new();
    tasks.push(Box::pin(async {
        let mut future = std::pin::pin!(future);
        let foreground = poll_fn(|task| {
            IS_FOREGROUND.set(true);
            let poll = future.as_mut().poll(task);
            IS_FOREGROUND.set(false);
            poll
        });
        outcome.set(Some(foreground.await));
    }));
    let woken = Arc::new(Woken(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    loop {
        // The set wakes itself whenever it has polled all its tasks, so only a second pass shows whether one is ready.
        for _ in 0..2 {
            woken.0.store(false, Ordering::Relaxed);
            while let Poll::Ready(Some(())) = tasks.poll_next_unpin(&mut Context::from_waker(&waker)) {}
        }
        let spawned = SPAWNED.with_borrow_mut(mem::take);
        let is_busy = woken.0.load(Ordering::Relaxed) || !spawned.is_empty();
        tasks.extend(spawned.into_iter().map(|task| task as LocalBoxFuture<()>));
        let waiting = WAITING.with_borrow_mut(mem::take);
        if tasks.is_empty() || (!is_busy && waiting.wakers.is_empty()) {
            return outcome.take();
        }
        if !is_busy {
            waiting.block();
        }
        waiting.wakers.into_iter().for_each(Waker::wake);
    }
}

impl Waiting {
    fn block(&self) {
        let timeout = self.deadlines.first().map(|at| at.saturating_duration_since(Instant::now()));
        let processes: Vec<_> = self.processes.iter().filter_map(Weak::upgrade).collect();
        if processes.is_empty() {
            std::thread::sleep(timeout.unwrap_or_default());
        } else {
            let processes: Vec<_> = processes.iter().map(Arc::as_ref).collect();
            let millis =
                timeout.map(|time| u32::try_from(time.as_micros().div_ceil(1000)).unwrap_or(u32::MAX));
            process::wait(&processes, millis);
        }
    }
}

/// Has the task polled again after the next event or deadline.
fn wait<T>(task: &Context) -> Poll<T> {
    WAITING.with_borrow_mut(|waiting| waiting.wakers.push(task.waker().clone()));
    Poll::Pending
}

pub fn wait_until<T>(task: &Context, deadline: Instant) -> Poll<T> {
    WAITING.with_borrow_mut(|waiting| waiting.deadlines.insert(deadline));
    wait(task)
}

pub fn wake_all() {
    WAITING.with_borrow_mut(|waiting| mem::take(&mut waiting.wakers)).into_iter().for_each(Waker::wake);
}

pub async fn sleep(duration: Duration) {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let deadline = Instant::now() + duration.min(YEAR);
    poll_fn(|task| {
        if Instant::now() >= deadline {
            return Poll::Ready(());
        }
        wait_until(task, deadline)
    })
    .await;
}

pub async fn next_event(process: &Arc<Process>) -> Event {
    poll_fn(|task| {
        if let Some(event) = process.next(Some(0)) {
            return Poll::Ready(event);
        }
        WAITING.with_borrow_mut(|waiting| waiting.processes.push(Arc::downgrade(process)));
        wait(task)
    })
    .await
}

/// Lets the other tasks run.
pub async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|task| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
