//! A named folder, and what no guest may see or change in it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::Disk;
use super::excludes::fold_path;
use super::hard_links::protected_files;
use super::{Excludes, FileError};
use crate::denial::Denial;

/// A real folder that guests can be granted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mount {
    /// Guests see the folder as `/NAME`, and grants name it so.
    pub name: String,
    /// The real folder.
    pub root: PathBuf,
    /// If false, no grant lets a guest change it.
    pub writable: bool,
    /// What no guest may see or change in it.
    pub exclude: Excludes,
    /// Whether a missing root reads as empty until the first change creates it. Otherwise it is an error.
    pub create_root: bool,
    /// The mount whose `read` grant also covers this one, which is then read-only and never the working mount.
    pub granted_with: Option<String>,
    /// Real files and folders, by name, that the mount holds in place of a `root`. It is then read-only.
    pub entries: Option<Arc<BTreeMap<String, PathBuf>>>,
}

/// What every mount must respect, whichever folder it is at.
#[derive(Debug, Default, PartialEq)]
pub struct Protected {
    /// All configured mounts. Their rules also hold when their files are reached through another mount.
    pub mounts: Vec<Mount>,
    /// The agent's own files and folders. A hard link to a file among them is refused.
    pub private: Vec<PathBuf>,
    /// A folder in which this path exists is an agent's home, at whatever depth of a mount it lies.
    pub home_marker: PathBuf,
    /// The entries of a home that are excluded.
    pub home_entries: Vec<PathBuf>,
    /// The folder that records which roots are mount points of disks.
    pub disks_dir: Option<PathBuf>,
}

/// What one call may do with a mount.
pub(crate) enum MountAccess {
    Write,
    Read {
        write_denial: Denial,
    },
    /// Asked for but not granted. It is preopened all the same, so that using it names the grant.
    Hidden {
        denial: Denial,
    },
}

