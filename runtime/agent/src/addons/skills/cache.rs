//! Keeps the last scan of `skills/` for as long as nothing that it read has changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::Library;
use super::scan::scan;

/// A file's times are coarse, so one that changed this recently could change again and keep them.
const MIN_AGE_SECONDS: i64 = 2;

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

#[derive(Default)]
pub(super) struct ScanCache(Mutex<Option<Arc<Scan>>>);

impl ScanCache {
    /// May block on the disk.
    pub fn library(&self, root: &Path) -> Library {
        let last = self.0.lock().clone();
        if let Some(scan) = last.filter(|scan| scan.seen.iter().all(|then| Seen::now(&then.path) == *then)) {
            return scan.library.clone();
        }
        let settled = Timestamp::now().as_second() - MIN_AGE_SECONDS;
        let (library, seen) = scan(root);
        let is_settled =
            seen.iter().filter_map(|seen| seen.stamp).all(|(_, _, changed, _)| changed < settled);
        // A problem may pass with no change to a file, so a scan that found one is not kept.
        *self.0.lock() = (is_settled && library.problems.is_empty())
            .then(|| Arc::new(Scan { library: library.clone(), seen }));
        library
    }
}
