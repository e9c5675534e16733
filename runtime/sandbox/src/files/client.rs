//! The guest that is using the files: its denials, its count of open files, and the thread that it waits on.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::edit::now;
use super::view::{CHUNK, Outcome};
use super::watch::{Watch, Watcher};
use crate::denial::{Denial, Denials};
use crate::used::Used;

/// The limit on open descriptors, streams and listings together. One that holds over a `CHUNK` counts for more.
pub(super) const MAX_OPEN: usize = 2048;

pub(super) struct Client {
    pub is_program: bool,
    pub denials: Denials,
    pub used: Used,
    /// Set if its call is recorded or replayed.
    pub watcher: OnceLock<Watcher>,
    open: Arc<Semaphore>,
}

impl Client {
    pub fn new(is_program: bool, denials: Denials, used: Used) -> Self {
        Self { is_program, denials, used, watcher: OnceLock::new(), open: Arc::new(Semaphore::new(MAX_OPEN)) }
    }

    /// Set while its call is being recorded.
    pub fn recording(&self) -> Option<&Watch> {
        self.watcher.get().map(|watcher| &*watcher.watch).filter(|watch| watch.is_recording())
    }

    /// The time to put on what it changes.
    pub fn now(&self) -> Duration {
        self.watcher.get().map_or_else(now, Watcher::now)
    }

    pub fn fill_random(&self, bytes: &mut [u8]) {
        match self.watcher.get() {
            Some(watcher) => watcher.fill_random(bytes),
            None => rand::fill(bytes),
        }
    }

    /// Counts something against `MAX_OPEN` that holds `bytes` of the host's memory.
    pub fn permit(&self, bytes: usize) -> Outcome<OwnedSemaphorePermit> {
        let count = u32::try_from(1 + bytes / CHUNK).unwrap_or(u32::MAX);
        self.open.clone().try_acquire_many_owned(count).map_err(|_| {
            let action = format!("keep more than {MAX_OPEN} files, streams and listings open");
            self.deny("read", action, "no grant allows more; the addon must close some");
            ErrorCode::InsufficientMemory
        })
    }

    pub fn deny(&self, capability: &str, action: String, remedy: &str) {
        self.denials.record(Denial::new(capability, action, remedy));
    }
}

/// Where a guest's file operation runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Thread {
    /// The guest's own. If the disk hangs, so does the guest, and only its caller can time out.
    Current,
    /// One from the blocking pool, which costs two thread switches.
    Blocking,
}

impl Thread {
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        match self {
            Self::Current => work(),
            Self::Blocking => tokio::task::spawn_blocking(work).await.unwrap_or(Err(ErrorCode::Io)),
        }
    }
}
