//! Incoming requests, on the routes that a connector's manifest declares.

use std::io::{self, Write};

use serde_json::{Value, json};
use wasip2::http::types::{ErrorCode, IncomingRequest, OutgoingResponse, ResponseOutparam};

use super::{Body, BodyWriter, Headers, name_of};
use crate::{Failure, Result, glue, log};

const PEER: &str = "The client";

/// A request that the host has already authenticated.
pub struct Request {
    /// In capitals, such as `GET`.
    pub method: String,
    /// The whole path, the route's own included, without the query.
    pub path: String,
    /// Decoded keys and values.
    pub query: Vec<(String, String)>,
    pub headers: Headers,
    pub body: Body,
}

impl Request {
    /// The first value of a key in the query.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Who is calling: `owner`, `public`, or the name of a token.
    pub fn caller(&self) -> Option<&str> {
        self.headers.get("x-alice-caller")
    }
}

type Producer = Box<dyn FnOnce(&mut BodyWriter) -> Result<()>>;

pub struct Response {
    pub status: u16,
    pub headers: Headers,
    produce: Producer,
}

impl Response {
    pub fn new(status: u16, media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len().to_string();
        Self::stream(status, media_type, move |out| Ok(out.write_all(&body)?))
            .header("content-length", length)
    }

    pub fn json(status: u16, value: &Value) -> Self {
        Self::new(status, "application/json", value.to_string())
    }

    /// `{"error": message}`.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({ "error": message }))
    }

    /// Sends the headers at once, and then what `produce` writes. If it fails, the body is broken off.
    pub fn stream(
        status: u16,
        media_type: &str,
        produce: impl FnOnce(&mut BodyWriter) -> Result<()> + 'static,
    ) -> Self {
        Self { status, headers: Headers::default(), produce: Box::new(produce) }
            .header("content-type", media_type)
    }

    /// Server-sent events.
    pub fn events(produce: impl FnOnce(EventStream<&mut BodyWriter>) -> Result<()> + 'static) -> Self {
        Self::stream(200, "text/event-stream", |out| produce(EventStream(out)))
            .header("cache-control", "no-store")
            .header("x-accel-buffering", "no")
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.set(name, value);
        self
    }
}

impl From<Failure> for Response {
    fn from(failure: Failure) -> Self {
        let status = match failure.code.as_str() {
            Failure::INVALID => 400,
            Failure::DENIED => 403,
            Failure::NOT_FOUND => 404,
            Failure::QUOTA => 429,
            Failure::UNAVAILABLE => 503,
            _ => 500,
        };
        Self::error(status, &failure.message)
    }
}

/// Writes server-sent events. Only a write shows that the client has left, so send a comment
/// whenever there has been nothing to say for a few seconds.
pub struct EventStream<W>(pub W);

impl<W: Write> EventStream<W> {
    pub fn send(&mut self, id: Option<&str>, data: &str) -> io::Result<()> {
        let id = id.map(|id| format!("id: {}\n", id.replace(['\r', '\n'], ""))).unwrap_or_default();
        self.write(format!("{id}{}\n", prefix_lines("data: ", data)))
    }

    pub fn comment(&mut self, text: &str) -> io::Result<()> {
        self.write(prefix_lines(": ", text) + "\n")
    }

    fn write(&mut self, frame: String) -> io::Result<()> {
        self.0.write_all(frame.as_bytes())?;
        self.0.flush()
    }
}

fn prefix_lines(prefix: &str, text: &str) -> String {
    text.replace("\r\n", "\n").split(['\r', '\n']).map(|line| format!("{prefix}{line}\n")).collect()
}

#[doc(hidden)]
pub fn serve(incoming: IncomingRequest, out: ResponseOutparam, handle: impl FnOnce(Request) -> Response) {
    glue::report_panics();
    let target = incoming.path_with_query().unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let headers = Headers::from_fields(&incoming.headers());
    let response = handle(Request {
        method: name_of(incoming.method()),
        path: path.into(),
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        headers,
        body: Body::new(incoming.consume(), PEER),
    });

    let head = match head_of(&response) {
        Ok(head) => head,
        Err(failure) => {
            return ResponseOutparam::set(out, Err(ErrorCode::InternalError(Some(failure.message))));
        }
    };
    let mut body = BodyWriter::new(head.body(), PEER);
    ResponseOutparam::set(out, Ok(head));
    // A client that leaves is how a stream usually ends, so that is not worth a line in the log.
    if let Err(failure) = (response.produce)(&mut body).and_then(|()| Ok(body.finish()?))
        && !failure.message.starts_with(PEER)
    {
        log!("The response to {path} broke off: {failure}");
    }
}

fn head_of(response: &Response) -> Result<OutgoingResponse> {
    let head = OutgoingResponse::new(response.headers.to_fields()?);
    head.set_status_code(response.status)
        .map_err(|()| Failure::invalid(format!("{} is not an HTTP status.", response.status)))?;
    Ok(head)
}
