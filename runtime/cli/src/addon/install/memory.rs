//! Bounds what a library reads whole, by watching this process's memory. Only Linux tells how much that is.

use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(5);

/// Gives `work` up if, while it waits, the process is found to have grown by more than `bytes`.
/// Nothing else may allocate much meanwhile.
pub async fn within<T>(bytes: u64, work: impl Future<Output = T>) -> Option<T> {
    let Some(before) = in_use() else { return Some(work.await) };
    let outgrown = async {
        while in_use().is_none_or(|now| now <= before + bytes) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    tokio::select! {
        done = work => Some(done),
        () = outgrown => None,
    }
}

/// Leaves out the binary's own pages, which come in as its code first runs.
fn in_use() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? << 10)
}
