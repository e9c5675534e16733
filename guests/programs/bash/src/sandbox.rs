//! The system that the interpreter runs on, and how it starts a program or a script.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::{Arc, Once};
use std::time::Duration;

use alice_program::metadata;
use bashkit::{
    ExecutionLimits, FileSystem, Launch, LimitExceeded, OpenMode, Stream, System, Task, async_trait,
    error_reason, normalize_path,
};
use futures_util::future::LocalBoxFuture;

use crate::file::{DEFAULT_UMASK, File, HereDocument, Null, Stdin};
use crate::tree::Tree;
use crate::{executor, pipe, process, programs, queue};

/// How deep commands run inside each other.
const MAX_NESTING: usize = 2000;
/// Some commands need more stack than others. scripts/program-cargo gives a program 4 MiB, and the rest is for parsing.
const MAX_STACK_BYTES: usize = 3 << 20;
/// How many jobs, stages and other subshells one shell has at once.
const MAX_SUBSHELLS: usize = 2000;
/// How many scripts may stand in a row as each other's `#!` interpreter, as on Linux.
const MAX_INTERPRETERS: usize = 4;
const MAX_SHEBANG_BYTES: u64 = 256;

#[derive(Clone)]
pub struct Sandbox {
    pub stdin: Arc<dyn Stream>,
    null: Arc<dyn Stream>,
    stack_start: usize,
}

fn stack_position() -> usize {
    let local = 0_u8;
    std::hint::black_box(&raw const local).addr()
}

impl Sandbox {
    pub fn new() -> Self {
        Self { stdin: Arc::new(Stdin), null: Arc::new(Null), stack_start: stack_position() }
    }

    /// A variable for a program that needs to know what its input is, which WASI does not tell it.
    fn describe_input(&self, program: &str, input: &Arc<dyn Stream>) -> Option<(&'static str, String)> {
        let is_piped = !Arc::ptr_eq(input, &self.stdin) && !Arc::ptr_eq(input, &self.null);
        match program {
            // It searches the folder if there is no input.
            "rg" if is_piped => Some(("ALICE_STDIN", "piped".into())),
            // It pads its columns by the file's size.
            "wc" => Some(("ALICE_STDIN_BYTES", input.file_size()?.to_string())),
            _ => None,
        }
    }

    /// The host has no umask to give a program, so this says once that its files get the usual modes.
    fn warn_of_umask(launch: &Launch) {
        static WARNING: Once = Once::new();
        if launch.umask != DEFAULT_UMASK {
            WARNING.call_once(|| {
                eprintln!("bash: umask applies only to redirections. Use chmod for other files")
            });
        }
    }

    async fn start(&self, mut launch: Launch) -> io::Result<i32> {
        for _ in 0..=MAX_INTERPRETERS {
            let path = normalize_path(&launch.directory.join(&launch.path));
            let Some(name) = programs::at(&path) else {
                let (interpreter, argument) = interpreter(&path)?;
                let script = std::mem::replace(&mut launch.path, interpreter);
                launch.arguments.splice(..0, argument.into_iter().chain([script]).map(String::into_bytes));
                continue;
            };
            return match name {
                "bash" | "sh" => {
                    launch.path = name.into();
                    Ok(bashkit::run_shell(Arc::new(self.clone()), launch).await)
                }
                "sleep" if let Some(duration) = total_time(&launch.arguments) => {
                    executor::sleep(duration).await;
                    Ok(0)
                }
                _ => {
                    let hint = launch.descriptors.get(&0).and_then(|input| self.describe_input(name, input));
                    launch.environment.extend(hint.map(|(name, value)| (name.into(), value.into())));
                    Self::warn_of_umask(&launch);
                    process::run(name, launch).await
                }
            };
        }
        Err(io::Error::other("Too many levels of interpreters"))
    }
}

