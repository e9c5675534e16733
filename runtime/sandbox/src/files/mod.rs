//! The host's own `wasi:filesystem`, which stages writes instead of making them.
//!
//! A guest's calls go from `wasi` through its `namespace` to the `scope` of one mount. There they read a `view`,
//! which is the disk with the `overlay` on top, or `edit` the overlay. Afterwards `collect` turns the overlay into
//! a set of `changes` and its `diff`. Only `apply` and its `journal` ever write to the disk.
//!
//! A draft is a set of changes that a later call goes on from: see `resume`, `conflicts`, `leave_out` and `rebase`.

mod apply;
mod changes;
mod client;
mod collect;
mod conflicts;
mod credentials;
mod descriptor;
mod device;
mod diff;
mod disk;
mod edit;
mod error;
mod excludes;
mod guest;
mod handle;
mod hard_links;
mod journal;
mod leave_out;
mod links;
mod location;
mod mount;
mod namespace;
mod overlay;
mod reader;
mod rebase;
mod recorded;
mod resume;
mod reverse;
mod scope;
mod source;
mod streams;
mod summary;
#[cfg(test)]
mod tests;
mod text;
mod ties;
mod view;
mod wasi;
mod watch;
mod writes;

pub use changes::{ChangeSet, ChangedPath};
pub use conflicts::Stale;
pub use error::FileError;
pub use excludes::Excludes;
pub(crate) use guest::{Files, Layout};
pub use journal::{recover_files, unfinished_files};
pub(crate) use mount::MountAccess;
pub use mount::{Mount, Protected};
pub use overlay::{Checkpoint, Overlay};
pub(crate) use reader::MountReader;
pub use rebase::Rebase;
pub(crate) use recorded::{mount_setup, recorded_mount};
pub use reverse::Reverse;
pub use summary::{FileAction, FileSummary};
pub(crate) use wasi::{FilesView, add_to_linker};
pub(crate) use watch::Watch;
pub(crate) use writes::HostFiles;
