//! What the patched uutils crates take from Unix and WASI lacks: modes, owners and child processes.
//!
//! The patches call this crate, so that they stay small and the logic stays here.

pub mod fs;
mod metadata;
pub mod process;

pub use metadata::{Metadata, allocated_bytes};

/// The only user, who owns every file. Her group has the same name and id.
pub const USER_NAME: &str = "alice";
pub const USER_ID: u32 = 1000;
pub const UMASK: u32 = 0o022;
