//! The programs of one tool's call.
//!
//! They write to the same staged files at once, so what one of them left half done cannot be taken back alone.
//! A fault in any of them therefore stops them all, and fails the call.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::denial::Denials;
use crate::error::{CallError, Failure};
use crate::limits::MAX_PROGRAMS;
use crate::used::Used;

/// Together they may have this many times the call's `limits.memory`.
const MEMORY_FACTOR: u64 = 4;
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Group {
    /// Those of the tool's instance, which its programs add to.
    pub(crate) denials: Denials,
    /// What the tool, its programs and the calls nested in them have used of the mounts.
    pub(crate) used: Used,
    pub(crate) stopped: CancellationToken,
    /// Held while a program calls a tool, so that taking back one tool's changes loses no other's.
    pub(crate) calling_tool: Mutex<()>,
    running: TaskTracker,
    has_run: OnceLock<()>,
    fault: OnceLock<Failure>,
    quota: Arc<Quota>,
    /// That of the nearest tool among the callers.
    caller: Option<Arc<Group>>,
}

/// What a group shares with the groups of the tools that its programs call.
struct Quota {
    programs: Arc<Semaphore>,
    memory: AtomicU64,
    max_memory: u64,
}

/// Counts one program as running until it is dropped.
pub(crate) struct Member {
    _permit: OwnedSemaphorePermit,
    _token: TaskTrackerToken,
}

/// One program's part of the group's memory, which it gives back when it is dropped.
pub(crate) struct ProgramMemory {
    quota: Arc<Quota>,
    held: u64,
}

impl Group {
    pub(crate) fn new(denials: Denials, memory: u64, caller: Option<&Arc<Group>>) -> Arc<Self> {
        let own_quota = || {
            Arc::new(Quota {
                programs: Arc::new(Semaphore::new(MAX_PROGRAMS as usize)),
                memory: 0.into(),
                max_memory: memory.saturating_mul(MEMORY_FACTOR),
            })
        };
        Arc::new(Self {
            denials,
            used: caller.map_or_else(Used::default, |caller| Used::default().and(&caller.used)),
            stopped: CancellationToken::new(),
            calling_tool: Mutex::default(),
            running: TaskTracker::new(),
            has_run: OnceLock::new(),
            fault: OnceLock::new(),
            quota: caller.map_or_else(own_quota, |caller| caller.quota.clone()),
            caller: caller.cloned(),
        })
    }

    pub(super) fn join(&self) -> Result<Member, CallError> {
        self.has_run.get_or_init(|| ());
        let permit = self.quota.programs.clone().try_acquire_owned();
        let permit = permit.or(Err(CallError::TooManyPrograms { limit: MAX_PROGRAMS }))?;
        Ok(Member { _permit: permit, _token: self.running.token() })
    }

    /// This group and those of its callers, if they have programs running.
    pub(crate) fn running(&self) -> impl Iterator<Item = &Self> {
        let groups = std::iter::successors(Some(self), |group| group.caller.as_deref());
        groups.filter(|group| !group.running.is_empty())
    }

    pub(crate) fn memory(&self) -> ProgramMemory {
        ProgramMemory { quota: self.quota.clone(), held: 0 }
    }

    /// Stops every program. Only the first fault is kept, since the others follow from it.
    pub(crate) fn fail(&self, name: &str, error: &CallError) -> Failure {
        let fault = || Failure::new(error.code(), format!("`{name}` was stopped: {error}"));
        let fault = self.fault.get_or_init(fault).clone();
        self.stopped.cancel();
        fault
    }

    /// Stops the programs that still run, and waits until they can write no more. One that a stalled disk holds
    /// is left behind, and fails the call.
    pub(crate) async fn end(&self) {
        self.stopped.cancel();
        self.running.close();
        if tokio::time::timeout(STOP_TIMEOUT, self.running.wait()).await.is_err() {
            self.fault
                .get_or_init(|| Failure::new("timeout", "a program did not stop; a disk may have stalled"));
        }
    }

    /// Why the call must fail. A program that was refused a write may have left a file cut short.
    pub(crate) fn fault(&self) -> Option<Failure> {
        let limit =
            || self.has_run.get().and(self.denials.limit()).map(|denial| Failure::new("quota", denial));
        self.fault.get().cloned().or_else(limit)
    }
}

impl ProgramMemory {
    pub(crate) fn grow(&mut self, bytes: u64) -> Result<(), CallError> {
        self.held += bytes;
        let (before, limit) = (self.quota.memory.fetch_add(bytes, Ordering::Relaxed), self.quota.max_memory);
        if before + bytes > limit { Err(CallError::ProgramsOutOfMemory { limit }) } else { Ok(()) }
    }
}

impl Drop for ProgramMemory {
    fn drop(&mut self) {
        self.quota.memory.fetch_sub(self.held, Ordering::Relaxed);
    }
}
