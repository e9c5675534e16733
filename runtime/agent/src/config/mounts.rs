//! `[mounts]`: the folders that tools can be granted, with the home's own files cut out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alice_sandbox::{Excludes, FileError, Mount, Protected};
use serde::{Deserialize, Deserializer};

use super::values::TextOrTable;
use crate::home::Home;

/// The mount that `--workspace` replaces, and that each stranger's chat has its own of.
pub const WORKSPACE: &str = "workspace";
/// The read-only mounts that every chat has, unless it has an operator's mount of the same name.
pub const UPLOADS: &str = "uploads";
pub const SKILLS: &str = "skills";

#[derive(Debug, thiserror::Error)]
pub enum MountError {
    #[error("the mount `{name}` would expose {path}; choose another folder")]
    Private { name: String, path: PathBuf },
    #[error("the mount `{name}` would expose {path}; choose a narrower folder")]
    System { name: String, path: &'static str },
    #[error(
        "the mount `{name}` would expose Git's own folder {path}; choose the project's folder, or leave \".git\" \
         out of `exclude`"
    )]
    Git { name: String, path: PathBuf },
    #[error("the mount `{name}` must be a folder, and {path} is not")]
    NotAFolder { name: String, path: PathBuf },
    #[error("the workspace {0} is not a folder")]
    NoWorkspace(PathBuf),
    #[error("{0} is excluded from the workspace, under [mounts] in alice.toml")]
    Excluded(PathBuf),
    #[error(transparent)]
    Pattern(#[from] FileError),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MountFile {
    pub path: PathBuf,
    #[serde(default)]
    pub read_only: bool,
    #[serde(default = "usual_excludes")]
    pub exclude: Vec<String>,
    /// The well-known credential files that tools may see. The rest are excluded, whatever `exclude` says.
    #[serde(default)]
    pub allow_credentials: Vec<String>,
}

fn usual_excludes() -> Vec<String> {
    vec![".git".to_owned()]
}

/// A mount as a table, or just its path.
pub(super) struct MountEntry(pub MountFile);

impl<'de> Deserialize<'de> for MountEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrTable(|path: &str| Ok(MountFile::at(path.as_ref())))).map(Self)
    }
}

/// A folder that has this file is some instance's home.
const HOME_MARKER: &str = "data/owner-token";

/// One of the mounts that every chat has. It holds just these entries, and comes with `read` on the workspace.
pub(super) fn built_in(name: &str, entries: BTreeMap<String, PathBuf>, exclude: Excludes) -> Mount {
    Mount {
        name: name.into(),
        exclude,
        granted_with: Some(WORKSPACE.into()),
        entries: Some(entries.into()),
        ..Mount::default()
    }
}

/// What `/skills` hides. Dot files may hold keys, and `skill_read` refuses them too.
pub(super) fn skills_excludes() -> Result<Excludes, FileError> {
    Excludes::new(&[".*".into()], &[])?.with_credentials(&[])
}

/// What every mount of this home must respect, besides its own table.
pub(super) fn protected(home: &Home, mounts: Vec<Mount>, private: Vec<PathBuf>) -> Protected {
    Protected {
        mounts,
        private,
        home_marker: HOME_MARKER.into(),
        home_entries: Home::PRIVATE_ENTRIES.map(PathBuf::from).into(),
        disks_dir: Some(home.resolve(Path::new("cache/disks"))),
    }
}

/// The private paths of any instance whose home is above the folder, is the folder, or is directly in it.
fn of_other_homes(root: &Path) -> Vec<PathBuf> {
    let children = std::fs::read_dir(root).into_iter().flatten().flatten().take(1000);
    let children =
        children.filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir())).map(|child| child.path());
    let folders = root.ancestors().map(Path::to_owned).chain(children);
    let homes = folders.filter(|folder| folder.join(HOME_MARKER).exists());
    homes.flat_map(|home| Home::new(&home).private_paths()).collect()
}

/// The `.git` that a folder is or lies in, or the folder itself if it is a bare repository.
/// Git runs what the hooks and the config there name.
fn git_folder(root: &Path) -> Option<&Path> {
    let is_named = |folder: &&Path| folder.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
    let is_bare = || ["HEAD", "objects", "refs"].iter().all(|part| root.join(part).exists());
    root.ancestors().find(is_named).or_else(|| is_bare().then_some(root))
}

impl MountFile {
    pub fn at(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            read_only: false,
            exclude: usual_excludes(),
            allow_credentials: Vec::new(),
        }
    }

    /// The mount with its patterns compiled. It is not safe to use until it has been through [`with_root`].
    pub fn compile(&self, name: &str) -> Result<Mount, MountError> {
        let exclude = Excludes::new(&self.exclude, &[])?.with_credentials(&self.allow_credentials)?;
        Ok(Mount { name: name.into(), writable: !self.read_only, exclude, ..Mount::default() })
    }
}

/// A mount with the rules of `mount` for the real path `root`. Whatever of `private` lies in it is excluded.
pub(super) fn with_root(mount: &Mount, root: PathBuf, private: &[PathBuf]) -> Result<Mount, MountError> {
    let (name, private) = (mount.name.clone(), [private, &of_other_homes(&root)].concat());
    if let Some(path) = private.iter().find(|path| root.starts_with(path)) {
        return Err(MountError::Private { name, path: path.clone() });
    }
    if let Some(path) = ["/proc", "/sys", "/dev"].into_iter().find(|system| {
        // These show the process's own environment, and with it the secrets.
        Path::new(system).starts_with(&root) || root.starts_with(system) && !root.starts_with("/dev/shm")
    }) {
        return Err(MountError::System { name, path });
    }
    if root.exists() && !root.is_dir() {
        return Err(MountError::NotAFolder { name, path: root });
    }
    let inside: Vec<_> =
        private.iter().filter_map(|path| path.strip_prefix(&root).ok()).map(Path::to_owned).collect();
    let mount = Mount { root, exclude: mount.exclude.with_paths(&inside)?, ..mount.clone() };
    match git_folder(&mount.root) {
        Some(git) if mount.excludes(".git".as_ref()) => Err(MountError::Git { name, path: git.to_owned() }),
        _ => Ok(mount),
    }
}
