//! An open repository: the host's reader, with what has been read from it so far.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

pub use gix_hash::ObjectId;

pub use self::bindings::alice::addon::repository::{
    DiskState, HistoryObject, IndexEntry, Reader, Reference, Summary, TreeEntry,
};
pub use self::bindings::alice::addon::types::Failure;
use crate::error::{Error, Result, fatal};
use crate::history::{Commit, Tag};
use crate::paths::join;

mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "package alice:git; world imports { import alice:addon/repository@1.1.0; }",
        world: "alice:git/imports",
        generate_all,
    });
}

pub const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;
pub const TREE: u32 = 0o040000;
pub const FILE: u32 = 0o100000;
pub const LINK: u32 = 0o120000;
pub const SUBMODULE: u32 = 0o160000;
pub const EXCLUDED: &str = "it is excluded from the mount, or its name is not UTF-8";
const MAX_CACHED_TREES: usize = 512;

/// `TREE`, `FILE`, `LINK` or `SUBMODULE`.
pub fn kind_of(mode: u32) -> u32 {
    mode & 0o170000
}

pub fn parse_id(digits: &str) -> Result<ObjectId> {
    ObjectId::from_hex(digits.as_bytes()).map_err(Error::other)
}

type Tree = Rc<[TreeEntry]>;

pub struct Repo {
    pub reader: Reader,
    pub summary: Summary,
    pub references: BTreeMap<String, Reference>,
    commits: RefCell<HashMap<ObjectId, Rc<Commit>>>,
    /// By path as well as by id, since the path decides what is hidden.
    trees: RefCell<HashMap<(String, ObjectId), Tree>>,
    index: OnceCell<Vec<IndexEntry>>,
    /// The paths that the output lacks, each with the reason.
    omissions: RefCell<BTreeMap<String, &'static str>>,
}

impl Repo {
    pub fn open(folder: &str) -> Result<Self> {
        let reader = Reader::open(folder)?;
        let references =
            reader.references()?.into_iter().map(|reference| (reference.name.clone(), reference));
        let references: BTreeMap<_, _> = references.collect();
        if references.keys().any(|name| name.starts_with("refs/replace/")) {
            fatal!("a repository with replacement objects cannot be read");
        }
        Ok(Self {
            summary: reader.summary()?,
            references,
            reader,
            commits: RefCell::default(),
            trees: RefCell::default(),
            index: OnceCell::new(),
            omissions: RefCell::default(),
        })
    }

    /// Records that the output lacks a path, which makes the command fail at its end.
    pub fn omit(&self, path: &str, why: &'static str) {
        self.omissions.borrow_mut().insert(path.to_owned(), why);
    }

