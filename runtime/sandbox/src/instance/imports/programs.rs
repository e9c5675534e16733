//! `programs`: WASI commands that run beside the guest.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::wit::programs::{Command, Event};
use super::{State, wit};
use crate::error::{Failure, shorten};
use crate::instance::Process;
use crate::programs::{self, CommandLine};

/// The limit on a command's arguments and variables together, as on Linux.
const MAX_COMMAND_BYTES: usize = 2 << 20;

impl wit::programs::Host for State {
    async fn names(&mut self) -> Result<Vec<String>> {
        let services = self.agent.as_tool("programs", "list the programs")?;
        let _pause = self.environment.clock.pause();
        let known = self.agent.ask(services.programs()).await?;
        let added = known.added.into_iter().filter(|name| self.call.authority.requests_program(name));
        let mut names: Vec<_> = known.bundled.into_iter().map(str::to_owned).chain(added).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    async fn spawn(&mut self, command: Command) -> Result<Resource<Process>> {
        let services = self.agent.as_tool("programs", "run a program")?;
        check(&command)?;
        let Command { name, mut arguments, mut environment, directory } = command;

        // The first run of a program compiles it, which must not use up the call's time.
        let pause = self.environment.clock.pause();
        let known = self.agent.ask(services.programs()).await?;
        let grant = known.added.contains(&name).then(|| self.call.authority.check_program(&name));
        let is_added = matches!(grant, Some(Ok(())));
        let (recorder, wake) = (self.call.recorder.clone(), self.process_changed.clone());
        let directory = directory.unwrap_or_else(|| self.directory.clone());
        if let Some(replay) = recorder.as_ref().filter(|own| is_added && own.tape().recorded().is_some()) {
            arguments.insert(0, name);
            let command = CommandLine { arguments, environment, directory };
            let process = Process::stand_in(replay, command, self.environment.group.clone(), wake)?;
            return Ok(self.table.push(process)?);
        }
        let program = match grant {
            Some(Ok(())) => self.agent.ask(services.added_program(&name)).await?,
            _ if known.bundled.contains(&&*name) => self.agent.ask(services.bundled_program(&name)).await?,
            Some(Err(denial)) => return Err(self.agent.deny(denial).into()),
            None => {
                let message = format!("there is no program {:?}", shorten(&name, 100));
                return Err(Failure::new("not-found", message).into());
            }
        };
        drop(pause);

        // The operator's variables take the place of the caller's. Go takes its working folder from `PWD`,
        // and the bundled programs ask for theirs.
        if is_added {
            environment.retain(|(name, _)| !program.invocation.variables.contains_key(name));
            environment.extend(program.invocation.environment());
            environment.retain(|(name, _)| name != "PWD");
            environment.push(("PWD".into(), directory.clone()));
        }
        arguments.insert(0, name);
        let (command, caller) =
            (CommandLine { arguments, environment, directory }, (self.nested(), recorder.as_ref()));
        let process = Process::start(&self.environment.runner, program, (command, is_added), caller, wake)?;
        Ok(self.table.push(process)?)
    }

    async fn wait(&mut self, processes: Vec<Resource<Process>>, timeout_ms: Option<u32>) -> Result<()> {
        let deadline = timeout_ms.map(|ms| tokio::time::Instant::now() + Duration::from_millis(ms.into()));
        let notify = self.process_changed.clone();
        loop {
            let changed = notify.notified();
            for process in &processes {
                if self.table.get(process)?.pipes.has_event() {
                    return Ok(());
                }
            }
            match deadline {
                // A timer would round this up to its next tick.
                _ if timeout_ms == Some(0) => return Ok(()),
                Some(deadline) => {
                    if tokio::time::timeout_at(deadline, changed).await.is_err() {
                        return Ok(());
                    }
                }
                None => changed.await,
            }
        }
    }
}

fn check(command: &Command) -> Result<(), Failure> {
    let variables = command.environment.iter().flat_map(|(name, value)| [name, value]);
    let texts = || command.arguments.iter().chain(variables.clone()).chain(&command.directory);
    let problem = if texts().map(|text| text.len() + size_of::<usize>()).sum::<usize>() > MAX_COMMAND_BYTES {
        format!("Argument list too long: arguments and variables may have {MAX_COMMAND_BYTES} bytes")
    } else if texts().any(|text| text.contains('\0')) {
        "an argument or a variable holds a NUL".to_owned()
    } else if command.directory.as_ref().is_some_and(|directory| !directory.starts_with('/')) {
        "the directory must be an absolute path".to_owned()
    } else {
        return Ok(());
    };
    Err(Failure::new("invalid", problem))
}

impl wit::programs::HostProcess for State {
    async fn next(&mut self, process: Resource<Process>, timeout_ms: Option<u32>) -> Result<Option<Event>> {
        wit::programs::Host::wait(self, vec![Resource::new_borrow(process.rep())], timeout_ms).await?;
        Ok(self.table.get(&process)?.pipes.take_event().map(|event| match event {
            programs::Event::Stdout(bytes) => Event::Stdout(bytes),
            programs::Event::Stderr(bytes) => Event::Stderr(bytes),
            programs::Event::WantsInput => Event::WantsInput,
            programs::Event::Exited(status) => Event::Exited(status),
        }))
    }

    async fn write(&mut self, process: Resource<Process>, bytes: Vec<u8>) -> Result<()> {
        Ok(self.table.get(&process)?.pipes.give_input(&bytes)?)
    }

    async fn close_output(&mut self, process: Resource<Process>) -> Result<()> {
        self.table.get(&process)?.pipes.close_output();
        Ok(())
    }

    async fn drop(&mut self, process: Resource<Process>) -> Result<()> {
        self.table.delete(process)?;
        Ok(())
    }
}
