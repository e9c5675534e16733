//! Runs one call: admits it, takes a slot, makes an instance, calls it once and drops it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::unconstrained;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::{Engine, Store};

use super::exports::{Arguments, Entry};
use super::state::Environment;
use super::threads::GuestThreads;
use super::{Invocation, Report, Services, State, Usage, append_denials, meter};
use crate::clock::Clock;
use crate::denial::Denials;
use crate::error::{CallError, Failure, LoadError};
use crate::fuel::Fuel;
use crate::kill::KillSwitch;
use crate::log::Log;
use crate::nested::MAX_DEPTH;
use crate::programs::Group;
use crate::slots::{Role, Slot, SlotPool, Slots};

/// A call to one export, from whose result the caller wants `T`.
pub(crate) struct ExportCall<'a, E: Entry, T> {
    pub(crate) export: &'a E,
    /// What the kill switch reports it as.
    pub(crate) what: &'a str,
    pub(crate) services: Services,
    /// A long-lived instance has no timeout, gets its fuel by the second, and logs to `tracing` as it goes.
    pub(crate) long_lived: bool,
    pub(crate) arguments: Arguments<E::Parameters>,
    pub(crate) read: fn(&Invocation, E::Returned) -> Result<T, CallError>,
}

/// A call on the guests' threads. Dropping it stops the guest.
pub(crate) struct Running<T>(AbortOnDropHandle<Result<Report<T>, CallError>>);

impl<T> Future for Running<T> {
    type Output = Report<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Report<T>> {
        let panicked = |_| Err(CallError::Internal { cause: "the host panicked during the call".into() });
        Pin::new(&mut self.0)
            .poll(context)
            .map(|ended| ended.unwrap_or_else(panicked).unwrap_or_else(Report::from))
    }
}

pub(crate) struct Runner {
    pub(crate) engine: Engine,
    pub(crate) kill_switch: KillSwitch,
    pub(crate) max_memory: u64,
    threads: GuestThreads,
    slots: Arc<SlotPool>,
}

impl Runner {
    pub(crate) fn new(engine: Engine, slots: &Slots, max_memory: u64) -> Result<Arc<Self>, LoadError> {
        let threads =
            GuestThreads::start(engine.clone()).map_err(|cause| LoadError::Engine(cause.to_string()))?;
        let (kill_switch, slots) = (KillSwitch::new(engine.clone()), SlotPool::new(slots));
        Ok(Arc::new(Self { engine, kill_switch, max_memory, threads, slots }))
    }

    pub(crate) fn start<E: Entry, T: Send + 'static>(
        self: &Arc<Self>,
        export: ExportCall<'_, E, T>,
        mut call: Invocation,
    ) -> Running<T> {
        let ExportCall { export, what, services, long_lived, arguments, read } = export;
        let role = if call.launch().is_some() { Role::Program } else { services.role() };
        let max_memory = self.max_memory;
        call.limits.memory = call.limits.memory.min(max_memory);
        let killed = CancellationToken::new();
        // Describing has no effects, and is allowed so that a killed agent can still list its addons.
        let admitted = (role != Role::Describe).then(|| self.kill_switch.admit(&call.name, what, &killed));
        let (runner, export, runtime) = (self.clone(), export.clone(), Handle::current());

        Running(self.threads.spawn(async move {
            // Locals drop in reverse, also on an abort: the store, then its slot, then its admission.
            let _admitted = admitted.transpose()?;
            export.check()?;
            let stop = Stop { killed: killed.clone(), cancelled: call.cancel.clone() };
            let slot = stop.guard(take_slot(&runner.slots, role, &call)).await??;

            let clock = call.nested.as_ref().map_or_else(Clock::start, |nested| nested.clock.clone());
            let (began, timeout) = (clock.now(), call.limits.timeout);
            let limit = if long_lived { u64::MAX } else { call.limits.fuel };
            let live_as = long_lived.then(|| call.name.clone());
            let group = match call.nested.as_ref().map(|nested| &nested.group) {
                Some(group) if role == Role::Program => group.clone(),
                caller => {
                    let denials = Denials::new(call.scrubber.clone(), live_as.clone());
                    Group::new(denials, call.limits.memory, caller)
                }
            };
            let of_added = call.recorder.as_ref().filter(|_| call.launch().is_some_and(|run| run.is_added));
            let environment = Environment {
                denials: of_added
                    .map_or_else(|| group.denials.clone(), |own| group.denials.copied_to(own.denials())),
                log: Log::new(&call.scrubber, live_as),
                fuel: Fuel::new(limit, call.nested.as_ref().map(|nested| nested.fuel.clone())),
                group: group.clone(),
                runner: runner.clone(),
                slot: Arc::downgrade(&slot),
                clock: clock.clone(),
                services,
                runtime,
                killed,
            };
            let mut store = Store::new(&runner.engine, State::new(call, environment));

            let work = async {
                meter::install(&mut store, long_lived)?;
                export.call(&mut store, arguments).await
            };
            // The deadline is unconstrained, because a busy guest uses up the task's budget for polling.
            let timed = async {
                tokio::select! {
                    biased;
                    returned = clock.count(work) => returned,
                    () = unconstrained(clock.reaches(began.saturating_add(timeout))), if !long_lived => {
                        Err(CallError::Timeout { limit: timeout }.into())
                    }
                }
            };
            let returned = stop.guard(timed).await.unwrap_or_else(|stopped| Err(stopped.into()));
            if role == Role::Tool {
                group.end().await;
            }
            let mut report = report(&store, returned, read, clock.now() - began);
            if matches!(report.result, Err(CallError::OutOfMemory { limit }) if limit == max_memory) {
                report.result = Err(CallError::OverMaxMemory { limit: max_memory });
            }
            Ok(report)
        }))
    }
}

