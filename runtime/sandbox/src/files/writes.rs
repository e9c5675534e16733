//! Reads out of the overlay what a recorded call wrote, and stages a nested call's writes again in a replay.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use wasmtime_wasi::p2::bindings::filesystem::types::OpenFlags;

use super::disk::{Kind, split};
use super::edit::Editor;
use super::links::make_symlink;
use super::overlay::Id;
use super::recorded::disk_kind;
use super::scope::Scope;
use super::view::{CHUNK, Outcome, View};
use super::watch::{CHANGED, Watch, describe};
use super::{Files, Layout, Mount, MountAccess, Overlay};
use crate::tape::{Blob, File, Sources, Writes};

/// The host's own way into a call's mounts and `/tmp`. Its methods block.
pub(crate) struct HostFiles {
    files: Files,
    watch: Arc<Watch>,
}

impl HostFiles {
    pub(crate) fn new(overlay: &Overlay, mounts: &[Mount], watch: &Arc<Watch>) -> Self {
        let mounts = mounts.iter().map(|mount| (mount.clone(), MountAccess::Write)).collect();
        let layout = Layout::Program { directory: "/".into() };
        let files = Files::new(overlay, mounts, layout, Default::default(), &Default::default());
        files.watch(watch, &Sources::new(&watch.tape, &[]), false);
        Self { files, watch: watch.clone() }
    }

    fn locate<'p>(&self, path: &'p str) -> Option<(&Scope, &'p str)> {
        self.files.namespace.scopes.iter().find_map(|scope| {
            let rest = path.strip_prefix('/')?.strip_prefix(&scope.mount.name)?;
            Some((&**scope, if rest.is_empty() { rest } else { rest.strip_prefix('/')? }))
        })
    }

    /// What is now at each of these paths. It leaves out a file that was made and deleted again.
    pub(crate) fn read(&self, paths: BTreeSet<String>, with_scratch: bool) -> Writes {
        let mut writes = Writes::new();
        for path in paths {
            let Some((scope, inside)) =
                self.locate(&path).filter(|(scope, _)| with_scratch || !scope.is_scratch)
            else {
                continue;
            };
            match scope.enter(|editor| self.file_at(editor.view(), inside)) {
                Ok(None) if self.watch.was_absent(&path) => {}
                Ok(file) => drop(writes.insert(path, file.unwrap_or_default())),
                // A replay has named the content that it lacks.
                Err(_) if self.watch.tape.recorded().is_some() => {}
                Err(_) => self.watch.tape.abandon(CHANGED),
            }
        }
        writes
    }

    fn file_at(&self, view: View, path: &str) -> Outcome<Option<File>> {
        let Some(found) = view.lookup(path)? else { return Ok(None) };
        let node = view.stat(&found.id)?;
        let mut file = File { size: 0, ..describe(view, &found.id, &node) };
        file.modified.take_if(|_| !node.dated);
        if node.kind == Kind::File && self.watch.tape.reserve(node.size()) {
            let mut content = Vec::new();
            for offset in (0..node.size()).step_by(CHUNK) {
                content.extend(view.read(&found.id, offset, CHUNK as u64)?);
            }
            file.content = Some(Blob(content));
        }
        Ok(Some(file))
    }

    pub(crate) fn stage(&self, writes: &Writes) {
        type Step = fn(&mut Editor, &str, &File) -> Outcome<()>;
        let clearing = writes.iter().rev().map(|write| (write, clear as Step));
        for ((path, file), step) in clearing.chain(writes.iter().map(|write| (write, put as Step))) {
            let Some((scope, inside)) = self.locate(path) else { continue };
            if let Some(watcher) = scope.client.watcher.get() {
                *watcher.creating.lock() = Some(split(path).1.to_owned());
            }
            if scope.enter(|editor| step(editor, inside, file)).is_err() {
                self.watch.tape.miss(&format!("what a nested call did to {path}"));
            }
        }
    }
}

/// Deletes what is in the way of `file`.
fn clear(editor: &mut Editor, path: &str, file: &File) -> Outcome<()> {
    match editor.view().lookup(path)?.map(|found| found.kind) {
        kind if kind.is_none() || kind == disk_kind(file.kind) && kind != Some(Kind::Link) => Ok(()),
        Some(Kind::Folder) => editor.remove_folder(&Id::ROOT, path),
        _ => editor.remove_file(&Id::ROOT, path),
    }
}

fn put(editor: &mut Editor, path: &str, file: &File) -> Outcome<()> {
    match disk_kind(file.kind) {
        Some(Kind::File) => {
            let found = editor.open(&Id::ROOT, path, false, OpenFlags::CREATE | OpenFlags::TRUNCATE, true)?;
            editor.write(&found.id, None, file.content.as_deref().unwrap_or_default())?;
        }
        Some(Kind::Folder) if editor.view().lookup(path)?.is_none() => editor.make_folder(&Id::ROOT, path)?,
        Some(Kind::Folder) => {}
        Some(Kind::Link) => {
            let target = file.target.as_deref().unwrap_or_default();
            let mount =
                if target.starts_with('/') { format!("/{}", editor.scope.mount.name) } else { String::new() };
            return make_symlink(editor, &Id::ROOT, path, &(mount + target));
        }
        Some(Kind::Special) | None => return Ok(()),
    }
    let found = editor.view().find(&Id::ROOT, path, false)?;
    editor.set_mode(&found, file.mode)?;
    file.modified.map_or(Ok(()), |time| editor.set_times(&found, None, Some(Duration::from_nanos(time))))
}
