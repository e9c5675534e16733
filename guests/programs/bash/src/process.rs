//! Runs one of the host's programs on the shell's descriptors.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alice_program::process::{Command, Event, MAX_WRITE_BYTES, Process};
use bashkit::{Descriptors, Launch, OpenMode, Stream, error_reason};
use futures_util::future::{Either, select};

use crate::file::{DEFAULT_UMASK, File, closed};
use crate::queue::Turn;
use crate::{executor, pipe};

/// A program that never has to wait lets the others run after this many events.
const EVENTS_PER_TURN: usize = 16;
/// How long a program may go on writing after its reader has left. See `Running::write`.
const BROKEN_PIPE_GRACE: Duration = Duration::from_millis(500);
const SIGPIPE_STATUS: i32 = 141;

pub async fn run(name: &str, launch: Launch) -> io::Result<i32> {
    let text = |bytes, what: &str| {
        String::from_utf8(bytes).map_err(|_| {
            io::Error::other(format!(
                "{what} is not UTF-8. Such bytes can reach a program only through a pipe or a file"
            ))
        })
    };
    let mut command = Command {
        name: name.into(),
        arguments: Vec::new(),
        environment: Default::default(),
        directory: launch.directory,
    };
    for (name, value) in launch.environment {
        let value = text(value, &name)?;
        command.environment.insert(name, value);
    }
    let mut stand_ins = Vec::new();
    for argument in launch.arguments {
        let mut argument = text(argument, "an argument")?;
        stand_ins.extend(StandIn::replace(&mut argument, &launch.descriptors).await?);
        command.arguments.push(argument);
    }
    let input = launch.descriptors.get(&0);
    let portion = match name {
        "head" => Portion::of_head(&command.arguments, input),
        "sed" => Portion::of_sed(&command.arguments, input),
        _ => Portion::Any,
    };
    let turn = Turn::take().await;
    let running =
        Running { turn, process: Arc::new(command.spawn()?), portion, lost_bytes: 0, broken_since: None };
    let status = running.finish(name, &launch.descriptors).await?;
    for stand_in in stand_ins {
        stand_in.deliver().await?;
    }
    Ok(status)
}

fn is_broken(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

struct Running {
    process: Arc<Process>,
    turn: Turn,
    portion: Portion,
    lost_bytes: usize,
    broken_since: Option<Instant>,
}

impl Running {
    async fn finish(mut self, name: &str, descriptors: &Descriptors) -> io::Result<i32> {
        let had_no_reader = match descriptors.get(&1) {
            Some(output) => output.write(Vec::new()).await.is_err_and(|error| is_broken(&error)),
            None => false,
        };
        let mut wants_input = false;
        let error = 'events: loop {
            for _ in 0..EVENTS_PER_TURN {
                let event = if wants_input {
                    // A program such as `timeout` may write or end while its input is awaited.
                    let input = pin!(self.portion.read(descriptors.get(&0)));
                    match select(input, pin!(executor::next_event(&self.process))).await {
                        Either::Left((Ok(bytes), _)) => {
                            wants_input = false;
                            self.process.write(&bytes)?;
                            continue;
                        }
                        Either::Left((Err(error), _)) => {
                            break 'events format!("read error: {}", error_reason(&error));
                        }
                        Either::Right((event, _)) => event,
                    }
                } else {
                    self.turn.next_event(&self.process).await
                };
                match event {
                    Event::Exited(status) => return Ok(status.into()),
                    Event::Stdout(_) if had_no_reader => return Ok(SIGPIPE_STATUS),
                    Event::Stdout(bytes) => match self.write(descriptors.get(&1), bytes).await {
                        Err(error) if is_broken(&error) => self.process.close_output(),
                        Err(error) => break 'events format!("write error: {}", error_reason(&error)),
                        Ok(()) => {}
                    },
                    Event::Stderr(bytes) => {
                        let written = self.write(descriptors.get(&2), bytes).await;
                        if written.is_err_and(|error| is_broken(&error)) {
                            return Ok(SIGPIPE_STATUS);
                        }
                    }
                    Event::WantsInput => wants_input = true,
                }
            }
            executor::yield_now().await;
        };
        let _ = self.write(descriptors.get(&2), format!("{name}: {error}\n").into_bytes()).await;
        Ok(1)
    }

    /// GNU's tools write a short output in one piece, so `ls | head -1` never fails under `pipefail`. Ours may write
    /// by the line, so a pipe counts as broken only once it would be full, or the writer has proved to be slow.
    async fn write(&mut self, output: Option<&Arc<dyn Stream>>, bytes: Vec<u8>) -> io::Result<()> {
        let count = bytes.len();
        match output.ok_or_else(closed)?.write(bytes).await {
            Err(error) if is_broken(&error) => {
                self.lost_bytes += count;
                let broken_for = self.broken_since.get_or_insert_with(Instant::now).elapsed();
                if self.lost_bytes > pipe::CAPACITY || broken_for > BROKEN_PIPE_GRACE {
                    Err(error)
                } else {
                    Ok(())
                }
            }
            outcome => outcome,
        }
    }
}

