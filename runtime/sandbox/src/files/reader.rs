//! The disk under a mount, excluded files included, for a part of the host that decides itself what a guest sees.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::disk::{Disk, Kind};
use super::location::MountPath;
use super::scope::Scope;
use super::view::Outcome;
use crate::error::Failure;

/// Paths are relative to the mount. No link is followed, and staged changes do not show.
#[derive(Clone)]
pub(crate) struct MountReader {
    scope: Arc<Scope>,
    _permit: Arc<OwnedSemaphorePermit>,
}

impl MountReader {
    /// Checks that the guest may read `at`, and returns its path in the mount too. Returns `None` for a mount that
    /// is not one folder on the disk.
    pub(super) fn at(at: &MountPath, held_bytes: usize) -> Outcome<Option<(Self, String)>> {
        let path = at.view(true, |view, id| view.path_of(id))?;
        if at.scope.is_scratch || at.scope.mount.entries.is_some() {
            return Ok(None);
        }
        at.scope.note_read();
        Ok(Some((
            Self { scope: at.scope.clone(), _permit: Arc::new(at.scope.client.permit(held_bytes)?) },
            path,
        )))
    }

    fn disk(&self) -> Disk<'_> {
        Disk(&self.scope.mount.root)
    }

    pub fn name(&self) -> &str {
        &self.scope.mount.name
    }

    /// Opens a regular file.
    pub fn open(&self, path: &str) -> io::Result<File> {
        self.disk().read(path)
    }

    pub fn exists(&self, path: &str) -> io::Result<bool> {
        Ok(self.disk().stamp(path)?.is_some())
    }

    pub fn is_folder(&self, path: &str) -> io::Result<bool> {
        Ok(self.disk().stamp(path)?.is_some_and(|stamp| stamp.kind == Kind::Folder))
    }

    /// The names in a folder that are UTF-8. A missing folder has none.
    pub fn list(&self, path: &str) -> io::Result<Vec<String>> {
        Ok(self.disk().list(path)?.into_iter().filter_map(|(name, _)| name.into_string().ok()).collect())
    }

    /// A real, absolute path as a path in the mount, if it lies in it.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        let root = &self.scope.mount.root;
        path.strip_prefix(root)
            .ok()
            .or_else(|| path.strip_prefix(root.canonicalize().ok()?).ok())
            .map(Path::to_owned)
    }

    pub fn excludes(&self, path: &str) -> bool {
        self.scope.mount.excludes(Path::new(path))
    }

    /// Records the denial that opening an excluded path would get.
    pub fn check_not_excluded(&self, path: &str) -> Result<(), Failure> {
        let refusal = |_| Failure::new("denied", format!("/{}/{path}: Permission denied", self.name()));
        self.scope.check_not_excluded(path).map_err(refusal)
    }
}
