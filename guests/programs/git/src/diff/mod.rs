//! Finds which files differ between two states, and prints how.

mod lines;
mod options;
mod patch;
mod renames;
mod stat;

use std::collections::{BTreeMap, BTreeSet};

pub use self::lines::{hunks, split_lines};
pub use self::options::DiffOptions;
pub use self::patch::check;
pub use self::renames::{DEFAULT_SIMILARITY, find_renames, find_source};
use crate::error::Result;
use crate::paths::{Pathspec, join};
use crate::repo::{EXCLUDED, IndexEntry, ObjectId, Repo, SUBMODULE, TREE, TreeEntry, kind_of, parse_id};
use crate::worktree::Worktree;

/// Where a file's content is read from.
#[derive(Clone, Copy)]
pub enum Source {
    Commit(ObjectId),
    Index(u8),
    Worktree,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub mode: u32,
    pub id: ObjectId,
    pub source: Source,
    pub is_hidden: bool,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.mode, self.id) == (other.mode, other.id)
    }
}

impl Entry {
    pub fn indexed(entry: &IndexEntry) -> Result<Self> {
        let (source, is_hidden) = (Source::Index(entry.stage), entry.hidden.is_some());
        Ok(Self { mode: entry.mode, id: parse_id(&entry.id)?, source, is_hidden })
    }

    pub fn committed(commit: ObjectId, entry: &TreeEntry) -> Result<Self> {
        // Early versions of Git stored group permissions.
        let mode = if entry.mode == 0o100664 { 0o100644 } else { entry.mode };
        Ok(Self {
            mode,
            id: parse_id(&entry.id)?,
            source: Source::Commit(commit),
            is_hidden: entry.is_hidden,
        })
    }

    pub fn is_chosen(path: &str, mode: u32, paths: &Pathspec) -> bool {
        match mode {
            TREE => paths.reaches_into(path),
            SUBMODULE => paths.matches(path) || paths.matches(&format!("{path}/")),
            _ => paths.matches(path),
        }
    }
}

/// Files by path. The only folders in it are excluded ones.
pub type Snapshot = BTreeMap<String, Entry>;

#[derive(Clone)]
pub struct File {
    pub path: String,
    pub entry: Entry,
}

impl File {
    pub fn read(&self, worktree: &Worktree) -> Result<Vec<u8>> {
        let reader = &worktree.repo.reader;
        match self.entry.source {
            _ if self.entry.mode == SUBMODULE => Ok(format!("Subproject commit {}\n", self.entry.id).into()),
            Source::Commit(commit) => Ok(reader.read_file(&commit.to_string(), &self.path)?),
            Source::Index(stage) => Ok(reader.read_indexed(&self.path, stage)?),
            Source::Worktree => worktree.read(&self.path),
        }
    }
}

#[derive(Clone)]
pub enum Change {
    Added(File),
    Deleted(File),
    Modified(File, File),
    Renamed { old: File, new: File, percent: u64, is_copy: bool },
}

impl Change {
    pub fn sides(&self) -> [Option<&File>; 2] {
        match self {
            Self::Added(new) => [None, Some(new)],
            Self::Deleted(old) => [Some(old), None],
            Self::Modified(old, new) | Self::Renamed { old, new, .. } => [Some(old), Some(new)],
        }
    }

    /// The old and the new path, which differ only for a rename.
    pub fn paths(&self) -> [&str; 2] {
        match self {
            Self::Added(file) | Self::Deleted(file) => [&file.path, &file.path],
            Self::Modified(old, new) | Self::Renamed { old, new, .. } => [&old.path, &new.path],
        }
    }

    pub fn path(&self) -> &str {
        self.paths()[1]
    }

    pub fn letter(&self) -> char {
        match self {
            Self::Added(_) => 'A',
            Self::Deleted(_) => 'D',
            Self::Modified(old, new) if kind_of(old.entry.mode) != kind_of(new.entry.mode) => 'T',
            Self::Modified(..) => 'M',
            Self::Renamed { is_copy: true, .. } => 'C',
            Self::Renamed { .. } => 'R',
        }
    }

    /// The old and the new content. Returns `None`, and records the omission, if either is excluded.
    fn contents(&self, worktree: &Worktree) -> Result<Option<[Vec<u8>; 2]>> {
        let read = |file: Option<&File>| file.map_or(Ok(Vec::new()), |file| file.read(worktree));
        let [old, new] = self.sides();
        match read(old).and_then(|old| Ok([old, read(new)?])) {
            Err(error)
                if error.is_denied() || [old, new].iter().flatten().any(|file| file.entry.is_hidden) =>
            {
                worktree.repo.omit(self.path(), EXCLUDED);
                Ok(None)
            }
            contents => contents.map(Some),
        }
    }