    pub fn take_omissions(&self) -> BTreeMap<String, &'static str> {
        self.omissions.take()
    }

    /// The absolute path of a file in the working tree.
    pub fn absolute(&self, path: &str) -> String {
        join(&self.summary.root, path)
    }

    /// The name that a symbolic reference leads to, which need not exist. Any other name is returned as it is.
    pub fn follow<'a>(&'a self, mut name: &'a str) -> &'a str {
        for _ in 0..5 {
            match self.references.get(name) {
                Some(reference) if reference.target.starts_with("refs/") => name = &reference.target,
                _ => break,
            }
        }
        name
    }

    pub fn target(&self, name: &str) -> Option<ObjectId> {
        parse_id(&self.references.get(self.follow(name))?.target).ok()
    }

    /// `None` on a branch with no commits yet.
    pub fn head(&self) -> Option<ObjectId> {
        self.target("HEAD")
    }

    /// The full name of the current branch. `None` if `HEAD` is detached.
    pub fn branch(&self) -> Option<&str> {
        Some(self.follow("HEAD")).filter(|name| *name != "HEAD")
    }

    pub fn upstream(&self, branch: &str) -> Option<&str> {
        self.references.get(branch)?.upstream.as_deref()
    }

    /// The references whose names start with `prefix`, and their ids.
    pub fn references_in(&self, prefix: &str) -> Vec<(&str, ObjectId)> {
        let names = self.references.keys().filter(|name| name.starts_with(prefix));
        names.filter_map(|name| Some((name.as_str(), self.target(name)?))).collect()
    }

    pub fn commit(&self, id: ObjectId) -> Result<Rc<Commit>> {
        self.peel(id)?
            .filter(|commit| commit.id == id)
            .ok_or_else(|| Error::Fatal(format!("{id} is not a commit")))
    }

    /// Follows tags to a commit. Returns `None` for a file or folder.
    pub fn peel(&self, mut id: ObjectId) -> Result<Option<Rc<Commit>>> {
        for _ in 0..100 {
            if let Some(commit) = self.commits.borrow().get(&id) {
                return Ok(Some(commit.clone()));
            }
            let digits = id.to_string();
            match self.reader.read_object(&digits).map_err(Error::from) {
                Ok(HistoryObject::Tag(data)) => id = Tag::parse(&data)?.target,
                Ok(HistoryObject::Commit(data)) => {
                    let commit = Rc::new(Commit::parse(id, &data, self.summary.shallow.contains(&digits))?);
                    self.commits.borrow_mut().insert(id, commit.clone());
                    return Ok(Some(commit));
                }
                Err(error) if error.is_denied() => return Ok(None),
                Err(error) => return Err(error),
            }
        }
        fatal!("the tag {id} leads to no commit")
    }

    /// The annotated tag with this id, if it is one.
    pub fn tag(&self, id: ObjectId) -> Result<Option<Tag>> {
        match self.reader.read_object(&id.to_string())? {
            HistoryObject::Tag(data) => Tag::parse(&data).map(Some),
            HistoryObject::Commit(_) => Ok(None),
        }
    }

    /// The entries of the folder `path` in `commit`, where it has the id `tree`.
    pub fn tree(&self, commit: ObjectId, path: &str, tree: ObjectId) -> Result<Tree> {
        let (key, mut trees) = ((path.to_owned(), tree), self.trees.borrow_mut());
        if let Some(entries) = trees.get(&key) {
            return Ok(entries.clone());
        }
        if trees.len() == MAX_CACHED_TREES {
            trees.clear();
        }
        let entries: Tree = self.reader.list_tree(&commit.to_string(), path)?.into();
        trees.insert(key, entries.clone());
        Ok(entries)
    }

    /// What `path` is in a commit. The empty path is the top folder.
    pub fn entry(&self, commit: &Commit, path: &str) -> Result<Option<TreeEntry>> {
        let mut entry =
            TreeEntry { name: String::new(), mode: TREE, id: commit.tree.to_string(), is_hidden: false };
        let mut folder = String::new();
        for name in path.split_terminator('/') {
            if entry.mode != TREE {
                return Ok(None);
            }
            let entries = self.tree(commit.id, &folder, parse_id(&entry.id)?)?;
            let Some(found) = entries.iter().find(|entry| entry.name == name) else { return Ok(None) };
            (entry, folder) = (found.clone(), join(&folder, name));
        }
        Ok(Some(entry))
    }

    pub fn index(&self) -> Result<&[IndexEntry]> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let mut index = self.reader.list_index()?;
        // An excluded folder, or a name that is not UTF-8, may be out of place.
        index.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(self.index.get_or_init(|| index))
    }

    /// The length of a short id, which grows with the repository.
    pub fn short_length(&self) -> usize {
        ((u64::BITS - self.summary.packed_objects.leading_zeros()) as usize).div_ceil(2).max(7)
    }

    /// The shortest start of `id` that no other object has, with at least `length` digits.
    pub fn abbreviate(&self, id: ObjectId, length: Option<usize>) -> Result<String> {
        let digits = id.to_string();
        let mut length = length.unwrap_or(self.short_length()).clamp(4, 40);
        if length < 40 && !id.is_null() {
            for other in self.reader.find_ids(&digits[..length])?.iter().filter(|other| **other != digits) {
                length =
                    length.max(1 + other.bytes().zip(digits.bytes()).take_while(|(a, b)| a == b).count());
            }
        }
        Ok(digits[..length].to_owned())
    }
}
