//! Notes each path as a recorded call first sees it, and which paths the call changes.
//!
//! A call looks a path up before it changes it, so the first sight is the path as it was when the call came to it:
//! the disk with the turn's draft on top.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use chacha20::ChaCha20Rng;
use chacha20::rand_core::Rng;
use parking_lot::Mutex;

use super::disk::{Kind, join, split};
use super::overlay::{Id, Node};
use super::view::{CHUNK, Found, View};
use crate::tape::{Blob, ENTRY_BYTES, File, FileKind, Sources, Tape, TapedClock, Unrecorded, Writes};

/// A file of up to this size is kept whole, so that another version may read more of it.
const MAX_WHOLE_BYTES: u64 = 256 << 10;
pub(super) const CHANGED: Unrecorded = Unrecorded::Unrepeatable("a file changed while it was read");

/// The files of one call, which its programs share. Paths are absolute, as the guests see them.
pub(crate) struct Watch {
    pub(super) tape: Arc<Tape>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    files: BTreeMap<String, File>,
    /// The files whose content has not been kept, by mount: where each was first seen, and what it was then.
    unread: HashMap<(String, Id), (String, Node)>,
    /// What has been read of each large file, by offset.
    chunks: HashMap<String, BTreeMap<u64, Vec<u8>>>,
    changed: BTreeSet<String>,
    has_written: bool,
}

/// One instance's part in its call's recording or replay.
pub(super) struct Watcher {
    pub watch: Arc<Watch>,
    clock: TapedClock,
    random: Mutex<ChaCha20Rng>,
    /// The name that the guest's current operation may create.
    pub creating: Mutex<Option<String>>,
    /// False for the host, which stages a nested call's writes again.
    pub is_guest: bool,
}

impl Watcher {
    pub fn new(watch: &Arc<Watch>, sources: &Sources, is_guest: bool) -> Self {
        let (clock, random) = (sources.wall_clock("files"), sources.random("/dev/urandom").into());
        Self { watch: watch.clone(), clock, random, creating: Mutex::default(), is_guest }
    }

    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.clock.read())
    }

    pub fn fill_random(&self, bytes: &mut [u8]) {
        self.random.lock().fill_bytes(bytes);
    }
}

pub(super) fn absolute(mount: &str, path: &str) -> String {
    if path.is_empty() { format!("/{mount}") } else { format!("/{mount}/{path}") }
}

pub(super) fn file_kind(kind: Kind) -> FileKind {
    match kind {
        Kind::File => FileKind::File,
        Kind::Folder => FileKind::Folder,
        Kind::Link => FileKind::Link,
        Kind::Special => FileKind::Special,
    }
}

/// Whether a folder above `path` has been made since the call came to it. Nothing in there is an input.
fn is_in_new_folder(files: &BTreeMap<String, File>, path: &str) -> bool {
    let mut above = path.match_indices('/').filter_map(|(at, _)| files.get(&path[..at]));
    above.any(|folder| folder.kind != FileKind::Folder)
}

/// All that can be told about a path without reading or listing it.
pub(super) fn describe(view: View, id: &Id, node: &Node) -> File {
    File {
        kind: file_kind(node.kind),
        size: node.size(),
        mode: node.mode(),
        modified: u64::try_from(node.modified.as_nanos()).ok(),
        target: (node.kind == Kind::Link).then(|| view.link_target(id).ok().flatten()).flatten(),
        ..File::default()
    }
}

impl Watch {
    pub(crate) fn new(tape: &Arc<Tape>) -> Arc<Self> {
        Arc::new(Self { tape: tape.clone(), state: Mutex::default() })
    }

    pub(super) fn is_recording(&self) -> bool {
        self.tape.recorded().is_none() && !self.tape.is_abandoned()
    }

