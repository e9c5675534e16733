//! Reads a Git repository in a mount for a guest, which may not open `.git` itself.
//!
//! This part only finds things and withholds what the mount excludes. Comparing, walking the history and
//! formatting are left to guests, which run under fuel. Nothing here writes, runs a hook or follows a link.

mod config;
mod error;
mod git_folder;
mod index;
mod object;
mod pack;
pub(crate) mod records;
mod references;
mod store;

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

pub(crate) use self::error::RepositoryError;
use self::error::Result;
use self::git_folder::{GitFolder, read_file, read_text};
use self::index::IndexEntry;
use self::object::{Object, ObjectId, ObjectKind, TREE_MODE};
use self::store::ObjectStore;
use crate::files::MountReader;

/// What an open repository counts for among a guest's open files, so that it can have three at once.
pub(crate) const HELD_BYTES: usize = 2 * store::MAX_CACHE_BYTES;
const MAX_OBJECT_BYTES: u64 = 64 << 20;
const OBJECT_TOO_LARGE: RepositoryError =
    RepositoryError::TooLarge { what: "file or object", limit: "64 MiB" };
const BAD_PATH: RepositoryError =
    RepositoryError::Invalid("a path is relative to the top, and has no `.` or `..`");
const MAX_TREE_BYTES: usize = 8 << 20;
/// How much of the excluded files is hashed to see whether they have changed.
const MAX_HASHED_BYTES: u64 = 64 << 20;
const MAX_REMEMBERED_PATHS: usize = 4096;

/// The file or folder in `.git` that shows each operation to be in progress.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_LOG", "bisect"),
    ("MERGE_HEAD", "merge"),
];

pub(crate) struct Repository {
    mount: MountReader,
    git: GitFolder,
    prefix: String,
    objects: ObjectStore,
    /// Read when it is first needed.
    index: Option<Arc<[IndexEntry]>>,
    /// Whether each of some recent paths is excluded, since a log asks about the same ones in every commit.
    excluded: HashMap<String, bool>,
}

impl Repository {
    /// `folder` is relative to the mount, and free of links.
    pub fn open(mount: MountReader, folder: &str) -> Result<Self> {
        let git = GitFolder::find(&mount, folder)?;
        Ok(Self {
            objects: ObjectStore::open(mount.clone(), join(&git.common, "objects"))?,
            prefix: folder[git.root.len()..].trim_start_matches('/').to_owned(),
            index: None,
            excluded: HashMap::new(),
            mount,
            git,
        })
    }

    pub fn summary(&self) -> Result<records::Summary> {
        let GitFolder { root, own, common, config, .. } = &self.git;
        let mut operation = None;
        for (marker, name) in OPERATIONS {
            if operation.is_none() && self.mount.exists(&join(own, marker))? {
                operation = Some(name.to_owned());
            }
        }
        let shallow = read_text(&self.mount, &join(common, "shallow"))?.unwrap_or_default();
        let patterns = |name| read_file(&self.mount, &join(common, name)).map(Option::unwrap_or_default);
        Ok(records::Summary {
            root: format!("/{}", join(self.mount.name(), root)),
            prefix: self.prefix.clone(),
            file_mode: config.flag("core.filemode").unwrap_or(true),
            symlinks: config.flag("core.symlinks").unwrap_or(true),
            ignore_case: config.flag("core.ignorecase").unwrap_or(false),
            quote_path: config.flag("core.quotepath").unwrap_or(true),
            auto_crlf: config.flag("core.autocrlf").unwrap_or(false),
            exclude_patterns: patterns("info/exclude")?,
            attribute_patterns: patterns("info/attributes")?,
            shallow: shallow.lines().filter_map(ObjectId::parse).map(|id| id.to_string()).collect(),
            operation,
            packed_objects: self.objects.packed_objects(),
        })
    }

    pub fn references(&self) -> Result<Vec<records::Reference>> {
        references::list(&self.mount, &self.git)
    }

    pub fn last_checkout(&self) -> Result<Option<records::Checkout>> {
        references::last_checkout(&self.mount, &self.git)
    }

    pub fn find_ids(&self, prefix: &str) -> Result<Vec<String>> {
        self.objects.find_ids(prefix)
    }

    pub fn read_object(&mut self, id: &str) -> Result<records::HistoryObject> {
        self.objects.start_request();
        let object = self.objects.read(parse_id(id)?)?;
        match object.kind {
            ObjectKind::Commit => Ok(records::HistoryObject::Commit(object.data.clone())),
            ObjectKind::Tag => Ok(records::HistoryObject::Tag(object.data.clone())),
            ObjectKind::Tree | ObjectKind::Blob => Err(RepositoryError::ById),
        }
    }

