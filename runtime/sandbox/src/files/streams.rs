//! `wasi:io` streams over an open file.

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinHandle;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::client::Thread;
use super::handle::Handle;
use super::view::{CHUNK, Outcome};

pub(super) fn failed(code: ErrorCode) -> StreamError {
    StreamError::LastOperationFailed(code.into())
}

/// Reads one chunk ahead.
pub(super) struct Reader {
    file: Handle,
    position: u64,
    task: Option<JoinHandle<Outcome<Vec<u8>>>>,
    /// Empty at the end of the file.
    chunk: Option<Outcome<Bytes>>,
    /// The file's revision when the chunk was asked for; a later write makes it stale.
    revision: u64,
    _permit: OwnedSemaphorePermit,
}

impl Reader {
    pub fn new(file: Handle, position: u64) -> Outcome<Self> {
        Ok(Self {
            _permit: file.scope.client.permit(0)?,
            file,
            position,
            task: None,
            chunk: None,
            revision: 0,
        })
    }

    /// Waits for the next chunk. Its future can be dropped without losing anything.
    async fn fill(&mut self) {
        loop {
            if let Some(task) = &mut self.task {
                self.chunk = Some(task.await.unwrap_or(Err(ErrorCode::Io)).map(Bytes::from));
                self.task = None;
            }
            let revision = self.file.open_file.revision();
            if self.chunk.is_some() && self.revision == revision {
                return;
            }
            (self.chunk, self.revision) = (None, revision);
            let (file, position) = (self.file.clone(), self.position);
            let read = move || file.enter(|editor, id| editor.view().read(id, position, CHUNK as u64));
            match self.file.scope.thread() {
                Thread::Current => {
                    self.chunk = Some(read().map(Bytes::from));
                    return;
                }
                Thread::Blocking => self.task = Some(tokio::task::spawn_blocking(read)),
            }
        }
    }
}

#[async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        self.fill().await;
    }
}

#[async_trait]
impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.fill().now_or_never();
        let Some(chunk) = self.chunk.take() else { return Ok(Bytes::new()) };
        let mut chunk = chunk.map_err(failed)?;
        if chunk.is_empty() {
            return Err(StreamError::Closed);
        }
        let bytes = chunk.split_to(size.min(chunk.len()));
        self.position += bytes.len() as u64;
        self.chunk = (!chunk.is_empty()).then_some(Ok(chunk));
        Ok(bytes)
    }

    /// Waits, so that opening and dropping streams in a loop cannot pile up reads.
    async fn cancel(&mut self) {
        if let Some(task) = self.task.take() {
            drop(task.await);
        }
    }
}

/// Writes at once, so that nothing is in flight when the guest returns. That is a copy in memory,
/// except that overwriting part of a file first loads the rest of it, which the quota bounds.
pub(super) struct Writer {
    file: Handle,
    /// `None` appends.
    position: Option<u64>,
    _permit: OwnedSemaphorePermit,
}

impl Writer {
    pub fn new(file: Handle, position: Option<u64>) -> Outcome<Self> {
        Ok(Self { _permit: file.scope.client.permit(0)?, file, position })
    }
}

#[async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.file.enter(|editor, id| editor.write(id, self.position, &bytes)).map_err(failed)?;
        self.position = self.position.map(|position| position + bytes.len() as u64);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(16 * CHUNK)
    }
}
