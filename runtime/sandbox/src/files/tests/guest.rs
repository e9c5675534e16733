//! Stands where a component's C library would, and makes the WASI calls.

use bytes::Bytes;
use tokio::runtime::Runtime;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::Host as _;
pub use wasmtime_wasi::p2::bindings::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorStat, HostDescriptor, HostDirectoryEntryStream, OpenFlags,
    PathFlags,
};
use wasmtime_wasi::p2::{FsResult, StreamError};

use super::*;
use crate::denial::Denials;
use crate::error::Failure;
use crate::files::view::Outcome;
use crate::files::{Files, FilesView, Layout};

pub const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;
pub const READ: DescriptorFlags = DescriptorFlags::READ;
pub const WRITE: DescriptorFlags = DescriptorFlags::WRITE;

pub fn fd(number: u32) -> Resource<Descriptor> {
    Resource::new_borrow(number)
}

pub struct Guest {
    pub overlay: Overlay,
    pub files: Files,
    pub preopens: Vec<(u32, String)>,
    /// The folder that paths start from.
    pub cwd: u32,
    denials: Denials,
    pub used: crate::Used,
    pub wasi: WasiCtx,
    table: ResourceTable,
    runtime: Runtime,
}

impl Guest {
    pub fn new(overlay: Overlay, mounts: Vec<(Mount, MountAccess)>) -> Self {
        Self::with_layout(overlay, mounts, Layout::Tool { has_tmp: false })
    }

    pub fn program(overlay: Overlay, mounts: Vec<(Mount, MountAccess)>, directory: &str) -> Self {
        Self::with_layout(overlay, mounts, Layout::Program { directory: directory.to_owned() })
    }

    pub fn with_layout(overlay: Overlay, mounts: Vec<(Mount, MountAccess)>, layout: Layout) -> Self {
        let (denials, mut table, mut wasi) =
            (Denials::default(), ResourceTable::new(), WasiCtx::builder().build());
        let used = crate::Used::default();
        let mut files = Files::new(&overlay, mounts, layout, denials.clone(), &used);
        let preopens = FilesView { files: &mut files, cli: wasi.cli(), table: &mut table }.get_directories();
        let preopens: Vec<_> = preopens.unwrap().into_iter().map(|(fd, name)| (fd.rep(), name)).collect();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
        Self {
            overlay,
            files,
            cwd: preopens.last().unwrap().0,
            preopens,
            denials,
            used,
            wasi,
            table,
            runtime,
        }
    }