/// Why a path is excluded, and which setting changes that.
#[derive(Debug, thiserror::Error)]
pub(super) enum Exclusion<'a> {
    #[error("it is excluded from the mount `{0}`; see that mount's `exclude`")]
    Listed(&'a str),
    #[error(
        "it is excluded from the mount `{0}`, because files of that name hold credentials; \
         to let it in, list it in `allow_credentials` under [mounts.{0}] in alice.toml"
    )]
    Credential(&'a str),
    #[error("it is excluded, because it belongs to the home of another instance of Alice")]
    OtherHome,
    #[error("it is excluded, because it is one of Alice's own files")]
    Private,
    #[error("it is excluded, because files of that name may hold credentials; no setting lets it in here")]
    BuiltIn,
    #[error("{0}")]
    Recorded(&'a str),
}

/// Paths are relative to the root.
impl Mount {
    /// The folder `root` as `/NAME`, without `.git` and the well-known credential files. Whether a guest may
    /// read or write it is up to its grants.
    pub fn new(name: &str, root: impl AsRef<Path>) -> Result<Self, FileError> {
        let root = root.as_ref();
        let root = root
            .canonicalize()
            .ok()
            .filter(|root| root.is_dir())
            .ok_or(FileError::MissingRoot(root.into()))?;
        let exclude = Excludes::new(&[".git".into()], &[])?.with_credentials(&[])?;
        Ok(Self { name: name.into(), root, writable: true, exclude, ..Self::default() })
    }

    /// Whether `path` or a folder above it is excluded.
    pub fn excludes(&self, path: &Path) -> bool {
        self.exclusion(path).is_some()
    }

    /// Opens a regular file for the host, if a guest with the grant could read it. A link may lead only to another
    /// such file of this mount.
    pub fn open(&self, path: &str) -> io::Result<File> {
        let refuse = |cause: &str| Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
        if self.excludes(path.as_ref()) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let real = self.root.join(path).canonicalize()?;
        let inside =
            real.strip_prefix(self.root.canonicalize()?).ok().filter(|inside| !self.excludes(inside));
        let Some(inside) = inside.and_then(Path::to_str) else {
            return refuse("it is a link to a file that is excluded, or outside the folder");
        };
        let file = Disk(&self.root).read(inside)?;
        let meta = file.metadata()?;
        if meta.nlink() > 1 && protected_files(self).is_none_or(|ids| ids.contains(&(meta.dev(), meta.ino())))
        {
            return refuse("it may be a hard link to a secret file");
        }
        Ok(file)
    }

    /// Whether a guest with the grant could change `path`.
    pub fn allows_change(&self, path: &Path) -> bool {
        self.is_writable() && !self.excludes(path) && self.read_only_mount_at(path).is_none()
    }

    pub(super) fn is_writable(&self) -> bool {
        self.writable && self.granted_with.is_none() && self.entries.is_none()
    }

    /// The root or the entry that `path` lies in, as a real path, and the rest of `path`.
    pub(super) fn split_at_root<'a>(&'a self, path: &'a Path) -> Option<(&'a Path, &'a Path)> {
        let Some(entries) = &self.entries else { return Some((&self.root, path)) };
        let mut names = path.iter();
        Some((entries.get(names.next()?.to_str()?)?, names.as_path()))
    }

    /// The real paths of the root or the entries, each with its path in the mount.
    pub(super) fn roots(&self) -> Vec<(&Path, &Path)> {
        match &self.entries {
            Some(entries) => entries.iter().map(|(name, root)| (root.as_path(), Path::new(name))).collect(),
            None => vec![(&self.root, Path::new(""))],
        }
    }

    pub(super) fn exclusion(&self, path: &Path) -> Option<Exclusion<'_>> {
        if let Some(recorded) = &self.exclude.recorded {
            return path.ancestors().find_map(|path| recorded.get(path)).map(|why| Exclusion::Recorded(why));
        }
        if self.exclude.lists(path) {
            return Some(if self.entries.is_some() {
                Exclusion::BuiltIn
            } else {
                Exclusion::Listed(&self.name)
            });
        }
        if self.exclude.hides_credential(&self.root, path) {
            return Some(if self.entries.is_some() {
                Exclusion::BuiltIn
            } else {
                Exclusion::Credential(&self.name)
            });
        }
        let (root, rest) = self.split_at_root(path)?;
        let real = root.join(rest);
        if self.entries.is_some() && self.is_private(root, &real) {
            return Some(Exclusion::Private);
        }
        let lists =
            |other: &Mount, path: &Path| other.relative(path).is_some_and(|path| other.exclude.lists(&path));
        // To mount a folder that another mount excludes whole is to let it in on purpose. So is leaving out
        // `.git`, which other mounts exclude by default.
        let other = self.others().find(|other| lists(other, &real) && !lists(other, root));
        let is_git = || path.iter().any(|name| name == ".git");
        let other = other.filter(|_| !is_git()).map(|other| Exclusion::Listed(&other.name));
        other.or_else(|| self.is_in_a_home(path).then_some(Exclusion::OtherHome))
    }

    /// Whether `real` is among the private paths inside an entry. One around the entry does not count, since the
    /// agent chose to show that entry.
    fn is_private(&self, entry: &Path, real: &Path) -> bool {
        let mut inside =
            self.exclude.protected.private.iter().filter(|path| *path != entry && path.starts_with(entry));
        inside.any(|private| fold_path(real).starts_with(fold_path(private)))
    }

    /// Whether `path` is excluded as a credential, or as a private file of some home.
    pub(super) fn is_secret(&self, path: &Path) -> bool {
        self.exclude.hides_credential(&self.root, path) || self.is_in_a_home(path)
    }

    /// The read-only mount that `path` lies in, if that mount's folder is this one's or is inside it.
    /// A read-only mount around this one does not count, since the narrower rule is the deliberate one.
    pub(super) fn read_only_mount_at(&self, path: &Path) -> Option<&Mount> {
        if self.root.as_os_str().is_empty() {
            return None;
        }
        let mut inside =
            self.others().filter(|other| !other.writable && self.relative(&other.root).is_some());
        inside.find(|other| other.relative(&self.root.join(path)).is_some())
    }

    fn others(&self) -> impl Iterator<Item = &Mount> {
        self.exclude
            .protected
            .mounts
            .iter()
            .filter(|other| other.name != self.name || other.root != self.root)
    }

    /// An absolute path as a folded path in this mount, if it lies in it.
    fn relative(&self, path: &Path) -> Option<PathBuf> {
        fold_path(path).strip_prefix(fold_path(&self.root)).ok().map(Path::to_owned)
    }

    fn is_in_a_home(&self, path: &Path) -> bool {
        let Protected { home_marker, home_entries, .. } = &*self.exclude.protected;
        let Some((root, path)) = self.split_at_root(path) else { return false };
        path.ancestors().filter_map(|path| path.parent().zip(path.file_name())).any(|(folder, name)| {
            home_entries.iter().any(|entry| entry.as_os_str().eq_ignore_ascii_case(name))
                && root.join(folder).join(home_marker).exists()
        })
    }
}
