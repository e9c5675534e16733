//! The body of a connector's HTTP response, which streams while the guest runs.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::combinators::UnsyncBoxBody;
use tokio_util::sync::CancellationToken;
use wasmtime_wasi_http::WasiBody;

use crate::instance::Running;

/// The streamed body of a connector's response.
pub type ResponseBody = UnsyncBoxBody<Bytes, io::Error>;

pub(crate) struct GuestBody {
    pub(crate) body: WasiBody,
    pub(crate) guest: Option<Running<()>>,
    /// Cancelled when the guest's instance is dropped.
    pub(crate) gone: CancellationToken,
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
