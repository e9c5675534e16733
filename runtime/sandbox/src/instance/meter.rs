//! Holds a store to its limits on memory, handles and fuel.

use std::time::{Duration, Instant};

use alice_documents::json::{self, ShapeError};
use wasmtime::{ResourceLimiter, Store, UpdateDeadline};

use super::State;
use crate::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES};
use crate::error::CallError;
use crate::limits::Limits;
use crate::programs::ProgramMemory;

/// The most that the host keeps for one set of HTTP headers.
pub(super) const MAX_HEADER_BYTES: usize = 32 << 10;

/// What a handle is assumed to cost the host, at worst.
const HANDLE_BYTES: u64 = 128 << 10;

/// What a parsed JSON value is assumed to cost the host, with its copies.
const VALUE_BYTES: u64 = 1 << 10;

/// A loop keeps its fuel count in a register. Yielding this often makes it write the count to the store.
const FUEL_BETWEEN_YIELDS: u64 = 10_000_000;

/// Caps a guest's handles in proportion to its memory, since the engine does not count what the host allocates.
pub(super) fn max_handles(limits: &Limits) -> usize {
    (limits.memory / HANDLE_BYTES).clamp(64, 8192) as usize
}

#[derive(Debug, thiserror::Error)]
pub(super) enum DocumentError {
    #[error("{0}; the number grows with `limits.memory`")]
    TooManyValues(ShapeError),
    #[error(transparent)]
    TooDeep(ShapeError),
}

/// Caps the values in a guest's JSON document in proportion to its memory, since the host allocates each.
pub(super) fn check_document(text: &str, limits: &Limits) -> Result<(), DocumentError> {
    let max_values = usize::try_from(limits.memory / VALUE_BYTES).unwrap_or(usize::MAX);
    json::check_shape(text.as_bytes(), max_values.max(json::MAX_VALUES)).map_err(|error| match error {
        ShapeError::TooManyValues(_) => DocumentError::TooManyValues(error),
        ShapeError::TooDeep => DocumentError::TooDeep(error),
    })
}

/// Sums the growth of every memory and table. Neither can shrink, so the sum is also the peak.
pub(super) struct MemoryMeter {
    pub(super) used: u64,
    limit: u64,
    of_program: Option<ProgramMemory>,
}

impl MemoryMeter {
    pub(super) fn new(limit: u64, of_program: Option<ProgramMemory>) -> Self {
        Self { used: 0, limit, of_program }
    }

    /// Traps rather than fails the growth, so that the operator is told which limit it was.
    fn grow(
        &mut self,
        from: usize,
        to: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        let used = self.used.saturating_add(to.saturating_sub(from).saturating_mul(unit) as u64);
        if used > self.limit {
            return Err(CallError::OutOfMemory { limit: self.limit }.into());
        }
        let fits = maximum.is_none_or(|maximum| to <= maximum);
        if fits {
            self.of_program.as_mut().map(|shared| shared.grow(used - self.used)).transpose()?;
            self.used = used;
        }
        Ok(fits)
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, maximum, 1)
    }

    fn table_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}

/// How far a guest is ahead of its rate, once it has `burnt` more fuel in `time`.
fn lead(before: u64, burnt: u64, time: Duration, rate: u64) -> u64 {
    // The burnt fuel is added first, since a burst that no tick saw may have come before a long wait.
    before.saturating_add(burnt).saturating_sub((time.as_secs_f64() * rate as f64) as u64)
}

/// Gives the store its fuel. With `per_second`, it also may not get more than its limit ahead of its rate.
pub(super) fn install(store: &mut Store<State>, per_second: bool) -> wasmtime::Result<()> {
    let (limits, fuel) = (store.data().call.limits.clone(), store.data().environment.fuel.clone());
    store.limiter(|state| &mut state.memory);
    store.data_mut().table.set_max_capacity(max_handles(&limits));
    store.set_max_component_handles(max_handles(&limits));
    store.set_hostcall_fuel(usize::try_from(limits.memory).unwrap_or(usize::MAX));
    store.fuel_async_yield_interval(Some(limits.fuel.clamp(1, FUEL_BETWEEN_YIELDS)))?;
    store.set_fuel(fuel.in_store())?;

    // The callback only watches the fuel. If it refilled the store, the guest's register would overwrite that.
    let (mut then, mut fuel_then, mut ahead) = (Instant::now(), fuel.in_store(), 0_u64);
    let rate = limits.fuel_per_second.min(limits.fuel);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |store| {
        let left = store.get_fuel()?;
        fuel.report(left)?;
        if per_second {
            let now = Instant::now();
            ahead = lead(ahead, fuel_then.saturating_sub(left), now - then, rate);
            (then, fuel_then) = (now, left);
            if ahead > limits.fuel {
                return Err(wasmtime::Trap::OutOfFuel.into());
            }
        }
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_pays_for_the_burst_before_it_and_for_none_after() {
        let after_a_wait = lead(0, 70, Duration::from_secs(5), 100);
        assert_eq!(after_a_wait, 0);
        assert_eq!(lead(after_a_wait, 70, Duration::from_millis(250), 100), 45);
        assert_eq!(lead(45, 70, Duration::ZERO, 100), 115);
    }
}
