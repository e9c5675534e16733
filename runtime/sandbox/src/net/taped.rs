//! Keeps the HTTP requests of a recorded call with their responses, and answers a replay from them.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use wasmtime_wasi_http::{Error, WasiBody};

use super::error::NetError;
use super::headers;
use super::network::{Call, Outgoing};
use crate::tape::{self, Blob, Tape};

/// One request of a call that has a tape.
pub(super) struct Exchange {
    tape: Arc<Tape>,
    request: tape::Request,
    /// Its place among the recorded responses, which are in the order of the requests.
    index: Option<usize>,
}

impl Exchange {
    /// `sent` are the headers as the guest gave them, with no secret.
    pub(super) fn begin(tape: &Arc<Tape>, outgoing: &Outgoing, sent: &HeaderMap) -> Option<Self> {
        let is_replay = tape.recorded().is_some();
        if !is_replay && !tape.reserve(outgoing.body.len() as u64) {
            return None;
        }
        let line = format!("{} {}", outgoing.target.method, outgoing.target.url);
        let mut request =
            tape::Request { line, headers: headers::as_text(sent), body: Blob(outgoing.body.clone()) };
        request.headers.sort();
        tape.note_request(&request);
        // A response is found by the method, the URL and the body.
        request.headers.clear();
        let add = |taken: &mut tape::Taken| {
            taken.inputs.responses.push(tape::Response { request: request.clone(), ..Default::default() });
            taken.inputs.responses.len() - 1
        };
        let index = if is_replay { None } else { tape.keep(request.line.len(), add) };
        Some(Self { tape: tape.clone(), request, index })
    }

    pub(super) fn is_replay(&self) -> bool {
        self.tape.recorded().is_some()
    }

    fn update(&self, bytes: usize, update: impl FnOnce(&mut tape::Response)) {
        self.tape.keep(bytes, |taken| {
            self.index.and_then(|index| taken.inputs.responses.get_mut(index)).map(update)
        });
    }

    /// Keeps the response's head, and then as much of its body as the guest reads.
    pub(super) fn record(
        self,
        result: Result<Response<WasiBody>, NetError>,
    ) -> Result<Response<WasiBody>, NetError> {
        let response = result.inspect_err(|error| {
            let (code, denial) = match error {
                NetError::Refused(code, denial) | NetError::Unreachable(code, denial) => {
                    (code, Some(&**denial))
                }
                NetError::Failed(code) => (code, None),
            };
            self.update(0, |kept| (kept.error, kept.denial) = (Some(format!("{code:?}")), denial.cloned()));
        })?;
        let (head, body) = response.into_parts();
        self.update(headers::size(&head.headers), |kept| {
            kept.status = Some(head.status.as_u16());
            kept.headers = head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), Blob(value.as_bytes().into())))
                .collect();
        });
        let frames = stream::unfold((self, body), async |(this, mut body): (Self, WasiBody)| {
            let frame = body.frame().await;
            match &frame {
                Some(Ok(frame)) => {
                    let data = frame.data_ref().map_or(&[][..], |data| data);
                    this.update(data.len(), |kept| kept.body.0.extend_from_slice(data));
                }
                Some(Err(code)) => this.update(0, |kept| kept.error = Some(format!("{code:?}"))),
                None => this.update(0, |kept| kept.is_whole = kept.error.is_none()),
            }
            Some((frame?, (this, body)))
        });
        Ok(Response::from_parts(head, StreamBody::new(frames.fuse()).boxed_unsync()))
    }

    pub(super) fn replay(self, call: &Call) -> Result<Response<WasiBody>, NetError> {
        let Self { tape, request, .. } = self;
        let recorded = tape.recorded().into_iter().flat_map(|inputs| &inputs.responses);
        let recorded: Vec<_> = recorded.filter(|response| response.request == request).collect();
        let (line, body) = (request.line, String::from_utf8_lossy(&request.body));
        let not_recorded = |tape: &Tape, what: String| Error::InternalError(Some(tape.miss(&what).message));
        let next = tape.next(&format!("{line}\n{body}"), &recorded);
        let Some(recorded) = next.filter(|recorded| recorded.status.is_some() || recorded.error.is_some())
        else {
            let with = if body.is_empty() { "" } else { " with this body" };
            return Err(NetError::Failed(not_recorded(&tape, format!("the response to {line}{with}"))));
        };
        let error = recorded.error.as_deref().map(|name| error_named(name, call.max_body_bytes));
        let Some(status) = recorded.status.and_then(|status| StatusCode::from_u16(status).ok()) else {
            let code = error.unwrap_or(Error::HttpProtocolError);
            return Err(match recorded.denial.clone() {
                Some(denial) => call.refuse(code, denial),
                None => NetError::Failed(code),
            });
        };
        let data =
            (!recorded.body.is_empty()).then(|| Ok(Frame::data(Bytes::copy_from_slice(&recorded.body))));
        let for_the_rest = tape.clone();
        let end = stream::iter((!recorded.is_whole).then_some(error)).map(move |error| {
            Err(error.unwrap_or_else(|| {
                not_recorded(&for_the_rest, format!("the rest of the response to {line}"))
            }))
        });
        let mut response =
            Response::new(StreamBody::new(stream::iter(data).chain(end).fuse()).boxed_unsync());
        let header = |(name, value): &(String, Blob)| {
            HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value).ok())
        };
        *response.status_mut() = status;
        *response.headers_mut() = recorded.headers.iter().filter_map(header).collect();
        Ok(response)
    }
}

/// The error that is written as `name`, among those that a request can end with.
fn error_named(name: &str, max_body_bytes: u64) -> Error {
    let known = [
        Error::ConfigurationError,
        Error::ConnectionLimitReached,
        Error::ConnectionReadTimeout,
        Error::ConnectionRefused,
        Error::ConnectionTerminated,
        Error::ConnectionTimeout,
        Error::DestinationIpProhibited,
        Error::DestinationUnavailable,
        Error::DnsError { rcode: None, info_code: None },
        Error::HttpRequestDenied,
        Error::HttpRequestUriInvalid,
        Error::HttpResponseBodySize(Some(max_body_bytes)),
        Error::HttpResponseContentCoding(None),
        Error::HttpResponseHeaderSectionSize(Some(super::hooks::MAX_HEAD_BYTES)),
        Error::HttpResponseTimeout,
        Error::TlsCertificateError,
        Error::TlsProtocolError,
    ];
    let found = known.into_iter().find(|error| format!("{error:?}") == name);
    found.unwrap_or_else(|| Error::InternalError(Some(name.to_owned())))
}
