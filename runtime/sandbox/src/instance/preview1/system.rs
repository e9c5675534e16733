//! Arguments, variables, clocks, random bytes and waiting.

use std::time::Duration;

use futures_util::FutureExt;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::Pollable;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorType, HostDescriptor};
use wasmtime_wasi::p2::bindings::random::random::Host as _;
use wasmtime_wasi::random::WasiRandomView;

use super::errno::{Errno, Error};
use super::files::nanoseconds;
use super::{Guest, State};
use crate::programs::Launch;

const MAX_SUBSCRIPTIONS: u32 = 1024;
const RANDOM_PIECE_BYTES: usize = 64 << 10;
const LAST_CLOCK: u32 = 3;
const CLOCK: u64 = 0;
const READ: u64 = 1;
const WRITE: u64 = 2;

type Strings = fn(&Launch) -> Vec<String>;

pub(super) fn arguments(launch: &Launch) -> Vec<String> {
    launch.command.arguments.iter().map(|argument| format!("{argument}\0")).collect()
}

pub(super) fn variables(launch: &Launch) -> Vec<String> {
    launch.command.environment.iter().map(|(name, value)| format!("{name}={value}\0")).collect()
}

pub(super) fn sizes(
    Guest { mut memory, state }: Guest,
    of: Strings,
    count: u32,
    size: u32,
) -> Result<(), Error> {
    let strings = state.call.launch().map(of).unwrap_or_default();
    memory.put_size(count, strings.len())?;
    memory.put_size(size, strings.iter().map(String::len).sum())
}

pub(super) fn strings(
    Guest { mut memory, state }: Guest,
    of: Strings,
    mut list: u32,
    mut text: u32,
) -> Result<(), Error> {
    for string in state.call.launch().map(of).unwrap_or_default() {
        memory.put(list, &text.to_le_bytes())?;
        memory.put(text, string.as_bytes())?;
        (list, text) = (list.saturating_add(4), text.saturating_add(string.len() as u32));
    }
    Ok(())
}

/// The monotonic clock starts with the program, and so also stands for its processor time.
fn now(state: &mut State, clock: u32) -> Result<u64, Error> {
    match clock {
        0 => Ok(nanoseconds(wall_clock::Host::now(&mut state.clocks())?)),
        1..=LAST_CLOCK => Ok(monotonic_clock::Host::now(&mut state.clocks())?),
        _ => Err(Errno::INVAL.into()),
    }
}

pub(super) fn time(Guest { mut memory, state }: Guest, clock: u32, out: u32) -> Result<(), Error> {
    memory.put_words(out, &[now(state, clock)?])
}

pub(super) fn resolution(Guest { mut memory, state }: Guest, clock: u32, out: u32) -> Result<(), Error> {
    if clock > LAST_CLOCK {
        return Err(Errno::INVAL.into());
    }
    memory.put_words(out, &[monotonic_clock::Host::resolution(&mut state.clocks())?])
}

pub(super) async fn random(Guest { mut memory, state }: Guest<'_>, at: u32, size: u32) -> Result<(), Error> {
    for piece in memory.bytes((at, size))?.chunks_mut(RANDOM_PIECE_BYTES) {
        piece.copy_from_slice(&state.random().get_random_bytes(piece.len() as u64)?);
        tokio::task::consume_budget().await;
    }
    Ok(())
}

/// Waits for the first of several clocks and descriptors. Only standard input can be not ready.
pub(super) async fn poll(
    Guest { mut memory, state }: Guest<'_>,
    asked: u32,
    events: u32,
    count: u32,
    out: u32,
) -> Result<(), Error> {
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Err(Errno::INVAL.into());
    }
    let mut stdin = state.call.launch().map(Launch::stdin).ok_or(Errno::BADF)?;
    // Each has the event that it will give, and its delay. The delay of standard input is unknown.
    let mut waits = Vec::new();
    for [data, kind, id, time, _, flags] in memory.words(asked, count * 6)?.as_chunks().0 {
        let (kind, id) = (kind & 0xff, *id as u32);
        let wait = match kind {
            CLOCK if id > LAST_CLOCK => Err(Errno::INVAL.into()),
            CLOCK if flags & 1 == 1 => Ok((Some(time.saturating_sub(now(state, id)?)), 0)),
            CLOCK => Ok((Some(*time), 0)),
            READ | WRITE => readiness(state, id, kind).await,
            _ => return Err(Errno::INVAL.into()),
        };
        // What is wrong with one subscription is reported in its event, at once.
        let ((delay, bytes), errno) = match wait {
            Err(Error::Errno(errno)) => ((Some(0), 0), errno.0),
            wait => (wait?, 0),
        };
        waits.push(([*data, kind << 16 | u64::from(errno), bytes, 0], delay));
    }
    let shortest = waits.iter().filter_map(|(.., delay)| *delay).min().unwrap_or(u64::MAX);
    let wants_input = waits.iter().any(|(.., delay)| delay.is_none());
    let has_input = match shortest {
        0 => wants_input && stdin.ready().now_or_never().is_some(),
        _ => tokio::select! {
            () = stdin.ready(), if wants_input => true,
            () = tokio::time::sleep(Duration::from_nanos(shortest)) => false,
        },
    };
    waits
        .retain(|(.., delay)| delay.map_or(has_input, |delay| delay == 0 || delay == shortest && !has_input));
    memory.put_words(events, &Vec::from_iter(waits.iter().flat_map(|(event, _)| *event)))?;
    memory.put_size(out, waits.len())
}

/// The delay until a descriptor can be used, if it is known, and how many bytes it then has at least.
async fn readiness(state: &mut State, fd: u32, kind: u64) -> Result<(Option<u64>, u64), Error> {
    let descriptor = state.descriptors.get(fd)?;
    if kind == READ && descriptor.is(DescriptorType::RegularFile) {
        let (file, position) = (descriptor.borrow()?, descriptor.position);
        return Ok((Some(0), state.files().stat(file).await?.size.saturating_sub(position)));
    }
    let is_stdin = descriptor.opened.is_none() && descriptor.can_read;
    Ok(((kind == WRITE || !is_stdin).then_some(0), 1))
}