/// The path of a script's interpreter, and its argument.
fn interpreter(script: &Path) -> io::Result<(String, Option<String>)> {
    if fs::metadata(script)?.is_dir() {
        return Err(io::Error::other("Is a directory"));
    } else if metadata::mode(script)? & 0o111 == 0 {
        return Err(io::Error::other("Permission denied"));
    }
    let mut start = Vec::new();
    fs::File::open(script)?.take(MAX_SHEBANG_BYTES).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let Some(line) = start.strip_prefix("#!").and_then(|rest| rest.split('\n').next()) else {
        return Ok(("/bin/bash".into(), Some("--".into())));
    };
    let line = line.trim_matches([' ', '\t']);
    Ok(match line.split_once([' ', '\t']).map(|(path, argument)| (path, argument.trim_start())) {
        // A shell that runs in this instance inherits every descriptor, and one that `env` starts only three.
        Some(("/usr/bin/env", shell @ ("bash" | "sh"))) => (format!("/bin/{shell}"), None),
        Some((path, argument)) => (path.into(), Some(argument.into())),
        None => (line.into(), None),
    })
}

/// The sum of `sleep`'s operands. Anything else is left for the real `sleep` to explain.
fn total_time(arguments: &[Vec<u8>]) -> Option<Duration> {
    let seconds = arguments.iter().map(|argument| {
        let text = str::from_utf8(argument).ok()?;
        let mut units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)].into_iter();
        let (number, unit) =
            units.find_map(|(end, unit)| Some((text.strip_suffix(end)?, unit))).unwrap_or((text, 1.0));
        Some(number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * unit)
    });
    let seconds = seconds.sum::<Option<f64>>().filter(|_| !arguments.is_empty())?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

#[async_trait]
impl System for Sandbox {
    fn file_system(&self) -> Arc<dyn FileSystem> {
        Arc::new(Tree)
    }

    /// The host limits fuel, memory and time, and `may_nest` the stack, so the interpreter need not count.
    fn limits(&self) -> ExecutionLimits {
        ExecutionLimits {
            max_work_units: u64::MAX,
            max_aggregate_input_bytes: u64::MAX,
            max_live_intermediate_bytes: u64::MAX,
            max_function_depth: usize::MAX,
            max_subst_depth: usize::MAX,
            max_subshell_depth: usize::MAX,
            max_input_bytes: usize::MAX,
            max_parser_operations: usize::MAX,
            max_stdout_bytes: usize::MAX,
            max_stderr_bytes: usize::MAX,
            max_word_split_fields: usize::MAX,
            max_word_split_bytes: usize::MAX,
            max_background_jobs: MAX_SUBSHELLS,
            timeout: Duration::MAX,
            ..ExecutionLimits::cli()
        }
    }

    fn may_nest(&self, depth: usize) -> bool {
        depth < MAX_NESTING && self.stack_start.abs_diff(stack_position()) < MAX_STACK_BYTES
    }

    fn open(&self, path: &Path, mode: OpenMode, umask: u32) -> io::Result<Arc<dyn Stream>> {
        if path == Path::new("/dev/null") {
            return Ok(self.null.clone());
        }
        Ok(Arc::new(File::open(path, mode, umask)?))
    }

    fn pipe(&self) -> (Arc<dyn Stream>, Arc<dyn Stream>) {
        pipe::new()
    }

    fn here_document(&self, bytes: Vec<u8>) -> Arc<dyn Stream> {
        Arc::new(HereDocument::new(bytes))
    }

    fn spawn(&self, task: Task) {
        executor::spawn(task);
    }

    fn block_on(&self, future: LocalBoxFuture<'_, ()>) {
        queue::set_aside(|| executor::block_on(future));
    }

    async fn sleep(&self, duration: Duration) {
        executor::sleep(duration).await;
    }

    async fn run(&self, launch: Launch) -> i32 {
        let errors = launch.descriptors.get(&2).cloned();
        let subject = format!("{}{}", launch.diagnostic_prefix, launch.path);
        let error = match self.start(launch).await {
            Ok(status) => return status,
            Err(error) => error,
        };
        if let Some(errors) = errors {
            let _ = errors.write(format!("{subject}: {}\n", error_reason(&error)).into_bytes()).await;
        }
        if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
    }

    fn abort(&self, limit: LimitExceeded) -> ! {
        eprintln!("bash: {limit}");
        std::process::exit(2)
    }
}
