//! Runs an addon against a recorded call, with no agent, disk or network behind it.

mod compare;

use std::sync::{Arc, Weak};

use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub use self::compare::{Aspect, Difference, differences};
use crate::authority::Authority;
use crate::clock::Clock;
use crate::denial::Denials;
use crate::error::Failure;
use crate::files::{Overlay, recorded_mount};
use crate::fuel::Fuel;
use crate::instance::{BundledPrograms, Invocation, Process, Recorded, Recorder, TapedServices};
use crate::limits::MIB;
use crate::load::Addon;
use crate::nested::Nested;
use crate::programs::Group;
use crate::sandbox::Sandbox;
use crate::tape::{Asked, Outcome, Recording, Tape};

/// The most that a replay may stage, send and return together.
const MAX_REPLAYED_BYTES: u64 = 256 * MIB;

/// One version of an addon, ready to run against one recording.
pub struct Replay<'a> {
    pub sandbox: &'a Sandbox,
    pub addon: &'a Addon,
    pub recording: Arc<Recording>,
    /// The recorded call, as this version would be given it.
    pub asked: Asked,
    /// What this version requests, within the recorded grants.
    pub authority: Authority,
    pub settings: Value,
    pub programs: Arc<dyn BundledPrograms>,
}

#[derive(Clone, Debug, Default)]
pub struct Replayed {
    pub outcome: Outcome,
    /// What it asked for that was not recorded.
    pub missing: Vec<String>,
}

impl From<Failure> for Replayed {
    fn from(error: Failure) -> Self {
        Outcome { error: Some(error), ..Outcome::default() }.into()
    }
}

impl From<Outcome> for Replayed {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, missing: Vec::new() }
    }
}

impl Replay<'_> {
    pub async fn run(self) -> Replayed {
        let Self { sandbox, addon, recording, asked, authority, settings, programs } = self;
        let (Recording { setup, inputs, .. }, (deliver, mut delivered)) = (&*recording, oneshot::channel());
        let tape = Tape::new(MAX_REPLAYED_BYTES, Some(recording.clone()));
        let recorder = Recorder::on(tape.clone(), |recorded| drop(deliver.send(recorded)));
        let limits = setup.limits.clone();
        let call = Invocation {
            name: recording.addon.as_str().into(),
            authority: Arc::new(authority),
            settings: Arc::new(settings),
            variables: setup.variables.clone(),
            context: setup.context.clone(),
            mounts: setup.mounts.iter().map(|mount| recorded_mount(mount, inputs)).collect(),
            read_only: setup.read_only,
            owner: true,
            overlay: Overlay::new(limits.staged_bytes, limits.staged_files).with_tmp_bytes(limits.tmp_bytes),
            nested: None,
            recorder: Some(recorder.clone()),
            scrubber: Default::default(),
            cancel: CancellationToken::new(),
            limits,
        };
        let services = Arc::new(TapedServices::of_replay(recorder, programs, call.clone()));
        // Stands for the program or tool that made a nested call.
        let caller = Nested {
            read_only: setup.read_only,
            depth: 0,
            fuel: Fuel::new(u64::MAX, None),
            clock: Clock::start(),
            caller: Weak::new(),
            group: Group::new(Denials::default(), call.limits.memory, None),
            from_program: true,
            launch: None,
            handover: None,
        };
        match &asked {
            Asked::Tool { name, arguments } => {
                let call = Invocation { nested: setup.shares_tmp.then_some(caller), ..call };
                sandbox.call_tool(addon, call, services, name, arguments).await;
            }
            Asked::Program(command) => {
                let program = addon.program(call, services, CancellationToken::new());
                Process::run_again(sandbox.runner(), program, command, caller, &tape).await;
            }
        }
        match delivered.try_recv() {
            Ok(Recorded { recording: Ok(recording), missing, .. }) => {
                Replayed { outcome: recording.outcome, missing }
            }
            Ok(Recorded { recording: Err(cause), .. }) => Failure::new("quota", cause).into(),
            Err(_) => Failure::new("cancelled", "the replay was stopped").into(),
        }
    }
}
