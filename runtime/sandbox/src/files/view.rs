//! Reading a mount as its guest sees it: the disk with the overlay on top, less what is excluded.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use cap_std::fs::Metadata;
use unicode_normalization::UnicodeNormalization;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::disk::{Kind, Stamp, if_present, join, split};
use super::location::Identity;
use super::overlay::{Id, Node, Tree};
use super::scope::Scope;
use super::source::Source;

pub(super) type Outcome<T> = Result<T, ErrorCode>;

/// The most that one read returns.
pub(super) const CHUNK: usize = 64 * 1024;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;
const MAX_PATH_DEPTH: usize = 64;
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub scope: &'a Scope,
    pub disk: &'a Source<'a>,
    pub tree: &'a Tree,
}

#[derive(Clone)]
pub(super) struct Found {
    pub id: Id,
    pub kind: Kind,
}

/// Where a guest's path leads.
pub(super) struct Target {
    /// Free of links, `.` and `..`. Its parent exists.
    pub path: String,
    pub found: Option<Found>,
    /// It ended in a slash.
    pub wants_folder: bool,
    /// It ended in `.` or `..`, which cannot be moved or deleted.
    pub nameless: bool,
}

impl Target {
    pub fn existing(&self) -> Outcome<&Found> {
        match &self.found {
            None => Err(ErrorCode::NoEntry),
            Some(found) if self.wants_folder && found.kind != Kind::Folder => Err(ErrorCode::NotDirectory),
            Some(found) => Ok(found),
        }
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub entries: Vec<(String, Kind)>,
    /// The names that were left out, because they are excluded or are not UTF-8.
    pub hidden: Vec<String>,
}

enum Walk {
    Inside(Target),
    /// A `..` in the path itself, and not in a link, led out of the mount. This is the rest of the path.
    Outside(String),
}

pub(super) fn check_syntax(path: &str) -> Outcome<()> {
    match path {
        "" => Err(ErrorCode::NoEntry),
        _ if path.len() > 4 * MAX_PATH_BYTES => Err(ErrorCode::NameTooLong),
        _ if path.contains('\0') => Err(ErrorCode::Invalid),
        _ => Ok(()),
    }
}

fn check_length(path: &str) -> Outcome<()> {
    let too_deep = path.split('/').count() > MAX_PATH_DEPTH;
    let too_long = too_deep || path.len() > MAX_PATH_BYTES || split(path).1.len() > MAX_NAME_BYTES;
    if too_long { Err(ErrorCode::NameTooLong) } else { Ok(()) }
}

/// A name as it looks to a person. macOS stores accents apart from their letters, and puts narrow spaces and
/// curly apostrophes in the names of screenshots.
fn look(name: &str) -> impl Iterator<Item = char> {
    name.nfd().map(|c| match c {
        '‘' | '’' => '\'',
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' => ' ',
        _ => c,
    })
}

impl View<'_> {
    pub fn resolve(&self, base: &Id, path: &str, follow: bool) -> Outcome<Target> {
        match self.walk(base, path, follow)? {
            Walk::Inside(target) => Ok(target),
            Walk::Outside(_) => Err(self.scope.deny_escape(path)),
        }
    }

    /// If `path` climbs out of the mount, what follows the `..` by which it does.
    pub fn exit(&self, base: &Id, path: &str) -> Outcome<Option<String>> {
        Ok(match self.walk(base, path, false)? {
            Walk::Inside(_) => None,
            Walk::Outside(rest) => Some(rest),
        })
    }

