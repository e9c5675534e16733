//! Makes a job's program wait its turn, so that `for f in *; do gzip "$f" & done` stays within the host's limit.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use alice_program::process::{Event, Process};

use crate::executor;

/// The host allows 32, and these may start others.
const MAX_RUNNING: usize = 12;
/// If no job has had its turn for this long, the next one starts anyway, since the running ones may be waiting for it.
const MAX_STALL: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Queue {
    /// The numbers of the turns that have not ended, started or not.
    turns: BTreeSet<u64>,
    waiting: BTreeSet<u64>,
    /// The programs that are at work, and not waiting for one of the shell's pipes.
    working: BTreeSet<u64>,
    next: u64,
    /// When a job last got its turn.
    last_start: Option<Instant>,
}

thread_local! {
    static QUEUE: RefCell<Queue> = RefCell::default();
}

/// Runs `work` with a queue of its own, since the programs in this one stand still until it ends.
pub fn set_aside(work: impl FnOnce()) {
    let outer = QUEUE.take();
    work();
    QUEUE.set(outer);
}

/// The right to run one program.
pub struct Turn(u64);

impl Turn {
    /// Only background jobs wait. If no running program is at work, they may need this one to read their output.
    pub async fn take() -> Self {
        let turn = QUEUE.with_borrow_mut(|queue| {
            queue.next += 1;
            queue.turns.insert(queue.next);
            queue.waiting.insert(queue.next);
            Self(queue.next)
        });
        let (is_foreground, since) = (executor::is_foreground(), Instant::now());
        poll_fn(|task| {
            QUEUE.with_borrow_mut(|queue| {
                let (now, is_next) = (Instant::now(), queue.waiting.first() == Some(&turn.0));
                let deadline = queue.last_start.map_or(since, |start| start.max(since)) + MAX_STALL;
                let has_room =
                    queue.turns.len() - queue.waiting.len() < MAX_RUNNING || queue.working.is_empty();
                if !(is_foreground || is_next && (has_room || now >= deadline)) {
                    return executor::wait_until(task, deadline);
                }
                queue.last_start = Some(now).filter(|_| !is_foreground).or(queue.last_start);
                queue.waiting.remove(&turn.0);
                queue.wake();
                Poll::Ready(())
            })
        })
        .await;
        turn
    }

    pub async fn next_event(&self, process: &Arc<Process>) -> Event {
        QUEUE.with_borrow_mut(|queue| queue.working.insert(self.0));
        let event = executor::next_event(process).await;
        QUEUE.with_borrow_mut(|queue| {
            queue.working.remove(&self.0);
            queue.wake();
        });
        event
    }
}

impl Queue {
    fn wake(&self) {
        if !self.waiting.is_empty() {
            executor::wake_all();
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        QUEUE.with_borrow_mut(|queue| {
            for turns in [&mut queue.turns, &mut queue.waiting, &mut queue.working] {
                turns.remove(&self.0);
            }
            queue.wake();
        });
    }
}
