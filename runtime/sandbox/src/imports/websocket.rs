//! `websocket`: the WIT's face on the network's sockets, which check their own grants.

use std::time::Duration;

use wasmtime::component::{ComponentType, Lift, Lower, Resource, ResourceType};

use super::Interface;
use crate::net::{self, Socket};

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
enum Frame {
    #[component(name = "text")]
    Text(String),
    #[component(name = "binary")]
    Binary(Vec<u8>),
    #[component(name = "close")]
    Close(CloseFrame),
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
struct CloseFrame {
    code: u16,
    reason: String,
}

pub(super) fn link(interface: &mut Interface<'_>) -> wasmtime::Result<()> {
    interface.0.resource("socket", ResourceType::host::<Socket>(), |mut store, index| {
        store.data_mut().table.delete(Resource::<Socket>::new_own(index))?;
        Ok(())
    })?;
    interface.0.func_wrap_async("connect", |mut store, (url, headers): (String, _)| {
        Box::new(async move {
            let state = store.data_mut();
            Ok((match state.network.connect(&url, headers).await {
                Ok(socket) => Ok(state.table.push(socket)?),
                Err(failure) => Err(failure),
            },))
        })
    })?;
    interface.0.func_wrap_async(
        "[method]socket.send",
        |mut store, (socket, frame): (Resource<Socket>, _)| {
            let frame = match frame {
                Frame::Text(text) => net::Frame::Text(text),
                Frame::Binary(bytes) => net::Frame::Binary(bytes),
                Frame::Close(CloseFrame { code, reason }) => net::Frame::Close { code, reason },
            };
            Box::new(async move { Ok((store.data_mut().table.get_mut(&socket)?.send(frame).await,)) })
        },
    )?;
    interface.0.func_wrap_async(
        "[method]socket.receive",
        |mut store, (socket, ms): (Resource<Socket>, u32)| {
            Box::new(async move {
                let received =
                    store.data_mut().table.get_mut(&socket)?.receive(Duration::from_millis(ms.into())).await;
                let for_guest = |frame| match frame {
                    net::Frame::Text(text) => Frame::Text(text),
                    net::Frame::Binary(bytes) => Frame::Binary(bytes),
                    net::Frame::Close { code, reason } => Frame::Close(CloseFrame { code, reason }),
                };
                Ok((received.map(|frame| frame.map(for_guest)),))
            })
        },
    )
}
