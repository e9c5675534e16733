//! Compiles in a child process, which can be killed and takes its memory with it. With no command
//! for one, it compiles in this process.
//!
//! The child reads a component from its standard input and writes to the file that its environment names.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use wasmparser::Parser;
use wasmtime::Engine;

use super::{adapter, blocking};
use crate::engine::{self, Layout};
use crate::error::{LoadError, shorten};

const OUTPUT: &str = "ALICE_COMPILE_TO";
const ON_DEMAND: &str = "ALICE_COMPILE_ON_DEMAND";

/// The child's exit code when the fault is the component's.
const INVALID: u8 = 65;

/// For comparison, a Python component takes ten seconds and 400 MiB.
const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_MEMORY_BYTES: u64 = 4 << 30;
const MAX_CPU_SECONDS: u64 = 1200;
const MAX_PROCESSES: usize = 2;

pub(super) struct Compiler {
    command: Vec<OsString>,
    layout: Layout,
    permits: Semaphore,
}

impl Compiler {
    pub(super) fn new(command: Vec<OsString>, layout: Layout) -> Self {
        Self { command, layout, permits: Semaphore::new(MAX_PROCESSES) }
    }

    pub(super) async fn compile(&self, component: &[u8], output: &Path) -> Result<(), LoadError> {
        let _permit = self.permits.acquire().await;
        let Some((program, arguments)) = self.command.split_first() else {
            let (component, output, layout) = (component.to_vec(), output.to_owned(), self.layout);
            return blocking(move || compile_here(&component, &output, layout)).await?;
        };
        let failed = |cause: io::Error| LoadError::Compiler(format!("{}: {cause}", program.display()));
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env(OUTPUT, output).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        if self.layout == Layout::OnDemand {
            command.env(ON_DEMAND, "1");
        }
        let mut child = command.spawn().map_err(failed)?;
        let mut input = child.stdin.take().expect("it is piped");
        // A write error is ignored, since a child that stops reading gives its reason when it exits.
        let feed = async move { input.write_all(component).await };
        let ended = tokio::time::timeout(TIMEOUT, async { tokio::join!(feed, child.wait_with_output()).1 });
        let ended = ended.await.or(Err(LoadError::CompileTimeout(TIMEOUT)))?.map_err(failed)?;

        let said = shorten(String::from_utf8_lossy(&ended.stderr).trim(), 500);
        match ended.status.code() {
            Some(0) if output.metadata().is_ok_and(|file| file.len() > 0) => Ok(()),
            Some(code) if code == i32::from(INVALID) => Err(LoadError::Invalid(said)),
            _ => Err(LoadError::Compiler(format!("it ended without a result ({}) {said}", ended.status))),
        }
    }
}

/// The main function of the compiler process. See [`SandboxOptions::compiler`](crate::SandboxOptions::compiler).
pub fn compile_child() -> ExitCode {
    let Err((code, cause)) = compile_input() else { return ExitCode::SUCCESS };
    eprintln!("{cause:#}");
    ExitCode::from(code)
}

fn compile_input() -> Result<(), (u8, wasmtime::Error)> {
    fn own_fault(cause: impl Into<wasmtime::Error>) -> (u8, wasmtime::Error) {
        (1, cause.into())
    }

    let output = std::env::var_os(OUTPUT).ok_or_else(|| {
        own_fault(wasmtime::Error::msg("Alice runs this command by herself, to compile addons"))
    })?;
    let mut output = File::options().write(true).open(output).map_err(own_fault)?;
    // The limit on processor time also ends a child whose parent died.
    for (resource, max) in
        [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, MAX_CPU_SECONDS), (Resource::Core, 0)]
    {
        let max = Some(getrlimit(resource).current.map_or(max, |current| current.min(max)));
        // Not every system has every limit, and the parent's timeout holds without them.
        let _ = setrlimit(resource, Rlimit { current: max, maximum: max });
    }
    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component).map_err(own_fault)?;
    let layout = if std::env::var_os(ON_DEMAND).is_some() { Layout::OnDemand } else { Layout::Pooled };
    let engine = Engine::new(&engine::config(layout)).map_err(own_fault)?;
    let code = precompile(&engine, &component).map_err(|cause| (INVALID, cause))?;
    output.write_all(&code).map_err(own_fault)
}

fn compile_here(component: &[u8], output: &Path, layout: Layout) -> Result<(), LoadError> {
    let engine =
        Engine::new(&engine::config(layout)).map_err(|cause| LoadError::Engine(format!("{cause:#}")))?;
    let code = precompile(&engine, component)
        .map_err(|cause| LoadError::Invalid(shorten(&format!("{cause:#}"), 500)))?;
    // It does not create the file, which is gone if the load has been dropped meanwhile.
    let written = File::options().write(true).open(output).and_then(|mut file| file.write_all(&code));
    written.map_err(|cause| LoadError::Compiler(format!("{}: {cause}", output.display())))
}

fn precompile(engine: &Engine, component: &[u8]) -> wasmtime::Result<Vec<u8>> {
    match Parser::is_core_wasm(component) {
        false => engine.precompile_component(component),
        true if adapter::is_needed(component) => engine.precompile_component(&adapter::adapt(component)?),
        true => engine.precompile_module(component),
    }
}
