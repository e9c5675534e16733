//! What a call passes on to the tools and programs that it runs.

use std::sync::{Arc, Weak};

use crate::clock::Clock;
use crate::fuel::Fuel;
use crate::programs::{Group, Launch};
use crate::slots::Slot;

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
}

impl Nested {
    pub fn read_only(&self) -> bool {
        self.read_only
    }

    /// Stops the caller's clock until the guard is dropped, for a wait outside the sandbox.
    pub fn pause_clock(&self) -> impl Send + use<> {
        self.clock.pause()
    }
}
