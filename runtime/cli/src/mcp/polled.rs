//! Standard input and output, polled directly where that can be done. Tokio's `stdin` and `stdout` pass
//! each message through another thread. Most clients give pipes, and those in Node.js give sockets.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

pub fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    if let Ok(pipe) = copy(io::stdin()).and_then(pipe::Receiver::from_owned_fd) {
        Box::new(pipe)
    } else if let Ok(socket) = copy(io::stdin()).and_then(socket) {
        Box::new(socket)
    } else {
        Box::new(tokio::io::stdin())
    }
}

pub fn output() -> Box<dyn AsyncWrite + Send + Unpin> {
    if let Ok(pipe) = copy(io::stdout()).and_then(pipe::Sender::from_owned_fd) {
        Box::new(pipe)
    } else if let Ok(socket) = copy(io::stdout()).and_then(socket) {
        Box::new(socket)
    } else {
        Box::new(tokio::io::stdout())
    }
}

fn copy(stream: impl AsFd) -> io::Result<OwnedFd> {
    stream.as_fd().try_clone_to_owned()
}

fn socket(stream: OwnedFd) -> io::Result<UnixStream> {
    let stream = File::from(stream);
    if !stream.metadata()?.file_type().is_socket() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(stream));
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}
