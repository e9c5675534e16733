//! What a program's instance starts with.

use std::sync::Arc;

use super::group::Member;
use super::pipes::{Input, Output};
use super::{Group, Pipes};
use crate::error::CallError;
use crate::log::Log;

#[derive(Clone)]
pub(crate) struct CommandLine {
    /// The first is the name that it was started by.
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(String, String)>,
    /// An absolute path.
    pub(crate) directory: String,
}

/// The program counts as running for as long as this lives.
#[derive(Clone)]
pub(crate) struct Launch {
    pub(crate) command: CommandLine,
    /// Whether the operator added it. A bundled program is part of its caller's call.
    pub(crate) is_added: bool,
    pipes: Arc<Pipes>,
    _member: Arc<Member>,
}

impl Launch {
    pub(crate) fn new(
        command: CommandLine,
        is_added: bool,
        pipes: &Arc<Pipes>,
        group: &Group,
    ) -> Result<Self, CallError> {
        Ok(Self { command, is_added, pipes: pipes.clone(), _member: Arc::new(group.join()?) })
    }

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
