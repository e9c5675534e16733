//! The one error type of a guest.

use std::any::Any;
use std::{fmt, io};

use crate::bindings::imports::types;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why something failed. `?` turns any standard error into one, which is why it is not one itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// For programs: one of the constants here, or a newer code that counts as [`Self::FAILED`].
    pub code: String,
    /// For a person or a model: what happened and what to do about it.
    pub message: String,
}

macro_rules! codes {
    ($(#[$doc:meta] $constant:ident $constructor:ident $code:literal)*) => {
        impl Failure {$(
            #[$doc]
            pub const $constant: &str = $code;

            #[$doc]
            pub fn $constructor(message: impl Into<String>) -> Self {
                Self::new($code, message)
            }
        )*}
    };
}

codes! {
    /// A grant is missing.
    DENIED denied "denied"
    /// The input is wrong.
    INVALID invalid "invalid"
    /// What was named does not exist.
    NOT_FOUND not_found "not-found"
    /// Too much or too fast.
    QUOTA quota "quota"
    /// It may work later.
    UNAVAILABLE unavailable "unavailable"
    /// Trying again cannot help, so the host gives up a delivery or a receive loop.
    REJECTED rejected "rejected"
    /// Anything else.
    FAILED failed "failed"
}

impl Failure {
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    /// Whether it has this code, as in `failure.is(Failure::DENIED)`.
    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let any: &dyn Any = &error;
        if let Some(types::Failure { code, message }) = any.downcast_ref() {
            return Self::new(code, message);
        }
        let code = any.downcast_ref::<io::Error>().map_or(Self::FAILED, |error| code_of(error.kind()));
        Self::new(code, error.to_string())
    }
}

fn code_of(kind: io::ErrorKind) -> &'static str {
    use io::ErrorKind::*;
    match kind {
        PermissionDenied | ReadOnlyFilesystem => Failure::DENIED,
        NotFound => Failure::NOT_FOUND,
        InvalidInput | InvalidData | InvalidFilename | AlreadyExists | IsADirectory | NotADirectory
        | DirectoryNotEmpty | CrossesDevices => Failure::INVALID,
        QuotaExceeded | StorageFull | FileTooLarge => Failure::QUOTA,
        TimedOut | ConnectionRefused | ConnectionReset | HostUnreachable | BrokenPipe => Failure::UNAVAILABLE,
        _ => Failure::FAILED,
    }
}
