//! Keeps the last scan of `skills/` for as long as nothing that it read has changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::{Library, folders};
use crate::calls::blocking;
use crate::error::Result;

/// A file's times are coarse, so one that changed this lately could change again and keep them.
const SETTLED: Duration = Duration::from_secs(2);
/// Looking at more paths than this is left to a thread that may block.
const FEW: usize = 32;

#[derive(PartialEq)]
pub(super) struct Seen {
    path: PathBuf,
    /// Device, inode and change time. `None` if the path leads nowhere.
    stamp: Option<(u64, u64, i64, i64)>,
}

impl Seen {
    pub fn now(path: &Path) -> Self {
        let stamp = path.metadata().ok().map(|at| (at.dev(), at.ino(), at.ctime(), at.ctime_nsec()));
        Self { path: path.to_owned(), stamp }
    }
}

struct Scan {
    library: Library,
    seen: Vec<Seen>,
}

impl Scan {
    fn holds(&self) -> bool {
        self.seen.iter().all(|then| Seen::now(&then.path) == *then)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Remembered(Arc<Mutex<Option<Arc<Scan>>>>);

impl Remembered {
    pub(super) async fn library(&self, root: PathBuf) -> Result<Library> {
        let last = self.0.lock().clone();
        if let Some(scan) = last.filter(|scan| scan.seen.len() <= FEW && scan.holds()) {
            return Ok(scan.library.clone());
        }
        let remembered = self.clone();
        blocking(move || remembered.library_here(&root)).await
    }

    /// May block on the disk.
    pub(super) fn library_here(&self, root: &Path) -> Library {
        let last = self.0.lock().clone();
        if let Some(scan) = last.filter(|scan| scan.holds()) {
            return scan.library.clone();
        }
        let settled =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(SETTLED);
        let (library, seen) = folders::scan(root);
        let mut changes = seen.iter().filter_map(|seen| seen.stamp);
        // A problem may pass with no change to a file.
        let lasts = library.problems.is_empty() && changes.all(|(_, _, at, _)| at < settled.as_secs() as i64);
        *self.0.lock() = lasts.then(|| Arc::new(Scan { library: library.clone(), seen }));
        library
    }
}
