//! What can go wrong between staging file changes and applying them.

use std::io;
use std::path::PathBuf;

/// Why file changes could not be collected, applied or undone.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum FileError {
    #[error("cannot exclude `{pattern}`: {reason}")]
    BadExclude { pattern: String, reason: String },
    /// `path` is the one that guests see, since it is the model that must read the file again.
    #[error("{} changed in the meantime, so nothing was applied; read it again and redo the change", path.display())]
    Changed { path: PathBuf },
    #[error("the folder {} is missing; if its disk is unplugged, plug it in, and otherwise create it or name another", .0.display())]
    MissingRoot(PathBuf),
    #[error("the disk that was mounted at {} is not there; plug it in", .0.display())]
    Unplugged(PathBuf),
    #[error("the mounts `{0}` and `{1}` overlap; change files through only one of them in a call or a draft")]
    Overlap(String, String),
    #[error("{0:?} is not among the changed files, so nothing was left out")]
    NotChanged(String),
    #[error("{path:?} could be {}, so nothing was left out; give it in full", meanings.join(" or "))]
    Ambiguous { path: String, meanings: Vec<String> },
    #[error("nothing was applied, because of an earlier change: {0}")]
    Blocked(Box<FileError>),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(
        "a file change is only partly applied ({source}); fix that and restart to finish it. Until then keep {} and the .alice-*.tmp files in the folder, which hold the rest of it",
        journal.display()
    )]
    Unfinished { journal: PathBuf, source: Box<FileError> },
    #[error(
        "{} is damaged ({source}), so its file change cannot be finished. The .alice-*.tmp files in the mounted folders hold what was being written or moved: put them where they belong, and only then delete it",
        journal.display()
    )]
    DamagedJournal { journal: PathBuf, source: serde_json::Error },
}

impl FileError {
    pub(super) fn changed(mount: &str, path: &str) -> Self {
        Self::Changed { path: format!("/{mount}/{path}").into() }
    }
}

/// Names the path that an I/O error is about.
pub(super) trait At<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T, FileError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T, FileError> {
        self.map_err(|source| FileError::Io { path: path.into(), source })
    }
}
