//! Checks that the machine has the disk and memory for a model before it is downloaded.

use std::{fs, path::Path};

use super::unusable;
use crate::ModelError;

/// `remedy` ends the message of a shortage.
pub fn check(folder: &Path, disk: u64, memory: u64, remedy: &str) -> Result<(), ModelError> {
    let free_disk =
        rustix::fs::statvfs(folder).ok().map(|stats| stats.f_bavail.saturating_mul(stats.f_frsize));
    let needs = [
        (disk, free_disk, format!("disk in {}", folder.display())),
        (memory, free_memory(), "memory".into()),
    ];
    for (needed, free, what) in needs {
        if let Some(free) = free.filter(|free| *free < needed) {
            let (needed, free) = (size(needed), size(free));
            return Err(unusable(format!("it needs {needed} of {what}, and {free} is free. {remedy}")));
        }
    }
    Ok(())
}

/// Known on Linux only. A container's limit counts too.
fn free_memory() -> Option<u64> {
    let info = fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes: u64 = info.split_once("MemAvailable:")?.1.split_whitespace().next()?.parse().ok()?;
    let limit =
        fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    Some((kibibytes * 1024).min(limit.unwrap_or(u64::MAX)))
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortage_is_named() {
        let folder = std::env::temp_dir();
        assert_eq!(check(&folder, 1, 1, ""), Ok(()));
        assert!(check(&folder, u64::MAX, 1, "").unwrap_err().to_string().contains("GB of disk in"));
        #[cfg(target_os = "linux")]
        assert!(check(&folder, 1, u64::MAX, "").unwrap_err().to_string().contains("GB of memory"));
    }
}
