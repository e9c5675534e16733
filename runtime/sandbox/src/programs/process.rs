//! One run of a program, as its caller holds it.

use std::sync::Arc;

use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::group::Member;
use super::pipes::Pipes;
use super::{Event, Input, Output, Program};
use crate::error::{CallError, Failure};
use crate::instance::{ExportCall, Log, Runner, Services};
use crate::nested::Nested;

/// The status of a process that SIGKILL ended.
const STOPPED: u8 = 137;

/// What a program's instance gets that a tool's does not.
#[derive(Clone)]
pub(crate) struct Launch {
    /// The first is the name that it was started by.
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(String, String)>,
    /// An absolute path.
    pub(crate) directory: String,
    pipes: Arc<Pipes>,
    _member: Arc<Member>,
}

impl Launch {
    pub(crate) fn stdin(&self) -> Input {
        Input(self.pipes.clone())
    }

    pub(crate) fn stdout(&self) -> Output {
        Output { pipes: self.pipes.clone(), log: None }
    }

    pub(crate) fn stderr(&self, log: &Log) -> Output {
        Output { pipes: self.pipes.clone(), log: Some(log.clone()) }
    }
}

/// Dropping it stops the program.
pub struct Process {
    pipes: Arc<Pipes>,
    _task: AbortOnDropHandle<()>,
}

impl Process {
    /// `wake_caller` is notified at each of its events.
    pub(crate) fn start(
        runner: &Arc<Runner>,
        program: Program,
        (arguments, environment, directory): (Vec<String>, Vec<(String, String)>, String),
        mut nested: Nested,
        wake_caller: Arc<Notify>,
    ) -> Result<Self, Failure> {
        let Program { addon, mut invocation, services, revoked } = program;
        let (group, name) = (nested.group.clone(), arguments.first().cloned().unwrap_or_default());
        let member = Arc::new(group.join().map_err(|error| group.fail(&name, &error))?);
        let pipes = Pipes::new(wake_caller);
        nested.launch =
            Some(Launch { arguments, environment, directory, pipes: pipes.clone(), _member: member });
        invocation.read_only |= nested.read_only;
        invocation.nested = Some(nested);

        let export = ExportCall {
            export: &addon.functions.start,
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
            own_pipes.exit(ended.inspect_err(|error| drop(group.fail(&name, error))).unwrap_or(STOPPED));
        });
        Ok(Self { pipes, _task: AbortOnDropHandle::new(task) })
    }

    pub(crate) fn has_event(&self) -> bool {
        self.pipes.has_event()
    }

    pub(crate) fn take_event(&self) -> Option<Event> {
        self.pipes.take_event()
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<(), Failure> {
        self.pipes.give_input(bytes)
    }

    pub(crate) fn close_output(&self) {
        self.pipes.close_output();
    }
}
