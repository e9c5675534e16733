//! Makes a program wait its turn, so that `for f in *; do gzip "$f" & done` stays within the host's limit.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use alice_program::process::{Event, Process};

use crate::executor;

/// The host allows 32, and these may start others.
const MAX_RUNNING: usize = 12;

#[derive(Default)]
struct Queue {
    /// The numbers of the turns that have not ended, started or not.
    turns: BTreeSet<u64>,
    waiting: BTreeSet<u64>,
    /// The programs that are at work, and not waiting for one of the shell's pipes.
    working: BTreeSet<u64>,
    next: u64,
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
    /// If no running program is at work, they may need this one to read their output, so it starts anyway.
    pub async fn take() -> Self {
        let turn = QUEUE.with_borrow_mut(|queue| {
            queue.next += 1;
            queue.turns.insert(queue.next);
            queue.waiting.insert(queue.next);
            Self(queue.next)
        });
        poll_fn(|task| {
            QUEUE.with_borrow_mut(|queue| {
                let has_room =
                    queue.turns.len() - queue.waiting.len() < MAX_RUNNING || queue.working.is_empty();
                if !has_room || queue.waiting.first() != Some(&turn.0) {
                    return executor::wait(task);
                }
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
