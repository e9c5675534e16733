//! Outgoing `wasi:http`: buffers the request, and streams the response back capped and scrubbed.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{Method, Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::error::{NetError, classify};
use super::headers;
use super::network::{Call, Network, Outgoing};
use super::policy::denial;
use super::taped::Exchange;
use super::target::{Protocol, Target};
use crate::secrets::ScrubStream;

/// Leaves room for a long poll of a minute.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(300);
pub(super) const MAX_HEAD_BYTES: u32 = 64 * 1024;

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Network {
    /// Chunks are small, because each unread body holds two and a guest can make many bodies.
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 * 1024
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Io), Error>> + Send> {
        let call = self.0.clone();
        Box::new(async move {
            let response = exchange(call, request, options.unwrap_or_default()).await?;
            // The client drives its own connections.
            Ok((response, Box::new(async { Ok(()) }) as Io))
        })
    }
}

fn clamp(wait: Option<Duration>) -> Duration {
    wait.unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT)
}

async fn exchange(
    call: Arc<Call>,
    request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<Response<WasiBody>, NetError> {
    let (head, body) = request.into_parts();
    let mut request = call.prepare(Protocol::Http, head.method, &head.uri.to_string(), &head.headers)?;
    let target = request.target.clone();
    let open = call.open(&target)?;

    // Read before judging, so that a refused guest sees the refusal and not a broken pipe.
    request.body = timeout(MAX_TIMEOUT, read_whole(&call, &target, body))
        .await
        .map_err(|_| NetError::Failed(Error::ConnectionWriteTimeout))??;
    match call.tape.get().and_then(|tape| Exchange::begin(tape, &request, &head.headers)) {
        None => send(call, request, options, open).await,
        Some(taped) if taped.is_replay() => call.admit(&request).await.and_then(|_| taped.replay(&call)),
        Some(taped) => taped.record(send(call, request, options, open).await),
    }
}

async fn send(
    call: Arc<Call>,
    mut request: Outgoing,
    options: RequestOptions,
    open: OwnedSemaphorePermit,
) -> Result<Response<WasiBody>, NetError> {
    let (target, admitted) = (request.target.clone(), call.admit(&request).await?);
    if [Method::POST, Method::PUT, Method::PATCH].contains(&target.method) {
        // Some servers refuse an empty POST that does not say so.
        request.headers.insert(CONTENT_LENGTH, request.body.len().into());
    }
    let response = call.transmit(request, admitted.permit, clamp(options.first_byte_timeout)).await?;
    check_head(&call, &target, &response)?;
    if let Some(request) = &admitted.request {
        call.note_redirect(request, &response);
    }

    let status = response.status();
    let mut headers = headers::scrubbed(response.headers(), &call.scrubber);
    if !call.scrubber.is_empty() && target.method != Method::HEAD {
        // Scrubbing may change the length.
        headers.remove(CONTENT_LENGTH);
    }
    let download = Download {
        scrub: call.scrubber.line_stream(),
        call,
        target,
        response,
        received: 0,
        wait: clamp(options.between_bytes_timeout),
        _open: open,
    };
    let mut response = Response::new(download.into_body());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

async fn read_whole(call: &Call, target: &Target, mut body: WasiBody) -> Result<Vec<u8>, NetError> {
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        // Trailers are dropped: they would be headers that no one approved.
        let Ok(chunk) = frame.map_err(NetError::Failed)?.into_data() else { continue };
        if (whole.len() + chunk.len()) as u64 > call.max_body_bytes {
            return Err(call.too_large(Error::HttpRequestBodySize, "a body", target));
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole)
}

fn check_head(call: &Call, target: &Target, response: &reqwest::Response) -> Result<(), NetError> {
    let refuse =
        |code, why: &str| Err(call.refuse(code, denial(target, format!("{why}; no grant can allow it"))));
    if headers::size(response.headers()) > MAX_HEAD_BYTES as usize {
        let code = Error::HttpResponseHeaderSectionSize(Some(MAX_HEAD_BYTES));
        return refuse(code, "the response has more than 64 KiB of headers");
    }
    let is_disguised =
        response.status() == StatusCode::PARTIAL_CONTENT || headers::is_encoded(response.headers());
    if is_disguised && call.policy.secrets.is_sent_to(target) {
        let why =
            "a host that is given a secret sent a compressed or partial response, which cannot be scrubbed";
        return refuse(Error::HttpResponseContentCoding(None), why);
    }
    if response.content_length().is_some_and(|length| length > call.max_body_bytes) {
        return Err(call.too_large(Error::HttpResponseBodySize, "a response", target));
    }
    Ok(())
}

struct Download {
    call: Arc<Call>,
    target: Target,
    response: reqwest::Response,
    /// It releases whole lines, so that a guest and a server together cannot guess a secret from delays.
    scrub: ScrubStream,
    received: u64,
    wait: Duration,
    _open: OwnedSemaphorePermit,
}

impl Download {
    fn into_body(self) -> WasiBody {
        let frames = futures_util::stream::try_unfold(Some(self), async |download: Option<Self>| {
            let Some(mut download) = download else { return Ok::<_, Error>(None) };
            let (bytes, rest) = match download.next_chunk().await? {
                Some(bytes) => (bytes, Some(download)),
                None => (download.scrub.finish(), None),
            };
            Ok((!bytes.is_empty()).then(|| (Frame::data(Bytes::from(bytes)), rest)))
        });
        // A guest may poll again after the end.
        StreamBody::new(futures_util::StreamExt::fuse(frames)).boxed_unsync()
    }

    /// Returns the next scrubbed chunk, which is never empty.
    async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        loop {
            let chunk =
                timeout(self.wait, self.response.chunk()).await.map_err(|_| Error::ConnectionReadTimeout)?;
            let Some(chunk) = chunk.map_err(|error| classify(&error))? else { return Ok(None) };
            self.received += chunk.len() as u64;
            if self.received > self.call.max_body_bytes {
                return Err(self
                    .call
                    .too_large(Error::HttpResponseBodySize, "a response", &self.target)
                    .into());
            }
            let clean = self.scrub.push(&chunk);
            if !clean.is_empty() {
                return Ok(Some(clean));
            }
        }
    }
}