    pub fn list_tree(&mut self, commit: &str, path: &str) -> Result<Vec<records::TreeEntry>> {
        let (_, tree) = self.object_at(commit, path)?;
        let entry = |entry: object::TreeEntry| {
            let name = String::from_utf8_lossy(entry.name).into_owned();
            let is_hidden = name.as_bytes() != entry.name || self.excludes(&join(path, &name));
            records::TreeEntry { name, mode: entry.mode, id: entry.id.to_string(), is_hidden }
        };
        Ok(entries_of(&tree)?.into_iter().map(entry).collect())
    }

    pub fn read_file(&mut self, commit: &str, path: &str) -> Result<Vec<u8>> {
        let (id, blob) = self.object_at(commit, path)?;
        // A file that has since been renamed to an excluded path is withheld under its old name too.
        let index = self.index().unwrap_or_default();
        let names = index.iter().filter(|entry| entry.id == id && !blob.data.is_empty());
        let names: Vec<_> = names.map(|entry| String::from_utf8_lossy(&entry.path)).collect();
        if let Some(name) = names.first()
            && names.iter().all(|name| self.excludes(name))
        {
            self.check_path(name)?;
        }
        content_of(&blob)
    }

    pub fn is_folder(&mut self, path: &str) -> Result<bool> {
        if !index::is_path(path.as_bytes()) {
            return Err(BAD_PATH);
        }
        if let Some((parent, _)) = path.rsplit_once('/') {
            self.check_path(parent)?;
        }
        Ok(self.mount.is_folder(&join(&self.git.root, path))?)
    }

    pub fn read_indexed(&mut self, path: &str, stage: u8) -> Result<Vec<u8>> {
        self.check_path(path)?;
        let index = self.index()?;
        let found = index.binary_search_by_key(&(path.as_bytes(), stage), |entry| (&entry.path, entry.stage));
        let position = found.map_err(|_| RepositoryError::MissingPath(path.to_owned()))?;
        self.objects.start_request();
        content_of(&*self.objects.read(index[position].id)?)
    }

    pub fn list_index(&mut self) -> Result<Vec<records::IndexEntry>> {
        let index = self.index()?;
        let (mut listed, mut rest, mut hash_budget) = (Vec::new(), &*index, MAX_HASHED_BYTES);
        while let Some(first) = rest.first() {
            let path = String::from_utf8_lossy(&first.path).into_owned();
            let is_text = path.as_bytes() == first.path;
            let mut entry = records::IndexEntry {
                path: path.clone(),
                mode: first.mode,
                id: first.id.to_string(),
                stage: first.stage,
                size: first.size,
                modified: first.modified,
                intent_to_add: first.intent_to_add,
                assume_unchanged: first.assume_unchanged,
                hidden: (!is_text).then_some(records::DiskState::Unknown),
            };
            let mut count = 1;
            if self.excludes(&path) {
                // The names in an excluded folder are withheld too.
                let ends = first.path.iter().enumerate().filter(|(_, byte)| **byte == b'/');
                let mut folders = ends.map(|(end, _)| (end, String::from_utf8_lossy(&first.path[..end])));
                if let Some((end, folder)) = folders.find(|(_, folder)| self.excludes(folder)) {
                    count = rest.partition_point(|entry| entry.path.starts_with(&first.path[..=end]));
                    let is_same =
                        |entry| self.disk_state(entry, &mut hash_budget) == records::DiskState::Unchanged;
                    let is_unchanged = rest[..count].iter().all(is_same);
                    entry = records::IndexEntry {
                        path: folder.into_owned(),
                        mode: TREE_MODE,
                        id: index::tree_id(&rest[..count], end + 1).to_string(),
                        stage: 0,
                        intent_to_add: false,
                        assume_unchanged: false,
                        hidden: Some(if is_unchanged {
                            records::DiskState::Unchanged
                        } else {
                            records::DiskState::Unknown
                        }),
                        ..entry
                    };
                } else {
                    entry.hidden = Some(self.disk_state(first, &mut hash_budget));
                }
                (entry.size, entry.modified) = (0, None);
            }
            listed.push(entry);
            rest = &rest[count..];
        }
        Ok(listed)
    }

