//! A pipe between two of the shell's commands.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use bashkit::{Stream, async_trait};

use crate::file::{lock, wanted};

/// As on Linux, a writer waits while more than this is unread.
pub const CAPACITY: usize = 64 * 1024;

#[derive(Default)]
struct Pipe {
    bytes: Vec<u8>,
    /// How many of `bytes` have been read.
    position: usize,
    /// Whether either end is gone.
    is_closed: bool,
    wakers: Vec<Waker>,
}

impl Pipe {
    fn wake(&mut self) {
        self.wakers.drain(..).for_each(Waker::wake);
    }

    fn wait<T>(&mut self, waker: &Waker) -> Poll<T> {
        if !self.wakers.iter().any(|known| known.will_wake(waker)) {
            self.wakers.push(waker.clone());
        }
        Poll::Pending
    }

    fn close(&mut self) {
        self.is_closed = true;
        self.wake();
    }
}

struct Reader(Arc<Mutex<Pipe>>);
struct Writer(Arc<Mutex<Pipe>>);

pub fn new() -> (Arc<dyn Stream>, Arc<dyn Stream>) {
    let pipe = Arc::new(Mutex::default());
    (Arc::new(Reader(pipe.clone())), Arc::new(Writer(pipe)))
}

#[async_trait]
impl Stream for Reader {
    async fn read(&self, max: usize, delimiter: Option<u8>) -> io::Result<Vec<u8>> {
        poll_fn(|task| {
            let mut pipe = lock(&self.0);
            let bytes = wanted(&pipe.bytes[pipe.position..], max, delimiter).to_vec();
            if bytes.is_empty() && !pipe.is_closed {
                return pipe.wait(task.waker());
            }
            pipe.position += bytes.len();
            pipe.wake();
            Poll::Ready(Ok(bytes))
        })
        .await
    }
}

#[async_trait]
impl Stream for Writer {
    async fn write(&self, mut bytes: Vec<u8>) -> io::Result<()> {
        let broken = || io::Error::new(ErrorKind::BrokenPipe, "Broken pipe");
        if lock(&self.0).is_closed {
            return Err(broken());
        }
        poll_fn(|task| {
            let mut pipe = lock(&self.0);
            if !bytes.is_empty() {
                let read = std::mem::take(&mut pipe.position);
                pipe.bytes.drain(..read);
                pipe.bytes.append(&mut bytes);
                pipe.wake();
            }
            if pipe.bytes.len() - pipe.position <= CAPACITY {
                Poll::Ready(Ok(()))
            } else if pipe.is_closed {
                Poll::Ready(Err(broken()))
            } else {
                pipe.wait(task.waker())
            }
        })
        .await
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        lock(&self.0).close();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        lock(&self.0).close();
    }
}
