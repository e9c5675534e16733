//! Finds the mount that a path is in. The host enforces the boundary; this only explains it.

use std::io::{Error, ErrorKind, Result};
use std::path::Path;
use std::rc::Rc;

use wasip2::cli::environment;
use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{Descriptor, ErrorCode};

use super::error;

thread_local! {
    static MOUNTS: Vec<(String, Rc<Descriptor>)> = preopens::get_directories()
        .into_iter()
        .filter_map(|(folder, path)| Some((path.strip_prefix('/')?.to_owned(), Rc::new(folder))))
        .collect();
    static WORKING: Option<String> = environment::initial_cwd()
        .filter(|path| path.starts_with('/'))
        .or_else(|| mount_names().first().map(|name| format!("/{name}")));
}

pub fn mount_names() -> Vec<String> {
    MOUNTS.with(|mounts| mounts.iter().map(|(name, _)| name.clone()).collect())
}

/// The working mount, such as `/workspace`.
pub fn current_dir() -> Result<String> {
    WORKING.with(Clone::clone).ok_or_else(|| {
        let message = "No folder is open to this addon here. The operator can grant one with `read`.";
        Error::new(ErrorKind::PermissionDenied, message)
    })
}

/// The path from `/`, without `.` and `..`. It need not exist, and links are not followed.
pub fn absolute(path: impl AsRef<Path>) -> Result<String> {
    Ok(normalize(&current_dir()?, &path.as_ref().to_string_lossy()))
}

fn normalize(working: &str, path: &str) -> String {
    let start = if path.starts_with('/') { "" } else { working };
    let mut parts = Vec::new();
    for part in start.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    format!("/{}", parts.join("/"))
}

pub struct Location<'a> {
    pub mount: Rc<Descriptor>,
    /// The path within the mount, which is `.` for the mount itself.
    pub inside: String,
    pub given: &'a Path,
}

impl<'a> Location<'a> {
    pub fn of(given: &'a Path) -> Result<Self> {
        let path = absolute(given)?;
        let (name, inside) = path[1..].split_once('/').unwrap_or((&path[1..], "."));
        let mount = MOUNTS.with(|mounts| mounts.iter().find(|(known, _)| known == name).cloned());
        let Some((_, mount)) = mount else {
            let problem = format!(
                "it is outside the folders that this call may use. Give a relative path, or one in /{}",
                mount_names().join(" or /")
            );
            return Err(error::about(given, ErrorKind::PermissionDenied, &problem));
        };
        Ok(Self { mount, inside: inside.into(), given })
    }

    pub fn run<T>(&self, action: impl FnOnce(&Descriptor, &str) -> crate::Result<T, ErrorCode>) -> Result<T> {
        action(&self.mount, &self.inside).map_err(|code| error::from_code(self.given, code))
    }
}

#[cfg(test)]
mod tests {
    use super::normalize;

    #[test]
    fn paths_resolve_from_the_working_mount() {
        for (given, expected) in [
            ("", "/work"),
            (".", "/work"),
            ("a//b/./c/", "/work/a/b/c"),
            ("a/../b", "/work/b"),
            ("../docs/a", "/docs/a"),
            ("../../..", "/"),
            ("/docs/ü", "/docs/ü"),
        ] {
            assert_eq!(normalize("/work", given), expected, "{given}");
        }
    }
}