/// Ends a call's work when it is killed or cancelled.
struct Stop {
    killed: CancellationToken,
    cancelled: CancellationToken,
}

impl Stop {
    async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, CallError> {
        tokio::select! {
            biased;
            () = self.killed.cancelled() => Err(CallError::Killed),
            () = self.cancelled.cancelled() => Err(CallError::Cancelled),
            // A call that the switch reported as stopped must not succeed in the same instant.
            done = work => if self.killed.is_cancelled() { Err(CallError::Killed) } else { Ok(done) },
        }
    }
}

async fn take_slot(slots: &Arc<SlotPool>, role: Role, call: &Invocation) -> Result<Arc<Slot>, CallError> {
    let slots_for = match role {
        Role::Connector => "connectors",
        Role::Program => "programs",
        Role::Tool | Role::Describe => "running calls",
    };
    let busy = CallError::Busy { slots: slots_for };
    match &call.nested {
        Some(nested) if nested.depth > MAX_DEPTH && role != Role::Program => {
            Err(CallError::TooDeep { limit: MAX_DEPTH })
        }
        // Its caller holds a slot, so waiting for one could deadlock.
        Some(nested) => slots.try_take(role, call.owner, nested.caller.upgrade()).ok_or(busy),
        None if role == Role::Describe => Ok(slots.take(role, false).await),
        None => tokio::time::timeout(call.limits.timeout, slots.take(role, call.owner)).await.or(Err(busy)),
    }
}

fn report<R, T>(
    store: &Store<State>,
    returned: wasmtime::Result<R>,
    read: fn(&Invocation, R) -> Result<T, CallError>,
    elapsed: Duration,
) -> Report<T> {
    let State { call, environment, memory, .. } = store.data();
    let Environment { fuel, group, log, denials, .. } = environment;
    let (has_fuel, log) = (fuel.report(store.get_fuel().unwrap_or(0)), log.finish());
    // A program leaves the fault and the denials of its group for the tool to report.
    let (fault, denials) =
        if call.launch().is_some() { Default::default() } else { (group.fault(), denials.take()) };
    let mut result = match returned.map_err(|error| call.explain(&error, &log)) {
        Err(stopped @ (CallError::Killed | CallError::Cancelled)) => Err(stopped),
        returned => has_fuel.and(returned).and_then(|returned| read(call, returned)),
    };
    if let Err(CallError::Failed(Failure { message, .. }) | CallError::Trap { message, .. }) = &mut result {
        append_denials(message, &denials);
    }
    let usage =
        Usage { fuel: fuel.burnt(), peak_memory: memory.used, elapsed, has_written: group.used.has("write") };
    Report { result, usage, fault, denials, log }
}
