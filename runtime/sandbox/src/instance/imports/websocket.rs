//! `websocket`: passes each call on to `net`, which checks the grants.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::wit::websocket::{CloseFrame, Frame};
use super::{State, wit};
use crate::net::{self, Socket};
use crate::tape::{Request, Unrecorded};

impl wit::websocket::Host for State {
    async fn connect(&mut self, url: String, headers: Vec<(String, String)>) -> Result<Resource<Socket>> {
        if let Some(tape) = self.call.recorder.as_ref().map(|recorder| recorder.tape()) {
            tape.note_request(&Request { line: format!("CONNECT {url}"), ..Request::default() });
            if tape.recorded().is_some() {
                return Err(tape.miss(&format!("the WebSocket to {url}")).into());
            }
            tape.abandon(Unrecorded::Unrepeatable("it opened a WebSocket"));
        }
        let socket = Socket::connect(&self.network, &url, headers).await?;
        Ok(self.table.push(socket)?)
    }
}

impl wit::websocket::HostSocket for State {
    async fn send(&mut self, socket: Resource<Socket>, frame: Frame) -> Result<()> {
        let frame = match frame {
            Frame::Text(text) => net::Frame::Text(text),
            Frame::Binary(bytes) => net::Frame::Binary(bytes),
            Frame::Close(CloseFrame { code, reason }) => net::Frame::Close { code, reason },
        };
        let socket = self.table.get_mut(&socket)?;
        Ok(socket.send(frame).await?)
    }

    async fn receive(&mut self, socket: Resource<Socket>, timeout_ms: u32) -> Result<Option<Frame>> {
        let socket = self.table.get_mut(&socket)?;
        let received = socket.receive(Duration::from_millis(timeout_ms.into())).await?;
        Ok(received.map(|frame| match frame {
            net::Frame::Text(text) => Frame::Text(text),
            net::Frame::Binary(bytes) => Frame::Binary(bytes),
            net::Frame::Close { code, reason } => Frame::Close(CloseFrame { code, reason }),
        }))
    }

    async fn drop(&mut self, socket: Resource<Socket>) -> Result<()> {
        self.table.delete(socket)?;
        Ok(())
    }
}
