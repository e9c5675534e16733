//! The module's file descriptors.

use std::collections::BTreeMap;

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{self, DescriptorType};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use super::errno::{Errno, Error};
use crate::log::Log;
use crate::programs::Launch;

pub(super) const APPEND: u32 = 1;
pub(super) const RIGHT_TO_READ: u64 = 1 << 1;
pub(super) const RIGHT_TO_WRITE: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 30) - 1;
/// `fd_seek` and `fd_tell`.
const SEEK_RIGHTS: u64 = 1 << 2 | 1 << 5;
/// `fd_write`, `fd_allocate` and `fd_filestat_set_size`.
const WRITE_RIGHTS: u64 = RIGHT_TO_WRITE | 1 << 8 | 1 << 22;
/// `fd_readdir` and those of the `path_` functions.
const FOLDER_RIGHTS: u64 = 0xfff << 9 | 0b111 << 24;
/// `path_filestat_set_size`. A module that finds it expects that it can give it up.
const RIGHT_TO_TRUNCATE: u64 = 1 << 19;

/// One of the three standard streams, or something that was opened.
#[derive(Default)]
pub(super) struct Descriptor {
    /// Its place in the resource table.
    pub opened: Option<(u32, DescriptorType)>,
    pub is_preopen: bool,
    pub can_read: bool,
    pub can_write: bool,
    /// Its `fdflags`. Only `APPEND` has an effect, since a file is always ready and never needs a sync.
    pub flags: u32,
    pub position: u64,
    /// For a file, a stream at `position`. It is kept because it has read ahead.
    pub reader: Option<DynInputStream>,
    /// Only standard output and error have one.
    pub writer: Option<DynOutputStream>,
    /// The listing under way, and the `dirent` that it gave last, with that one's number.
    pub listing: Option<(u32, u64, Vec<u8>)>,
}

impl Descriptor {
    pub fn borrow(&self) -> Result<Resource<types::Descriptor>, Error> {
        Ok(Resource::new_borrow(self.opened.ok_or(Errno::BADF)?.0))
    }

    /// As `borrow`, for a call that starts a path from it.
    pub fn folder(&self) -> Result<Resource<types::Descriptor>, Error> {
        Ok(Resource::new_borrow(self.opened.ok_or(Errno::NOTDIR)?.0))
    }

    /// As `borrow`, for a call that needs an offset.
    pub fn seekable(&self) -> Result<Resource<types::Descriptor>, Error> {
        Ok(Resource::new_borrow(self.opened.ok_or(Errno::SPIPE)?.0))
    }

    pub fn is(&self, kind: DescriptorType) -> bool {
        self.opened.is_some_and(|(_, own)| own == kind)
    }

    /// Its own rights, and those of what is opened through it. C libraries read the access mode from them.
    pub fn rights(&self) -> [u64; 2] {
        if self.is(DescriptorType::Directory) {
            return [
                ALL_RIGHTS & !(SEEK_RIGHTS | RIGHT_TO_READ | WRITE_RIGHTS | RIGHT_TO_TRUNCATE),
                ALL_RIGHTS,
            ];
        }
        let lacking = |has: bool, rights| if has { 0 } else { rights };
        let lacking = lacking(self.can_read, RIGHT_TO_READ)
            | lacking(self.can_write, WRITE_RIGHTS)
            | lacking(self.is(DescriptorType::RegularFile), SEEK_RIGHTS);
        [ALL_RIGHTS & !(FOLDER_RIGHTS | lacking), 0]
    }

    pub fn file_type(&self) -> u64 {
        self.opened.map_or(0, |(_, kind)| file_type(kind))
    }
}

/// A device is of unknown type, or a program would take it for a terminal.
pub(super) fn file_type(kind: DescriptorType) -> u64 {
    match kind {
        DescriptorType::Directory => 3,
        DescriptorType::RegularFile => 4,
        DescriptorType::SymbolicLink => 7,
        _ => 0,
    }
}

#[derive(Default)]
pub(in crate::instance) struct Descriptors(BTreeMap<u32, Descriptor>);

impl Descriptors {
    pub(super) fn new(launch: &Launch, log: &Log, root: Resource<types::Descriptor>) -> Self {
        let output = |writer| Descriptor { can_write: true, writer: Some(writer), ..Descriptor::default() };
        let first = [
            Descriptor { can_read: true, reader: Some(Box::new(launch.stdin())), ..Descriptor::default() },
            output(Box::new(launch.stdout())),
            output(Box::new(launch.stderr(log))),
            Descriptor {
                opened: Some((root.rep(), DescriptorType::Directory)),
                is_preopen: true,
                ..Descriptor::default()
            },
        ];
        Self((0..).zip(first).collect())
    }

    pub(super) fn get(&mut self, fd: u32) -> Result<&mut Descriptor, Error> {
        Ok(self.0.get_mut(&fd).ok_or(Errno::BADF)?)
    }

    /// Takes the lowest free number, as POSIX does.
    pub(super) fn add(&mut self, descriptor: Descriptor) -> u32 {
        let fd = (0..).zip(self.0.keys()).take_while(|(free, taken)| free == *taken).count() as u32;
        self.put(fd, descriptor);
        fd
    }

    pub(super) fn put(&mut self, fd: u32, descriptor: Descriptor) {
        self.0.insert(fd, descriptor);
    }

    pub(super) fn remove(&mut self, fd: u32) -> Result<Descriptor, Error> {
        Ok(self.0.remove(&fd).ok_or(Errno::BADF)?)
    }
}
