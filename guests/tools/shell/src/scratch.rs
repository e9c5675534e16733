//! Everything outside the mounts. It is in memory, so it takes writes only where nobody expects them to last.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bashkit::time::SystemTime;
use bashkit::{
    DirEntry, FileSystem, FileSystemExt, FsLimits, FsUsage, InMemoryFs, Metadata, Result, async_trait,
};

const HOME: &str = "/home/alice";
const WRITABLE: [&str; 3] = ["/tmp", HOME, "/dev"];

pub struct Scratch {
    files: InMemoryFs,
    refusal: String,
}

impl Scratch {
    pub fn new(limits: FsLimits, mounts: &[String]) -> Self {
        let files = InMemoryFs::with_limits(limits);
        files.add_dir(HOME, 0o755);
        let mounts = if mounts.is_empty() { "none".to_owned() } else { mounts.join(", ") };
        let refusal =
            format!("Read-only file system. The mounted folders are: {mounts}. /tmp and ~ last for one call");
        Self { files, refusal }
    }

    fn check(&self, path: &Path) -> Result<()> {
        if WRITABLE.iter().any(|folder| path.starts_with(folder)) {
            return Ok(());
        }
        Err(io::Error::new(ErrorKind::ReadOnlyFilesystem, self.refusal.clone()).into())
    }
}

#[async_trait]
impl FileSystem for Scratch {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        self.files.read_file(path).await
    }

    async fn stat(&self, path: &Path) -> Result<Metadata> {
        self.files.stat(path).await
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        self.files.read_dir(path).await
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        self.files.exists(path).await
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        self.files.read_link(path).await
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.check(path)?;
        self.files.write_file(path, content).await
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.check(path)?;
        self.files.append_file(path, content).await
    }

    async fn mkdir(&self, path: &Path, recursive: bool) -> Result<()> {
        if !self.files.exists(path).await? {
            self.check(path)?;
        }
        self.files.mkdir(path, recursive).await
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        self.check(path)?;
        self.files.remove(path, recursive).await
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.check(from)?;
        self.check(to)?;
        self.files.rename(from, to).await
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        self.check(to)?;
        self.files.copy(from, to).await
    }

    async fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        self.check(link)?;
        self.files.symlink(target, link).await
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        self.check(path)?;
        self.files.chmod(path, mode).await
    }

    async fn set_modified_time(&self, path: &Path, time: SystemTime) -> Result<()> {
        self.check(path)?;
        self.files.set_modified_time(path, time).await
    }
}

#[async_trait]
impl FileSystemExt for Scratch {
    fn usage(&self) -> FsUsage {
        self.files.usage()
    }

    fn limits(&self) -> FsLimits {
        self.files.limits()
    }

    async fn mkfifo(&self, path: &Path, mode: u32) -> Result<()> {
        self.check(path)?;
        self.files.mkfifo(path, mode).await
    }
}
