//! Where a guest's path leads in its namespace, and what can be asked about that.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, OpenFlags,
};

use super::descriptor::Opened;
use super::device::{Device, OpenDevice};
use super::disk::Kind;
use super::edit::Editor;
use super::handle::Handle;
use super::overlay::{Id, Node};
use super::scope::Scope;
use super::view::{Outcome, View};

const DEVICE_MODE: u32 = 0o666;

/// The paths in it are absolute, without their first slash.
pub(super) enum Location {
    Mounted(MountPath),
    /// A folder that only holds mounts or devices: `/`, `/dev` or `/home`.
    Virtual(String),
    Device(Device),
    /// Outside all mounts.
    Missing(String),
}

/// A path from a folder of a mount, which may or may not exist.
pub(super) struct MountPath {
    pub scope: Arc<Scope>,
    pub base: Id,
    pub path: String,
}

impl MountPath {
    pub fn edit<T>(&self, work: impl FnOnce(&mut Editor, &Id, &str) -> Outcome<T>) -> Outcome<T> {
        self.scope.enter(|editor| work(editor, &self.base, &self.path))
    }

    /// Does `work` on the file or folder that is there.
    pub fn view<T>(&self, follow: bool, work: impl FnOnce(View, &Id) -> Outcome<T>) -> Outcome<T> {
        self.edit(|editor, base, path| work(editor.view(), &editor.view().find(base, path, follow)?.id))
    }
}

/// What a guest uses as an inode number. It stays the same across writes and renames.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Identity(pub u64);

impl Identity {
    pub fn of(mount: &str, id: &Id) -> Self {
        match id {
            Id::Disk { path, .. } => Self::on_disk(mount, path),
            Id::New(number) => Self::hash((mount, None::<&str>, number)),
        }
    }

    pub fn on_disk(mount: &str, path: &str) -> Self {
        Self::hash((mount, Some(path)))
    }

    /// That of a mount's root, a virtual folder or a device.
    pub fn fixed(path: &str) -> Self {
        Self::on_disk(path, "")
    }

    fn hash(value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}

pub(super) struct Metadata {
    pub stat: DescriptorStat,
    pub mode: u32,
    pub identity: Identity,
}

impl Metadata {
    pub fn of(view: View, id: &Id) -> Outcome<Self> {
        let node = view.stat(id)?;
        let identity = Identity::of(&view.scope.mount.name, id);
        let mut stat = stat(&node);
        // Programs make room for a link's target by its size, and an absolute target is shown as a guest's path.
        if node.kind == Kind::Link
            && let Ok(target) = view.shown_target(id)
        {
            stat.size = target.len() as u64;
        }
        Ok(Self { stat, mode: node.mode(), identity })
    }
}

impl Location {
    pub fn metadata(&self, follow: bool) -> Outcome<Metadata> {
        let fixed = |path: &str| {
            let node = Node::new(Kind::Folder, path, Duration::ZERO);
            Metadata { stat: stat(&node), mode: node.mode(), identity: Identity::fixed(path) }
        };
        match self {
            Self::Mounted(at) => at.view(follow, Metadata::of),
            Self::Virtual(path) => Ok(fixed(path)),
            Self::Device(device) => {
                let mut metadata = fixed(device.path());
                (metadata.stat.type_, metadata.mode) = (DescriptorType::CharacterDevice, DEVICE_MODE);
                Ok(metadata)
            }
            Self::Missing(_) => Err(ErrorCode::NoEntry),
        }
    }

    pub fn open(self, follow: bool, how: OpenFlags, flags: DescriptorFlags) -> Outcome<Opened> {
        let write = flags.contains(DescriptorFlags::WRITE);
        match self {
            Self::Mounted(at) => {
                let permit = at.scope.client.permit(0)?;
                at.edit(|editor, base, path| {
                    let found = editor.open(base, path, follow, how, write)?;
                    if found.kind == Kind::File
                        && flags.contains(DescriptorFlags::READ)
                        && !how.contains(OpenFlags::TRUNCATE)
                    {
                        at.scope.note_read();
                    }
                    let open_file = editor.keep_open(&found.id);
                    Ok(Opened::Mounted(Handle::new(&at.scope, found, flags, open_file, permit)))
                })
            }
            Self::Missing(_) => Err(ErrorCode::NoEntry),
            _ if how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) => Err(ErrorCode::Exist),
            Self::Virtual(_) if write || how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) => {
                Err(ErrorCode::IsDirectory)
            }
            Self::Virtual(path) => Ok(Opened::Virtual(path)),
            Self::Device(_) if how.contains(OpenFlags::DIRECTORY) => Err(ErrorCode::NotDirectory),
            Self::Device(device) => Ok(Opened::Device(OpenDevice::new(device, flags))),
        }
    }

    pub fn read_link(&self) -> Outcome<String> {
        match self {
            Self::Mounted(at) => at
                .edit(|editor, base, path| editor.view().read_link(base, path))
                .inspect(|_| at.scope.note_read()),
            Self::Virtual(_) | Self::Device(_) => Err(ErrorCode::Invalid),
            Self::Missing(_) => Err(ErrorCode::NoEntry),
        }
    }

    pub fn hidden_names(&self) -> Outcome<Vec<String>> {
        match self {
            Self::Mounted(at) => at.view(true, |view, id| match view.stat(id)?.kind {
                Kind::Folder => Ok(view.list(&view.path_of(id)?).inspect(|_| at.scope.note_read())?.hidden),
                _ => Err(ErrorCode::NotDirectory),
            }),
            Self::Virtual(_) => Ok(Vec::new()),
            Self::Device(_) => Err(ErrorCode::NotDirectory),
            Self::Missing(_) => Err(ErrorCode::NoEntry),
        }
    }

    /// Whether something is there, even if it is refused. A mount that is not granted counts as absent.
    pub fn exists(&self) -> bool {
        match self {
            Self::Mounted(at) if at.scope.is_hidden() => false,
            _ => !matches!(self.metadata(false), Err(ErrorCode::NoEntry | ErrorCode::NotDirectory)),
        }
    }
}

pub(super) fn descriptor_type(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Folder => DescriptorType::Directory,
        Kind::Link => DescriptorType::SymbolicLink,
        Kind::Special => DescriptorType::Unknown,
    }
}

fn stat(node: &Node) -> DescriptorStat {
    let datetime =
        |time: Duration| Some(Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() });
    DescriptorStat {
        type_: descriptor_type(node.kind),
        link_count: u64::from(node.path.is_some()) + node.other_names,
        size: node.size(),
        data_access_timestamp: datetime(node.accessed.unwrap_or(node.modified)),
        data_modification_timestamp: datetime(node.modified),
        status_change_timestamp: datetime(node.modified),
    }
}
