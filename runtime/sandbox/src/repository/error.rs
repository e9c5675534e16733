//! Why a repository could not be read. No error quotes the contents of a file.

use std::io;

use crate::error::Failure;

pub(super) type Result<T> = std::result::Result<T, RepositoryError>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RepositoryError {
    #[error(
        "not a git repository (or any of the parent directories up to /{0}, above which nothing is read)"
    )]
    NoRepository(String),
    #[error("not a git repository: only a mount of a folder on the disk can hold one")]
    NotOnDisk,
    #[error("{0} cannot be read")]
    Unsupported(&'static str),
    #[error("the repository's {0} is damaged")]
    Damaged(&'static str),
    #[error("the repository's {what} is over the limit of {limit}")]
    TooLarge { what: &'static str, limit: &'static str },
    #[error("the object {0} is missing; a partial clone's objects are not fetched")]
    MissingObject(String),
    #[error("path '{0}' does not exist")]
    MissingPath(String),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("a file or folder is not read by its id, since its path may be excluded; name it as COMMIT:PATH")]
    ById,
    #[error("{}", .0.message)]
    Refused(Failure),
    #[error("cannot read the repository: {0}")]
    Io(#[from] io::Error),
}

impl From<RepositoryError> for Failure {
    fn from(error: RepositoryError) -> Self {
        let code = match error {
            RepositoryError::Refused(failure) => return failure,
            RepositoryError::NoRepository(_)
            | RepositoryError::NotOnDisk
            | RepositoryError::MissingPath(_) => "not-found",
            RepositoryError::ById => "denied",
            RepositoryError::Invalid(_) => "invalid",
            RepositoryError::TooLarge { .. } => "quota",
            _ => "unavailable",
        };
        Self::new(code, error)
    }
}
