//! HTTP errors in words that a model can act on.

use std::io::{Error, ErrorKind as Kind};

use wasip2::http::types::{ErrorCode as Code, http_error_code};
use wasip2::io::streams::StreamError;

/// `peer` is a host's name. A whole URL could hold something private.
pub fn from_code(peer: &str, code: Code) -> Error {
    let (kind, problem) = match code {
        Code::HttpRequestDenied | Code::DestinationIpProhibited => {
            (Kind::PermissionDenied, "this request is not allowed".into())
        }
        Code::DnsError(_) | Code::DnsTimeout | Code::DestinationNotFound => {
            (Kind::HostUnreachable, "the name could not be resolved. Check its spelling".into())
        }
        Code::ConnectionRefused | Code::DestinationUnavailable | Code::DestinationIpUnroutable => {
            (Kind::ConnectionRefused, "could not connect. Check the address, or try again later".into())
        }
        Code::ConnectionTimeout
        | Code::ConnectionReadTimeout
        | Code::ConnectionWriteTimeout
        | Code::HttpResponseTimeout => (Kind::TimedOut, "no answer came in time".into()),
        Code::ConnectionTerminated | Code::HttpResponseIncomplete | Code::HttpProtocolError => {
            (Kind::ConnectionReset, "the connection broke before the message was whole".into())
        }
        Code::TlsCertificateError => (Kind::Other, "its TLS certificate is not trusted".into()),
        Code::TlsProtocolError | Code::TlsAlertReceived(_) => {
            (Kind::Other, "the TLS handshake failed".into())
        }
        Code::HttpRequestBodySize(_) => (Kind::FileTooLarge, "the request's body is too large".into()),
        Code::HttpResponseBodySize(_) => (Kind::FileTooLarge, "the response is too large".into()),
        Code::HttpRequestUriInvalid | Code::HttpRequestUriTooLong => {
            (Kind::InvalidInput, "the URL is malformed or too long".into())
        }
        Code::InternalError(Some(message)) => (Kind::Other, message),
        other => (Kind::Other, format!("the request failed ({other:?})")),
    };
    Error::new(kind, format!("{peer}: {}.", problem.trim_end_matches('.')))
}

pub fn from_stream(peer: &str, error: StreamError) -> Error {
    match error {
        StreamError::Closed => Error::new(Kind::BrokenPipe, format!("{peer}: the connection was closed.")),
        StreamError::LastOperationFailed(cause) => match http_error_code(&cause) {
            Some(code) => from_code(peer, code),
            None => Error::new(Kind::ConnectionReset, format!("{peer}: {}", cause.to_debug_string())),
        },
    }
}
