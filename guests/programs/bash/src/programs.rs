//! The programs that this call may run, which appear as files in /usr/bin and /bin.

use std::path::Path;
use std::sync::LazyLock;

/// The shell runs these itself, whatever the host has.
const OWN: [&str; 3] = ["bash", "sh", "sleep"];

static NAMES: LazyLock<Vec<String>> = LazyLock::new(alice_program::process::names);

pub fn is_folder(path: &Path) -> bool {
    path == Path::new("/usr/bin") || path == Path::new("/bin")
}

pub fn names() -> impl Iterator<Item = &'static str> {
    OWN.into_iter().chain(NAMES.iter().map(String::as_str).filter(|name| !OWN.contains(name)))
}

pub fn exists(name: &str) -> bool {
    OWN.contains(&name) || NAMES.iter().any(|known| known == name)
}

/// The program that an absolute path stands for.
pub fn at(path: &Path) -> Option<&str> {
    path.file_name()?.to_str().filter(|name| path.parent().is_some_and(is_folder) && exists(name))
}
