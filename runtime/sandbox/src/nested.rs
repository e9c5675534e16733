//! What a call passes on to the tools and programs that it runs.

use std::sync::{Arc, Weak};

use crate::clock::Clock;
use crate::error::CallError;
use crate::fuel::Fuel;
use crate::programs::{Group, Launch};
use crate::slots::Slot;
use crate::tape::Handover;

/// How deep tools may call each other. The programs in between do not count.
pub(crate) const MAX_DEPTH: u32 = 8;

/// The agent puts this in the [`Invocation`](crate::Invocation) of a call that a guest asked for.
#[derive(Clone)]
pub struct Nested {
    pub(crate) read_only: bool,
    pub(crate) depth: u32,
    pub(crate) fuel: Arc<Fuel>,
    pub(crate) clock: Clock,
    pub(crate) caller: Weak<Slot>,
    /// The programs of the nearest tool among the callers.
    pub(crate) group: Arc<Group>,
    /// Whether a program is among the callers.
    pub(crate) from_program: bool,
    /// Set if the nested call is the run of a program.
    pub(crate) launch: Option<Launch>,
    /// Set if the caller is recorded.
    pub(crate) handover: Option<Handover>,
}

impl Nested {
    /// Whether the caller may change nothing, so that this call may not either.
    pub fn read_only(&self) -> bool {
        self.read_only
    }

    /// Whether its callers have read anything private.
    pub fn has_read_private(&self) -> bool {
        self.group.used.has_read_private()
    }

    /// Records that its callers are given something private from outside the sandbox. What a nested component
    /// reads counts for them by itself.
    pub fn note_private(&self) {
        self.group.used.note_private();
    }

    /// Whether programs of its callers run beside it. Taking back its changes would then take theirs too.
    pub fn is_beside_programs(&self) -> bool {
        self.group.running().next().is_some()
    }

    /// Fails the calls whose programs run beside the tool `name`, because its changes were taken back.
    pub fn fail_programs(&self, name: &str, error: &CallError) {
        self.group.running().for_each(|group| drop(group.fail(name, error)));
    }

    /// Stops the caller's clock until the guard is dropped, for a wait outside the sandbox.
    pub fn pause_clock(&self) -> impl Send + use<> {
        self.clock.pause()
    }
}

/// Fails the caller if a nested call is dropped midway, as when the program that made it is stopped. What the
/// call had staged by then is neither whole nor taken back.
pub(crate) struct Unfinished<'a> {
    pub(crate) name: &'a str,
    pub(crate) nested: Option<Nested>,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.nested.iter().for_each(|nested| drop(nested.group.fail(self.name, &CallError::Cancelled)));
    }
}
