//! Limits how many instances exist at once. Each kind has its own slots, so that none crowds out another.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::limits::MAX_PROGRAMS;

/// What an instance was made for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Tool,
    Program,
    Connector,
    Describe,
}

/// The slots for instances that only read an addon's manifest.
const DESCRIBING_SLOTS: u32 = 2;

/// How many instances of each kind may exist at once. Further calls wait.
#[derive(Clone, Debug, PartialEq)]
pub struct Slots {
    /// Connectors' instances.
    pub connectors: u32,
    /// Tools' calls that are running.
    pub running: u32,
    /// Calls that wait for an approval.
    pub waiting: u32,
    /// Extra slots, which only the owner's calls may take.
    pub owner_reserve: u32,
}

impl Default for Slots {
    fn default() -> Self {
        Self { connectors: 64, running: 64, waiting: 16, owner_reserve: 4 }
    }
}

impl Slots {
    /// Room for a short pipeline in every running call, and for the longest in at least one.
    fn programs(&self) -> u32 {
        self.running.saturating_mul(3).max(MAX_PROGRAMS)
    }

    pub(crate) fn total(&self) -> u32 {
        [self.connectors, self.running, self.waiting, self.owner_reserve, self.programs(), MAX_PROGRAMS]
            .into_iter()
            .fold(DESCRIBING_SLOTS, u32::saturating_add)
    }
}

pub(crate) struct SlotPool {
    connectors: Arc<Semaphore>,
    running: Arc<Semaphore>,
    waiting: Arc<Semaphore>,
    reserve: Arc<Semaphore>,
    programs: Arc<Semaphore>,
    /// For programs that the owner runs.
    program_reserve: Arc<Semaphore>,
    describing: Arc<Semaphore>,
}

impl SlotPool {
    pub(crate) fn new(slots: &Slots) -> Arc<Self> {
        let semaphore = |count: u32| Arc::new(Semaphore::new(count as usize));
        Arc::new(Self {
            connectors: semaphore(slots.connectors),
            running: semaphore(slots.running),
            waiting: semaphore(slots.waiting),
            reserve: semaphore(slots.owner_reserve),
            programs: semaphore(slots.programs()),
            program_reserve: semaphore(MAX_PROGRAMS),
            describing: semaphore(DESCRIBING_SLOTS),
        })
    }

    fn of(&self, role: Role) -> &Arc<Semaphore> {
        match role {
            Role::Tool => &self.running,
            Role::Program => &self.programs,
            Role::Connector => &self.connectors,
            Role::Describe => &self.describing,
        }
    }

    fn reserve_of(&self, role: Role) -> &Arc<Semaphore> {
        if role == Role::Program { &self.program_reserve } else { &self.reserve }
    }

    fn free(&self, role: Role, owner: bool) -> Option<OwnedSemaphorePermit> {
        let take = |semaphore: &Arc<Semaphore>| semaphore.clone().try_acquire_owned().ok();
        take(self.of(role)).or_else(|| if owner { take(self.reserve_of(role)) } else { None })
    }

    fn slot(
        self: &Arc<Self>,
        permit: OwnedSemaphorePermit,
        role: Role,
        owner: bool,
        caller: Option<Arc<Slot>>,
    ) -> Arc<Slot> {
        let state = Mutex::new(SlotState { permit, holds: 0 });
        Arc::new(Slot { pool: self.clone(), role, owner, caller, state })
    }

    pub(crate) fn try_take(
        self: &Arc<Self>,
        role: Role,
        owner: bool,
        caller: Option<Arc<Slot>>,
    ) -> Option<Arc<Slot>> {
        Some(self.slot(self.free(role, owner)?, role, owner, caller))
    }

    pub(crate) async fn take(self: &Arc<Self>, role: Role, owner: bool) -> Arc<Slot> {
        let permit = tokio::select! {
            biased;
            permit = self.of(role).clone().acquire_owned() => permit,
            permit = self.reserve_of(role).clone().acquire_owned(), if owner => permit,
        };
        self.slot(permit.expect("the semaphores are never closed"), role, owner, None)
    }
}

/// One instance's slot. It must outlive the instance, or the engine's pool could run dry.
pub(crate) struct Slot {
    pool: Arc<SlotPool>,
    role: Role,
    owner: bool,
    caller: Option<Arc<Slot>>,
    state: Mutex<SlotState>,
}

struct SlotState {
    permit: OwnedSemaphorePermit,
    /// How many of its requests wait for an approval.
    holds: u32,
}

/// A call and its callers, while they wait for an approval.
pub(crate) struct Waiting(Vec<Arc<Slot>>);

impl Slot {
    /// Trades this call's running slot, and its callers', for waiting ones. When there are none,
    /// the owner's call keeps the slot that it has, and any other is refused. Programs keep theirs.
    pub(crate) fn wait(self: Arc<Self>) -> Option<Waiting> {
        let mut waiting = Waiting(Vec::new());
        let chain = std::iter::successors(Some(self), |slot| slot.caller.clone());
        for slot in chain.filter(|slot| slot.role != Role::Program) {
            let mut state = slot.state.lock();
            if !slot.is_waiting(&state) {
                match slot.pool.waiting.clone().try_acquire_owned() {
                    Ok(permit) => state.permit = permit,
                    Err(_) if slot.owner => {}
                    Err(_) => return None,
                }
            }
            state.holds += 1;
            drop(state);
            waiting.0.push(slot);
        }
        Some(waiting)
    }

    fn is_waiting(&self, state: &SlotState) -> bool {
        Arc::ptr_eq(state.permit.semaphore(), &self.pool.waiting)
    }
}

impl Drop for Waiting {
    /// Takes running slots again. A call that finds none free finishes in its waiting slot.
    fn drop(&mut self) {
        for slot in &self.0 {
            let mut state = slot.state.lock();
            state.holds -= 1;
            if state.holds == 0
                && slot.is_waiting(&state)
                && let Some(permit) = slot.pool.free(Role::Tool, slot.owner)
            {
                state.permit = permit;
            }
        }
    }
}
