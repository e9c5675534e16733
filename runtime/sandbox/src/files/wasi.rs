//! Binds the overlay to `wasi:filesystem`.
//!
//! Wasmtime's bindings name its own resource types. The table holds ours under the same numbers.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{WasiCliCtx, WasiCliCtxView};
use wasmtime_wasi::p2::bindings::cli::environment;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::Files;
use super::client::Client;
use super::descriptor::{Opened, Snapshot};
use super::edit::Editor;
use super::guest::LastSeen;
use super::links::{make_hard_link, make_symlink};
use super::location::{Identity, Location};
use super::namespace::{Intent, Namespace};
use super::overlay::Id;
use super::streams::{Reader, Writer};
use super::view::{CHUNK, Outcome};

type Fd = Resource<Descriptor>;

/// The year 2242; not every file system can store a later time.
const LATEST_SECOND: u64 = 1 << 33;

pub(crate) struct FilesView<'a> {
    pub files: &'a mut Files,
    pub cli: &'a mut WasiCliCtx,
    pub table: &'a mut ResourceTable,
}

struct HasFiles;

impl HasData for HasFiles {
    type Data<'a> = FilesView<'a>;
}

/// Replaces Wasmtime's file system and working folder, so the linker must allow shadowing.
pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> FilesView<'_>,
) -> wasmtime::Result<()> {
    types::add_to_linker::<T, HasFiles>(linker, view)?;
    environment::add_to_linker::<T, HasFiles>(linker, view)?;
    preopens::add_to_linker::<T, HasFiles>(linker, view)
}

/// What the table holds for a descriptor.
struct Open {
    target: Opened,
    /// The last listing that a program made through it.
    listing: Option<Arc<Snapshot>>,
}

/// What the table holds for a `directory-entry-stream`.
struct Entries {
    snapshot: Arc<Snapshot>,
    next: usize,
}

impl FilesView<'_> {
    fn open(&mut self, fd: &Fd) -> FsResult<&mut Open> {
        Ok(self.table.get_mut(&Resource::<Open>::new_borrow(fd.rep()))?)
    }

    /// Makes the next listing of a folder a new one, even if the last was not read to its end.
    pub fn rewind(&mut self, fd: &Fd) -> FsResult<()> {
        self.open(fd)?.listing = None;
        Ok(())
    }

    fn target(&mut self, fd: &Fd) -> FsResult<Opened> {
        Ok(self.open(fd)?.target.clone())
    }

    fn push(&mut self, target: Opened) -> FsResult<Fd> {
        Ok(Resource::new_own(self.table.push(Open { target, listing: None })?.rep()))
    }

    fn cli(&mut self) -> WasiCliCtxView<'_> {
        WasiCliCtxView { ctx: self.cli, table: self.table }
    }

    /// Does `work` on where `path` leads from the folder `fd`.
    async fn at<T: Send + 'static>(
        &mut self,
        (fd, path, intent): (Fd, String, Intent),
        work: impl FnOnce(&Namespace, Location) -> Outcome<T> + Send + 'static,
    ) -> FsResult<T> {
        self.files.last_seen = None;
        let (base, namespace) = (self.target(&fd)?, self.files.namespace.clone());
        Ok(base.thread().run(move || work(&namespace, namespace.locate(&base, &path, intent)?)).await?)
    }

    /// As `at`, for a change, which only a mount can take.
    async fn change(
        &mut self,
        (fd, path, intent): (Fd, String, Intent),
        work: impl FnOnce(&mut Editor, &Id, &str) -> Outcome<()> + Send + 'static,
    ) -> FsResult<()> {
        self.at((fd, path, intent), move |namespace, at| namespace.changeable(at, intent)?.edit(work)).await
    }

    fn writer(&mut self, fd: &Fd, position: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let writer: DynOutputStream = match self.target(fd)? {
            Opened::Device(device) => device.writer(self.cli())?,
            target => Box::new(Writer::new(target.file(DescriptorFlags::WRITE)?, position)?),
        };
        Ok(self.table.push(writer)?)
    }
}

impl environment::Host for FilesView<'_> {
    fn get_environment(&mut self) -> wasmtime::Result<Vec<(String, String)>> {
        self.cli().get_environment()
    }

    fn get_arguments(&mut self) -> wasmtime::Result<Vec<String>> {
        self.cli().get_arguments()
    }

    fn initial_cwd(&mut self) -> wasmtime::Result<Option<String>> {
        Ok(self.files.namespace.tell_directory())
    }
}

