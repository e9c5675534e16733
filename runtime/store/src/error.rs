//! What can go wrong with stored data.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: io::Error },
    #[error("the state database failed: {0}")]
    Sql(#[from] rusqlite::Error),
    #[error("stored data is damaged: {0}")]
    Json(#[from] serde_json::Error),
    #[error("nothing can be stored: {0}")]
    Unwritable(String),
    #[error("another process is using {0}")]
    Locked(PathBuf),
    #[error(
        "{path} belongs to the identity \"{found}\", but alice.toml says \"{wanted}\". \
         Set identity.id back, or move that folder away to start afresh"
    )]
    OtherIdentity { path: PathBuf, found: String, wanted: String },
    #[error("{path} has format {found}, and this Alice reads up to format {known}. Use a newer Alice")]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("{path} is damaged ({cause}). Restore it from a backup")]
    Damaged { path: PathBuf, cause: String },
    #[error("no backup was made: {0}")]
    Backup(String),
    #[error("no backup was made: a change to files was interrupted")]
    InterruptedChange,
    #[error("no backup was made: {0}")]
    Unreadable(Box<StoreError>),
    #[error(
        "it is deleted, but another program is reading state.db, so its text stays in that file \
         until she next stops"
    )]
    NotErased,
    #[error("the store has been closed")]
    Closed,
}

impl StoreError {
    /// Whether SQLite found the database's file damaged.
    pub(crate) fn is_corruption(&self) -> bool {
        let Self::Sql(error) = self else { return false };
        matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| StoreError::Io { path: path.to_owned(), source })
    }
}
