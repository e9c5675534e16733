//! Staging a guest's writes. Each one checks everything first, so a refusal changes nothing.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::Access;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};

use super::disk::{Kind, join, split};
use super::links::stays_inside;
use super::overlay::{Id, Node, OpenFile, OpenFiles, Staged, Tree};
use super::scope::Scope;
use super::source::Source;
use super::view::{Found, Outcome, View};

const SET_ID: u32 = 0o6000;

pub(super) fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(super) struct Editor<'a> {
    pub scope: &'a Scope,
    pub source: Source<'a>,
    pub tree: &'a mut Tree,
    pub open_files: &'a mut OpenFiles,
    /// The quota, less what other mounts have taken.
    pub max_bytes: u64,
    pub max_files: u64,
}

impl Editor<'_> {
    pub fn view(&self) -> View<'_> {
        View { scope: self.scope, disk: &self.source, tree: self.tree }
    }

    /// Keeps a file's content, even once it is deleted, until the result is dropped.
    pub fn keep_open(&mut self, id: &Id) -> Arc<OpenFile> {
        self.open_files.retain(|_, open| open.strong_count() > 0);
        let open = self.open_files.get(id).and_then(Weak::upgrade).unwrap_or_default();
        self.open_files.insert(id.clone(), Arc::downgrade(&open));
        open
    }

    pub fn open(
        &mut self,
        base: &Id,
        path: &str,
        follow: bool,
        how: OpenFlags,
        write: bool,
    ) -> Outcome<Found> {
        let create = how.contains(OpenFlags::CREATE);
        let exclusive = create && how.contains(OpenFlags::EXCLUSIVE);
        let truncate = how.contains(OpenFlags::TRUNCATE);
        let folder_only = how.contains(OpenFlags::DIRECTORY);
        if folder_only && (create || truncate) {
            return Err(ErrorCode::Invalid);
        }
        let follow = if path.ends_with('/') { !create } else { follow && !exclusive };
        let target = self.view().resolve(base, path, follow)?;
        match target.found {
            _ if create && target.wants_folder && !target.nameless => return Err(ErrorCode::IsDirectory),
            Some(_) if exclusive => return Err(ErrorCode::Exist),
            None if create => return self.create(&target.path, Kind::File),
            _ => {}
        }
        let found = target.existing()?.clone();
        match found.kind {
            Kind::Folder if create || truncate || write => return Err(ErrorCode::IsDirectory),
            Kind::Folder => return Ok(found),
            _ if folder_only => return Err(ErrorCode::NotDirectory),
            Kind::Link => return Err(ErrorCode::Loop),
            Kind::Special => return Err(ErrorCode::Unsupported),
            Kind::File => {}
        }
        let writes = write || truncate;
        if writes {
            self.scope.check_writable(&target.path)?;
        }
        self.check_access(&found.id, writes)?;
        if truncate {
            self.set_size(&found.id, 0)?;
        }
        Ok(found)
    }

    /// Checks a file's mode as the system would. A staged mode counts in place of the one on the disk.
    fn check_access(&self, file: &Id, writes: bool) -> Outcome<()> {
        let new_mode = self.tree.nodes.get(file).and_then(|node| node.new_mode);
        if let Some(origin) = self.tree.origin(file) {
            if self.tree.nodes.contains_key(file) {
                // Another guest may have moved it out of a place that is excluded for this one.
                self.scope.check_not_excluded(origin)?;
            }
            self.scope.check_hard_links(&self.source, origin)?;
            let access = if writes && new_mode.is_none() { Access::WRITE_OK } else { Access::READ_OK };
            self.source.check_access(origin, access)?;
        }
        let needed = if writes { 0o200 } else { 0o400 };
        let is_closed =
            new_mode.is_some_and(|mode| mode & needed == 0) && !rustix::process::geteuid().is_root();
        if is_closed { Err(ErrorCode::Access) } else { Ok(()) }
    }

    pub fn make_folder(&mut self, base: &Id, path: &str) -> Outcome<()> {
        let target = self.view().resolve(base, path, false)?;
        match target.found {
            Some(_) => Err(ErrorCode::Exist),
            None => self.create(&target.path, Kind::Folder).map(drop),
        }
    }

    pub fn create(&mut self, path: &str, kind: Kind) -> Outcome<Found> {
        self.scope.check_not_excluded(path)?;
        self.scope.check_writable(path)?;
        self.check_file_quota(self.tree.changed_paths() + usize::from(!self.tree.staged.contains_key(path)))?;
        let (id, mut node) = (
            Id::New(self.tree.first_number + self.scope.layer.advance()),
            Node::new(kind, path, self.scope.client.now()),
        );
        // As on Unix, what a program deletes and makes anew has the default mode. A tool's keeps the old one.
        if self.scope.client.is_program && self.tree.replaced_mode(path, kind).is_some() {
            node.new_mode = Some(node.base_mode);
        }
        self.tree.nodes.insert(id.clone(), node);
        self.tree.bind(path, Some(id.clone()));
        self.scope.note_change(path);
        self.tree.date_parent(path, self.scope.client.now());
        Ok(Found { id, kind })
    }

    /// Writes at `offset`, or at the end.
    pub fn write(&mut self, id: &Id, offset: Option<u64>, bytes: &[u8]) -> Outcome<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (kept, size) = self.view().stat(id).map(|node| (node.kept, node.size()))?;
        let offset = offset.unwrap_or(size);
        let end = offset.saturating_add(bytes.len() as u64);
        let node = self.reshape(id, kept.min(offset), size.max(end))?;
        let start = (offset - node.kept) as usize;
        let tail = Arc::make_mut(&mut node.tail);
        tail.resize(tail.len().max(start), 0);
        let (inside, beyond) = bytes.split_at(bytes.len().min(tail.len() - start));
        tail[start..start + inside.len()].copy_from_slice(inside);
        tail.extend_from_slice(beyond);
        Ok(())
    }

    pub fn set_size(&mut self, id: &Id, size: u64) -> Outcome<()> {
        let kept = self.view().stat(id)?.kept;
        let node = self.reshape(id, kept.min(size), size)?;
        let tail = Arc::make_mut(&mut node.tail);
        tail.resize((size - node.kept) as usize, 0);
        // Spare capacity is memory that the quota does not see.
        tail.shrink_to(2 * tail.len());
        Ok(())
    }

    /// Takes the quota for a file of `size` bytes, and loads all but its first `kept`. The caller must then give
    /// the tail its new length.
    fn reshape(&mut self, id: &Id, kept: u64, size: u64) -> Outcome<&mut Node> {
        let (kept_before, held_before) =
            self.view().stat(id).map(|node| (node.kept, node.tail.len() as u64))?;
        let held = size - kept;
        let total = self.check_byte_quota(held_before, held)?;
        let mut loaded = self.view().read_kept(id, kept, kept_before.min(size) - kept)?;
        self.stage(id)?;
        self.tree.bytes = total;
        if let Some(open) = self.open_files.get(id).and_then(Weak::upgrade) {
            open.note_change();
        }
        let node = self.tree.nodes.get_mut(id).ok_or(ErrorCode::NoEntry)?;
        if !loaded.is_empty() {
            loaded.extend_from_slice(&node.tail);
            node.tail = Arc::new(loaded);
        }
        (node.kept, node.modified, node.dated, node.hashed) = (kept, self.scope.client.now(), false, None);
        Ok(node)
    }

    /// Sets the times of a file, folder or link. Only the time of modification ever goes to the disk.
    pub fn set_times(
        &mut self,
        file: &Found,
        accessed: Option<Duration>,
        modified: Option<Duration>,
    ) -> Outcome<()> {
        self.check_writable(&file.id)?;
        match file.kind {
            Kind::Special => return Err(ErrorCode::Unsupported),
            _ if accessed.or(modified).is_none() => return Ok(()),
            _ => {}
        }
        let node = self.touch(file)?;
        node.accessed = accessed.or(node.accessed).or(Some(node.modified));
        node.modified = modified.unwrap_or(node.modified);
        node.dated |= modified.is_some();
        Ok(())
    }

    /// Sets the mode of a file or folder. A folder may keep a set-id bit that it has; nothing may gain one.
    pub fn set_mode(&mut self, file: &Found, mode: u32) -> Outcome<()> {
        self.check_writable(&file.id)?;
        let current = self.view().stat(&file.id)?.mode();
        let may_keep = if file.kind == Kind::Folder { current } else { 0 };
        match file.kind {
            _ if mode > 0o7777 => Err(ErrorCode::Invalid),
            Kind::Link | Kind::Special => Err(ErrorCode::Unsupported),
            _ if mode & SET_ID & !may_keep != 0 => {
                Err(self.scope.deny_set_id(&self.view().path_of(&file.id)?))
            }
            _ if mode == current && self.tree.origin(&file.id).is_some() => Ok(()),
            _ => self.touch(file).map(|node| node.new_mode = Some(mode)),
        }
    }

    /// Returns the node whose time or mode is to change.
    fn touch(&mut self, file: &Found) -> Outcome<&mut Node> {
        if file.kind != Kind::Folder || self.tree.nodes.contains_key(&file.id) {
            return self.stage(&file.id);
        }
        let (path, node) = (self.view().path_of(&file.id)?, self.view().stat(&file.id)?);
        if !self.scope.is_scratch {
            self.source.stamp(&path)?.ok_or(ErrorCode::NoEntry)?;
        }
        let is_new = !self.tree.touched_folders.contains_key(&path);
        self.check_file_quota(self.tree.changed_paths() + usize::from(is_new))?;
        self.scope.layer.advance();
        self.scope.note_change(&path);
        Ok(self.tree.touched_folders.entry(path).or_insert(node))
    }

    pub fn remove_file(&mut self, base: &Id, path: &str) -> Outcome<()> {
        let target = self.view().resolve(base, path, false)?;
        match target.existing()? {
            Found { kind: Kind::Folder, .. } => Err(ErrorCode::IsDirectory),
            Found { id, .. } => self.remove(id, &target.path),
        }
    }

    pub fn remove_folder(&mut self, base: &Id, path: &str) -> Outcome<()> {
        let target = self.view().resolve(base, path, false)?;
        let found = target.existing()?;
        if target.nameless {
            return Err(ErrorCode::Invalid);
        }
        if found.kind != Kind::Folder {
            return Err(ErrorCode::NotDirectory);
        }
        self.check_empty(&target.path)?;
        self.remove(&found.id, &target.path)
    }

    fn remove(&mut self, id: &Id, path: &str) -> Outcome<()> {
        self.stage(id)?;
        self.tree.bind(path, None);
        self.tree.date_parent(path, self.scope.client.now());
        self.tree.sweep(self.open_files);
        Ok(())
    }

    fn check_empty(&self, folder: &str) -> Outcome<()> {
        let listing = self.view().list(folder)?;
        match listing.hidden.first() {
            _ if !listing.entries.is_empty() => Err(ErrorCode::NotEmpty),
            Some(hidden) => self.view().check_path(&join(folder, hidden)).and(Err(ErrorCode::NotEmpty)),
            None => Ok(()),
        }
    }

    pub fn rename(&mut self, from: (&Id, &str), to: (&Id, &str)) -> Outcome<()> {
        let new_name = split(to.1.trim_end_matches('/')).1;
        let (from, mut to) =
            (self.view().resolve(from.0, from.1, false)?, self.view().resolve(to.0, to.1, false)?);
        if from.nameless || to.nameless {
            return Err(ErrorCode::Busy);
        }
        // The new name led back to the old one because it looks the same, so this changes the spelling.
        if from.path == to.path && split(&to.path).1 != new_name {
            (to.path, to.found) = (join(split(&to.path).0, new_name), None);
        }
        let source = from.existing()?;
        let is_folder = source.kind == Kind::Folder;
        match to.found.as_ref().map(|found| found.kind == Kind::Folder) {
            _ if to.wants_folder && !is_folder => return Err(ErrorCode::NotDirectory),
            // That includes two hard links to one file.
            _ if to.found.as_ref().is_some_and(|found| found.id == source.id) => return Ok(()),
            _ if Path::new(&to.path).starts_with(&from.path) => return Err(ErrorCode::Invalid),
            _ if Path::new(&from.path).starts_with(&to.path) => return Err(ErrorCode::NotEmpty),
            Some(false) if is_folder => return Err(ErrorCode::NotDirectory),
            Some(true) if !is_folder => return Err(ErrorCode::IsDirectory),
            Some(true) => self.check_empty(&to.path)?,
            _ => {}
        }
        self.scope.check_writable(&from.path)?;
        let moves = self.moves(source, from.path.clone(), to.path.clone())?;
        let staged = &self.tree.staged;
        let added =
            moves.iter().flat_map(|(_, old, new)| [old, new]).filter(|path| !staged.contains_key(*path));
        // A path that was never on the disk is given back when its file moves on.
        let freed =
            moves.iter().filter(|(_, old, _)| staged.get(old).is_some_and(|staged| staged.was.is_none()));
        self.check_file_quota(self.tree.changed_paths() + added.count() - freed.count())?;
        // A folder's contents are adopted before it, so that a failure leaves no staged folder that hides them.
        for id in moves.iter().rev().map(|(id, ..)| id).chain(to.found.as_ref().map(|found| &found.id)) {
            self.adopt(id)?;
        }
        if let Some(replaced) = &to.found {
            self.inherit_mode(source, replaced)?;
        }
        for (id, old, new) in moves {
            self.scope.note_change(&new);
            self.tree.bind(&new, Some(id));
            self.tree.bind(&old, None);
        }
        self.tree.date_parent(&from.path, self.scope.client.now());
        self.tree.date_parent(&to.path, self.scope.client.now());
        self.tree.sweep(self.open_files);
        Ok(())
    }

    /// Gives a new file the mode of the file that it is renamed over, unless it was given one. Programs edit a
    /// file in that way, and WASI has no call with which they could copy the mode.
    fn inherit_mode(&mut self, new: &Found, replaced: &Found) -> Outcome<()> {
        let old = self.view().stat(&replaced.id)?;
        let mode = old.new_mode.or(old.origin.as_ref().map(|_| old.base_mode));
        if let (Kind::File, Kind::File) = (new.kind, old.kind)
            && let Some(node) = self.tree.nodes.get_mut(&new.id).filter(|node| node.origin.is_none())
        {
            node.new_mode = node.new_mode.or(mode.map(|mode| mode & 0o777));
        }
        Ok(())
    }

    /// Everything that a rename carries along, each with its old and new path.
    /// None of it may leave or enter an excluded path.
    fn moves(&self, source: &Found, old: String, new: String) -> Outcome<Vec<(Id, String, String)>> {
        let mut moves = Vec::new();
        let mut pending = vec![(source.clone(), old, new)];
        while let Some((found, old, new)) = pending.pop() {
            self.view().check_path(&new)?;
            self.scope.check_writable(&old)?;
            self.scope.check_writable(&new)?;
            if found.kind == Kind::Link
                && !self.view().link_target(&found.id)?.is_some_and(|target| stays_inside(&target, &new))
            {
                return Err(self.scope.deny_link(&new));
            }
            if found.kind == Kind::Folder {
                let listing = self.view().list(&old)?;
                if let Some(hidden) = listing.hidden.first() {
                    return self
                        .view()
                        .check_path(&join(&old, hidden))
                        .and(Err(ErrorCode::IllegalByteSequence));
                }
                if (moves.len() + pending.len() + listing.entries.len()) as u64 >= self.max_files {
                    return Err(self.scope.deny_files());
                }
                for (name, _) in listing.entries {
                    let child = join(&old, &name);
                    pending.push((
                        self.view().lookup(&child)?.ok_or(ErrorCode::NoEntry)?,
                        child,
                        join(&new, &name),
                    ));
                }
            }
            moves.push((found.id, old, new));
        }
        Ok(moves)
    }

    /// Returns the node to change, if the grant and the quota allow it.
    fn stage(&mut self, id: &Id) -> Outcome<&mut Node> {
        self.check_writable(id)?;
        self.check_file_quota(self.tree.changed_paths() + usize::from(!self.tree.nodes.contains_key(id)))?;
        self.adopt(id)
    }

    /// Takes a file or folder into the overlay, without its content.
    fn adopt(&mut self, id: &Id) -> Outcome<&mut Node> {
        if !self.tree.nodes.contains_key(id) {
            let (path, stamp) = self.view().on_disk(id)?;
            // The diff of a deleted or changed file shows its content.
            self.scope.check_hard_links(&self.source, path)?;
            if self.tree.staged.contains_key(path) {
                return Err(ErrorCode::NoEntry);
            }
            self.tree.staged.insert(
                path.to_owned(),
                Staged { was: Some(stamp), now: Some(id.clone()), ..Staged::default() },
            );
            let node = self.tree.touched_folders.remove(path).unwrap_or_else(|| Node::on_disk(path, stamp));
            self.tree.nodes.insert(id.clone(), node);
        }
        self.scope.layer.advance();
        let node = self.tree.nodes.get_mut(id).ok_or(ErrorCode::NoEntry)?;
        node.path.iter().for_each(|path| self.scope.note_change(path));
        Ok(node)
    }

    /// A file that is deleted but still open has no path, so only the mount's own rule counts for it.
    fn check_writable(&self, id: &Id) -> Outcome<()> {
        self.scope.check_writable(&self.view().path_of(id).unwrap_or_default())
    }

    /// Returns the bytes that the tree would hold if a tail of `before` bytes became one of `after`.
    pub fn check_byte_quota(&mut self, before: u64, after: u64) -> Outcome<u64> {
        self.tree.sweep(self.open_files);
        let total = (self.tree.bytes - before).saturating_add(after);
        if total > self.max_bytes { Err(self.scope.deny_bytes()) } else { Ok(total) }
    }

    pub fn check_file_quota(&self, changed: usize) -> Outcome<()> {
        if changed as u64 > self.max_files { Err(self.scope.deny_files()) } else { Ok(()) }
    }
}
