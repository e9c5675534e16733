//! Preview 1's error numbers.

use wasmtime::component::ResourceTableError;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::{FsError, StreamError};

#[derive(Clone, Copy)]
pub(super) struct Errno(pub u16);

impl Errno {
    pub const BADF: Self = Self(8);
    pub const FAULT: Self = Self(21);
    pub const FBIG: Self = Self(22);
    pub const ILSEQ: Self = Self(25);
    pub const INVAL: Self = Self(28);
    pub const IO: Self = Self(29);
    pub const ISDIR: Self = Self(31);
    pub const NAMETOOLONG: Self = Self(37);
    pub const NOTDIR: Self = Self(54);
    pub const NOTSOCK: Self = Self(57);
    pub const NOTSUP: Self = Self(58);
    pub const PIPE: Self = Self(64);
    pub const SPIPE: Self = Self(70);
}

pub(super) enum Error {
    Errno(Errno),
    Trap(wasmtime::Error),
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<wasmtime::Error> for Error {
    fn from(trap: wasmtime::Error) -> Self {
        Self::Trap(trap)
    }
}

impl From<ResourceTableError> for Error {
    fn from(error: ResourceTableError) -> Self {
        Self::Trap(error.into())
    }
}

impl From<FsError> for Error {
    fn from(error: FsError) -> Self {
        error.downcast().map_or_else(Self::Trap, |code| Errno::from(code).into())
    }
}

impl From<StreamError> for Error {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Closed => Errno::PIPE.into(),
            StreamError::LastOperationFailed(cause) => {
                cause.downcast_ref::<ErrorCode>().map_or(Errno::IO, |code| (*code).into()).into()
            }
            StreamError::Trap(trap) => Self::Trap(trap),
        }
    }
}

impl From<ErrorCode> for Errno {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::Access => Self(2),
            ErrorCode::WouldBlock => Self(6),
            ErrorCode::BadDescriptor => Self::BADF,
            ErrorCode::Busy => Self(10),
            ErrorCode::Quota => Self(19),
            ErrorCode::Exist => Self(20),
            ErrorCode::FileTooLarge => Self::FBIG,
            ErrorCode::IllegalByteSequence => Self::ILSEQ,
            ErrorCode::Invalid => Self::INVAL,
            ErrorCode::IsDirectory => Self::ISDIR,
            ErrorCode::Loop => Self(32),
            ErrorCode::NameTooLong => Self::NAMETOOLONG,
            ErrorCode::NoDevice => Self(43),
            ErrorCode::NoEntry => Self(44),
            ErrorCode::InsufficientMemory => Self(48),
            ErrorCode::InsufficientSpace => Self(51),
            ErrorCode::NotDirectory => Self::NOTDIR,
            ErrorCode::NotEmpty => Self(55),
            ErrorCode::Unsupported => Self::NOTSUP,
            ErrorCode::Overflow => Self(61),
            ErrorCode::NotPermitted => Self(63),
            ErrorCode::Pipe => Self::PIPE,
            ErrorCode::ReadOnly => Self(69),
            ErrorCode::InvalidSeek => Self::SPIPE,
            ErrorCode::CrossDevice => Self(75),
            _ => Self::IO,
        }
    }
}
