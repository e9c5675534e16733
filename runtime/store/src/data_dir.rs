//! The `data/` folder: private, locked by its one writer, and stamped.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{At, Result, StoreError};

const FORMAT: u32 = 1;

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
}

impl DataDir {
    /// Fails with [`StoreError::Locked`] while another process holds it.
    pub fn lock(path: &Path) -> Result<Self> {
        create_private_dir(path)?;
        let lock_path = path.join("lock");
        let lock = File::options().create(true).append(true).open(&lock_path).at(&lock_path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(StoreError::Locked(path.to_owned())),
            Err(TryLockError::Error(error)) => Err(error).at(&lock_path),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn check_stamp(&self, identity: &str) -> Result<()> {
        let path = self.path.join("stamp.json");
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let stamp = Stamp { format: FORMAT, identity: identity.to_owned() };
                return write_private(&path, &serde_json::to_vec(&stamp)?);
            }
            read => read.at(&path)?,
        };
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

/// Also closes a folder that a copy or a restore left open to others.
pub fn create_private_dir(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)?;
    if fs::metadata(path).at(path)?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).at(path)?;
    }
    Ok(())
}

/// Replaces a file whole and durably. Only the user can read it.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder).at(path)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).at(path)?;
    file.persist(path).map_err(|error| error.error).at(path)?;
    sync(folder)
}

pub(crate) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}
