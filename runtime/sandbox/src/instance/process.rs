//! One run of a program, as its caller holds it.

use std::sync::Arc;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::taped_run::{TapedRun, stand_in};
use super::{ExportCall, Invocation, Recorder, Runner, Services, Start, TapedServices, ToolServices};
use crate::error::{CallError, Failure};
use crate::nested::Nested;
use crate::programs::{CommandLine, Event, Group, Launch, Pipes};
use crate::tape::{Command, Tape};

/// The status of a process that SIGKILL ended.
const STOPPED: u8 = 137;
const INPUT_PIECE_BYTES: usize = 64 << 10;

/// A program that is ready to run, and what it runs under. [`Addon::program`](crate::Addon::program) makes one.
pub struct Program {
    pub(crate) start: Start,
    pub(crate) invocation: Invocation,
    pub(crate) services: Arc<dyn ToolServices>,
    pub(crate) revoked: CancellationToken,
}

/// Dropping it stops the program.
pub struct Process {
    pub(super) pipes: Arc<Pipes>,
    _task: AbortOnDropHandle<()>,
}

impl Process {
    /// `wake_caller` is notified at each of its events.
    pub(super) fn start(
        runner: &Arc<Runner>,
        program: Program,
        (command, is_added): (CommandLine, bool),
        (mut nested, caller): (Nested, Option<&Recorder>),
        wake_caller: Arc<Notify>,
    ) -> Result<Self, Failure> {
        let Program { start, mut invocation, services, revoked } = program;
        let (group, name) = (nested.group.clone(), command.arguments.first().cloned().unwrap_or_default());
        let pipes = Pipes::new(wake_caller);
        nested.launch =
            Some(Launch::new(command, is_added, &pipes, &group).map_err(|error| group.fail(&name, &error))?);
        invocation.read_only |= nested.read_only;
        invocation.nested = Some(nested);
        let taped = TapedRun::begin(&mut invocation, caller, &pipes);

        let export = ExportCall {
            export: &start,
            what: &name,
            services: Services::Tool(TapedServices::around(services, &invocation)),
            long_lived: false,
            arguments: Box::new(|_| Ok(())),
            read: |_, status| Ok(status),
        };
        let (running, own_pipes) = (runner.start(export, invocation), pipes.clone());
        let task = tokio::spawn(async move {
            let ended = tokio::select! {
                biased;
                () = group.stopped.cancelled() => Ok(STOPPED),
                () = revoked.cancelled() => Err(CallError::Cancelled),
                report = running => {
                    if let Some(taped) = taped {
                        taped.end(&report, &own_pipes).await;
                    }
                    report.result
                }
            };
            let status = ended.inspect_err(|error| drop(group.fail(&name, error))).unwrap_or(STOPPED);
            if let Err(error) = own_pipes.exit(status, group.memory()) {
                group.fail(&name, &error);
            }
        });
        Ok(Self { pipes, _task: AbortOnDropHandle::new(task) })
    }

    /// Stands in for an added program in its caller's replay.
    pub(super) fn stand_in(
        caller: &Recorder,
        command: CommandLine,
        group: Arc<Group>,
        wake_caller: Arc<Notify>,
    ) -> Result<Self, Failure> {
        let (pipes, name) = (Pipes::new(wake_caller), command.arguments.first().cloned().unwrap_or_default());
        let launch = Launch::new(command, true, &pipes, &group).map_err(|error| group.fail(&name, &error))?;
        let (running, own_pipes) = (stand_in(caller.clone(), launch, group.denials.clone()), pipes.clone());
        let task = tokio::spawn(async move {
            let status = group.stopped.run_until_cancelled(running).await.unwrap_or(STOPPED);
            if let Err(error) = own_pipes.exit(status, group.memory()) {
                group.fail(&name, &error);
            }
        });
        Ok(Self { pipes, _task: AbortOnDropHandle::new(task) })
    }

    /// Replays a program's own run, with the host in its caller's place. Its recorder gets the outcome.
    pub(crate) async fn run_again(
        runner: &Arc<Runner>,
        program: Program,
        recorded: &Command,
        nested: Nested,
        tape: &Tape,
    ) {
        let Command { arguments, environment, directory, input, input_ended } = recorded.clone();
        let (command, wake) = (CommandLine { arguments, environment, directory }, Arc::new(Notify::new()));
        let Ok(process) = Self::start(runner, program, (command, true), (nested, None), wake.clone()) else {
            return;
        };
        let mut pieces = input.chunks(INPUT_PIECE_BYTES);
        loop {
            let changed = wake.notified();
            match process.pipes.take_event() {
                Some(Event::WantsInput) => {
                    let piece = pieces.next().unwrap_or_default();
                    if piece.is_empty() && !input_ended {
                        tape.miss("the rest of its standard input");
                    }
                    // It has asked, so it has room.
                    let _ = process.pipes.give_input(piece);
                }
                Some(Event::Stdout(_) | Event::Stderr(_)) => {}
                Some(Event::Exited(_)) => return,
                None => changed.await,
            }
        }
    }
}
