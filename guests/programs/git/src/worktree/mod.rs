//! The working tree, as the program's own files show it.

mod patterns;
mod untracked;

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::time::UNIX_EPOCH;

use gix_attributes::State;
use gix_object::bstr::ByteSlice;

pub use self::patterns::{Attributes, Ignores};
pub use self::untracked::Untracked;
use crate::diff::{Entry, Snapshot, Source, changed_trees, index_snapshot};
use crate::error::{Error, Result, fatal};
use crate::paths::{Pathspec, split};
use crate::repo::{DiskState, EXCLUDED, FILE, HASH, IndexEntry, LINK, ObjectId, Repo, SUBMODULE, kind_of};

pub struct Worktree<'a> {
    pub repo: &'a Repo,
    pub attributes: Attributes<'a>,
}

impl<'a> Worktree<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, attributes: Attributes::new(repo) }
    }

    /// The tracked files as they are now.
    pub fn snapshot(&self, paths: &Pathspec) -> Result<Snapshot> {
        let (mut snapshot, mut folders) = (Snapshot::new(), HashMap::new());
        for indexed in
            self.repo.index()?.iter().filter(|entry| Entry::is_chosen(&entry.path, entry.mode, paths))
        {
            if self.is_real_folder(split(&indexed.path).0, &mut folders)?
                && let Some(entry) = self.entry(indexed)?
            {
                snapshot.insert(indexed.path.clone(), entry);
            }
        }
        Ok(snapshot)
    }

    /// Git does not look for a file behind a link.
    fn is_real_folder<'p>(&self, path: &'p str, known: &mut HashMap<&'p str, bool>) -> Result<bool> {
        if path.is_empty() || known.contains_key(path) {
            return Ok(path.is_empty() || known[path]);
        }
        let is_folder = self.is_real_folder(split(path).0, known)?
            && self.metadata(path)?.is_some_and(|found| found.is_dir());
        known.insert(path, is_folder);
        Ok(is_folder)
    }

    pub fn metadata(&self, path: &str) -> Result<Option<fs::Metadata>> {
        if_present(fs::symlink_metadata(self.repo.absolute(path)), path)
    }

    /// Returns `None` if the file is deleted.
    fn entry(&self, indexed: &IndexEntry) -> Result<Option<Entry>> {
        let (repo, path) = (self.repo, &indexed.path);
        let same = Entry::indexed(indexed)?;
        let omitted = |why| {
            repo.omit(path, why);
            Ok(Some(same))
        };
        match indexed.hidden {
            _ if indexed.assume_unchanged => return Ok(Some(same)),
            Some(DiskState::Unchanged) => return Ok(Some(same)),
            Some(DiskState::Missing) => return Ok(None),
            Some(DiskState::Modified) => return Ok(Some(Entry { id: HASH.null(), ..same })),
            Some(DiskState::Unknown) => return omitted(EXCLUDED),
            None => {}
        }
        let Some(metadata) = self.metadata(path)? else { return Ok(None) };
        let mode = match indexed.mode {
            SUBMODULE if metadata.is_dir() && self.is_clean_submodule(path, same.id) => {
                return Ok(Some(same));
            }
            SUBMODULE if metadata.is_dir() => {
                return omitted("it is a submodule with changes; run git in it");
            }
            _ if metadata.is_symlink() => LINK,
            _ if !metadata.is_file() => return Ok(None),
            LINK if !repo.summary.symlinks => LINK,
            mode if kind_of(mode) == FILE && !repo.summary.file_mode => mode,
            _ if alice_program::metadata::mode(repo.absolute(path))? & 0o100 == 0 => FILE | 0o644,
            _ => FILE | 0o755,
        };
        let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        if metadata.len() as u32 == indexed.size && indexed.modified.map(u128::from) == Some(modified) {
            return Ok(Some(Entry { mode, ..same }));
        }
        let id = match self.read(path) {
            Ok(content) => blob_id(&content)?,
            Err(error) => {
                eprintln!("error: {error}");
                return omitted("it cannot be read as Git would store it");
            }
        };
        let source = if id == same.id { same.source } else { Source::Worktree };
        Ok(Some(Entry { mode, id, source, is_hidden: false }))
    }

    /// A submodule that was never checked out is clean too.
    fn is_clean_submodule(&self, path: &str, commit: ObjectId) -> bool {
        let check = || -> Result<bool> {
            let (folder, all) = (self.repo.absolute(path), Pathspec::default());
            let inner = Repo::open(&folder)?;
            if inner.summary.root != folder {
                return Ok(true);
            }
            let index = index_snapshot(&inner, &all)?;
            Ok(inner.head() == Some(commit)
                && changed_trees(&inner, None, Some(commit), &all)?.1 == index
                && Worktree::new(&inner).snapshot(&all)? == index
                && Untracked::new(&inner, &all).scan()?.untracked.is_empty()
                && inner.take_omissions().is_empty())
        };
        check().unwrap_or(false)
    }

    /// The content that `git add` would store.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let named = |error: io::Error| Error::Fatal(format!("cannot read '{path}': {error}"));
        let absolute = self.repo.absolute(path);
        if fs::symlink_metadata(&absolute).map_err(named)?.is_symlink() {
            return Ok(fs::read_link(&absolute).map_err(named)?.into_os_string().into_encoded_bytes());
        }
        for name in ["filter", "working-tree-encoding", "ident"] {
            if matches!(self.attributes.get(path, name)?, State::Set | State::Value(_)) {
                fatal!("'{path}' has the attribute `{name}`, which is not supported");
            }
        }
        let content = fs::read(&absolute).map_err(named)?;
        let converts = content.contains_str("\r\n") && self.converts_line_endings(path, &content)?;
        Ok(if converts { content.replace("\r\n", "\n") } else { content })
    }

    /// See "text" and "eol" in gitattributes(5).
    fn converts_line_endings(&self, path: &str, content: &[u8]) -> Result<bool> {
        match self.attributes.get(path, "text")? {
            State::Set => return Ok(true),
            State::Unset => return Ok(false),
            State::Unspecified if self.attributes.get(path, "eol")? != State::Unspecified => return Ok(true),
            State::Unspecified if !self.repo.summary.auto_crlf => return Ok(false),
            State::Unspecified | State::Value(_) => {}
        }
        // Git guesses, and leaves alone a file that was added with CRLF.
        let is_indexed = self.repo.index()?.iter().any(|entry| entry.path == path && entry.stage == 0);
        let indexed = if is_indexed { self.repo.reader.read_indexed(path, 0)? } else { Vec::new() };
        Ok(looks_like_text(content) && !(indexed.contains_str("\r\n") && looks_like_text(&indexed)))
    }
}

fn looks_like_text(content: &[u8]) -> bool {
    let controls =
        content.iter().filter(|byte| byte.is_ascii_control() && !b"\x08\t\n\x0c\r\x1b".contains(byte));
    let has_lone_return = content.find_iter("\r").count() > content.find_iter("\r\n").count();
    !content.contains(&0) && !has_lone_return && controls.count() <= content.len() / 128
}

pub fn blob_id(content: &[u8]) -> Result<ObjectId> {
    gix_object::compute_hash(HASH, gix_object::Kind::Blob, content).map_err(Error::other)
}

fn if_present<T>(result: io::Result<T>, path: &str) -> Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => fatal!("cannot read '{path}': {error}"),
    }
}
