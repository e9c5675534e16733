//! The files of one guest, as the rest of the sandbox sets them up and asks about them.

use std::sync::Arc;

use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::client::{Client, Thread};
use super::conflicts::{TMP, hidden_copies};
use super::location::{Identity, Location};
use super::namespace::{Intent, Namespace};
use super::scope::Scope;
use super::view::{Outcome, check_syntax};
use super::watch::{Watch, Watcher};
use super::{Mount, MountAccess, MountReader, Overlay};
use crate::denial::Denials;
use crate::error::Failure;
use crate::tape::Sources;
use crate::used::Used;

/// How a guest sees its mounts.
pub(crate) enum Layout {
    /// A preopen for each mount, and `.` for the working one.
    Tool { has_tmp: bool },
    /// One tree, which also holds `/tmp`, `/home/alice` and `/dev`. `directory` is the working folder.
    Program { directory: String },
}

/// An entry whose identity is known, since the guest's last call was about it.
pub(super) struct LastSeen {
    pub folder: Identity,
    pub path: String,
    pub followed: bool,
    pub identity: Identity,
}

pub(crate) struct Files {
    pub(super) namespace: Arc<Namespace>,
    /// WASI has no inode numbers, so guests follow each `stat-at` and each entry of a listing with
    /// `metadata-hash-at`. This answers it without a second walk.
    pub(super) last_seen: Option<LastSeen>,
}

impl Files {
    pub(crate) fn new(
        overlay: &Overlay,
        mounts: Vec<(Mount, MountAccess)>,
        layout: Layout,
        denials: Denials,
        used: &Used,
    ) -> Self {
        let client = Arc::new(Client::new(matches!(layout, Layout::Program { .. }), denials, used.clone()));
        let (scratch, directory): (&[&str], _) = match layout {
            Layout::Tool { has_tmp } => (if has_tmp { &[TMP] } else { &[] }, working_mount(&mounts)),
            Layout::Program { directory } => (&[TMP, "home/alice"], Some(directory)),
        };
        let is_free =
            |path: &&&str| mounts.iter().all(|(mount, _)| path.split('/').next() != Some(&mount.name));
        let open = |path: &&str| {
            let hidden = hidden_copies(overlay, &mounts).filter(|_| *path == TMP);
            Scope::scratch(&client, overlay, path, hidden)
        };
        let scratch: Vec<_> = scratch.iter().filter(is_free).map(open).collect();
        let mounts = mounts.into_iter().map(|(mount, access)| Scope::new(&client, overlay, mount, access));
        let scopes = mounts.chain(scratch).map(Arc::new).collect();
        Self { namespace: Arc::new(Namespace::new(client, scopes, directory)), last_seen: None }
    }

    /// Has what the guest does recorded, or answered from a recording.
    pub(crate) fn watch(&self, watch: &Arc<Watch>, sources: &Sources, is_guest: bool) {
        self.namespace.client.watcher.get_or_init(|| Watcher::new(watch, sources, is_guest));
    }

    pub(crate) fn readable_mounts(&self) -> Vec<alice_documents::Mount> {
        let readable = self.namespace.scopes.iter().filter(|scope| !scope.is_hidden());
        readable
            .map(|scope| alice_documents::Mount {
                name: scope.mount.name.clone(),
                writable: scope.is_writable(),
            })
            .collect()
    }

    pub(crate) fn initial_cwd(&self) -> Option<String> {
        self.namespace.directory.clone()
    }

    pub(crate) async fn mode(&self, path: String) -> Result<u32, Failure> {
        self.at(path, |_, location| Ok(location.metadata(true)?.mode)).await
    }

    pub(crate) async fn set_mode(&self, path: String, mode: u32) -> Result<(), Failure> {
        let set = move |namespace: &Namespace, location| {
            let at = namespace.changeable(location, Intent::Use)?;
            at.edit(|editor, base, path| editor.set_mode(&editor.view().find(base, path, true)?, mode))
        };
        self.at(path, set).await
    }

    pub(crate) async fn hidden_names(&self, folder: String) -> Result<Vec<String>, Failure> {
        self.at(folder, |_, location| location.hidden_names()).await
    }

    /// The mount on the disk that `folder` is in, and the folder's path there. The reader counts as an open file
    /// that holds `held_bytes`.
    pub(crate) async fn reader(
        &self,
        folder: String,
        held_bytes: usize,
    ) -> Result<Option<(MountReader, String)>, Failure> {
        let open = move |_: &Namespace, location| match location {
            Location::Mounted(at) => MountReader::at(&at, held_bytes),
            _ => Ok(None),
        };
        self.at(folder, open).await
    }

    async fn at<T: Send + 'static>(
        &self,
        path: String,
        work: impl FnOnce(&Namespace, Location) -> Outcome<T> + Send + 'static,
    ) -> Result<T, Failure> {
        if !path.starts_with('/') {
            return Err(Failure::new("invalid", "the path must be absolute"));
        }
        let namespace = self.namespace.clone();
        let thread = if namespace.client.is_program { Thread::Current } else { Thread::Blocking };
        let work = move || check_syntax(&path).and_then(|()| work(&namespace, namespace.walk("", &path)?));
        thread.run(work).await.map_err(failure)
    }
}

/// The first granted mount. If there is none it is a hidden one, so that using a relative path names the
/// missing grant.
fn working_mount(mounts: &[(Mount, MountAccess)]) -> Option<String> {
    let candidates = mounts.iter().filter(|(mount, _)| mount.granted_with.is_none());
    let (mount, _) = candidates.min_by_key(|(_, access)| matches!(access, MountAccess::Hidden { .. }))?;
    Some(format!("/{}", mount.name))
}

/// Words an error as the C library does, since programs print it after the path.
fn failure(error: ErrorCode) -> Failure {
    let (code, message) = match error {
        ErrorCode::NoEntry => ("not-found", "No such file or directory"),
        ErrorCode::NotDirectory => ("not-found", "Not a directory"),
        ErrorCode::Access => ("denied", "Permission denied"),
        ErrorCode::NotPermitted => ("denied", "Operation not permitted"),
        ErrorCode::ReadOnly => ("denied", "Read-only file system"),
        ErrorCode::InsufficientSpace => ("quota", "No space left on device"),
        ErrorCode::Invalid => ("invalid", "Invalid argument"),
        ErrorCode::Loop => ("invalid", "Too many levels of symbolic links"),
        ErrorCode::NameTooLong => ("invalid", "File name too long"),
        ErrorCode::Unsupported => ("invalid", "Operation not supported"),
        ErrorCode::NoDevice => ("unavailable", "No such device"),
        _ => ("failed", "Input/output error"),
    };
    Failure::new(code, message)
}
