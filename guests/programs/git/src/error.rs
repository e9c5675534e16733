//! Why a command stopped.

use std::{fmt, io};

use crate::repo::Failure;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    Usage(String),
    Fatal(String),
    /// No object has that name.
    UnknownRevision(String),
    Host(Failure),
}

/// Returns an `Error::Fatal` with a formatted message.
macro_rules! fatal {
    ($($message:tt)*) => { return Err($crate::error::Error::Fatal(format!($($message)*))) };
}
pub(crate) use fatal;

impl Error {
    pub fn status(&self) -> u8 {
        if matches!(self, Self::Usage(_)) { 129 } else { 128 }
    }

    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Host(failure) if failure.code == "denied")
    }

    /// For an error of a library.
    pub fn other(error: impl fmt::Display) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(message) | Self::Fatal(message) => f.write_str(message),
            Self::UnknownRevision(name) => {
                write!(f, "ambiguous argument '{name}': unknown revision or path not in the working tree.")
            }
            Self::Host(failure) => f.write_str(&failure.message),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Host(failure)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::other(error)
    }
}

impl From<lexopt::Error> for Error {
    fn from(error: lexopt::Error) -> Self {
        Self::Usage(error.to_string())
    }
}
