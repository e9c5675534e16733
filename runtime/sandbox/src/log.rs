//! A guest's standard output and error: scrubbed, and bounded however much it writes.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::secrets::{ScrubStream, Scrubber};

/// How much of the end of the log is kept. A crash gives its reason last.
const MAX_KEPT_BYTES: usize = 16 << 10;
const MAX_WRITE_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 2 << 10;
const MAX_LINES_PER_MINUTE: u32 = 120;

#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<Sink>>);

struct Sink {
    scrub: ScrubStream,
    tail: Vec<u8>,
    dropped: usize,
    live: Option<Live>,
}

/// Passes a long-lived instance's lines to `tracing` as they come.
struct Live {
    addon: Arc<str>,
    line: Vec<u8>,
    minute_began: Instant,
    lines: u32,
}

impl Log {
    pub(crate) fn new(scrubber: &Scrubber, live_as: Option<Arc<str>>) -> Self {
        let live =
            live_as.map(|addon| Live { addon, line: Vec::new(), minute_began: Instant::now(), lines: 0 });
        Self(Arc::new(Mutex::new(Sink { scrub: scrubber.stream(), tail: Vec::new(), dropped: 0, live })))
    }

    /// Scrubbing comes before any cut, which could otherwise leave half a secret.
    pub(crate) fn push(&self, bytes: &[u8]) {
        let mut sink = self.0.lock();
        let clean = sink.scrub.push(bytes);
        sink.keep(&clean);
    }

    pub(crate) fn finish(&self) -> String {
        let mut sink = self.0.lock();
        let rest = sink.scrub.finish();
        sink.keep(&rest);
        if let Some(live) = &mut sink.live {
            live.end_line();
        }
        let excess = sink.tail.len().saturating_sub(MAX_KEPT_BYTES);
        let text = String::from_utf8_lossy(&sink.tail[excess..]);
        match sink.dropped + excess {
            0 => text.into_owned(),
            dropped => format!("[{dropped} earlier bytes dropped]\n{text}"),
        }
    }
}

impl Sink {
    fn keep(&mut self, bytes: &[u8]) {
        if let Some(live) = &mut self.live {
            live.push(bytes);
        }
        self.tail.extend_from_slice(bytes);
        if self.tail.len() > 2 * MAX_KEPT_BYTES {
            self.dropped += self.tail.drain(..self.tail.len() - MAX_KEPT_BYTES).len();
        }
    }
}

impl Live {
    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(&piece[..piece.len().min(MAX_LINE_BYTES - self.line.len())]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if line.trim_ascii().is_empty() {
            return;
        }
        if self.minute_began.elapsed() >= Duration::from_secs(60) {
            (self.minute_began, self.lines) = (Instant::now(), 0);
        }
        self.lines = self.lines.saturating_add(1);
        if self.lines <= MAX_LINES_PER_MINUTE {
            let line = String::from_utf8_lossy(line.trim_ascii_end()).replace(char::is_control, " ");
            tracing::info!(addon = &*self.addon, "{line}");
        } else if self.lines == MAX_LINES_PER_MINUTE + 1 {
            tracing::warn!(
                addon = &*self.addon,
                "it logs too much; dropping the rest of this minute's lines"
            );
        }
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}

impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MAX_WRITE_BYTES {
            return Err(wasmtime_wasi::p2::StreamError::trap("wrote more than `check-write` allowed"));
        }
        self.push(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

impl AsyncWrite for Log {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.push(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
