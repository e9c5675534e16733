//! WASI preview 1 for plain modules, on top of the host's preview 2.
//!
//! Wasmtime's own preview 1 is tied to its file system, and its adapter keeps state in the module's memory,
//! which Go and older C libraries take for free heap and overwrite. The layouts here are those of `wasi/api.h`.

mod descriptors;
mod errno;
mod files;
mod memory;
mod paths;
mod system;

use wasmtime::{Caller, Engine, Extern, Linker};
use wasmtime_wasi::I32Exit;

pub(super) use self::descriptors::Descriptors;
use self::errno::{Errno, Error};
pub(super) use self::files::start;
use self::memory::Memory;
use super::State;

pub(crate) const MODULE: &str = "wasi_snapshot_preview1";

/// What every function works on.
struct Guest<'a> {
    memory: Memory<'a>,
    state: &'a mut State,
}

fn guest<'a>(caller: &'a mut Caller<'_, State>) -> wasmtime::Result<Guest<'a>> {
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let memory = memory.ok_or_else(|| wasmtime::Error::msg("it does not export its `memory`"))?;
    let (bytes, state) = memory.data_and_store_mut(caller);
    Ok(Guest { memory: Memory(bytes), state })
}

/// Links each name with its parameters to an expression of type `Result<(), Error>`.
macro_rules! link {
    ($linker:ident, $guest:ident: $($name:ident($($parameter:tt: $type:ty),*) => $body:expr,)*) => {$(
        $linker.func_wrap_async(MODULE, stringify!($name), |mut caller, ($($parameter,)*): ($($type,)*)| {
            Box::new(async move {
                #[allow(unused_variables, reason = "some functions need nothing")]
                let $guest = guest(&mut caller)?;
                let outcome: Result<(), Error> = $body;
                match outcome {
                    Ok(()) => Ok(0_u32),
                    Err(Error::Errno(errno)) => Ok(errno.0.into()),
                    Err(Error::Trap(trap)) => Err(trap),
                }
            })
        })?;
    )*};
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    linker.func_wrap(MODULE, "proc_exit", |status: i32| -> wasmtime::Result<()> {
        Err(I32Exit(status).into())
    })?;
    link! { linker, g:
        args_get(list: u32, text: u32) => system::strings(g, system::arguments, list, text),
        args_sizes_get(count: u32, size: u32) => system::sizes(g, system::arguments, count, size),
        environ_get(list: u32, text: u32) => system::strings(g, system::variables, list, text),
        environ_sizes_get(count: u32, size: u32) => system::sizes(g, system::variables, count, size),
        clock_res_get(clock: u32, out: u32) => system::resolution(g, clock, out),
        clock_time_get(clock: u32, _: u64, out: u32) => system::time(g, clock, out),
        random_get(at: u32, size: u32) => system::random(g, at, size).await,
        poll_oneoff(asked: u32, events: u32, count: u32, out: u32) => system::poll(g, asked, events, count, out).await,
        sched_yield() => Ok(()),
        proc_raise(_: u32) => Err(Errno::NOTSUP.into()),

        fd_advise(fd: u32, _: u64, _: u64, advice: u32) => files::advise(g, fd, advice).await,
        fd_allocate(fd: u32, offset: u64, size: u64) => files::allocate(g, fd, offset, size).await,
        fd_close(fd: u32) => files::close(g.state, fd),
        fd_datasync(fd: u32) => g.state.descriptors.get(fd).map(drop),
        fd_fdstat_get(fd: u32, out: u32) => files::describe(g, fd, out),
        fd_fdstat_set_flags(fd: u32, flags: u32) => files::set_flags(g, fd, flags),
        fd_fdstat_set_rights(fd: u32, _: u64, _: u64) => files::refuse(g, fd, Errno::NOTSUP),
        fd_filestat_get(fd: u32, out: u32) => files::stat(g, fd, out).await,
        fd_filestat_set_size(fd: u32, size: u64) => files::set_size(g, fd, size).await,
        fd_filestat_set_times(fd: u32, a: u64, m: u64, flags: u32) => files::set_times(g, fd, (a, m, flags)).await,
        fd_pread(fd: u32, iovs: u32, count: u32, at: u64, out: u32) => files::read(g, fd, (iovs, count), Some(at), out).await,
        fd_prestat_get(fd: u32, out: u32) => files::preopen(g, fd, out),
        fd_prestat_dir_name(fd: u32, at: u32, size: u32) => files::preopen_name(g, fd, at, size),
        fd_pwrite(fd: u32, iovs: u32, count: u32, at: u64, out: u32) => files::write(g, fd, (iovs, count), Some(at), out).await,
        fd_read(fd: u32, iovs: u32, count: u32, out: u32) => files::read(g, fd, (iovs, count), None, out).await,
        fd_readdir(fd: u32, at: u32, size: u32, from: u64, out: u32) => paths::list(g, fd, (at, size), from, out).await,
        fd_renumber(from: u32, to: u32) => files::renumber(g.state, from, to),
        fd_seek(fd: u32, offset: i64, whence: u32, out: u32) => files::seek(g, fd, offset, whence, out).await,
        fd_sync(fd: u32) => g.state.descriptors.get(fd).map(drop),
        fd_tell(fd: u32, out: u32) => files::seek(g, fd, 0, files::FROM_CURRENT, out).await,
        fd_write(fd: u32, iovs: u32, count: u32, out: u32) => files::write(g, fd, (iovs, count), None, out).await,

        path_create_directory(fd: u32, at: u32, size: u32) => paths::make_folder(g, (fd, at, size)).await,
        path_filestat_get(fd: u32, lookup: u32, at: u32, size: u32, out: u32) => paths::stat(g, (fd, at, size), lookup, out).await,
        path_filestat_set_times(fd: u32, lookup: u32, at: u32, size: u32, a: u64, m: u64, flags: u32) =>
            paths::set_times(g, (fd, at, size), lookup, (a, m, flags)).await,
        path_link(fd: u32, lookup: u32, at: u32, size: u32, new_fd: u32, new_at: u32, new_size: u32) =>
            paths::link(g, (fd, at, size), lookup, (new_fd, new_at, new_size)).await,
        path_open(fd: u32, lookup: u32, at: u32, size: u32, how: u32, rights: u64, _: u64, flags: u32, out: u32) =>
            paths::open(g, (fd, at, size), lookup, (how, rights, flags), out).await,
        path_readlink(fd: u32, at: u32, size: u32, to: u32, room: u32, out: u32) =>
            paths::read_link(g, (fd, at, size), (to, room), out).await,
        path_remove_directory(fd: u32, at: u32, size: u32) => paths::remove_folder(g, (fd, at, size)).await,
        path_rename(fd: u32, at: u32, size: u32, new_fd: u32, new_at: u32, new_size: u32) =>
            paths::rename(g, (fd, at, size), (new_fd, new_at, new_size)).await,
        path_symlink(target: u32, target_size: u32, fd: u32, at: u32, size: u32) =>
            paths::symlink(g, (target, target_size), (fd, at, size)).await,
        path_unlink_file(fd: u32, at: u32, size: u32) => paths::remove_file(g, (fd, at, size)).await,

        sock_accept(fd: u32, _: u32, _: u32) => files::refuse(g, fd, Errno::NOTSOCK),
        sock_recv(fd: u32, _: u32, _: u32, _: u32, _: u32, _: u32) => files::refuse(g, fd, Errno::NOTSOCK),
        sock_send(fd: u32, _: u32, _: u32, _: u32, _: u32) => files::refuse(g, fd, Errno::NOTSOCK),
        sock_shutdown(fd: u32, _: u32) => files::refuse(g, fd, Errno::NOTSOCK),
    }
    Ok(linker)
}
