//! File errors in words that a model can act on.

use std::io::{Error, ErrorKind as Kind};
use std::path::Path;

use wasip2::filesystem::types::ErrorCode as Code;

pub fn about(path: &Path, kind: Kind, problem: &str) -> Error {
    Error::new(kind, format!("{}: {problem}.", path.display()))
}

pub fn from_code(path: &Path, code: Code) -> Error {
    let (kind, problem) = match code {
        Code::NoEntry => {
            (Kind::NotFound, "there is no such file or folder. List its folder to see what is there")
        }
        Code::Access | Code::NotPermitted => (
            Kind::PermissionDenied,
            "this is not allowed. It is protected, or outside what this call may use",
        ),
        Code::ReadOnly => (Kind::ReadOnlyFilesystem, "this call may read here, but not change anything"),
        Code::Exist => (Kind::AlreadyExists, "it already exists. Choose another name, or remove it first"),
        Code::IsDirectory => (Kind::IsADirectory, "it is a folder. Name a file in it"),
        Code::NotDirectory => (Kind::NotADirectory, "it, or a part of its path, is a file and not a folder"),
        Code::NotEmpty => (Kind::DirectoryNotEmpty, "the folder is not empty. Remove what is in it first"),
        Code::Quota => (Kind::QuotaExceeded, "this is more than one call may change. Do it in smaller steps"),
        Code::InsufficientSpace => (Kind::StorageFull, "there is no room for this change. Write less"),
        Code::FileTooLarge => (Kind::FileTooLarge, "the file is too large to change"),
        Code::NameTooLong => (Kind::InvalidFilename, "the name is too long. Choose a shorter one"),
        Code::IllegalByteSequence => (Kind::InvalidFilename, "a name is not valid UTF-8"),
        Code::CrossDevice => (Kind::CrossesDevices, "these are in different mounts. Copy it, then remove it"),
        Code::Loop => (Kind::InvalidInput, "it leads through a symbolic link that cannot be followed"),
        Code::Invalid => (Kind::InvalidInput, "this cannot be done with that path"),
        Code::BadDescriptor => (Kind::InvalidInput, "it was not opened for this"),
        Code::Unsupported => (Kind::Unsupported, "the sandbox does not support this"),
        other => return about(path, Kind::Other, &format!("the file system failed ({})", other.name())),
    };
    about(path, kind, problem)
}
