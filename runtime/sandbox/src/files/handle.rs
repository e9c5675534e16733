//! A file or folder of a mount that a guest has open.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, ErrorCode};

use super::disk::Kind;
use super::edit::Editor;
use super::overlay::{Id, OpenFile};
use super::scope::Scope;
use super::view::{Found, Outcome};

#[derive(Clone)]
pub(super) struct Handle {
    pub scope: Arc<Scope>,
    pub found: Found,
    pub flags: DescriptorFlags,
    pub open_file: Arc<OpenFile>,
    _permit: Arc<OwnedSemaphorePermit>,
}

impl Handle {
    pub fn new(
        scope: &Arc<Scope>,
        found: Found,
        flags: DescriptorFlags,
        open_file: Arc<OpenFile>,
        permit: OwnedSemaphorePermit,
    ) -> Self {
        Self { scope: scope.clone(), found, flags, open_file, _permit: Arc::new(permit) }
    }

    /// Fails unless it is a file that was opened for `access`.
    pub fn file(self, access: DescriptorFlags) -> Outcome<Self> {
        match self.found.kind {
            Kind::Folder => Err(ErrorCode::IsDirectory),
            _ if self.flags.contains(access) => Ok(self),
            _ => Err(ErrorCode::BadDescriptor),
        }
    }

    /// As `enter`, on the thread that the mount calls for.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Editor, &Id) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        self.scope.thread().run(move || self.enter(work)).await
    }

    /// Does `work` on this file or folder. It blocks.
    pub fn enter<T>(&self, work: impl FnOnce(&mut Editor, &Id) -> Outcome<T>) -> Outcome<T> {
        self.scope.enter(|editor| work(editor, &self.found.id))
    }
}
