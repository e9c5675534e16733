//! WebSocket clients. Grant: `websocket`.

use std::time::Duration;

use crate::Result;
use crate::bindings::imports::websocket;
use crate::time::millis;

pub use crate::bindings::imports::websocket::{CloseFrame, Frame};

/// A connection, which ends when this is dropped. The host answers pings by itself.
pub struct Socket(websocket::Socket);

pub fn connect(url: &str, headers: &[(&str, &str)]) -> Result<Socket> {
    let headers: Vec<_> = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Ok(Socket(websocket::connect(url, &headers)?))
}

impl Socket {
    pub fn send(&self, frame: &Frame) -> Result<()> {
        Ok(self.0.send(frame)?)
    }

    pub fn send_text(&self, text: impl Into<String>) -> Result<()> {
        self.send(&Frame::Text(text.into()))
    }

    /// Waits for a frame. `None` means that the time ran out.
    pub fn receive(&self, timeout: Duration) -> Result<Option<Frame>> {
        Ok(self.0.receive(millis(timeout))?)
    }
}