    /// Makes one call; `work` gets the host and the working folder.
    pub fn call<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut FilesView, Resource<Descriptor>) -> FsResult<T>,
    ) -> Outcome<T> {
        let mut view = FilesView { files: &mut self.files, cli: self.wasi.cli(), table: &mut self.table };
        let result = self.runtime.block_on(work(&mut view, fd(self.cwd)));
        result.map_err(|error| view.convert_error_code(error).expect("an error code, not a trap"))
    }

    /// The changes, after the trip through JSON that a waiting approval makes.
    pub fn changes(&self) -> ChangeSet {
        serde_json::from_str(&serde_json::to_string(&self.overlay.changes().unwrap()).unwrap()).unwrap()
    }

    /// Takes the denials recorded so far, one a line.
    pub fn denials(&self) -> String {
        self.denials.take().iter().map(|denial| format!("{denial}\n")).collect()
    }

    pub fn open(&mut self, path: &str, how: OpenFlags, flags: DescriptorFlags) -> Outcome<u32> {
        self.call(async |host, cwd| Ok(host.open_at(cwd, FOLLOW, path.into(), how, flags).await?.rep()))
    }

    pub fn close(&mut self, file: u32) {
        let mut view = FilesView { files: &mut self.files, cli: self.wasi.cli(), table: &mut self.table };
        HostDescriptor::drop(&mut view, Resource::new_own(file)).unwrap();
    }

    fn with<T>(
        &mut self,
        path: &str,
        (how, flags): (OpenFlags, DescriptorFlags),
        work: impl FnOnce(&mut Self, u32) -> Outcome<T>,
    ) -> Outcome<T> {
        let file = self.open(path, how, flags)?;
        let result = work(self, file);
        self.close(file);
        result
    }

    pub fn read(&mut self, path: &str) -> Outcome<String> {
        self.with(path, (OpenFlags::empty(), READ), Self::read_open)
    }

    pub fn read_open(&mut self, file: u32) -> Outcome<String> {
        let mut bytes = Vec::new();
        self.stream(file, |chunk| bytes.extend_from_slice(chunk))?;
        Ok(String::from_utf8(bytes).unwrap())
    }

    pub fn stream(&mut self, file: u32, mut sink: impl FnMut(&[u8])) -> Outcome<()> {
        self.call(async |host, _| {
            let mut stream =
                host.read_via_stream(fd(file), 0).map(|stream| host.table.delete(stream).unwrap())?;
            loop {
                match stream.blocking_read(usize::MAX).await {
                    Ok(chunk) => sink(&chunk),
                    Err(StreamError::Closed) => return Ok(()),
                    Err(error) => return Err(code_of(host, error).into()),
                }
            }
        })
    }

    /// Writes through a stream at `offset`, or at the end.
    pub fn write_open(&mut self, file: u32, offset: Option<u64>, text: impl AsRef<[u8]>) -> Outcome<()> {
        self.call(async |host, _| {
            let stream = match offset {
                Some(offset) => host.write_via_stream(fd(file), offset)?,
                None => host.append_via_stream(fd(file))?,
            };
            let mut stream = host.table.delete(stream)?;
            let written = stream.blocking_write_and_flush(Bytes::copy_from_slice(text.as_ref())).await;
            written.map_err(|error| code_of(host, error).into())
        })
    }

    pub fn write(&mut self, path: &str, text: &str) -> Outcome<()> {
        self.write_bytes(path, text.as_bytes())
    }

    pub fn write_bytes(&mut self, path: &str, bytes: &[u8]) -> Outcome<()> {
        let how = OpenFlags::CREATE | OpenFlags::TRUNCATE;
        self.with(path, (how, WRITE), |guest, file| guest.write_open(file, Some(0), bytes))
    }

    pub fn append(&mut self, path: &str, text: &str) -> Outcome<()> {
        self.with(path, (OpenFlags::CREATE, WRITE), |guest, file| guest.write_open(file, None, text))
    }

    pub fn write_at(&mut self, path: &str, offset: u64, text: &str) -> Outcome<()> {
        self.with(path, (OpenFlags::empty(), WRITE), |guest, file| {
            guest.call(async |host, _| host.write(fd(file), text.into(), offset).await).map(drop)
        })
    }

    pub fn set_size(&mut self, path: &str, size: u64) -> Outcome<()> {
        self.with(path, (OpenFlags::empty(), WRITE), |guest, file| {
            guest.call(async |host, _| host.set_size(fd(file), size).await)
        })
    }

    pub fn list(&mut self, path: &str) -> Outcome<Vec<String>> {
        self.with(path, (OpenFlags::DIRECTORY, READ), |guest, folder| {
            guest.call(async |host, _| {
                let (stream, mut names) = (host.read_directory(fd(folder)).await?, Vec::new());
                while let Some(entry) = host.read_directory_entry(Resource::new_borrow(stream.rep())).await? {
                    names.push(entry.name);
                }
                HostDirectoryEntryStream::drop(host, stream).unwrap();
                Ok(names)
            })
        })
    }

    pub fn stat(&mut self, path: &str) -> Outcome<DescriptorStat> {
        self.call(async |host, cwd| host.stat_at(cwd, FOLLOW, path.into()).await)
    }

    pub fn read_link(&mut self, path: &str) -> Outcome<String> {
        self.call(async |host, cwd| host.readlink_at(cwd, path.into()).await)
    }

    pub fn symlink(&mut self, target: &str, path: &str) -> Outcome<()> {
        self.call(async |host, cwd| host.symlink_at(cwd, target.into(), path.into()).await)
    }

    pub fn link(&mut self, old: &str, new: &str) -> Outcome<()> {
        let lookup = PathFlags::empty();
        self.call(async |host, cwd| host.link_at(fd(cwd.rep()), lookup, old.into(), cwd, new.into()).await)
    }

    pub fn mode(&self, path: &str) -> Result<u32, Failure> {
        self.runtime.block_on(self.files.mode(path.into()))
    }

    pub fn set_mode(&self, path: &str, mode: u32) -> Result<(), Failure> {
        self.runtime.block_on(self.files.set_mode(path.into(), mode))
    }

    pub fn hidden_names(&self, path: &str) -> Result<Vec<String>, Failure> {
        self.runtime.block_on(self.files.hidden_names(path.into()))
    }

    pub fn mkdir(&mut self, path: &str) -> Outcome<()> {
        self.call(async |host, cwd| host.create_directory_at(cwd, path.into()).await)
    }

    pub fn rmdir(&mut self, path: &str) -> Outcome<()> {
        self.call(async |host, cwd| host.remove_directory_at(cwd, path.into()).await)
    }

    pub fn unlink(&mut self, path: &str) -> Outcome<()> {
        self.call(async |host, cwd| host.unlink_file_at(cwd, path.into()).await)
    }

    pub fn rename(&mut self, old: &str, new: &str) -> Outcome<()> {
        self.call(async |host, cwd| host.rename_at(fd(cwd.rep()), old.into(), cwd, new.into()).await)
    }
}

fn code_of(host: &mut FilesView, error: StreamError) -> ErrorCode {
    let StreamError::LastOperationFailed(error) = error else { panic!("{error}") };
    let error = host.table.push(error).unwrap();
    host.filesystem_error_code(error).unwrap().expect("a file system error")
}
