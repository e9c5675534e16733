//! The `fd_` functions.

use std::collections::VecDeque;

use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::StreamError;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorStat, DescriptorType, HostDescriptor, HostDirectoryEntryStream, MetadataHashValue,
    NewTimestamp,
};

use super::descriptors::{APPEND, file_type};
use super::errno::{Errno, Error};
use super::memory::{Memory, Span};
use super::{Descriptors, Guest, State};

pub(super) const FROM_CURRENT: u32 = 1;
const NONBLOCK: u32 = 1 << 2;
pub(super) const ALL_FLAGS: u32 = 0b1_1111;
const LAST_ADVICE: u32 = 5;
/// Offsets are signed in POSIX.
const MAX_OFFSET: u64 = i64::MAX as u64;
const MAX_PIECE_BYTES: u32 = 64 << 10;
const ROOT: &[u8] = b"/";

/// Opens the standard streams and `/`. It runs before the module does.
pub(in crate::instance) fn start(state: &mut State) -> wasmtime::Result<()> {
    let root = state.files().get_directories()?.pop();
    let (launch, (root, _)) =
        state.call.launch().zip(root).ok_or_else(|| wasmtime::Error::msg("not a program"))?;
    state.descriptors = Descriptors::new(launch, &state.environment.log, root);
    Ok(())
}

pub(super) fn close(state: &mut State, fd: u32) -> Result<(), Error> {
    let descriptor = state.descriptors.remove(fd)?;
    if let Some((listing, ..)) = descriptor.listing {
        HostDirectoryEntryStream::drop(&mut state.files(), Resource::new_own(listing))?;
    }
    if let Some((opened, _)) = descriptor.opened {
        HostDescriptor::drop(&mut state.files(), Resource::new_own(opened))?;
    }
    Ok(())
}

pub(super) fn renumber(state: &mut State, from: u32, to: u32) -> Result<(), Error> {
    state.descriptors.get(from)?;
    if from != to {
        close(state, to)?;
        let moved = state.descriptors.remove(from)?;
        state.descriptors.put(to, moved);
    }
    Ok(())
}

pub(super) fn describe(Guest { mut memory, state }: Guest, fd: u32, out: u32) -> Result<(), Error> {
    let descriptor = state.descriptors.get(fd)?;
    let [own, inherited] = descriptor.rights();
    memory.put_words(out, &[descriptor.file_type() | u64::from(descriptor.flags) << 16, own, inherited])
}

/// A stream or device always blocks.
pub(super) fn set_flags(guest: Guest, fd: u32, flags: u32) -> Result<(), Error> {
    let descriptor = guest.state.descriptors.get(fd)?;
    let is_ready = descriptor.is(DescriptorType::RegularFile) || descriptor.is(DescriptorType::Directory);
    if flags > ALL_FLAGS {
        return Err(Errno::INVAL.into());
    }
    if flags & !descriptor.flags & NONBLOCK != 0 && !is_ready {
        return Err(Errno::NOTSUP.into());
    }
    descriptor.flags = flags;
    Ok(())
}

/// Fails with `errno` if the descriptor is open.
pub(super) fn refuse(guest: Guest, fd: u32, errno: Errno) -> Result<(), Error> {
    guest.state.descriptors.get(fd).and(Err(errno.into()))
}

pub(super) async fn advise(Guest { state, .. }: Guest<'_>, fd: u32, advice: u32) -> Result<(), Error> {
    let file = state.descriptors.get(fd)?.seekable()?;
    if advice > LAST_ADVICE {
        return Err(Errno::INVAL.into());
    }
    Ok(state.files().advise(file, 0, 0, Advice::Normal).await?)
}

/// Grows a file so that it holds the range. The quota then has room for writing there.
pub(super) async fn allocate(
    Guest { state, .. }: Guest<'_>,
    fd: u32,
    offset: u64,
    size: u64,
) -> Result<(), Error> {
    let descriptor = state.descriptors.get(fd)?;
    let file = descriptor.seekable()?;
    if !descriptor.can_write {
        return Err(Errno::BADF.into());
    }
    if size == 0 {
        return Err(Errno::INVAL.into());
    }
    let end = offset.checked_add(size).filter(|end| *end <= MAX_OFFSET).ok_or(Errno::FBIG)?;
    if end > state.files().stat(Resource::new_borrow(file.rep())).await?.size {
        state.files().set_size(file, end).await?;
    }
    Ok(())
}

