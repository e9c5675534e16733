//! Hands an HTTP request to a connector, and streams its response.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{HOST, HeaderValue};
use http_body::{Body, Frame};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmtime_wasi_http::p2::bindings::http::types::Scheme;
use wasmtime_wasi_http::{WasiBody, WasiHttpView};

use crate::error::shorten;
use crate::instance::{Job, Started};
use crate::state::Role;
use crate::{Addon, CallError, Invocation, Sandbox};

pub type ResponseBody = UnsyncBoxBody<Bytes, io::Error>;

impl Sandbox {
    /// Long-lived, like [`run`](Self::run), so even the head has no timeout. The instance lives until
    /// the guest returns, or this future or the response's body is dropped.
    pub async fn handle_http(
        &self,
        addon: &Arc<Addon>,
        inv: Invocation,
        mut request: http::Request<Bytes>,
    ) -> Result<http::Response<ResponseBody>, CallError> {
        // WASI wants an authority, and an HTTP/1.0 client may send none.
        request.headers_mut().entry(HOST).or_insert(HeaderValue::from_static("localhost"));
        let request = request
            .map(|body| Full::new(body).map_err(|never| -> wasmtime_wasi_http::Error { match never {} }));
        let (respond, response) = oneshot::channel();
        let gone = CancellationToken::new();
        let (on_drop, scrubber) = (gone.clone().drop_guard(), inv.scrubber.clone());
        let job = Job {
            entry: &addon.entries.handle,
            what: "http",
            role: Role::Connector,
            long_lived: true,
            arguments: Box::new(|state| {
                state.on_drop = Some(on_drop);
                let mut http = state.http();
                Ok((http.new_incoming_request(Scheme::Http, request)?, http.new_response_outparam(respond)?))
            }),
            read: |_, ()| Ok(()),
        };
        let guest = self.start(job, inv);
        let cause = match response.await {
            Ok(Ok(response)) => {
                return Ok(response.map(|body| GuestBody { body, guest: Some(guest), gone }.boxed_unsync()));
            }
            Ok(Err(code)) => shorten(&scrubber.scrub(&format!("it answered with {code}")), 500),
            Err(_) => guest.await.result.map(|()| "it returned without a response".to_owned())?,
        };
        Err(CallError::BadOutput { cause })
    }
}

struct GuestBody {
    body: WasiBody,
    guest: Option<Started<()>>,
    gone: CancellationToken,
}

impl Body for GuestBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(context)) {
            return Poll::Ready(Some(frame.map_err(|cause| io::Error::other(cause.to_string()))));
        }
        // The body of a guest that crashed or was killed ends like a whole one, so ask how it ended.
        let gone = self.gone.is_cancelled();
        let Some(guest) = self.guest.as_mut().filter(|_| gone) else { return Poll::Ready(None) };
        let report = ready!(Pin::new(guest).poll(context));
        self.guest = None;
        Poll::Ready(report.result.err().map(|error| Err(io::Error::other(error))))
    }
}
