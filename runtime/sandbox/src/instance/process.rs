//! One run of a program, as its caller holds it.

use std::sync::Arc;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{ExportCall, Invocation, Runner, Services, Start, ToolServices};
use crate::error::{CallError, Failure};
use crate::nested::Nested;
use crate::programs::{CommandLine, Launch, Pipes};

/// The status of a process that SIGKILL ended.
const STOPPED: u8 = 137;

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
        command: CommandLine,
        mut nested: Nested,
        wake_caller: Arc<Notify>,
    ) -> Result<Self, Failure> {
        let Program { start, mut invocation, services, revoked } = program;
        let (group, name) = (nested.group.clone(), command.arguments.first().cloned().unwrap_or_default());
        let pipes = Pipes::new(wake_caller);
        nested.launch =
            Some(Launch::new(command, &pipes, &group).map_err(|error| group.fail(&name, &error))?);
        invocation.read_only |= nested.read_only;
        invocation.nested = Some(nested);

        let export = ExportCall {
            export: &start,
            what: &name,
            services: Services::Tool(services),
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
                report = running => report.result,
            };
            let status = ended.inspect_err(|error| drop(group.fail(&name, error))).unwrap_or(STOPPED);
            if let Err(error) = own_pipes.exit(status, group.memory()) {
                group.fail(&name, &error);
            }
        });
        Ok(Self { pipes, _task: AbortOnDropHandle::new(task) })
    }
}
