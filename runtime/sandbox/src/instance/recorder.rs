//! Follows one call from its start to its end, and makes a [`Recording`] of it.

use std::sync::{Arc, OnceLock};

use alice_documents::ToolOutput;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::{Invocation, Report};
use crate::denial::Denials;
use crate::error::{CallError, Failure};
use crate::files::{HostFiles, Mount, Overlay, Watch, mount_setup};
use crate::tape::{
    Asked, Handover, Left, Outcome, Recording, Setup, Sources, Taken, Tape, Unrecorded, Writes,
};

/// What a recorder hands over when its call has ended.
pub struct Recorded {
    /// The recording, or why there is none.
    pub recording: Result<Recording, Unrecorded>,
    /// About how much memory it holds.
    pub bytes: u64,
    pub(crate) missing: Vec<String>,
}

type Deliver = Box<dyn FnOnce(Recorded) + Send>;

/// Put one in an [`Invocation`] to record that call, with the bundled programs that it runs.
#[derive(Clone)]
pub struct Recorder(Arc<Inner>);

struct Inner {
    tape: Arc<Tape>,
    watch: Arc<Watch>,
    begun: OnceLock<Begun>,
    /// The denials of a program alone. Its group has those of its caller too.
    denials: Denials,
    deliver: Mutex<Option<Deliver>>,
}

struct Begun {
    addon: Arc<str>,
    setup: Mutex<Setup>,
    overlay: Overlay,
    mounts: Vec<Mount>,
    handover: Option<Handover>,
}

impl Recorder {
    /// `deliver` must not block. A call that is stopped from outside is not delivered.
    pub fn new(max_bytes: u64, deliver: impl FnOnce(Recorded) + Send + 'static) -> Self {
        Self::on(Tape::new(max_bytes, None), deliver)
    }

    pub(crate) fn on(tape: Arc<Tape>, deliver: impl FnOnce(Recorded) + Send + 'static) -> Self {
        let (watch, deliver) = (Watch::new(&tape), Mutex::new(Some(Box::new(deliver) as Deliver)));
        Self(Arc::new(Inner { tape, watch, begun: OnceLock::new(), denials: Denials::default(), deliver }))
    }

    pub(crate) fn tape(&self) -> &Arc<Tape> {
        &self.0.tape
    }

    pub(super) fn watch(&self) -> &Arc<Watch> {
        &self.0.watch
    }

    pub(super) fn denials(&self) -> &Denials {
        &self.0.denials
    }

    /// The clocks and random sources of the call's own instance, or of a bundled program that it runs.
    pub(super) fn sources(&self, call: &Invocation) -> Sources {
        let bundled = call.launch().filter(|launch| !launch.is_added);
        Sources::new(self.tape(), bundled.map_or(&[][..], |launch| &launch.command.arguments))
    }

    /// Notes what the call starts with.
    pub(crate) fn begin(&self, call: &Invocation) {
        let nested = call.nested.as_ref();
        let setup = Setup {
            settings: call.settings.clone(),
            variables: call.variables.clone(),
            context: call.context.clone(),
            grants: call.authority.granted().clone(),
            limits: call.limits.clone(),
            mounts: call.mounts.iter().map(mount_setup).collect(),
            read_only: nested.is_some_and(|nested| nested.read_only),
            shares_tmp: nested.is_some_and(|nested| nested.from_program || nested.launch.is_some()),
            ..Setup::default()
        };
        self.0.begun.get_or_init(|| Begun {
            addon: call.name.clone(),
            setup: setup.into(),
            overlay: call.overlay.clone(),
            mounts: call.mounts.clone(),
            handover: nested.and_then(|nested| nested.handover.clone()),
        });
    }

