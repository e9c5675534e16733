//! Failures, each with curl's exit status.

use std::{fmt, io};

use wasip2::http::types::ErrorCode;

pub type Result<T> = std::result::Result<T, Error>;

/// The numbers are those of curl(1).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    UnsupportedProtocol = 1,
    Usage = 2,
    BadUrl = 3,
    NotResolved = 6,
    NotConnected = 7,
    /// By the sandbox. It is curl's "access denied".
    Refused = 9,
    PartialBody = 18,
    HttpError = 22,
    CannotWrite = 23,
    CannotRead = 26,
    Timeout = 28,
    Tls = 35,
    TooManyRedirects = 47,
    NoReply = 52,
    CannotSend = 55,
    CannotReceive = 56,
    BadCertificate = 60,
    BadEncoding = 61,
    TooLarge = 63,
}

#[derive(Debug)]
pub struct Error {
    pub status: Status,
    pub message: String,
}

impl Status {
    pub fn because(self, message: impl fmt::Display) -> Error {
        Error { status: self, message: message.to_string() }
    }
}

impl Error {
    /// The host adds the reason for a refusal, and the grant that would allow the request, to the call's result.
    pub fn from_host(code: &ErrorCode, host: &str) -> Self {
        use ErrorCode as Code;
        let (status, what) = match code {
            Code::HttpRequestDenied | Code::DestinationIpProhibited => {
                (Status::Refused, "The request is not granted, or was not approved")
            }
            Code::ConnectionLimitReached => (Status::Refused, "The limit on requests is reached"),
            Code::DnsError(_) | Code::DnsTimeout => (Status::NotResolved, "Could not resolve host"),
            Code::ConnectionRefused | Code::DestinationUnavailable => {
                (Status::NotConnected, "Failed to connect")
            }
            Code::ConnectionTimeout
            | Code::ConnectionReadTimeout
            | Code::ConnectionWriteTimeout
            | Code::HttpResponseTimeout => (Status::Timeout, "Operation timed out"),
            Code::TlsCertificateError => (Status::BadCertificate, "SSL certificate problem"),
            Code::TlsProtocolError | Code::TlsAlertReceived(_) => (Status::Tls, "SSL connect error"),
            Code::ConnectionTerminated => (Status::NoReply, "Empty or broken reply from server"),
            Code::HttpRequestUriInvalid => (Status::BadUrl, "The request is not valid"),
            Code::HttpRequestBodySize(_) => (Status::CannotSend, "The body is over the limit `http_body`"),
            Code::HttpResponseBodySize(_) => (Status::TooLarge, "The response is over the limit `http_body`"),
            Code::HttpResponseContentCoding(_) => (Status::BadEncoding, "The response's encoding is refused"),
            other => return Status::CannotReceive.because(format!("{other:?}: {host}")),
        };
        status.because(format!("{what}: {host}"))
    }
}

impl From<lexopt::Error> for Error {
    fn from(error: lexopt::Error) -> Self {
        Status::Usage.because(error)
    }
}

/// Errors in reading are converted where they happen.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Status::CannotWrite.because(format!("Failure writing output: {error}"))
    }
}
