//! One mount as one guest may use it, and the denials for what it may not.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::client::{Client, Thread};
use super::disk::Disk;
use super::edit::Editor;
use super::hard_links::{FileId, MAX_WALKED, protected_files};
use super::overlay::{Layer, State, Tree};
use super::recorded::Recorded;
use super::source::Source;
use super::view::{Outcome, View};
use super::{Excludes, FileError, Mount, MountAccess, Overlay};

pub(super) struct Scope {
    pub client: Arc<Client>,
    pub layer: Arc<Layer>,
    pub mount: Mount,
    pub is_scratch: bool,
    /// Whether it holds the owner's files, or copies of them.
    is_private: bool,
    /// The mount's root as a draft stores it.
    absolute_root: PathBuf,
    access: MountAccess,
    /// These two are found out when they are first needed, since they read the disk.
    is_mount_point: OnceLock<bool>,
    protected_files: OnceLock<Option<HashSet<FileId>>>,
}

impl Scope {
    pub fn new(client: &Arc<Client>, overlay: &Overlay, mount: Mount, access: MountAccess) -> Self {
        Self {
            client: client.clone(),
            layer: overlay.staged.clone(),
            absolute_root: std::path::absolute(&mount.root).unwrap_or_else(|_| mount.root.clone()),
            mount,
            is_scratch: false,
            is_private: true,
            access,
            is_mount_point: OnceLock::new(),
            protected_files: OnceLock::new(),
        }
    }

    /// A folder in memory, which needs no grant. If it holds copies of mounted files, `hidden_copies` are those
    /// that the guest may not see.
    pub fn scratch(
        client: &Arc<Client>,
        overlay: &Overlay,
        path: &str,
        hidden_copies: Option<Excludes>,
    ) -> Self {
        let (is_private, exclude) = (hidden_copies.is_some(), hidden_copies.unwrap_or_default());
        let mount = Mount { name: path.to_owned(), writable: true, exclude, ..Mount::default() };
        let scope = Self::new(client, overlay, mount, MountAccess::Write);
        Self { layer: overlay.scratch.clone(), is_scratch: true, is_private, ..scope }
    }

    /// A program may wait for the disk on its own thread, because the tool that started it keeps the deadline.
    pub fn thread(&self) -> Thread {
        if self.is_scratch || self.client.is_program { Thread::Current } else { Thread::Blocking }
    }

    /// Checks the grant and the root, and gives `work` the mount. Every file operation goes through here. It blocks.
    pub fn enter<T>(&self, work: impl FnOnce(&mut Editor) -> Outcome<T>) -> Outcome<T> {
        if self.is_scratch {
            return self.lock(false, work);
        }
        if let MountAccess::Hidden { denial } = &self.access {
            self.client.denials.record(denial.clone());
            return Err(ErrorCode::Access);
        }
        self.client.used.note("read");
        // On a guest's thread, this lets the other guests move to another while the disk is slow.
        tokio::task::block_in_place(|| self.lock(self.check_root()?, work))
    }

    fn lock<T>(&self, is_mount_point: bool, work: impl FnOnce(&mut Editor) -> Outcome<T>) -> Outcome<T> {
        let (Mount { name, create_root, .. }, root) = (&self.mount, &self.absolute_root);
        let mut state = self.layer.state.lock();
        self.layer.unpaused.wait_while(&mut state, |state| state.pauses > 0);
        let State { trees, open_files, resumed_bytes, resumed_files, .. } = &mut *state;
        let index =
            trees.iter().position(|tree| tree.name == *name && tree.root == *root).unwrap_or_else(|| {
                trees.push(Tree {
                    name: name.clone(),
                    root: root.clone(),
                    create_root: *create_root,
                    is_mount_point,
                    is_scratch: self.is_scratch && self.recorded().is_none(),
                    ..Tree::default()
                });
                trees.len() - 1
            });
        let mut max_bytes = self.layer.max_bytes.saturating_add(*resumed_bytes);
        let mut max_files = self.layer.max_files.saturating_add(*resumed_files);
        for (_, other) in trees.iter_mut().enumerate().filter(|(i, _)| *i != index) {
            other.sweep(open_files);
            max_bytes = max_bytes.saturating_sub(other.bytes);
            max_files = max_files.saturating_sub(other.changed_paths() as u64);
        }
        let (source, tree) = (Source::new(&self.mount, self.recorded()), &mut trees[index]);
        if let Some(watch) = self.client.recording() {
            watch.saw_root(View { scope: self, disk: &source, tree });
        }
        let version = self.layer.version();
        let result = work(&mut Editor { scope: self, source, tree, open_files, max_bytes, max_files });
        if self.layer.version() != version {
            trees[index].resumed = None;
        }
        result
    }