    pub(super) fn saw(&self, view: View, path: &str, found: Option<&Found>) {
        let (mount, state) = (&view.scope.mount.name, &mut *self.state.lock());
        let path = absolute(mount, path);
        if state.files.contains_key(&path) || is_in_new_folder(&state.files, &path) || !self.reserve(&path) {
            return;
        }
        let mut file = File::default();
        if let Some(Found { id, .. }) = found
            && let Ok(node) = view.stat(id)
        {
            file = describe(view, id, &node);
            if node.kind == Kind::File {
                state.unread.entry((mount.clone(), id.clone())).or_insert((path.clone(), node));
            }
        }
        state.files.insert(path, file);
    }

    pub(super) fn saw_root(&self, view: View) {
        self.saw(view, "", Some(&Found { id: Id::ROOT, kind: Kind::Folder }));
    }

    pub(super) fn saw_listing(
        &self,
        view: View,
        folder: &str,
        entries: &[(String, Kind)],
        hidden: &[String],
    ) {
        let (path, files) = (absolute(&view.scope.mount.name, folder), &mut self.state.lock().files);
        let names = entries.iter().map(|(name, _)| name).chain(hidden);
        let is_new =
            files.get(&path).is_some_and(|file| file.kind == FileKind::Folder && file.entries.is_none());
        if !is_new || !self.tape.reserve(names.map(|name| name.len() as u64 + 12).sum()) {
            return;
        }
        let mut entries: BTreeMap<_, _> =
            entries.iter().map(|(name, kind)| (name.clone(), file_kind(*kind))).collect();
        // The call may have changed the folder already, so the names that it has seen count as they were then.
        let prefix = join(&path, "");
        let below =
            files.range(prefix.clone()..).map_while(|(path, file)| Some((path.strip_prefix(&prefix)?, file)));
        for (name, file) in
            below.filter(|(name, _)| !name.contains('/') && !hidden.iter().any(|other| other == name))
        {
            entries.insert(name.to_owned(), file.kind);
        }
        entries.retain(|_, kind| *kind != FileKind::Absent);
        if let Some(file) = files.get_mut(&path) {
            (file.entries, file.hidden) = (Some(entries), hidden.to_vec());
        }
    }

    /// Keeps what the guest has just read from `file` on the disk: a small file whole, and a large one by the chunk.
    pub(super) fn saw_read(&self, view: View, id: &Id, file: &fs::File, offset: u64, bytes: &[u8]) {
        let mut state = self.state.lock();
        let State { unread, chunks, .. } = &mut *state;
        let Some((path, node)) = unread.get(&(view.scope.mount.name.clone(), id.clone())) else { return };
        if node.size() <= MAX_WHOLE_BYTES || !node.tail.is_empty() {
            drop(state);
            return self.keep_content(view, id, if offset == 0 { bytes } else { &[] }, |_| true);
        }
        let (kept, end) =
            (chunks.entry(path.clone()).or_default(), offset.saturating_add(bytes.len() as u64));
        for start in (offset - offset % CHUNK as u64..end.min(node.kept)).step_by(CHUNK) {
            let length = (node.kept - start).min(CHUNK as u64);
            if kept.contains_key(&start) || !self.tape.reserve(length) {
                continue;
            }
            let mut chunk = vec![0; length as usize];
            if start == offset && bytes.len() == chunk.len() {
                chunk.copy_from_slice(bytes);
            } else if file.read_exact_at(&mut chunk, start).is_err() {
                return self.tape.abandon(CHANGED);
            }
            kept.insert(start, chunk);
        }
    }

    /// Keeps the whole of a file that the guest has changed, and whose old content still counts.
    pub(super) fn saw_content(&self, view: View, id: &Id) {
        self.keep_content(view, id, &[], |_| true);
    }

    /// Keeps the whole of a staged file that the guest reads, if some of it was staged before the call.
    pub(super) fn saw_staged_content(&self, view: View, id: &Id) {
        self.keep_content(view, id, &[], |node| !node.tail.is_empty());
    }

