//! Which headers a guest may send, and which it may see.

use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue};
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use crate::secrets::Scrubber;

const FRAMING: &[&str] = &[
    "content-length",
    "expect",
    "te",
    "trailer",
    "sec-websocket-extensions",
    "sec-websocket-key",
    "sec-websocket-version",
];

/// Proxies and frameworks let these replace the host or path that was matched.
const REROUTING: &[&str] = &[
    "forwarded",
    "x-forwarded-host",
    "x-forwarded-server",
    "x-host",
    "x-http-host-override",
    "x-original-url",
    "x-rewrite-url",
];

const METHOD_OVERRIDES: &[&str] = &["x-http-method", "x-http-method-override", "x-method-override"];

/// These ask for a body in pieces, or in a form that the scrubber cannot read.
const DISGUISING: &[&str] =
    &["a-im", "accept-charset", "accept-encoding", "if-range", "range", "request-range"];

/// What HTTP clients send by themselves. Being fixed, these values can carry no data.
const CONSTANT: &[(&str, &[&str])] = &[
    ("accept", &["*/*", "application/json", "text/html", "text/markdown, text/html;q=0.9, */*;q=0.8"]),
    ("accept-encoding", &["identity", "gzip", "gzip, deflate"]),
    (
        "user-agent",
        &[
            concat!("Alice/", env!("CARGO_PKG_VERSION")),
            "Alice/0.1.0",
            "alice-addon",
            "curl/8.0.0 (Alice)",
            "Python-urllib/3.14",
        ],
    ),
];

/// Whether the guest has put nothing of its own choosing in them. A repeated header could spell out a number.
pub(super) fn are_constant(headers: &HeaderMap) -> bool {
    let is_constant = |(name, value): (&HeaderName, &HeaderValue)| {
        CONSTANT.iter().any(|(known, values)| name == known && values.iter().any(|known| value == known))
    };
    headers.len() == headers.keys_len() && headers.iter().all(is_constant)
}

/// Takes `_` for `-`, as CGI and the servers that follow it do.
fn is_among(name: &HeaderName, list: &[&str]) -> bool {
    list.contains(&name.as_str().replace('_', "-").as_str())
}

pub(super) fn is_host_owned(name: &HeaderName) -> bool {
    DEFAULT_FORBIDDEN_HEADERS.contains(name) || is_among(name, FRAMING) || is_among(name, REROUTING)
}

pub(super) fn overrides_method(name: &HeaderName) -> bool {
    is_among(name, METHOD_OVERRIDES)
}

/// The guest's headers as they will be sent. `plain` asks for a whole, unencoded body.
pub(super) fn outgoing(headers: &HeaderMap, plain: bool) -> HeaderMap {
    let dropped = |name: &HeaderName| is_host_owned(name) || plain && is_among(name, DISGUISING);
    let mut kept = HeaderMap::new();
    for (name, value) in headers.iter().filter(|(name, _)| !dropped(name)) {
        kept.append(name, value.clone());
    }
    if plain {
        kept.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    kept
}

pub(super) fn is_encoded(headers: &HeaderMap) -> bool {
    let differs = |name: HeaderName, plain: &[u8]| {
        headers.get_all(name).iter().any(|value| !value.as_bytes().eq_ignore_ascii_case(plain))
    };
    differs(CONTENT_ENCODING, b"identity") || differs(TRANSFER_ENCODING, b"chunked")
}

pub(super) fn scrubbed(headers: &HeaderMap, scrubber: &Scrubber) -> HeaderMap {
    let mut clean = HeaderMap::new();
    for (name, value) in headers.iter().filter(|(name, _)| !scrubber.finds(name.as_ref())) {
        if let Ok(value) = HeaderValue::from_bytes(&scrubber.scrub_bytes(value.as_bytes())) {
            clean.append(name, value);
        }
    }
    clean
}

pub(super) fn size(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

pub(super) fn as_text(headers: &HeaderMap) -> Vec<(String, String)> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect()
}