pub(super) fn preopen(Guest { mut memory, state }: Guest, fd: u32, out: u32) -> Result<(), Error> {
    if !state.descriptors.get(fd)?.is_preopen {
        return Err(Errno::BADF.into());
    }
    memory.put_words(out, &[(ROOT.len() as u64) << 32])
}

pub(super) fn preopen_name(
    Guest { mut memory, state }: Guest,
    fd: u32,
    at: u32,
    size: u32,
) -> Result<(), Error> {
    match state.descriptors.get(fd)?.is_preopen {
        true if size as usize >= ROOT.len() => memory.put(at, ROOT),
        true => Err(Errno::NAMETOOLONG.into()),
        false => Err(Errno::BADF.into()),
    }
}

pub(super) fn put_stat(
    memory: &mut Memory,
    out: u32,
    stat: DescriptorStat,
    id: MetadataHashValue,
) -> Result<(), Error> {
    let times = [stat.data_access_timestamp, stat.data_modification_timestamp, stat.status_change_timestamp];
    let [accessed, modified, changed] = times.map(|time| time.map_or(0, nanoseconds));
    let words = [1, id.lower, file_type(stat.type_), stat.link_count, stat.size, accessed, modified, changed];
    memory.put_words(out, &words)
}

pub(super) fn nanoseconds(time: Datetime) -> u64 {
    time.seconds.saturating_mul(1_000_000_000).saturating_add(time.nanoseconds.into())
}

pub(super) async fn stat(Guest { mut memory, state }: Guest<'_>, fd: u32, out: u32) -> Result<(), Error> {
    let Some((opened, _)) = state.descriptors.get(fd)?.opened else { return memory.put_words(out, &[0; 8]) };
    let stat = state.files().stat(Resource::new_borrow(opened)).await?;
    put_stat(&mut memory, out, stat, state.files().metadata_hash(Resource::new_borrow(opened)).await?)
}

pub(super) async fn set_size(Guest { state, .. }: Guest<'_>, fd: u32, size: u64) -> Result<(), Error> {
    let file = state.descriptors.get(fd)?.borrow()?;
    Ok(state.files().set_size(file, size).await?)
}

/// The new times of access and of modification. Each has two flags: to use the value, or the present.
pub(super) fn new_times((accessed, modified, flags): (u64, u64, u32)) -> Result<[NewTimestamp; 2], Errno> {
    let new_time = |time: u64, flags| match flags {
        0 => Ok(NewTimestamp::NoChange),
        1 => Ok(NewTimestamp::Timestamp(Datetime {
            seconds: time / 1_000_000_000,
            nanoseconds: (time % 1_000_000_000) as u32,
        })),
        2 => Ok(NewTimestamp::Now),
        _ => Err(Errno::INVAL),
    };
    Ok([new_time(accessed, flags & 3)?, new_time(modified, flags >> 2)?])
}

pub(super) async fn set_times(
    Guest { state, .. }: Guest<'_>,
    fd: u32,
    times: (u64, u64, u32),
) -> Result<(), Error> {
    let (file, [accessed, modified]) = (state.descriptors.get(fd)?.borrow()?, new_times(times)?);
    Ok(state.files().set_times(file, accessed, modified).await?)
}

pub(super) async fn seek(
    Guest { mut memory, state }: Guest<'_>,
    fd: u32,
    offset: i64,
    whence: u32,
    out: u32,
) -> Result<(), Error> {
    let descriptor = state.descriptors.get(fd)?;
    let Some((opened, DescriptorType::RegularFile)) = descriptor.opened else {
        return Err(if descriptor.is(DescriptorType::Directory) { Errno::ISDIR } else { Errno::SPIPE }.into());
    };
    let base = match whence {
        0 => 0,
        FROM_CURRENT => descriptor.position,
        2 => state.files().stat(Resource::new_borrow(opened)).await?.size,
        _ => return Err(Errno::INVAL.into()),
    };
    let position =
        base.checked_add_signed(offset).filter(|position| *position <= MAX_OFFSET).ok_or(Errno::INVAL)?;
    let descriptor = state.descriptors.get(fd)?;
    if position != descriptor.position {
        (descriptor.position, descriptor.reader) = (position, None);
    }
    memory.put_words(out, &[position])
}

