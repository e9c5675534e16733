//! The native functions on files. They throw errors that have Node's codes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use alice_program::metadata;
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result, TypedArray, Value};

use crate::native::{coded_error, with_bytes};
use crate::output;

// WASI's numbers for errors.
const EBADF: i32 = 8;
const EISDIR: i32 = 31;

thread_local! {
    /// The open files by their descriptor. 0, 1 and 2 are the standard streams.
    static OPEN: RefCell<BTreeMap<u32, File>> = const { RefCell::new(BTreeMap::new()) };
}

fn thrown<T>(ctx: &Ctx, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| {
        let (code, meaning) = match (error.kind(), error.raw_os_error().unwrap_or(0)) {
            (ErrorKind::NotFound, _) => ("ENOENT", "no such file or directory"),
            (ErrorKind::PermissionDenied, _) | (_, 76) => ("EACCES", "permission denied"),
            (ErrorKind::AlreadyExists, _) => ("EEXIST", "file already exists"),
            (ErrorKind::InvalidInput, _) => ("EINVAL", "invalid argument"),
            // On WASI, the standard library gives these no kind.
            (_, EBADF) => ("EBADF", "bad file descriptor"),
            (_, EISDIR) => ("EISDIR", "illegal operation on a directory"),
            (_, 19 | 51) => ("ENOSPC", "no space left on device"),
            (_, 32) => ("ELOOP", "too many symbolic links encountered"),
            (_, 54) => ("ENOTDIR", "not a directory"),
            (_, 55) => ("ENOTEMPTY", "directory not empty"),
            (_, 69) => ("EROFS", "read-only file system"),
            (_, 75) => ("EXDEV", "cross-device link not permitted"),
            _ => return coded_error(ctx, "EIO", &error.to_string()),
        };
        coded_error(ctx, code, meaning)
    })
}

fn with_file<T>(descriptor: u32, action: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    OPEN.with_borrow_mut(|open| action(open.get_mut(&descriptor).ok_or(io::Error::from_raw_os_error(EBADF))?))
}

fn open(ctx: Ctx, path: String, flags: String) -> Result<u32> {
    let has = |flag| flags.contains(flag);
    let mut options = OpenOptions::new();
    options.read(has('r') || has('+')).write(has('w') || has('+')).append(has('a'));
    options.create(!has('r')).truncate(has('w')).create_new(has('x'));
    let file = options.open(path).and_then(|file| match file.metadata()?.is_dir() {
        true => Err(io::Error::from_raw_os_error(EISDIR)),
        false => Ok(file),
    });
    let file = thrown(&ctx, file)?;
    Ok(OPEN.with_borrow_mut(|open| {
        let descriptor = open.last_key_value().map_or(3, |(last, _)| last + 1);
        open.insert(descriptor, file);
        descriptor
    }))
}

fn close(ctx: Ctx, descriptor: u32) -> Result<()> {
    let was_open = descriptor < 3 || OPEN.with_borrow_mut(|open| open.remove(&descriptor)).is_some();
    thrown(&ctx, if was_open { Ok(()) } else { Err(io::Error::from_raw_os_error(EBADF)) })
}

/// Reads up to `max` bytes, or without that to the end.
fn read(ctx: Ctx<'_>, descriptor: u32, max: Option<u32>) -> Result<TypedArray<'_, u8>> {
    let mut bytes = vec![0; max.unwrap_or(0) as usize];
    let mut read = |source: &mut dyn Read| match max {
        Some(_) => source.read(&mut bytes),
        None => source.read_to_end(&mut bytes),
    };
    let length = if descriptor == 0 {
        output::flush();
        read(&mut io::stdin())
    } else {
        with_file(descriptor, |file| read(file))
    };
    bytes.truncate(thrown(&ctx, length)?);
    TypedArray::new(ctx, bytes)
}

fn write<'js>(ctx: Ctx<'js>, descriptor: u32, data: Value<'js>) -> Result<usize> {
    let write = |bytes: &[u8]| {
        match descriptor {
            1 => output::write(bytes)?,
            2 => {
                output::flush();
                io::stderr().write_all(bytes)?;
            }
            _ => with_file(descriptor, |file| file.write_all(bytes))?,
        }
        Ok(bytes.len())
    };
    let written = match data.as_string() {
        Some(text) => write(text.clone().to_cstring()?.as_bytes()),
        None => with_bytes(&TypedArray::from_value(data)?, write),
    };
    thrown(&ctx, written)
}

fn stat(ctx: Ctx<'_>, path: String, follows_link: bool) -> Result<Object<'_>> {
    let found = thrown(&ctx, if follows_link { fs::metadata(&path) } else { fs::symlink_metadata(&path) })?;
    let milliseconds = |time: io::Result<SystemTime>| {
        time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_secs_f64()
            * 1000.0
    };
    let mode = match found.file_type() {
        kind if kind.is_symlink() => 0o120_777,
        kind if kind.is_dir() => 0o040_000 | metadata::mode(&path).unwrap_or(0o555),
        kind if kind.is_file() => 0o100_000 | thrown(&ctx, metadata::mode(&path))?,
        _ => 0o020_666,
    };
    let stats = Object::new(ctx)?;
    stats.set("mode", mode)?;
    stats.set("size", found.len() as f64)?;
    stats.set("atimeMs", milliseconds(found.accessed()))?;
    stats.set("mtimeMs", milliseconds(found.modified()))?;
    Ok(stats)
}

fn names(path: &str) -> io::Result<Vec<String>> {
    let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

fn text_of(path: io::Result<std::path::PathBuf>) -> io::Result<String> {
    Ok(path?.to_string_lossy().into_owned())
}

pub fn add_to(native: &Object) -> Result<()> {
    native.set("open", Func::from(open))?;
    native.set("close", Func::from(close))?;
    native.set("read", Func::from(read))?;
    native.set("write", Func::from(write))?;
    native.set("stat", Func::from(stat))?;
    native.set("names", Func::from(|ctx: Ctx, path: String| thrown(&ctx, names(&path))))?;
    native.set(
        "hiddenNames",
        Func::from(|ctx: Ctx, path: String| thrown(&ctx, metadata::hidden_names(path))),
    )?;
    native.set("mkdir", Func::from(|ctx: Ctx, path: String| thrown(&ctx, fs::create_dir(path))))?;
    native.set("rmdir", Func::from(|ctx: Ctx, path: String| thrown(&ctx, fs::remove_dir(path))))?;
    native.set("unlink", Func::from(|ctx: Ctx, path: String| thrown(&ctx, fs::remove_file(path))))?;
    native
        .set("rename", Func::from(|ctx: Ctx, from: String, to: String| thrown(&ctx, fs::rename(from, to))))?;
    native.set(
        "chmod",
        Func::from(|ctx: Ctx, path: String, mode: u32| thrown(&ctx, metadata::set_mode(path, mode))),
    )?;
    native
        .set("readlink", Func::from(|ctx: Ctx, path: String| thrown(&ctx, text_of(fs::read_link(path)))))?;
    native.set(
        "realpath",
        Func::from(|ctx: Ctx, path: String| thrown(&ctx, text_of(fs::canonicalize(path)))),
    )?;
    native.set("cwd", Func::from(|ctx: Ctx| thrown(&ctx, text_of(std::env::current_dir()))))?;
    native.set("chdir", Func::from(|ctx: Ctx, path: String| thrown(&ctx, std::env::set_current_dir(path))))
}
