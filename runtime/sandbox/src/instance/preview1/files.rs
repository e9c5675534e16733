//! The `fd_` functions.

use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::StreamError;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, HostDescriptor, HostDirectoryEntryStream, MetadataHashValue, NewTimestamp,
};

use super::descriptors::file_type;
use super::errno::{Errno, Error};
use super::memory::{Memory, Span};
use super::{Descriptors, Guest, State};

pub(super) const FROM_CURRENT: u32 = 1;
pub(super) const RIGHT_TO_READ: u64 = 1 << 1;
pub(super) const RIGHT_TO_WRITE: u64 = 1 << 6;
pub(super) const APPEND: u32 = 1;
const ALL_RIGHTS: u64 = (1 << 30) - 1;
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
    let lacking = |has: bool, right| if has { 0 } else { right };
    let rights = ALL_RIGHTS
        - lacking(descriptor.can_read, RIGHT_TO_READ)
        - lacking(descriptor.can_write, RIGHT_TO_WRITE);
    memory.put_words(out, &[descriptor.file_type() | u64::from(descriptor.appends) << 16, rights, ALL_RIGHTS])
}

/// Only appending can be switched. Every read and write blocks.
pub(super) fn set_flags(guest: Guest, fd: u32, flags: u32) -> Result<(), Error> {
    let descriptor = guest.state.descriptors.get(fd)?;
    if flags & !APPEND != 0 {
        return Err(Errno::NOTSUP.into());
    }
    descriptor.appends = flags == APPEND;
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
pub(super) fn new_times((accessed, modified, flags): (u64, u64, u32)) -> [NewTimestamp; 2] {
    [(accessed, flags), (modified, flags >> 2)].map(|(time, flags)| match flags & 3 {
        0 => NewTimestamp::NoChange,
        1 => NewTimestamp::Timestamp(Datetime {
            seconds: time / 1_000_000_000,
            nanoseconds: (time % 1_000_000_000) as u32,
        }),
        _ => NewTimestamp::Now,
    })
}

pub(super) async fn set_times(
    Guest { state, .. }: Guest<'_>,
    fd: u32,
    times: (u64, u64, u32),
) -> Result<(), Error> {
    let (file, [accessed, modified]) = (state.descriptors.get(fd)?.borrow()?, new_times(times));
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
        return Err(Errno::SPIPE.into());
    };
    let base = match whence {
        0 => 0,
        FROM_CURRENT => descriptor.position,
        2 => state.files().stat(Resource::new_borrow(opened)).await?.size,
        _ => return Err(Errno::INVAL.into()),
    };
    let position = base.checked_add_signed(offset).ok_or(Errno::INVAL)?;
    let descriptor = state.descriptors.get(fd)?;
    if position != descriptor.position {
        (descriptor.position, descriptor.reader) = (position, None);
    }
    memory.put_words(out, &[position])
}

/// Reads at `offset`, or from where the descriptor stands. It may fill less than the buffers hold.
pub(super) async fn read(
    Guest { mut memory, state }: Guest<'_>,
    fd: u32,
    buffers: Span,
    offset: Option<u64>,
    out: u32,
) -> Result<(), Error> {
    let buffers = memory.buffers(buffers)?;
    let room = buffers.iter().fold(0, |room, (_, size)| size.saturating_add(room)).min(MAX_PIECE_BYTES);
    let descriptor = state.descriptors.get(fd)?;
    let mut bytes = match offset {
        Some(offset) => {
            let file = descriptor.borrow()?;
            state.files().read(file, room.into(), offset).await?.0.into()
        }
        None => read_on(state, fd, room as usize).await?,
    };
    memory.put_size(out, bytes.len())?;
    buffers
        .into_iter()
        .try_for_each(|(at, size)| memory.put(at, &bytes.split_to(bytes.len().min(size as usize))))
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
    let (appends, start) = (descriptor.appends && offset.is_none(), offset.unwrap_or(descriptor.position));
    let mut of_file = None;
    if descriptor.writer.is_none() || offset.is_some() {
        let (file, mut files) = (descriptor.borrow()?, state.files());
        let writer =
            if appends { files.append_via_stream(file) } else { files.write_via_stream(file, start) }?;
        of_file = Some(state.table.delete(writer)?);
    }
    let descriptor = state.descriptors.get(fd)?;
    let (writer, mut written) = (of_file.as_mut().or(descriptor.writer.as_mut()).ok_or(Errno::BADF)?, 0);
    let buffers = memory.buffers(buffers)?;
    if buffers.iter().map(|(_, size)| u64::from(*size)).sum::<u64>() > i32::MAX as u64 {
        return Err(Errno::INVAL.into());
    }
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