    async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(HostFiles) -> T + Send + 'static,
    ) -> Option<T> {
        let Begun { overlay, mounts, .. } = self.0.begun.get()?;
        let files = HostFiles::new(overlay, mounts, self.watch());
        spawn_blocking(move || work(files)).await.ok()
    }

    /// Takes what a nested call has left, as far as this call's replay will need it.
    pub(super) fn take_over(&self, handover: &Handover) -> Left {
        let mut left = match handover.lock().take() {
            Some(Ok(left)) => left,
            Some(Err(cause)) => {
                self.tape().abandon(cause);
                Left::default()
            }
            None => Left::default(),
        };
        self.watch().keep_relevant(&mut left.writes);
        left
    }

    /// In a replay, leaves behind what a nested call did.
    pub(super) async fn leave_again(&self, Left { writes, fuel }: Left) {
        self.tape().keep(0, |taken| taken.outcome.fuel = taken.outcome.fuel.saturating_add(fuel));
        if !writes.is_empty() {
            self.with_files(move |files| files.stage(&writes)).await;
        }
    }

    pub(crate) async fn end_tool(&self, name: &str, arguments: &Value, report: &Report<ToolOutput>) {
        let (tape, output) = (self.tape(), report.result.as_ref().ok());
        let files = output.iter().flat_map(|output| output.attachments.iter().chain(&output.images));
        let bytes = files.map(|file| file.data.len()).chain(output.map(|output| output.text.len()));
        let fits = tape.reserve(bytes.sum::<usize>() as u64)
            && tape.json(&(arguments, output.map(|output| &output.data))).is_some();
        let asked =
            Asked::Tool { name: name.into(), arguments: if fits { arguments.clone() } else { Value::Null } };
        let outcome = Outcome {
            output: output.filter(|_| fits).cloned(),
            denials: report.denials.clone(),
            fuel: report.usage.fuel,
            ..Outcome::default()
        };
        self.end(asked, outcome, report.result.as_ref().err()).await;
    }

    /// `ending` has what the tape does not: the result, the denials and the fuel.
    pub(super) async fn end(&self, call: Asked, ending: Outcome, error: Option<&CallError>) {
        let (Some(begun), tape) = (self.0.begun.get(), self.tape()) else { return };
        let (setup, changed) = (std::mem::take(&mut *begun.setup.lock()), self.watch().changed());
        // A call that fails stages nothing.
        let (has_written, shares_tmp) = (error.is_none() && self.watch().has_written(), setup.shares_tmp);
        let files = if has_written && !tape.is_abandoned() {
            self.with_files(move |files| files.read(changed, shares_tmp)).await.unwrap_or_default()
        } else {
            Writes::new()
        };
        if matches!(error, Some(CallError::Timeout { .. })) && tape.recorded().is_none() {
            tape.abandon(Unrecorded::Unrepeatable("it ran out of time"));
        }
        let taken = tape.take();
        if let Some(handover) = &begun.handover {
            *handover.lock() = Some(match &taken {
                Err(cause) if has_written => Err(cause.clone()),
                _ => Ok(Left { writes: files.clone(), fuel: ending.fuel }),
            });
        }
        let mut missing = Vec::new();
        let recording = taken.map(|Taken { mut inputs, outcome: mut staged, missing: named }| {
            (inputs.files, missing) = (self.watch().take_files(), Vec::from_iter(named));
            if error.is_some() {
                (staged.store, staged.changes) = Default::default();
            }
            let Outcome { store, changes, requests, fuel, .. } = staged;
            let (fuel, error) = (fuel.saturating_add(ending.fuel), error.map(failure));
            let outcome = Outcome { files, store, changes, requests, fuel, error, ..ending };
            Recording { addon: begun.addon.to_string(), call, setup, inputs, outcome, is_masked: false }
        });
        let was_stopped = matches!(
            error,
            Some(
                CallError::Killed | CallError::Cancelled | CallError::Busy { .. } | CallError::TooDeep { .. }
            )
        );
        let deliver = self.0.deliver.lock().take();
        if let Some(deliver) = deliver.filter(|_| !was_stopped) {
            let bytes = if recording.is_ok() { tape.used_bytes() } else { 0 };
            deliver(Recorded { recording, bytes, missing });
        }
    }
}

/// It leaves out a trap's backtrace, whose addresses differ in every build.
fn failure(error: &CallError) -> Failure {
    match error {
        CallError::Trap { message, .. } => Failure::new(error.code(), message),
        _ => Failure::new(error.code(), error),
    }
}