    /// `start` is as much of it as has been read.
    fn keep_content(&self, view: View, id: &Id, start: &[u8], is_needed: fn(&Node) -> bool) {
        let (key, state) = ((view.scope.mount.name.clone(), id.clone()), &mut *self.state.lock());
        if !state.unread.get(&key).is_some_and(|(_, node)| is_needed(node)) {
            return;
        }
        let Some((path, node)) = state.unread.remove(&key).filter(|(_, node)| self.tape.reserve(node.size()))
        else {
            return;
        };
        let mut content = Vec::with_capacity(node.size() as usize);
        if start.len() as u64 == node.kept {
            content.extend_from_slice(start);
        } else if let Some(origin) = node.origin.as_ref().filter(|_| node.kept > 0) {
            let read = view.disk.read(origin).and_then(|file| file.take(node.kept).read_to_end(&mut content));
            if read.ok() != Some(node.kept as usize) {
                return self.tape.abandon(CHANGED);
            }
        }
        content.extend_from_slice(&node.tail);
        state.files.entry(path).or_default().content = Some(Blob(content));
    }

    pub(super) fn saw_excluded(&self, mount: &str, path: &str, reason: &str) {
        let path = absolute(mount, path);
        if let Some(file) = self.state.lock().files.get_mut(&path) {
            *file = File { kind: file.kind, ..File::default() };
        }
        self.tape
            .keep(path.len() + reason.len(), |taken| taken.inputs.excluded.insert(path, reason.to_owned()));
    }

    pub(super) fn note_change(&self, mount: &str, path: &str) {
        let (path, state) = (absolute(mount, path), &mut *self.state.lock());
        state.has_written = true;
        if !state.changed.contains(&path) && self.reserve(&path) {
            state.changed.insert(path);
        }
    }

    /// Unlike [`Self::changed`], it is right for a call that was too large.
    pub(crate) fn has_written(&self) -> bool {
        self.state.lock().has_written
    }

    fn reserve(&self, path: &str) -> bool {
        self.tape.reserve((path.len() + ENTRY_BYTES) as u64)
    }

    pub(super) fn has_changed(&self, path: &str) -> bool {
        self.state.lock().changed.contains(path)
    }

    pub(crate) fn changed(&self) -> BTreeSet<String> {
        self.state.lock().changed.clone()
    }

    /// Whether the path was absent when the call came to it.
    pub(super) fn was_absent(&self, path: &str) -> bool {
        let is_absent = |files: &BTreeMap<String, File>| {
            let kind = |path| files.get(path).map(|file| file.kind);
            let folder = split(path).0;
            let is_listed = || files.get(folder)?.entries.as_ref()?.get(split(path).1);
            kind(path).map_or_else(|| is_listed().is_none(), |kind| kind == FileKind::Absent)
        };
        match self.tape.recorded() {
            Some(recorded) => is_absent(&recorded.files),
            None => is_absent(&self.state.lock().files),
        }
    }

    /// Of what a nested call wrote, keeps what differs from how this call has seen it. The rest is recorded as it
    /// is then, if the call ever looks.
    pub(crate) fn keep_relevant(&self, writes: &mut Writes) {
        let files = &mut self.state.lock().files;
        writes.retain(|path, _| {
            let (folder, name) = split(path);
            if let Some(entries) = files.get(folder).and_then(|folder| folder.entries.as_ref()) {
                let kind = entries.get(name).copied().unwrap_or_default();
                files.entry(path.clone()).or_insert(File { kind, mode: 0o755, ..File::default() });
            }
            files.contains_key(path) || is_in_new_folder(files, path)
        });
    }

    pub(crate) fn take_files(&self) -> BTreeMap<String, File> {
        let State { mut files, chunks, .. } = std::mem::take(&mut *self.state.lock());
        for (path, chunks) in chunks {
            let Some(file) = files.get_mut(&path).filter(|file| file.content.is_none()) else { continue };
            for (offset, chunk) in chunks {
                match file.parts.last_mut() {
                    Some((start, part)) if *start + part.len() as u64 == offset => part.0.extend(chunk),
                    _ => file.parts.push((offset, Blob(chunk))),
                }
            }
            let size = file.size;
            file.content = file.parts.pop_if(|(_, part)| part.len() as u64 == size).map(|(_, whole)| whole);
        }
        files
    }
}