    fn has_same_content(&self) -> bool {
        matches!(self.sides(), [Some(old), Some(new)] if old.entry.id == new.entry.id)
    }
}

/// The changes in order of path, with no renames.
pub fn compare(repo: &Repo, old: &Snapshot, new: &Snapshot) -> Vec<Change> {
    let paths: BTreeSet<_> =
        old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
    let change = |path: &String| {
        let [old, new] =
            [old, new].map(|side| side.get(path).map(|entry| File { path: path.clone(), entry: *entry }));
        if old.iter().chain(&new).any(|file| file.entry.mode == TREE) {
            repo.omit(path, EXCLUDED);
            return None;
        }
        match (old, new) {
            (Some(old), Some(new)) => Some(Change::Modified(old, new)),
            (old, new) => old.map(Change::Deleted).or(new.map(Change::Added)),
        }
    };
    paths.into_iter().filter_map(change).collect()
}

/// What would be committed, less the files that are in conflict.
pub fn index_snapshot(repo: &Repo, paths: &Pathspec) -> Result<Snapshot> {
    let entries = repo.index()?.iter().filter(|entry| entry.stage == 0 && !entry.intent_to_add);
    let entries = entries.filter(|entry| Entry::is_chosen(&entry.path, entry.mode, paths));
    entries.map(|entry| Ok((entry.path.clone(), Entry::indexed(entry)?))).collect()
}

/// For each path in conflict, a bit for each stage that it has: 1 for the base, 2 for ours and 4 for theirs.
pub fn conflicts(repo: &Repo, paths: &Pathspec) -> Result<BTreeMap<String, u8>> {
    let mut conflicts = BTreeMap::new();
    for entry in repo.index()?.iter().filter(|entry| entry.stage > 0 && paths.matches(&entry.path)) {
        *conflicts.entry(entry.path.clone()).or_default() |= 1 << (entry.stage - 1);
    }
    Ok(conflicts)
}

/// The files of two commits, less those that are the same in both. `None` stands for an empty commit.
pub fn changed_trees(
    repo: &Repo,
    old: Option<ObjectId>,
    new: Option<ObjectId>,
    paths: &Pathspec,
) -> Result<(Snapshot, Snapshot)> {
    let top = |commit: Option<ObjectId>| {
        commit.map(|id| repo.commit(id).map(|commit| (id, commit.tree))).transpose()
    };
    let mut snapshots = [Snapshot::new(), Snapshot::new()];
    // Each folder comes with its commit and its own id, for each side that has it.
    let mut folders = vec![(String::new(), [top(old)?, top(new)?])];
    while let Some((folder, trees)) = folders.pop() {
        let [old, new] =
            trees.map(|tree| tree.map(|(commit, id)| repo.tree(commit, &folder, id)).transpose());
        let listings = [old?, new?];
        let mut named = BTreeMap::<&str, [Option<&TreeEntry>; 2]>::new();
        for (side, listing) in listings.iter().enumerate() {
            for entry in listing.iter().flat_map(|entries| entries.iter()) {
                named.entry(&entry.name).or_default()[side] = Some(entry);
            }
        }
        for (name, entries) in named {
            if matches!(entries, [Some(old), Some(new)] if old.id == new.id && old.mode == new.mode) {
                continue;
            }
            let (path, mut subtrees) = (join(&folder, name), [None, None]);
            for side in 0..2 {
                let Some((entry, (commit, _))) = entries[side].zip(trees[side]) else { continue };
                match Entry::committed(commit, entry)? {
                    entry if !Entry::is_chosen(&path, entry.mode, paths) => {}
                    entry if entry.mode == TREE && !entry.is_hidden => {
                        subtrees[side] = Some((commit, entry.id))
                    }
                    entry => _ = snapshots[side].insert(path.clone(), entry),
                }
            }
            if subtrees != [None, None] {
                folders.push((path, subtrees));
            }
        }
    }
    Ok(snapshots.into())
}

/// The changes from one commit to another, with no renames.
pub fn commit_changes(
    repo: &Repo,
    old: Option<ObjectId>,
    new: ObjectId,
    paths: &Pathspec,
) -> Result<Vec<Change>> {
    let (old, new) = changed_trees(repo, old, Some(new), paths)?;
    Ok(compare(repo, &old, &new))
}
