//! The host's own `wasi:filesystem`, which stages writes instead of making them.
//!
//! A guest's calls go from `wasi` through its `namespace` to the `scope` of one mount. There they read a `view`,
//! which is the disk with the `overlay` on top, or `edit` the overlay. Afterwards `collect` turns the overlay into
//! a set of `changes` and its `diff`. Only `apply` and its `journal` ever write to the disk.

mod apply;
mod changes;
mod client;
mod collect;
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
mod location;
mod mount;
mod namespace;
mod overlay;
mod reader;
mod scope;
mod source;
mod streams;
#[cfg(test)]
mod tests;
mod text;
mod view;
mod wasi;

pub use changes::{ChangeSet, ChangedPath};
pub use error::FileError;
pub use excludes::Excludes;
pub(crate) use guest::{Files, Layout};
pub use journal::{recover_files, unfinished_files};
pub(crate) use mount::MountAccess;
pub use mount::{Mount, Protected};
pub use overlay::{Checkpoint, Overlay};
pub(crate) use reader::MountReader;
pub(crate) use wasi::{FilesView, add_to_linker};
