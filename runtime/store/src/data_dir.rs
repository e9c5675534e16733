//! The `data/` folder: private, locked by its one writer, and stamped.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::{At, Result, StoreError};

const FORMAT: u32 = 1;
const STAMP: &str = "stamp.json";
/// The folder of the addons' recorded calls. They come and go as a cache does, so a backup leaves them out.
pub const RECORDINGS: &str = "recordings";

#[derive(Serialize, Deserialize)]
struct Stamp {
    format: u32,
    #[serde(default)]
    identity: String,
}

/// Proof that this process is the folder's only writer.
pub struct DataDir {
    path: PathBuf,
    _lock: File,
    /// What was found to be lost before the store was opened, for it to report.
    pub(crate) losses: Mutex<Vec<String>>,
}

impl DataDir {
    /// Fails with [`StoreError::Locked`] while another process holds it.
    pub fn lock(path: &Path) -> Result<Self> {
        create_private_dir(path)?;
        let lock_path = path.join("lock");
        let lock = File::options().create(true).append(true).open(&lock_path).at(&lock_path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock, losses: Mutex::default() }),
            Err(TryLockError::WouldBlock) => Err(StoreError::Locked(path.to_owned())),
            Err(TryLockError::Error(error)) => Err(error).at(&lock_path),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the folder has been in use. The stamp is written last, so a folder that has one has had all its other files.
    pub(crate) fn is_stamped(&self) -> bool {
        self.path.join(STAMP).exists()
    }

    pub(crate) fn stamp(&self, identity: &str) -> Result<()> {
        let stamp = Stamp { format: FORMAT, identity: identity.to_owned() };
        write_private(&self.path.join(STAMP), &serde_json::to_vec(&stamp)?)
    }

    pub(crate) fn check_stamp(&self, identity: &str) -> Result<()> {
        let path = self.path.join(STAMP);
        let Some(bytes) = if_present(fs::read(&path)).at(&path)? else { return Ok(()) };
        let stamp: Stamp = serde_json::from_slice(&bytes)
            .map_err(|error| StoreError::Damaged { path, cause: error.to_string() })?;
        let path = self.path.clone();
        if stamp.format > FORMAT {
            return Err(StoreError::NewerFormat { path, found: stamp.format, known: FORMAT });
        }
        if stamp.identity != identity {
            return Err(StoreError::OtherIdentity { path, found: stamp.identity, wanted: identity.into() });
        }
        Ok(())
    }
}

/// Creates a folder that only the user can open, or makes it so if a copy or a restore left it open.
pub fn create_private_dir(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)?;
    if fs::metadata(path).at(path)?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).at(path)?;
    }
    Ok(())
}

/// Replaces a file whole and durably. Only the user can read it.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    write_private_with(path, |mut file| file.write_all(bytes).at(path))
}

/// As [`write_private`], for content that `fill` writes piece by piece.
pub(crate) fn write_private_with(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let file = tempfile::NamedTempFile::new_in(folder).at(path)?;
    fill(file.as_file())?;
    file.as_file().sync_all().at(path)?;
    file.persist(path).map_err(|error| error.error).at(path)?;
    sync(folder)
}

/// The file that is locked while files are changed, and shared while a backup is made.
pub(crate) fn journal_lock(data: &Path) -> Result<File> {
    let journal = data.join("journal");
    fs::create_dir_all(&journal).and_then(|()| File::create(journal.join("lock"))).at(&journal)
}

pub(crate) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// `None` where the file that `result` is about does not exist.
pub(crate) fn if_present<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
