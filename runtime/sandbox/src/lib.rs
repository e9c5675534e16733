//! Runs WebAssembly addons under pinned limits and grants.

mod denial;
mod files;
mod grants;
mod host;
mod limits;
mod nested;
mod net;
mod secrets;

pub use denial::Denial;
pub use files::{ChangeSet, ChangedPath, Checkpoint, Excludes, FileError, Mount, Overlay, recover_files};
pub use grants::Grants;
pub use host::{EventSource, Failure, Held, Host, Service, StoreReply, StoreRequest};
pub use limits::Limits;
pub use nested::Nested;
pub use net::{RuleError, check_rule};
pub use secrets::{Place, ScrubStream, Scrubber, Secret};