impl preopens::Host for FilesView<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let preopens = self.files.namespace.preopens()?.into_iter();
        let push = |(target, name)| {
            Ok((Resource::new_own(self.table.push(Open { target, listing: None })?.rep()), name))
        };
        preopens.map(push).collect()
    }
}

impl types::Host for FilesView<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().copied())
    }
}

impl types::HostDescriptor for FilesView<'_> {
    async fn open_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        how: OpenFlags,
        mut flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        if !flags.contains(DescriptorFlags::WRITE) {
            flags |= DescriptorFlags::READ;
        }
        let intent = if how.contains(OpenFlags::CREATE) { Intent::Create } else { Intent::Use };
        let opened = self.at((fd, path, intent), move |_, at| at.open(follows(lookup), how, flags)).await?;
        self.push(opened)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.table.delete(Resource::<Open>::new_own(fd.rep()))?;
        Ok(())
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let reader: DynInputStream = match self.target(&fd)? {
            Opened::Device(device) => {
                device.reader(offset, self.files.namespace.client.clone(), self.cli())?
            }
            target => Box::new(Reader::new(target.file(DescriptorFlags::READ)?, offset)?),
        };
        Ok(self.table.push(reader)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, None)
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let read = move |editor: &mut Editor, id: &Id| editor.view().read(id, offset, length);
        let bytes = match self.target(&fd)? {
            Opened::Device(device) => device.read(length, &self.files.namespace.client)?,
            target => target.file(DescriptorFlags::READ)?.run(read).await?,
        };
        let at_end = (bytes.len() as u64) < length.min(CHUNK as u64);
        Ok((bytes, at_end))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let length = bytes.len() as u64;
        let write = move |editor: &mut Editor, id: &Id| editor.write(id, Some(offset), &bytes);
        match self.target(&fd)? {
            Opened::Device(device) => device.write()?,
            target => target.file(DescriptorFlags::WRITE)?.run(write).await?,
        }
        Ok(length)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let file = self.target(&fd)?.file(DescriptorFlags::WRITE)?;
        Ok(file.run(move |editor, id| editor.set_size(id, size)).await?)
    }

    async fn set_times(&mut self, fd: Fd, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        let handle = match self.target(&fd)? {
            Opened::Mounted(handle) => handle,
            Opened::Device(_) => return Ok(()),
            _ => return self.set_times_at(fd, PathFlags::empty(), ".".into(), accessed, modified).await,
        };
        let client = &self.files.namespace.client;
        let (found, accessed, modified) =
            (handle.found.clone(), time(client, accessed)?, time(client, modified)?);
        Ok(handle.run(move |editor, _| editor.set_times(&found, accessed, modified)).await?)
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let client = &self.files.namespace.client;
        let (accessed, modified) = (time(client, accessed)?, time(client, modified)?);
        let set = move |namespace: &Namespace, at| match at {
            Location::Device(_) => Ok(()),
            at => namespace.changeable(at, Intent::Use)?.edit(|editor, base, path| {
                editor.set_times(&editor.view().find(base, path, follows(lookup))?, accessed, modified)
            }),
        };
        self.at((fd, path, Intent::Use), set).await
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        let target = self.target(&fd)?;
        Ok(target.thread().run(move || target.metadata()).await?.stat)
    }

    async fn stat_at(&mut self, fd: Fd, lookup: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let (folder, followed) = (self.open(&fd)?.target.identity(), follows(lookup));
        let found = self.at((fd, path.clone(), Intent::Use), move |_, at| at.metadata(followed)).await?;
        self.files.last_seen = Some(LastSeen { folder, path, followed, identity: found.identity });
        Ok(found.stat)
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(hash(self.open(&fd)?.target.identity()))
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        let (folder, follow) = (self.open(&fd)?.target.identity(), follows(lookup));
        Ok(hash(match self.files.last_seen.take() {
            Some(seen) if seen.folder == folder && seen.path == path && seen.followed == follow => {
                seen.identity
            }
            _ => self.at((fd, path, Intent::Use), move |_, at| at.metadata(follow)).await?.identity,
        }))
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        Ok(self.target(&a)?.identity() == self.target(&b)?.identity())
    }

    // These two work on a hidden mount as well: a guest's runtime asks them of every preopen.
    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(self.open(&fd)?.target.descriptor_type())
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.open(&fd)?.target.flags())
    }

    /// The preview 1 adapter resumes a listing by starting another and skipping as many entries as it has read.
    /// So a program gets an unfinished listing again: in a new one, `find -delete` would skip files.
    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let (folder, namespace) = (self.target(&fd)?, self.files.namespace.clone());
        let unfinished = self.open(&fd)?.listing.take().filter(|listing| !listing.is_finished());
        let snapshot = match unfinished {
            Some(snapshot) => snapshot,
            None => folder.thread().run(move || namespace.list(&folder)).await?,
        };
        self.open(&fd)?.listing = self.files.namespace.client.is_program.then(|| snapshot.clone());
        Ok(Resource::new_own(self.table.push(Entries { snapshot, next: 0 })?.rep()))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.change((fd, path, Intent::Create), |editor, base, path| editor.make_folder(base, path)).await
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.change((fd, path, Intent::Use), |editor, base, path| editor.remove_folder(base, path)).await
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.change((fd, path, Intent::Use), |editor, base, path| editor.remove_file(base, path)).await
    }

    async fn rename_at(&mut self, fd: Fd, old: String, new_fd: Fd, new: String) -> FsResult<()> {
        let new_base = self.target(&new_fd)?;
        let rename = move |namespace: &Namespace, from| {
            let from = namespace.changeable(from, Intent::Use)?;
            let to = namespace.changeable(namespace.locate(&new_base, &new, Intent::Create)?, Intent::Use)?;
            if from.scope.mount.name != to.scope.mount.name {
                // `mv` and `shutil.move` answer this by copying and deleting.
                return Err(ErrorCode::CrossDevice);
            }
            from.edit(|editor, base, path| editor.rename((base, path), (&to.base, &to.path)))
        };
        self.at((fd, old, Intent::Use), rename).await
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        self.at((fd, path, Intent::Use), |_, at| at.read_link()).await
    }

    async fn link_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        old: String,
        new_fd: Fd,
        new: String,
    ) -> FsResult<()> {
        let old_base = self.target(&fd)?;
        let link = move |namespace: &Namespace, new| match namespace.locate(&old_base, &old, Intent::Use)? {
            Location::Mounted(old) => {
                make_hard_link(&old, follows(lookup), &namespace.changeable(new, Intent::Create)?)
            }
            Location::Missing(_) => Err(ErrorCode::NoEntry),
            Location::Virtual(_) | Location::Device(_) => Err(ErrorCode::NotPermitted),
        };
        self.at((new_fd, new, Intent::Create), link).await
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let link =
            move |editor: &mut Editor, base: &Id, path: &str| make_symlink(editor, base, path, &target);
        self.change((fd, path, Intent::Create), link).await
    }

    // Staged files are synced when they are applied.
    async fn sync(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn sync_data(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn advise(&mut self, fd: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        match self.open(&fd)?.target.descriptor_type() {
            DescriptorType::Directory => Err(ErrorCode::BadDescriptor.into()),
            _ => Ok(()),
        }
    }
}

impl types::HostDirectoryEntryStream for FilesView<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let entries = self.table.get_mut(&Resource::<Entries>::new_borrow(stream.rep()))?;
        let Some(entry) = entries.snapshot.entry(entries.next) else { return Ok(None) };
        entries.next += 1;
        let (folder, path) = (entries.snapshot.folder, entry.name.clone());
        self.files.last_seen = Some(LastSeen { folder, path, followed: false, identity: entry.identity });
        Ok(Some(DirectoryEntry { type_: entry.descriptor_type, name: entry.name.clone() }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete(Resource::<Entries>::new_own(stream.rep()))?;
        Ok(())
    }
}

fn follows(lookup: PathFlags) -> bool {
    lookup.contains(PathFlags::SYMLINK_FOLLOW)
}

fn time(client: &Client, timestamp: NewTimestamp) -> Outcome<Option<Duration>> {
    match timestamp {
        NewTimestamp::NoChange => Ok(None),
        NewTimestamp::Now => Ok(Some(client.now())),
        NewTimestamp::Timestamp(time) if time.nanoseconds >= 1_000_000_000 => Err(ErrorCode::Invalid),
        NewTimestamp::Timestamp(time) if time.seconds > LATEST_SECOND => Err(ErrorCode::Overflow),
        NewTimestamp::Timestamp(time) => Ok(Some(Duration::new(time.seconds, time.nanoseconds))),
    }
}

fn hash(identity: Identity) -> MetadataHashValue {
    MetadataHashValue { lower: identity.0, upper: 0 }
}
