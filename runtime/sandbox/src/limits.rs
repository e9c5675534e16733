//! What one call may use.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const MIB: u64 = 1 << 20;
/// How many programs may run at once in a call and the calls nested in it.
pub(crate) const MAX_PROGRAMS: u32 = 32;

/// The defaults let a Python or JavaScript addon run untuned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    /// An instruction costs about one unit. For a long-lived instance, this is the most that it can save up.
    pub fuel: u64,
    /// The fuel that a long-lived instance regains every second, up to `fuel`.
    pub fuel_per_second: u64,
    /// Bytes, summed over all memories and tables. It also scales what the host holds for the guest.
    pub memory: u64,
    /// It does not count the wait for an approval.
    pub timeout: Duration,
    /// Bytes of the document that a call returns.
    pub output: u64,
    /// Bytes of staged content. This and the next two take effect when an [`Overlay`](crate::Overlay) is made with them.
    pub staged_bytes: u64,
    /// Changed files and folders.
    pub staged_files: u64,
    /// Bytes in `/tmp` and `/home/alice`, for a call and all that it starts.
    pub tmp_bytes: u64,
    /// Bytes of one request body, response body or WebSocket message.
    pub http_body: u64,
    /// Network requests, over all calls that share an [`Authority`](crate::Authority).
    pub requests_per_minute: u32,
    /// Network requests at once.
    pub open_requests: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 10_000_000_000,
            fuel_per_second: 1_000_000_000,
            memory: 256 * MIB,
            timeout: Duration::from_secs(30),
            output: 4 * MIB,
            staged_bytes: 128 * MIB,
            staged_files: 10_000,
            tmp_bytes: 256 * MIB,
            http_body: 24 * MIB,
            requests_per_minute: 600,
            open_requests: 8,
        }
    }
}