    /// Walks `path` one name at a time, so that every step, also inside a link, is checked.
    fn walk(&self, base: &Id, path: &str, follow: bool) -> Outcome<Walk> {
        if path.starts_with('/') {
            return Err(self.scope.deny_escape(path));
        }
        let reversed = |path: &str| -> Vec<String> {
            path.rsplit('/').filter(|name| !name.is_empty()).map(str::to_owned).collect()
        };
        let mut here = self.path_of(base)?;
        let mut pending = reversed(path);
        let mut wants_folder = path.ends_with('/');
        let mut links = 0;
        // The names of a link's target lie on top of the path's own.
        let mut own_names = pending.len();
        while let Some(name) = pending.pop() {
            let is_from_link = pending.len() >= own_names;
            own_names = own_names.min(pending.len());
            match name.as_str() {
                "." => continue,
                ".." if here.is_empty() && is_from_link => return Err(self.scope.deny_escape(path)),
                ".." if here.is_empty() => {
                    pending.reverse();
                    return Ok(Walk::Outside(pending.join("/") + if wants_folder { "/" } else { "" }));
                }
                ".." => {
                    here.truncate(split(&here).0.len());
                    continue;
                }
                _ => {}
            }
            let (next, found) = self.step(&here, &name)?;
            let last = pending.is_empty();
            match found {
                Some(Found { id, kind: Kind::Link }) if follow || !last => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(ErrorCode::Loop);
                    }
                    let target = self.link_target(&id)?.ok_or_else(|| self.scope.deny_escape(path))?;
                    if target.starts_with('/') {
                        here.clear();
                    }
                    wants_folder |= last && target.ends_with('/');
                    pending.extend(reversed(&target));
                }
                found if last => {
                    return Ok(Walk::Inside(Target { path: next, found, wants_folder, nameless: false }));
                }
                Some(Found { kind: Kind::Folder, .. }) => here = next,
                Some(_) => return Err(ErrorCode::NotDirectory),
                None => return Err(ErrorCode::NoEntry),
            }
        }
        Ok(Walk::Inside(Target { found: self.lookup(&here)?, path: here, wants_folder, nameless: true }))
    }

    /// Looks for `name` in `folder`, and returns its path as it is stored.
    fn step(&self, folder: &str, name: &str) -> Outcome<(String, Option<Found>)> {
        let path = join(folder, name);
        check_length(&path)?;
        if self.scope.mount.excludes(Path::new(&path)) {
            // Programs look for `.git` and the like everywhere, and not finding it is no refusal.
            if self.scope.client.is_program && matches!(self.lookup(&path), Ok(None)) {
                return Ok((path, None));
            }
            self.check_path(&path)?;
        }
        let found = self.lookup(&path)?;
        if found.is_none()
            && let Some(stored) = self.lookalike(folder, name)?
        {
            return self.lookup(&stored).map(|found| (stored, found));
        }
        Ok((path, found))
    }

    /// The path of the one entry in `folder` that looks the same as `name`, which is not there itself.
    fn lookalike(&self, folder: &str, name: &str) -> Outcome<Option<String>> {
        if self.scope.is_scratch || (name.is_ascii() && !name.contains([' ', '\''])) {
            return Ok(None);
        }
        if self.scope.client.recording().is_some() {
            // A replay needs this listing too.
            let _ = self.list(folder);
        }
        // A folder that cannot be listed may still be written to.
        let on_disk = if self.tree.hides_disk(folder) {
            Vec::new()
        } else {
            self.disk.list(folder).unwrap_or_default()
        };
        let on_disk = on_disk.iter().filter_map(|(name, _)| name.to_str());
        let staged = self.tree.staged_in(folder).map(|(name, _)| name);
        let alike = on_disk.chain(staged).filter(|other| look(other).eq(look(name)));
        let mut present = Vec::new();
        for path in alike.map(|name| join(folder, name)).collect::<BTreeSet<_>>() {
            if !self.scope.mount.excludes(Path::new(&path)) && self.lookup(&path)?.is_some() {
                present.push(path);
            }
        }
        Ok(present.pop().filter(|_| present.is_empty()))
    }

    /// What `path` names. A final slash follows a link, as it does for the kernel.
    pub fn find(&self, base: &Id, path: &str, follow: bool) -> Outcome<Found> {
        self.resolve(base, path, follow || path.ends_with('/'))?.existing().cloned()
    }

    pub fn check_path(&self, path: &str) -> Outcome<()> {
        check_length(path)?;
        self.scope.check_not_excluded(path)
    }

    pub fn lookup(&self, path: &str) -> Outcome<Option<Found>> {
        let found = self.lookup_unwatched(path)?;
        if let Some(watch) = self.scope.client.recording() {
            watch.saw(*self, path, found.as_ref());
        }
        Ok(found)
    }

    fn lookup_unwatched(&self, path: &str) -> Outcome<Option<Found>> {
        if path.is_empty() {
            return Ok(Some(Found { id: Id::ROOT, kind: Kind::Folder }));
        }
        if let Some(staged) = self.tree.staged.get(path) {
            return Ok(staged.now.clone().map(|id| Found { kind: self.tree.nodes[&id].kind, id }));
        }
        if self.tree.hides_disk(split(path).0) {
            return Ok(None);
        }
        let found = |stamp: Stamp| Found {
            id: Id::Disk { path: path.to_owned(), inode: stamp.inode },
            kind: stamp.kind,
        };
        Ok(self.disk.stamp(path)?.map(found))
    }

    /// The identity of what a listing has found at `path`.
    pub fn identity_at(&self, path: &str) -> Identity {
        match self.tree.staged.get(path).and_then(|staged| staged.now.as_ref()) {
            Some(id) => Identity::of(&self.scope.mount.name, id),
            None => Identity::on_disk(&self.scope.mount.name, path),
        }
    }

    /// Where an open file or folder is now.
    pub fn path_of(&self, id: &Id) -> Outcome<String> {
        let path = self.tree.nodes.get(id).map_or(id.found_at(), |node| node.path.as_deref());
        path.map(str::to_owned).ok_or(ErrorCode::NoEntry)
    }

    /// An absolute target comes back as `/` and a path in the mount, or as `None` if it is outside.
    pub fn link_target(&self, link: &Id) -> Outcome<Option<String>> {
        let target = match self.tree.origin(link) {
            Some(origin) => self.disk.link_target(origin)?.map(|target| target.into_os_string().into_vec()),
            None => Some(self.stat(link)?.tail.to_vec()),
        };
        target.map(String::from_utf8).transpose().map_err(|_| ErrorCode::IllegalByteSequence)
    }

    pub fn read_link(&self, base: &Id, path: &str) -> Outcome<String> {
        let link = self.find(base, path, false)?;
        if link.kind != Kind::Link {
            return Err(ErrorCode::Invalid);
        }
        self.shown_target(&link.id)
    }

    /// A link's target as guests are told it.
    pub fn shown_target(&self, link: &Id) -> Outcome<String> {
        match self.link_target(link)? {
            Some(target) if target.starts_with('/') => Ok(format!("/{}{target}", self.scope.mount.name)),
            Some(target) => Ok(target),
            None => Err(ErrorCode::NotPermitted),
        }
    }

    pub fn list(&self, folder: &str) -> Outcome<Listing> {
        let mut listing = Listing::default();
        let on_disk = if self.tree.hides_disk(folder) { Vec::new() } else { self.disk.list(folder)? };
        for (name, kind) in on_disk {
            let path = join(folder, &name.to_string_lossy());
            match name.into_string() {
                Ok(_) if self.tree.staged.contains_key(&path) => {}
                Ok(name) if !self.scope.mount.excludes(Path::new(&path)) => {
                    listing.entries.push((name, kind))
                }
                _ => listing.hidden.push(split(&path).1.to_owned()),
            }
        }
        for (name, staged) in self.tree.staged_in(folder) {
            match &staged.now {
                // Another guest staged it, to which it was not excluded.
                Some(_) if self.scope.mount.excludes(Path::new(&join(folder, name))) => {
                    listing.hidden.push(name.to_owned())
                }
                Some(id) => listing.entries.push((name.to_owned(), self.tree.nodes[id].kind)),
                None => {}
            }
        }
        listing.entries.sort_by(|a, b| a.0.cmp(&b.0));
        listing.hidden.sort();
        if let Some(watch) = self.scope.client.recording() {
            watch.saw_listing(*self, folder, &listing.entries, &listing.hidden);
        }
        Ok(listing)
    }

    pub fn stat(&self, id: &Id) -> Outcome<Node> {
        if let Some(node) = self.tree.nodes.get(id) {
            let mut node = node.clone();
            // A new file takes the mode of the one that it replaces, when it is applied.
            if let (None, Some(path)) = (&node.origin, &node.path) {
                node.base_mode = self.tree.replaced_mode(path, node.kind).unwrap_or(node.base_mode);
            }
            return Ok(node);
        }
        if let Some(node) = id.found_at().and_then(|path| self.tree.touched_folders.get(path)) {
            return Ok(node.clone());
        }
        let (path, stamp) = if *id == Id::ROOT {
            ("", if self.tree.is_scratch { None } else { self.disk.stamp("")? })
        } else {
            self.on_disk(id).map(|(path, stamp)| (path, Some(stamp)))?
        };
        let without_disk = || Node::new(Kind::Folder, path, self.scope.layer.created);
        let node = stamp.map_or_else(without_disk, |stamp| Node::on_disk(path, stamp));
        Ok(Node { modified: self.tree.folder_updates.get(path).copied().unwrap_or(node.modified), ..node })
    }

    /// Fails if somebody has deleted or replaced it since the guest found it.
    pub fn on_disk<'i>(&self, id: &'i Id) -> Outcome<(&'i str, Stamp)> {
        let Id::Disk { path, inode } = id else { return Err(ErrorCode::NoEntry) };
        let stamp = self.disk.stamp(path)?.filter(|stamp| stamp.inode == *inode);
        Ok((path, stamp.ok_or(ErrorCode::NoEntry)?))
    }

    /// Returns fewer than `length` bytes only at the end of the file, or if `length` is over `CHUNK`.
    pub fn read(&self, id: &Id, offset: u64, length: u64) -> Outcome<Vec<u8>> {
        let length = length.min(CHUNK as u64);
        let Some(node) = self.tree.nodes.get(id) else { return self.read_origin(id, offset, length) };
        if let Some(watch) = self.scope.client.recording() {
            watch.saw_staged_content(*self, id);
        }
        let from_origin = node.kept.saturating_sub(offset).min(length);
        let mut bytes = self.read_kept(id, offset, from_origin)?;
        let start = offset.saturating_sub(node.kept).min(node.tail.len() as u64) as usize;
        let rest = &node.tail[start..];
        bytes.extend_from_slice(&rest[..rest.len().min((length - from_origin) as usize)]);
        Ok(bytes)
    }

    /// Reads bytes that a staged file shares with its origin. Fails if somebody has changed that since, so that no
    /// guest reads a mix of two versions.
    pub fn read_kept(&self, id: &Id, offset: u64, length: u64) -> Outcome<Vec<u8>> {
        if length == 0 {
            return Ok(Vec::new());
        }
        if !self.tree.nodes.contains_key(id) {
            let bytes = self.read_origin(id, offset, length)?;
            return if bytes.len() as u64 == length { Ok(bytes) } else { Err(ErrorCode::Io) };
        }
        let origin = self.tree.origin(id).ok_or(ErrorCode::NoEntry)?;
        if let Some(recorded) = self.disk.recorded {
            let bytes = recorded.read(origin, offset, length)?;
            return if bytes.len() as u64 == length { Ok(bytes) } else { Err(ErrorCode::Io) };
        }
        if let Some(watch) = self.scope.client.recording() {
            watch.saw_content(*self, id);
        }
        let file = if_present(self.disk.read(origin))?.ok_or_else(|| self.scope.deny_stale(origin))?;
        let mut bytes = vec![0; length as usize];
        let read = file.read_exact_at(&mut bytes, offset);
        let was = self.tree.staged.get(origin).and_then(|staged| staged.was);
        if !Stamp::unchanged(was, Some(Stamp::of(&Metadata::from_file(&file)?))) {
            return Err(self.scope.deny_stale(origin));
        }
        read?;
        Ok(bytes)
    }

    /// Opens the file anew each time, so that a guest's descriptors hold none of the host's.
    fn read_origin(&self, id: &Id, offset: u64, length: u64) -> Outcome<Vec<u8>> {
        let Id::Disk { path, inode } = id else { return Err(ErrorCode::NoEntry) };
        if let Some(recorded) = self.disk.recorded {
            return Ok(recorded.read(path, offset, length)?);
        }
        let file = self.disk.read(path)?;
        let stamp = Stamp::of(&Metadata::from_file(&file)?);
        if stamp.inode != *inode {
            return Err(ErrorCode::NoEntry);
        }
        let mut bytes = vec![0; stamp.size.saturating_sub(offset).min(length) as usize];
        file.read_exact_at(&mut bytes, offset)?;
        if let Some(watch) = self.scope.client.recording() {
            watch.saw_read(*self, id, &file, offset, &bytes);
        }
        Ok(bytes)
    }
}