    /// Compares an excluded file with its entry, which the guest cannot do.
    fn disk_state(&self, entry: &IndexEntry, hash_budget: &mut u64) -> records::DiskState {
        let mut compare = || -> std::io::Result<records::DiskState> {
            let path = str::from_utf8(&entry.path).map_err(std::io::Error::other)?;
            let file = self.mount.open(&join(&self.git.root, path))?;
            let metadata = file.metadata()?;
            let checks_mode = self.git.config.flag("core.filemode").unwrap_or(true);
            if checks_mode && (metadata.mode() ^ entry.mode) & 0o100 != 0 {
                return Ok(records::DiskState::Modified);
            }
            if metadata.len() as u32 == entry.size && Some(index::nanoseconds(&metadata)) == entry.modified {
                return Ok(records::DiskState::Unchanged);
            }
            *hash_budget = hash_budget.checked_sub(metadata.len()).ok_or(ErrorKind::FileTooLarge)?;
            let mut content = Vec::new();
            file.take(metadata.len()).read_to_end(&mut content)?;
            Ok(match ObjectId::of("blob", &content) == entry.id {
                true => records::DiskState::Unchanged,
                // Git may convert line endings before it compares.
                false if content.contains(&b'\r') => records::DiskState::Unknown,
                false => records::DiskState::Modified,
            })
        };
        match compare() {
            Ok(state) => state,
            Err(error) if error.kind() == ErrorKind::NotFound => records::DiskState::Missing,
            Err(_) => records::DiskState::Unknown,
        }
    }

    fn index(&mut self) -> Result<Arc<[IndexEntry]>> {
        Ok(match &self.index {
            Some(index) => index.clone(),
            None => {
                self.index.insert(index::read(&self.mount, &join(&self.git.own, "index"))?.into()).clone()
            }
        })
    }

    /// Every tree and blob of a commit is reached through here. The start must be a commit, since a path
    /// from any other tree would not be the path that the mount knows.
    fn object_at(&mut self, commit: &str, path: &str) -> Result<(ObjectId, Arc<Object>)> {
        if !path.is_empty() {
            self.check_path(path)?;
        }
        self.objects.start_request();
        let mut id = self.objects.read(parse_id(commit)?)?.tree_id()?;
        let mut object = self.objects.read(id)?;
        for name in path.split_terminator('/') {
            let entries = if object.kind == ObjectKind::Tree { entries_of(&object)? } else { Vec::new() };
            let entry = entries.iter().find(|entry| entry.name == name.as_bytes());
            id = entry.ok_or_else(|| RepositoryError::MissingPath(path.to_owned()))?.id;
            object = self.objects.read(id)?;
        }
        Ok((id, object))
    }

    fn check_path(&mut self, path: &str) -> Result<()> {
        if !index::is_path(path.as_bytes()) {
            return Err(BAD_PATH);
        }
        if self.excludes(path) {
            for root in [&self.git.root, &self.git.main_root] {
                self.mount.check_not_excluded(&join(root, path)).map_err(RepositoryError::Refused)?;
            }
        }
        Ok(())
    }

    fn excludes(&mut self, path: &str) -> bool {
        if let Some(known) = self.excluded.get(path) {
            return *known;
        }
        // Such a path cannot be read, and matching it could take long.
        if !index::is_path(path.as_bytes()) {
            return true;
        }
        if self.excluded.len() == MAX_REMEMBERED_PATHS {
            self.excluded.clear();
        }
        let GitFolder { root, main_root, .. } = &self.git;
        let is_excluded = self.mount.excludes(&join(root, path))
            || (main_root != root && self.mount.excludes(&join(main_root, path)));
        self.excluded.insert(path.to_owned(), is_excluded);
        is_excluded
    }
}

fn entries_of(tree: &Object) -> Result<Vec<object::TreeEntry<'_>>> {
    if tree.kind == ObjectKind::Tree && tree.data.len() > MAX_TREE_BYTES {
        return Err(RepositoryError::TooLarge { what: "tree", limit: "8 MiB" });
    }
    tree.tree_entries()
}

fn content_of(object: &Object) -> Result<Vec<u8>> {
    match object.kind {
        ObjectKind::Blob => Ok(object.data.clone()),
        _ => Err(RepositoryError::Invalid("that is not a file")),
    }
}

fn parse_id(id: &str) -> Result<ObjectId> {
    ObjectId::parse(id).ok_or(RepositoryError::Invalid("an id has 40 hexadecimal digits"))
}

fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() || path.is_empty() { format!("{folder}{path}") } else { format!("{folder}/{path}") }
}
