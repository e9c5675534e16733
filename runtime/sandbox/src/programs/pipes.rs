//! A program's three streams, which its caller sees as one queue of events.
//!
//! One queue keeps output and errors in the order in which they were written. Input is asked for, so a program
//! that reads none takes none away from the commands after it.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::cli::{IsTerminal, StdinStream, StdoutStream};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::{ProgramMemory, Transcript};
use crate::error::{CallError, Failure};
use crate::log::Log;

/// A program pauses once this much of its output is unread.
const MAX_UNREAD_BYTES: usize = 256 << 10;
const MAX_WRITE_BYTES: usize = 64 << 10;
const MAX_INPUT_BYTES: usize = 1 << 20;
/// What an event is assumed to cost besides its bytes.
const EVENT_BYTES: usize = 64;
/// The status of a process that SIGPIPE ended.
const BROKEN_PIPE: i32 = 141;

pub(crate) enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    WantsInput,
    Exited(u8),
}

pub(crate) struct Pipes {
    state: Mutex<State>,
    wake_program: Notify,
    /// Shared by all the processes of one caller, so that it can wait for any of them.
    wake_caller: Arc<Notify>,
    transcript: OnceLock<Arc<Transcript>>,
}

#[derive(Default)]
struct State {
    events: VecDeque<Event>,
    unread_bytes: usize,
    input: BytesMut,
    has_asked: bool,
    input_ended: bool,
    output_closed: bool,
    status: Option<u8>,
    /// Counts the output that a program has left unread, until the last of it is taken.
    leftover: Option<ProgramMemory>,
}

impl Pipes {
    pub(crate) fn new(wake_caller: Arc<Notify>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            wake_program: Notify::new(),
            wake_caller,
            transcript: OnceLock::new(),
        })
    }

    pub(crate) fn transcribe(&self, transcript: Arc<Transcript>) {
        self.transcript.get_or_init(|| transcript);
    }

    pub(crate) fn is_output_closed(&self) -> bool {
        self.state.lock().output_closed
    }

    pub(crate) fn has_event(&self) -> bool {
        let state = self.state.lock();
        !state.events.is_empty() || state.status.is_some()
    }

    pub(crate) fn take_event(&self) -> Option<Event> {
        let mut state = self.state.lock();
        let event = state.events.pop_front().or(state.status.map(Event::Exited));
        if let Some(Event::Stdout(bytes) | Event::Stderr(bytes)) = &event {
            state.unread_bytes -= bytes.len() + EVENT_BYTES;
            self.wake_program.notify_waiters();
        } else if let Some(Event::Exited(_)) = event {
            state.leftover = None;
        }
        event
    }

    pub(crate) fn give_input(&self, bytes: &[u8]) -> Result<(), Failure> {
        let mut state = self.state.lock();
        if state.input.len() + bytes.len() > MAX_INPUT_BYTES {
            let message =
                format!("a program holds {MAX_INPUT_BYTES} bytes of input; wait until it wants more");
            return Err(Failure::new("invalid", message));
        }
        if let Some(transcript) = self.transcript.get().filter(|_| !state.input_ended) {
            transcript.input(bytes);
        }
        state.input_ended |= bytes.is_empty();
        if !state.input_ended {
            state.input.extend_from_slice(bytes);
        }
        state.has_asked = false;
        state.events.retain(|event| !matches!(event, Event::WantsInput));
        self.wake_program.notify_waiters();
        Ok(())
    }

    pub(crate) fn close_output(&self) {
        self.state.lock().output_closed = true;
        self.wake_program.notify_waiters();
    }

    /// From here on its unread output counts as `memory`, since it no longer counts as a program.
    pub(crate) fn exit(&self, status: u8, mut memory: ProgramMemory) -> Result<(), CallError> {
        let mut state = self.state.lock();
        let fits = memory.grow(state.unread_bytes as u64);
        (state.status, state.leftover) = (Some(status), Some(memory));
        (state.input, state.input_ended) = (BytesMut::new(), true);
        self.wake_caller.notify_waiters();
        fits
    }

    /// Whether a read would return at once. If not, this asks the caller for input.
    fn has_input(&self, state: &mut State) -> bool {
        let has_input = !state.input.is_empty() || state.input_ended;
        if !has_input && !std::mem::replace(&mut state.has_asked, true) {
            state.events.push_back(Event::WantsInput);
            self.wake_caller.notify_waiters();
        }
        has_input
    }

    async fn until(&self, is_ready: impl Fn(&mut State) -> bool) {
        loop {
            let changed = self.wake_program.notified();
            if is_ready(&mut self.state.lock()) {
                return;
            }
            changed.await;
        }
    }
}

/// A program's standard input.
#[derive(Clone)]
pub(crate) struct Input(pub(super) Arc<Pipes>);

#[async_trait]
impl Pollable for Input {
    async fn ready(&mut self) {
        self.0.until(|state| self.0.has_input(state)).await;
    }
}

impl InputStream for Input {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let mut state = self.0.state.lock();
        if self.0.has_input(&mut state) && state.input.is_empty() {
            return Err(StreamError::Closed);
        }
        let size = size.min(state.input.len());
        Ok(state.input.split_to(size).freeze())
    }
}

impl IsTerminal for Input {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdinStream for Input {
    /// Only WASI 0.3 uses this, which is not linked.
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }

    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }
}

/// A program's standard output or, with a log, its standard error. The log lets a crash say why.
#[derive(Clone)]
pub(crate) struct Output {
    pub(super) pipes: Arc<Pipes>,
    pub(super) log: Option<Log>,
}

impl Output {
    fn is_broken(&self, state: &State) -> bool {
        state.output_closed && self.log.is_none()
    }

    fn has_room(&self, state: &State) -> bool {
        state.unread_bytes < MAX_UNREAD_BYTES || self.is_broken(state)
    }
}

#[async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {
        self.pipes.until(|state| self.has_room(state)).await;
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut state = self.pipes.state.lock();
        if bytes.is_empty() {
            return Ok(());
        } else if self.is_broken(&state) {
            return Err(StreamError::Trap(I32Exit(BROKEN_PIPE).into()));
        } else if state.unread_bytes + bytes.len() > 2 * MAX_UNREAD_BYTES {
            return Err(StreamError::trap("wrote more than `check-write` allowed"));
        }
        self.log.iter().for_each(|log| log.push(&bytes));
        self.pipes
            .transcript
            .get()
            .iter()
            .for_each(|transcript| transcript.output(&bytes, self.log.is_some()));
        state.unread_bytes += bytes.len();
        match (state.events.back_mut(), &self.log) {
            (Some(Event::Stdout(last)), None) | (Some(Event::Stderr(last)), Some(_)) => {
                last.extend_from_slice(&bytes);
            }
            (_, log) => {
                let event = if log.is_some() { Event::Stderr } else { Event::Stdout };
                state.events.push_back(event(bytes.into()));
                state.unread_bytes += EVENT_BYTES;
                self.pipes.wake_caller.notify_waiters();
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(if self.has_room(&self.pipes.state.lock()) { MAX_WRITE_BYTES } else { 0 })
    }
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    /// Only WASI 0.3 uses this, which is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}
