//! Takes `tools/call` on stdio straight to its handler. rmcp's loop tries each kind of message in turn
//! and passes it through three tasks, which takes longer than a short call does.
//!
//! rmcp still checks the request and shapes its result. Every other line goes to its loop, and so does a
//! call that is malformed, too long or ahead of the handshake.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, JsonRpcVersion2_0,
    RequestId, ServerJsonRpcMessage,
};
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use rmcp::{Peer, RoleServer, Service};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::tools::ToolServer;

pub struct Shortcut {
    server: ToolServer,
    /// Known once rmcp has shaken hands.
    pub peer: OnceLock<Peer<RoleServer>>,
    pub calls: TaskTracker,
    cancels: parking_lot::Mutex<HashMap<RequestId, CancellationToken>>,
    output: tokio::sync::Mutex<Box<dyn AsyncWrite + Send + Unpin>>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    id: Option<RequestId>,
    #[serde(borrow)]
    method: Cow<'a, str>,
    params: &'a RawValue,
}

impl Shortcut {
    pub fn new(server: ToolServer, output: Box<dyn AsyncWrite + Send + Unpin>) -> Arc<Self> {
        let (peer, calls, cancels) = Default::default();
        Arc::new(Self { server, peer, calls, cancels, output: output.into() })
    }

    /// Starts the client's calls and passes on the rest, until its input ends.
    pub async fn read(
        self: &Arc<Self>,
        client: impl AsyncRead + Unpin,
        mut rmcp: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (mut client, mut starts_line) = (BufReader::new(client), true);
        loop {
            let mut piece = Vec::new();
            if (&mut client).take(DEFAULT_MAX_LINE_LENGTH as u64).read_until(b'\n', &mut piece).await? == 0 {
                return Ok(());
            }
            let ends_line = piece.ends_with(b"\n");
            if starts_line && ends_line && self.take(&piece).is_some() {
                // The call's instance is reset meanwhile, so that the next one finds its slot warm.
                tokio::task::yield_now().await;
            } else {
                rmcp.write_all(&piece).await?;
            }
            starts_line = ends_line;
        }
    }

    /// Passes on what rmcp says, in whole lines, until it has ended.
    pub async fn relay(self: Arc<Self>, rmcp: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut lines = BufReader::new(rmcp).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            self.write(line).await;
        }
        Ok(())
    }

    /// `None` leaves the line to rmcp.
    fn take(self: &Arc<Self>, line: &[u8]) -> Option<()> {
        let Envelope { id, method, params, .. } = serde_json::from_slice(line).ok()?;
        // serde would also read a list as the fields in their order.
        if !(line.trim_ascii_start().starts_with(b"{") && params.get().starts_with('{')) {
            return None;
        }
        match (&*method, id) {
            ("tools/call", Some(id)) => {
                let context = RequestContext::new(id, self.peer.get()?.clone());
                self.start(serde_json::from_str(params.get()).ok()?, context);
                Some(())
            }
            ("notifications/cancelled", None) => {
                let cancelled: CancelledNotificationParam = serde_json::from_str(params.get()).ok()?;
                self.cancels.lock().remove(&cancelled.request_id?).map(|call| call.cancel())
            }
            _ => None,
        }
    }

    fn start(self: &Arc<Self>, mut params: CallToolRequestParams, mut context: RequestContext<RoleServer>) {
        context.meta = params.meta.take().unwrap_or_default();
        let (shortcut, id, cancel) = (self.clone(), context.id.clone(), context.ct.clone());
        self.cancels.lock().insert(id.clone(), cancel.clone());
        let call = async move {
            let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
            let result = Box::pin(shortcut.server.handle_request(request, context)).await;
            if cancel.is_cancelled() {
                return;
            }
            shortcut.cancels.lock().remove(&id);
            let answer = match result {
                Ok(result) => ServerJsonRpcMessage::response(result, id),
                Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
            };
            match serde_json::to_vec(&answer) {
                Ok(line) => shortcut.write(line).await,
                Err(error) => tracing::error!("an answer could not be written: {error}"),
            }
        };
        // Most calls end without waiting, and need no task. A panic must still end the call alone.
        let mut call = Box::pin(AssertUnwindSafe(call).catch_unwind());
        if call.as_mut().now_or_never().is_none() {
            self.calls.spawn(call);
        }
    }

    /// A failure is passed over: the session lasts until the input ends.
    async fn write(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        let mut output = self.output.lock().await;
        if output.write_all(&line).await.is_ok() {
            let _ = output.flush().await;
        }
    }
}

/// Cancels the calls that still run when it is dropped.
pub struct CancelOnDrop(pub Arc<Shortcut>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancels.lock().values().for_each(CancellationToken::cancel);
    }
}