    /// In a replay, what stands in for the disk.
    fn recorded(&self) -> Option<Recorded<'_>> {
        let (watcher, mount) = (self.client.watcher.get()?, &self.mount.name);
        Some(Recorded {
            watcher,
            files: &watcher.watch.tape.recorded()?.files,
            mount,
            is_scratch: self.is_scratch,
        })
    }

    /// Counts a path among those that a recorded call has changed.
    pub fn note_change(&self, path: &str) {
        if let Some(watcher) = self.client.watcher.get().filter(|watcher| watcher.is_guest) {
            watcher.watch.note_change(&self.mount.name, path);
        }
    }

    /// Fails if the root or its disk is gone. Returns whether the root is a mount point.
    fn check_root(&self) -> Outcome<bool> {
        let Mount { name, root, create_root, exclude, entries, .. } = &self.mount;
        if *create_root || entries.is_some() {
            return Ok(false);
        }
        let (disk, disks_dir) = (Disk(root), exclude.protected.disks_dir.as_deref());
        let is_mount_point =
            *self.is_mount_point.get_or_init(|| disks_dir.is_some_and(|dir| disk.has_been_mount_point(dir)));
        let remedy = match (disk.check_root(is_mount_point), disks_dir) {
            (Ok(()), _) => return Ok(is_mount_point),
            (Err(error @ FileError::Unplugged(_)), Some(dir)) => {
                format!("{error}, or delete {} to use the folder without it", disk.record_in(dir).display())
            }
            (Err(error), _) => error.to_string(),
        };
        self.client.deny("read", format!("use /{name}"), &remedy);
        Err(ErrorCode::NoDevice)
    }

    /// Notes that the guest has seen contents or names from it. Only looking a path up does not count, since
    /// every program does that as it starts.
    pub fn note_read(&self) {
        if self.is_private && !self.is_hidden() {
            self.client.used.note_private();
        }
    }

    pub fn is_hidden(&self) -> bool {
        matches!(self.access, MountAccess::Hidden { .. })
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.access, MountAccess::Write) && self.mount.is_writable()
    }

    pub fn check_writable(&self, path: &str) -> Outcome<()> {
        if let Some(other) = self.mount.read_only_mount_at(Path::new(path)) {
            let remedy = format!("it also lies in the mount `{}`, which is read-only", other.name);
            self.client.deny("write", format!("write to {}", self.quoted(path)), &remedy);
            return Err(ErrorCode::ReadOnly);
        }
        match &self.access {
            _ if self.is_scratch => return Ok(()),
            _ if self.is_writable() => {
                self.client.used.note("write");
                return Ok(());
            }
            MountAccess::Read { write_denial: denial } | MountAccess::Hidden { denial } => {
                self.client.denials.record(denial.clone());
            }
            MountAccess::Write => {
                self.client.deny(
                    "write",
                    format!("write to /{}", self.mount.name),
                    "that mount is read-only",
                );
            }
        }
        Err(ErrorCode::ReadOnly)
    }

    pub fn deny_escape(&self, path: &str) -> ErrorCode {
        let path: String = path.chars().take(200).collect();
        let action = format!("leave /{} by {path:?}", self.mount.name);
        self.client.deny("read", action, "no grant allows that; add the other folder as a mount of its own");
        ErrorCode::NotPermitted
    }

    pub fn check_not_excluded(&self, path: &str) -> Outcome<()> {
        let Some(exclusion) = self.mount.exclusion(Path::new(path)) else { return Ok(()) };
        if let Some(watch) = self.client.recording() {
            watch.saw_excluded(&self.mount.name, path, &exclusion.to_string());
        }
        self.client.deny("read", format!("use {}", self.quoted(path)), &exclusion.to_string());
        Err(ErrorCode::Access)
    }

    /// Refuses a file on the disk that is also a credential or a private file under another name.
    pub fn check_hard_links(&self, source: &Source, path: &str) -> Outcome<()> {
        let Some(file) = source.linked_file(path)? else { return Ok(()) };
        let remedy = match self.protected_files.get_or_init(|| protected_files(&self.mount)) {
            Some(protected) if !protected.contains(&file) => return Ok(()),
            Some(_) => {
                "it is a hard link to a credential file or to a private file of a home; no grant can allow it"
                    .to_owned()
            }
            None => format!(
                "it has other hard links, and the mount holds over {MAX_WALKED} files, too many to see whether \
                 one of those is a credential; mount a narrower folder"
            ),
        };
        self.client.deny("read", format!("use {}", self.quoted(path)), &remedy);
        Err(ErrorCode::Access)
    }

    /// The path as the guest sees it, in quotes.
    fn quoted(&self, path: &str) -> String {
        format!("{:?}", format!("/{}/{path}", self.mount.name))
    }

    pub fn deny_link(&self, path: &str) -> ErrorCode {
        let path: String = path.chars().take(200).collect();
        let action = format!("put a link at {path:?} in /{}", self.mount.name);
        let remedy = if self.is_scratch {
            "a link there must be a symbolic one that points inside that folder; copy the file instead"
        } else {
            "no grant allows making a link, or moving one so that it may point outside"
        };
        self.client.deny("write", action, remedy);
        ErrorCode::NotPermitted
    }

    /// Refuses to read a staged file whose first part lies in a file that has since changed on the disk.
    pub fn deny_stale(&self, path: &str) -> ErrorCode {
        let remedy = "it changed on the disk after a change to it was staged; read it again in a new call";
        self.client.deny("read", format!("read {}", self.quoted(path)), remedy);
        ErrorCode::Io
    }

    pub fn deny_set_id(&self, path: &str) -> ErrorCode {
        let action = format!("make {} set-user-id or set-group-id", self.quoted(path));
        self.client.deny("write", action, "no grant allows that");
        ErrorCode::NotPermitted
    }

    pub fn deny_bytes(&self) -> ErrorCode {
        let limit = self.layer.max_bytes;
        if self.is_scratch {
            let action = format!("keep more than {limit} bytes in /tmp and /home/alice");
            self.client.deny("tmp_bytes", action, "delete files there, or raise limits.tmp_bytes");
        } else {
            let action = format!("stage more than {limit} bytes of file changes");
            self.client.deny("staged_bytes", action, "raise limits.staged_bytes");
        }
        ErrorCode::InsufficientSpace
    }

    pub fn deny_files(&self) -> ErrorCode {
        let limit = self.layer.max_files;
        if self.is_scratch {
            let action = format!("keep more than {limit} files and folders in /tmp and /home/alice");
            self.client.deny("tmp_bytes", action, "no limit allows more; delete some");
        } else {
            let action = format!("change more than {limit} files and folders");
            self.client.deny("staged_files", action, "raise limits.staged_files");
        }
        ErrorCode::InsufficientSpace
    }
}