/// Reads at `offset`, or from where the descriptor stands. A file fills the buffers unless it ends, as programs
/// expect. A stream gives what it has.
pub(super) async fn read(
    Guest { mut memory, state }: Guest<'_>,
    fd: u32,
    buffers: Span,
    offset: Option<u64>,
    out: u32,
) -> Result<(), Error> {
    let mut buffers = VecDeque::from(memory.buffers(buffers)?);
    let (is_file, mut total) = (state.descriptors.get(fd)?.is(DescriptorType::RegularFile), 0);
    loop {
        let room = buffers.iter().fold(0, |room, (_, size)| size.saturating_add(room)).min(MAX_PIECE_BYTES);
        let mut bytes = match offset {
            Some(offset) => {
                let file = state.descriptors.get(fd)?.seekable()?;
                state.files().read(file, room.into(), offset.saturating_add(total as u64)).await?.0.into()
            }
            None => read_on(state, fd, room as usize).await?,
        };
        let is_at_end = bytes.is_empty();
        total += bytes.len();
        while !bytes.is_empty()
            && let Some((at, size)) = buffers.pop_front()
        {
            let piece = bytes.split_to(bytes.len().min(size as usize));
            memory.put(at, &piece)?;
            let filled = piece.len() as u32;
            if filled < size {
                buffers.push_front((at.saturating_add(filled), size - filled));
            }
        }
        if is_at_end || !is_file || buffers.is_empty() {
            return memory.put_size(out, total);
        }
        tokio::task::consume_budget().await;
    }
}

async fn read_on(state: &mut State, fd: u32, room: usize) -> Result<Bytes, Error> {
    let descriptor = state.descriptors.get(fd)?;
    if descriptor.reader.is_none() {
        let (file, position) = (descriptor.borrow()?, descriptor.position);
        let reader = state.files().read_via_stream(file, position)?;
        state.descriptors.get(fd)?.reader = Some(state.table.delete(reader)?);
    }
    let descriptor = state.descriptors.get(fd)?;
    let bytes = match descriptor.reader.as_mut().ok_or(Errno::BADF)?.blocking_read(room).await {
        Err(StreamError::Closed) => Bytes::new(),
        read => read?,
    };
    descriptor.position += bytes.len() as u64;
    Ok(bytes)
}

/// Writes all of the buffers at `offset`, or where the descriptor stands.
pub(super) async fn write(
    Guest { mut memory, state }: Guest<'_>,
    fd: u32,
    buffers: Span,
    offset: Option<u64>,
    out: u32,
) -> Result<(), Error> {
    let descriptor = state.descriptors.get(fd)?;
    let (appends, start) =
        (descriptor.flags & APPEND != 0 && offset.is_none(), offset.unwrap_or(descriptor.position));
    let mut of_file = None;
    if descriptor.writer.is_none() || offset.is_some() {
        let file = if offset.is_some() { descriptor.seekable() } else { descriptor.borrow() }?;
        let mut files = state.files();
        let writer =
            if appends { files.append_via_stream(file) } else { files.write_via_stream(file, start) }?;
        of_file = Some(state.table.delete(writer)?);
    }
    let descriptor = state.descriptors.get(fd)?;
    let (writer, mut written) = (of_file.as_mut().or(descriptor.writer.as_mut()).ok_or(Errno::BADF)?, 0);
    let buffers = memory.buffers(buffers)?;
    for buffer in buffers {
        for piece in memory.bytes(buffer)?.chunks(MAX_PIECE_BYTES as usize) {
            writer.blocking_write_and_flush(Bytes::copy_from_slice(piece)).await?;
            written += piece.len();
            // A sink is always ready, and the kill switch must not wait for a long write.
            tokio::task::consume_budget().await;
        }
    }
    if let (Some((opened, _)), None) = (descriptor.opened, offset) {
        let end = match appends {
            true => state.files().stat(Resource::new_borrow(opened)).await?.size,
            false => start.saturating_add(written as u64),
        };
        let descriptor = state.descriptors.get(fd)?;
        (descriptor.position, descriptor.reader) = (end, None);
    }
    memory.put_size(out, written)
}
