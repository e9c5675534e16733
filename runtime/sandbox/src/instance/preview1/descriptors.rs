//! The module's file descriptors.

use std::collections::BTreeMap;

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{self, DescriptorType};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use super::errno::{Errno, Error};
use crate::log::Log;
use crate::programs::Launch;

/// One of the three standard streams, or something that was opened.
#[derive(Default)]
pub(super) struct Descriptor {
    /// Its place in the resource table.
    pub opened: Option<(u32, DescriptorType)>,
    pub is_preopen: bool,
    pub can_read: bool,
    pub can_write: bool,
    pub appends: bool,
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
