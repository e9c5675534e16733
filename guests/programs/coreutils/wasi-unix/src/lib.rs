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

/// What `ls` and `du` print after each size. That is their `--block-size`, if it is a unit with no number.
pub fn size_unit(block_size: Option<&String>) -> String {
    let Some((prefix, rest)) = block_size.and_then(|size| size.split_at_checked(1)) else {
        return String::new();
    };
    let prefix = prefix.to_ascii_uppercase();
    match rest {
        "B" if prefix == "K" => "kB".into(),
        "" | "B" | "iB" if "KMGTPE".contains(&prefix) => prefix + rest,
        _ => String::new(),
    }
}
