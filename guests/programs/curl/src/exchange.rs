//! One request and its response, over `wasi:http`.

use std::time::{Duration, Instant};

use url::Position;
use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
    http_error_code,
};
use wasip2::io::poll::poll;
use wasip2::io::streams::{InputStream, StreamError};

use crate::error::{Error, Result, Status};
use crate::request::{Request, forbidden_header};

const CHUNK_BYTES: u64 = 1 << 20;

pub struct Head {
    pub status: u16,
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Head {
    pub fn header(&self, name: &str) -> Option<String> {
        let (_, value) = self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?;
        Some(String::from_utf8_lossy(value).into_owned())
    }

    /// As `-i` prints it. WASI does not pass on the server's own reason.
    pub fn to_bytes(&self) -> Vec<u8> {
        let reason =
            http::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        let mut bytes = format!("HTTP/1.1 {} {}\r\n", self.status, reason.unwrap_or_default()).into_bytes();
        for (name, value) in &self.headers {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        bytes.extend(b"\r\n");
        bytes
    }
}

pub struct ResponseBody {
    /// Declared first, since it must be dropped before its body.
    stream: InputStream,
    _body: IncomingBody,
    host: String,
}

/// What is left of `--max-time`.
pub struct TimeLeft(pub Option<Duration>);

impl TimeLeft {
    fn nanoseconds(&self) -> Option<u64> {
        self.0.map(nanoseconds)
    }

    fn spend(&mut self, time: Duration) {
        self.0 = self.0.map(|left| left.saturating_sub(time));
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

pub fn send(
    request: &Request,
    connect_timeout: Option<Duration>,
    left: &mut TimeLeft,
) -> Result<(Head, ResponseBody)> {
    let Request { method, url, headers, body } = request;
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let failed = |code: ErrorCode| Error::from_host(&code, host);
    let invalid = |()| failed(ErrorCode::HttpRequestUriInvalid);
    let fields = Fields::new();
    for (name, value) in headers {
        fields.append(name, value.as_bytes()).map_err(|_| forbidden_header(name))?;
    }
    let outgoing = OutgoingRequest::new(fields);
    outgoing.set_method(&Method::Other(method.clone())).map_err(invalid)?;
    outgoing
        .set_scheme(Some(if url.scheme() == "https" { &Scheme::Https } else { &Scheme::Http }))
        .map_err(invalid)?;
    outgoing.set_authority(Some(host)).map_err(invalid)?;
    outgoing.set_path_with_query(Some(&url[Position::BeforePath..Position::AfterQuery])).map_err(invalid)?;

    // The host times the wait for the response, because only it knows when the owner has approved the request.
    let options = RequestOptions::new();
    options.set_first_byte_timeout(left.nanoseconds()).map_err(invalid)?;
    options.set_between_bytes_timeout(left.nanoseconds()).map_err(invalid)?;
    options.set_connect_timeout(connect_timeout.map(nanoseconds)).map_err(invalid)?;
    let outgoing_body = outgoing.body().map_err(invalid)?;
    let started = Instant::now();
    let future = outgoing_handler::handle(outgoing, Some(options)).map_err(failed)?;
    // If the host stops reading, its answer says why. A body that is dropped unfinished is not sent.
    if write_all(&outgoing_body, body).is_ok() {
        _ = OutgoingBody::finish(outgoing_body, None);
    } else {
        drop(outgoing_body);
    }
    future.subscribe().block();
    let response = future
        .get()
        .and_then(|answer| answer.ok())
        .unwrap_or(Err(ErrorCode::InternalError(None)))
        .map_err(failed)?;
    let may_have_been_held =
        !matches!(method.as_str(), "GET" | "HEAD") || left.0.is_some_and(|left| started.elapsed() > left);
    if !may_have_been_held {
        left.spend(started.elapsed());
    }

    let head = Head { status: response.status(), headers: response.headers().entries() };
    let body = response.consume().map_err(invalid)?;
    Ok((head, ResponseBody { stream: body.stream().map_err(invalid)?, _body: body, host: host.to_owned() }))
}

fn write_all(body: &OutgoingBody, mut bytes: &[u8]) -> std::result::Result<(), StreamError> {
    let stream = body.write().map_err(|()| StreamError::Closed)?;
    while !bytes.is_empty() {
        stream.subscribe().block();
        let (now, later) = bytes.split_at(bytes.len().min(stream.check_write()?.min(CHUNK_BYTES) as usize));
        stream.write(now)?;
        bytes = later;
    }
    Ok(())
}

impl ResponseBody {
    /// Returns `None` at the end of a whole body, and an error for one that was cut short.
    pub fn read(&self, left: &mut TimeLeft) -> Result<Option<Vec<u8>>> {
        let started = Instant::now();
        if let Some(wait) = left.nanoseconds()
            && (wait == 0 || !poll(&[&self.stream.subscribe(), &subscribe_duration(wait)]).contains(&0))
        {
            return Err(Error::from_host(&ErrorCode::ConnectionReadTimeout, &self.host));
        }
        let read = self.stream.blocking_read(CHUNK_BYTES);
        left.spend(started.elapsed());
        match read {
            Ok(bytes) => Ok(Some(bytes)),
            Err(StreamError::Closed) => Ok(None),
            Err(StreamError::LastOperationFailed(error)) => Err(match http_error_code(&error) {
                None | Some(ErrorCode::ConnectionTerminated) => Status::PartialBody
                    .because(format!("transfer closed with data remaining to read: {}", self.host)),
                Some(code) => Error::from_host(&code, &self.host),
            }),
        }
    }
}