/// How much input a program is given first. GNU's `head` and `sed` leave the rest for the next command, as in
/// `{ head -1; sort; } < file`, and ours cannot give back what it was handed.
enum Portion {
    Any,
    Bytes(usize),
    Lines(usize),
    EachLine,
}

impl Portion {
    fn of_head(arguments: &[String], input: Option<&Arc<dyn Stream>>) -> Self {
        let options = arguments.concat();
        let count = options.trim_start_matches(|c: char| !c.is_ascii_digit()).parse();
        if options.starts_with("-c") || options.starts_with("--bytes") {
            count.map_or(Self::Any, Self::Bytes)
        } else if input.is_some_and(|input| input.file_size().is_some()) {
            Self::Lines(count.unwrap_or(10))
        } else {
            Self::Any
        }
    }

    fn of_sed(arguments: &[String], input: Option<&Arc<dyn Stream>>) -> Self {
        let is_unbuffered = |text: &String| ["-u", "-nu", "-un", "--unbuffered"].contains(&text.as_str());
        let lines = arguments.iter().find_map(|text| text.strip_suffix('q')?.parse().ok());
        match lines.filter(|_| input.is_some_and(|input| input.file_size().is_some())) {
            _ if arguments.iter().any(is_unbuffered) => Self::EachLine,
            lines => lines.map_or(Self::Any, Self::Lines),
        }
    }

    async fn read(&mut self, input: Option<&Arc<dyn Stream>>) -> io::Result<Vec<u8>> {
        let input = input.ok_or_else(closed)?;
        match self {
            Self::Bytes(left @ 1..) => {
                let bytes = input.read(MAX_WRITE_BYTES.min(*left), None).await?;
                *left -= bytes.len();
                Ok(bytes)
            }
            Self::Lines(left @ 1..) => {
                let mut bytes = Vec::new();
                while *left > 0 && bytes.len() < pipe::CAPACITY {
                    let line = input.read(pipe::CAPACITY, Some(b'\n')).await?;
                    *left = line.last().map_or(0, |last| *left - usize::from(*last == b'\n'));
                    bytes.extend(line);
                }
                Ok(bytes)
            }
            Self::EachLine => input.read(MAX_WRITE_BYTES, Some(b'\n')).await,
            _ => input.read(MAX_WRITE_BYTES, None).await,
        }
    }
}

/// A file in /tmp in place of `/dev/fd/N`, since a program gets only three descriptors.
struct StandIn {
    path: String,
    /// Where its content goes afterwards, if the descriptor is one for writing.
    output: Option<Arc<dyn Stream>>,
}

impl StandIn {
    async fn replace(argument: &mut String, descriptors: &Descriptors) -> io::Result<Option<Self>> {
        let Some((start, number)) = argument.rsplit_once("/dev/fd/") else { return Ok(None) };
        let Some(stream) = number.parse().ok().and_then(|fd| descriptors.get(&fd)) else { return Ok(None) };
        let path = format!("/tmp/.fd{number}-{:016x}", RandomState::new().hash_one(()));
        *argument = format!("{start}{path}");
        let file = File::open(Path::new(&path), OpenMode::Write, DEFAULT_UMASK)?;
        let mut stand_in = Self { path, output: None };
        // Only a descriptor for writing takes a write of nothing.
        if stream.write(Vec::new()).await.err().is_none_or(|error| is_broken(&error)) {
            stand_in.output = Some(stream.clone());
        } else {
            copy(&**stream, &file).await?;
        }
        Ok(Some(stand_in))
    }

    async fn deliver(self) -> io::Result<()> {
        let Some(output) = &self.output else { return Ok(()) };
        match copy(&File::open(Path::new(&self.path), OpenMode::Read, DEFAULT_UMASK)?, &**output).await {
            Err(error) if is_broken(&error) => Ok(()),
            outcome => outcome,
        }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn copy(from: &dyn Stream, to: &dyn Stream) -> io::Result<()> {
    loop {
        match from.read(usize::MAX, None).await? {
            bytes if bytes.is_empty() => return Ok(()),
            bytes => to.write(bytes).await?,
        }
    }
}
