//! How many instances may exist, by what they are doing, so that no kind crowds out another.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::state::Role;

/// Instances that only read an addon's manifest.
const DESCRIBING: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Slots {
    pub connectors: u32,
    pub running: u32,
    /// Calls that wait for an approval.
    pub waiting: u32,
    /// More on top, which only the owner's calls may take.
    pub owner_reserve: u32,
}

impl Default for Slots {
    fn default() -> Self {
        Self { connectors: 64, running: 64, waiting: 16, owner_reserve: 4 }
    }
}

impl Slots {
    pub(crate) fn total(&self) -> u32 {
        [self.connectors, self.running, self.waiting, self.owner_reserve]
            .into_iter()
            .fold(DESCRIBING, u32::saturating_add)
    }
}

pub(crate) struct Quotas {
    connectors: Arc<Semaphore>,
    running: Arc<Semaphore>,
    waiting: Arc<Semaphore>,
    reserve: Arc<Semaphore>,
    describing: Arc<Semaphore>,
}

impl Quotas {
    pub(crate) fn new(slots: &Slots) -> Arc<Self> {
        let quota = |count: u32| Arc::new(Semaphore::new(count as usize));
        Arc::new(Self {
            connectors: quota(slots.connectors),
            running: quota(slots.running),
            waiting: quota(slots.waiting),
            reserve: quota(slots.owner_reserve),
            describing: quota(DESCRIBING),
        })
    }

    fn of(&self, role: Role) -> &Arc<Semaphore> {
        match role {
            Role::Tool => &self.running,
            Role::Connector => &self.connectors,
            Role::Describe => &self.describing,
        }
    }

    fn free(&self, role: Role, owner: bool) -> Option<OwnedSemaphorePermit> {
        let take = |quota: &Arc<Semaphore>| quota.clone().try_acquire_owned().ok();
        take(self.of(role)).or_else(|| if owner { take(&self.reserve) } else { None })
    }

    fn seat(
        self: &Arc<Self>,
        slot: OwnedSemaphorePermit,
        owner: bool,
        caller: Option<Arc<Seat>>,
    ) -> Arc<Seat> {
        Arc::new(Seat { quotas: self.clone(), owner, caller, place: Mutex::new(Place { slot, holds: 0 }) })
    }

    pub(crate) fn try_take(
        self: &Arc<Self>,
        role: Role,
        owner: bool,
        caller: Option<Arc<Seat>>,
    ) -> Option<Arc<Seat>> {
        Some(self.seat(self.free(role, owner)?, owner, caller))
    }

    pub(crate) async fn take(self: &Arc<Self>, role: Role, owner: bool) -> Arc<Seat> {
        let slot = tokio::select! {
            biased;
            slot = self.of(role).clone().acquire_owned() => slot,
            slot = self.reserve.clone().acquire_owned(), if owner => slot,
        };
        self.seat(slot.expect("quotas are never closed"), owner, None)
    }
}

/// One instance's slot. It must outlive the instance, or the engine's pool could run dry.
pub(crate) struct Seat {
    quotas: Arc<Quotas>,
    owner: bool,
    caller: Option<Arc<Seat>>,
    place: Mutex<Place>,
}

struct Place {
    slot: OwnedSemaphorePermit,
    holds: u32,
}

/// A call and its callers, while they wait for an approval.
pub(crate) struct Waiting(Vec<Arc<Seat>>);

impl Seat {
    /// Trades this call's running slot, and its callers', for waiting ones. When there are none,
    /// the owner's call keeps the slot that it has, and any other is refused.
    pub(crate) fn wait(self: Arc<Self>) -> Option<Waiting> {
        let mut waiting = Waiting(Vec::new());
        for seat in std::iter::successors(Some(self), |seat| seat.caller.clone()) {
            let mut place = seat.place.lock();
            if !seat.is_waiting(&place) {
                match seat.quotas.waiting.clone().try_acquire_owned() {
                    Ok(slot) => place.slot = slot,
                    Err(_) if seat.owner => {}
                    Err(_) => return None,
                }
            }
            place.holds += 1;
            drop(place);
            waiting.0.push(seat);
        }
        Some(waiting)
    }

    fn is_waiting(&self, place: &Place) -> bool {
        Arc::ptr_eq(place.slot.semaphore(), &self.quotas.waiting)
    }
}

impl Drop for Waiting {
    /// A call that finds no running slot free finishes in its waiting one.
    fn drop(&mut self) {
        for seat in &self.0 {
            let mut place = seat.place.lock();
            place.holds -= 1;
            if place.holds == 0
                && seat.is_waiting(&place)
                && let Some(slot) = seat.quotas.free(Role::Tool, seat.owner)
            {
                place.slot = slot;
            }
        }
    }
}
