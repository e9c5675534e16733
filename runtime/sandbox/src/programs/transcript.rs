//! What passes through the streams of an added program whose run is recorded, and the stand-in for it in a replay.

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable};

use super::Launch;
use crate::log::Log;
use crate::tape::{Command, Run, Streams};

const PIECE_BYTES: usize = 64 << 10;

/// It holds `None` once more than `max_bytes` have passed.
pub(crate) struct Transcript {
    max_bytes: u64,
    kept: Mutex<Option<(Command, Streams)>>,
}

impl Transcript {
    pub(crate) fn new(command: Command, max_bytes: u64) -> Self {
        Self { max_bytes, kept: Mutex::new(Some((command, Streams::default()))) }
    }

    fn add(&self, bytes: &[u8], add: impl FnOnce(&mut Command, &mut Streams)) {
        let mut kept = self.kept.lock();
        kept.take_if(|(command, streams)| (size(command, streams) + bytes.len()) as u64 > self.max_bytes);
        if let Some((command, streams)) = &mut *kept {
            add(command, streams);
        }
    }

    /// No bytes end the input.
    pub(super) fn input(&self, bytes: &[u8]) {
        self.add(bytes, |command, _| {
            command.input.0.extend_from_slice(bytes);
            command.input_ended |= bytes.is_empty();
        });
    }

    pub(super) fn output(&self, bytes: &[u8], is_stderr: bool) {
        self.add(bytes, |_, Streams { stdout, stderr, turns, .. }| {
            while turns.is_empty() || turns.len().is_multiple_of(2) != is_stderr {
                turns.push(0);
            }
            turns.last_mut().into_iter().for_each(|turn| *turn += bytes.len());
            let stream = if is_stderr { stderr } else { stdout };
            stream.0.extend_from_slice(bytes);
        });
    }

    pub(crate) fn take(&self) -> Option<(Command, Streams)> {
        self.kept.lock().take()
    }
}

/// The bytes of the three streams.
pub(crate) fn size(command: &Command, streams: &Streams) -> usize {
    command.input.len()
        + streams.stdout.len()
        + streams.stderr.len()
        + streams.turns.len() * size_of::<usize>()
}

/// Reads as much input as the recorded run did, and returns whether it is the same.
pub(crate) async fn takes_same_input(launch: &Launch, recorded: &Command) -> bool {
    let (mut stdin, mut expected) = (launch.stdin(), &recorded.input[..]);
    while !expected.is_empty() || recorded.input_ended {
        stdin.ready().await;
        let size = if expected.is_empty() { 1 } else { expected.len() };
        let Ok(piece) = stdin.read(size) else { return expected.is_empty() };
        let Some(rest) = expected.strip_prefix(&piece[..]) else { return false };
        expected = rest;
    }
    true
}

/// Writes what the recorded run did, for as long as the caller reads it.
pub(crate) async fn write_again(launch: &Launch, run: &Run, log: &Log) {
    let mut sides =
        [(launch.stdout(), &run.streams.stdout[..]), (launch.stderr(log), &run.streams.stderr[..])];
    // A masked secret changes the lengths, so each stream's rest follows.
    for (turn, length) in run.streams.turns.iter().copied().chain([usize::MAX; 2]).enumerate() {
        let (output, rest) = &mut sides[turn % 2];
        let (now, later) = rest.split_at(length.min(rest.len()));
        *rest = later;
        for piece in now.chunks(PIECE_BYTES) {
            output.ready().await;
            if output.write(Bytes::copy_from_slice(piece)).is_err() {
                return;
            }
        }
    }
}
