//! Finds a repository's `.git` folder within a mount, and reads its small files.

use std::io::{ErrorKind, Read};
use std::path::{Component, Path};

use super::config::Config;
use super::error::{RepositoryError, Result};
use super::{MAX_OBJECT_BYTES, join};
use crate::files::MountReader;

const MAX_CONFIG_BYTES: usize = 256 << 10;
const OUTSIDE: RepositoryError =
    RepositoryError::Unsupported("a worktree or submodule whose repository is outside the mount");

/// Paths are relative to the mount.
pub(super) struct GitFolder {
    /// The top of the working tree.
    pub root: String,
    /// The top of the main working tree, which differs from `root` in a linked one. Exclusions count in both.
    pub main_root: String,
    /// Holds `HEAD` and the index.
    pub own: String,
    /// Holds what linked working trees share: objects, references and the config.
    pub common: String,
    pub config: Config,
}

impl GitFolder {
    /// Looks in `folder` and in each folder above it.
    pub fn find(mount: &MountReader, folder: &str) -> Result<Self> {
        for root in Path::new(folder).ancestors().filter_map(Path::to_str) {
            let dot_git = join(root, ".git");
            if mount.is_folder(&dot_git)? {
                if mount.exists(&join(&dot_git, "HEAD"))? {
                    return Self::open(mount, root, dot_git);
                }
            } else if mount.exists(&dot_git)? {
                let pointer = read_text(mount, &dot_git)?.unwrap_or_default();
                let target = pointer.strip_prefix("gitdir: ").ok_or(RepositoryError::Damaged(".git file"))?;
                return Self::open(mount, root, resolve(mount, root, target).ok_or(OUTSIDE)?);
            }
        }
        Err(RepositoryError::NoRepository(mount.name().to_owned()))
    }

    fn open(mount: &MountReader, root: &str, own: String) -> Result<Self> {
        check_not_excluded(mount, &own)?;
        let common = match read_text(mount, &join(&own, "commondir"))? {
            Some(target) => resolve(mount, &own, &target).ok_or(OUTSIDE)?,
            None => own.clone(),
        };
        check_not_excluded(mount, &common)?;
        let text = read_text(mount, &join(&common, "config"))?.unwrap_or_default();
        if text.len() > MAX_CONFIG_BYTES {
            return Err(RepositoryError::TooLarge { what: "config", limit: "256 KiB" });
        }
        let config = Config::parse(&text);
        let main_root = match config.get("core.worktree") {
            Some(target) => resolve(mount, &common, target),
            None if common == ".git" => Some(String::new()),
            None => common.strip_suffix("/.git").map(str::to_owned),
        };
        let unsupported = match main_root {
            _ if config.get("extensions.objectformat").is_some_and(|format| format != "sha1") => {
                "a repository with SHA-256 ids"
            }
            _ if config.get("extensions.refstorage").is_some_and(|storage| storage != "files") => {
                "a repository with a reftable"
            }
            _ if config.flag("core.bare") == Some(true) => "a bare repository",
            _ if mount.exists(&join(&common, "info/grafts"))? => "a repository with grafts",
            Some(main_root) if main_root == root || own != common => {
                return Ok(Self { root: root.to_owned(), main_root, own, common, config });
            }
            _ => "a repository that is kept apart from its working tree",
        };
        Err(RepositoryError::Unsupported(unsupported))
    }
}

/// A `.git` file may point into a `.git` folder, but not into any other excluded one.
fn check_not_excluded(mount: &MountReader, path: &str) -> Result<()> {
    let above: Vec<_> = path.split('/').take_while(|name| *name != ".git").collect();
    mount.check_not_excluded(&above.join("/")).map_err(RepositoryError::Refused)
}

/// The path in the mount that `target` names from the folder `base`. It asks the disk nothing about `target`.
fn resolve(mount: &MountReader, base: &str, target: &str) -> Option<String> {
    let target = Path::new(target.trim_end());
    let path = if target.is_absolute() { mount.relative(target)? } else { Path::new(base).join(target) };
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name.to_str()?),
            Component::ParentDir => _ = names.pop()?,
            _ => {}
        }
    }
    Some(names.join("/"))
}

/// Returns `None` if the file is missing. A link is an error.
pub(super) fn read_file(mount: &MountReader, path: &str) -> Result<Option<Vec<u8>>> {
    let file = match mount.open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    if file.metadata()?.len() > MAX_OBJECT_BYTES {
        return Err(super::OBJECT_TOO_LARGE);
    }
    let mut bytes = Vec::new();
    file.take(MAX_OBJECT_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

pub(super) fn read_text(mount: &MountReader, path: &str) -> Result<Option<String>> {
    Ok(read_file(mount, path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
