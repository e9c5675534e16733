//! What a guest's descriptor stands for, and the listing of an open folder.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::OwnedSemaphorePermit;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, DescriptorType, ErrorCode};

use super::client::{Client, Thread};
use super::device::OpenDevice;
use super::disk::Kind;
use super::handle::Handle;
use super::location::{Identity, Location, Metadata, descriptor_type};
use super::view::Outcome;

#[derive(Clone)]
pub(super) enum Opened {
    Mounted(Handle),
    /// A program's one preopen, which is `/`.
    Preopen,
    Virtual(String),
    Device(OpenDevice),
}

impl Opened {
    pub fn thread(&self) -> Thread {
        match self {
            Self::Mounted(handle) => handle.scope.thread(),
            // Only programs have these.
            Self::Preopen | Self::Virtual(_) | Self::Device(_) => Thread::Current,
        }
    }

    pub fn descriptor_type(&self) -> DescriptorType {
        match self {
            Self::Mounted(handle) => descriptor_type(handle.found.kind),
            Self::Preopen | Self::Virtual(_) => DescriptorType::Directory,
            Self::Device(_) => DescriptorType::CharacterDevice,
        }
    }

    pub fn flags(&self) -> DescriptorFlags {
        let mutable = DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY;
        match self {
            Self::Mounted(handle) if handle.found.kind != Kind::Folder => {
                handle.flags & !DescriptorFlags::MUTATE_DIRECTORY
            }
            Self::Mounted(handle) if !handle.scope.is_writable() => DescriptorFlags::READ,
            // The flag also says whether what is opened through a folder may be written.
            Self::Mounted(_) | Self::Preopen | Self::Virtual(_) => mutable,
            Self::Device(open) => open.flags,
        }
    }

    pub fn identity(&self) -> Identity {
        match self {
            Self::Mounted(handle) => Identity::of(&handle.scope.mount.name, &handle.found.id),
            Self::Preopen => Identity::fixed(""),
            Self::Virtual(path) => Identity::fixed(path),
            Self::Device(open) => Identity::fixed(open.device.path()),
        }
    }

    pub fn metadata(&self) -> Outcome<Metadata> {
        match self {
            Self::Mounted(handle) => handle.enter(|editor, id| Metadata::of(editor.view(), id)),
            Self::Preopen => Location::Virtual(String::new()).metadata(false),
            Self::Virtual(path) => Location::Virtual(path.clone()).metadata(false),
            Self::Device(open) => Location::Device(open.device).metadata(false),
        }
    }

    /// Fails unless it is a regular file that was opened for `access`.
    pub fn file(self, access: DescriptorFlags) -> Outcome<Handle> {
        match self {
            Self::Mounted(handle) => handle.file(access),
            Self::Preopen | Self::Virtual(_) => Err(ErrorCode::IsDirectory),
            Self::Device(_) => Err(ErrorCode::Invalid),
        }
    }
}

pub(super) struct ListedEntry {
    pub name: String,
    pub descriptor_type: DescriptorType,
    pub identity: Identity,
}

/// A folder's entries at one moment.
pub(super) struct Snapshot {
    pub folder: Identity,
    entries: Vec<ListedEntry>,
    is_finished: AtomicBool,
    _permit: OwnedSemaphorePermit,
}

impl Snapshot {
    pub fn new(folder: Identity, entries: Vec<ListedEntry>, client: &Client) -> Outcome<Arc<Self>> {
        let permit =
            client.permit(entries.iter().map(|entry| size_of_val(entry) + entry.name.len()).sum())?;
        Ok(Arc::new(Self { folder, entries, is_finished: AtomicBool::new(false), _permit: permit }))
    }

    pub fn entry(&self, index: usize) -> Option<&ListedEntry> {
        self.is_finished.fetch_or(index >= self.entries.len(), Ordering::Relaxed);
        self.entries.get(index)
    }

    /// Whether it has been read to its end.
    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Relaxed)
    }
}
