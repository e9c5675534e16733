//! The patterns and paths that one mount hides.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;

use super::credentials::is_credential;
use super::{FileError, Protected};

/// What a mount hides. It matches in any letter case and Unicode form, since some file systems ignore both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Excludes {
    globs: Globs,
    paths: Arc<[PathBuf]>,
    /// Where this is set, well-known credential files are excluded too, except for these.
    allowed_credentials: Option<Globs>,
    pub(super) protected: Arc<Protected>,
    /// In a replay, the paths that were seen to be excluded, each with the reason.
    pub(super) recorded: Option<Arc<BTreeMap<PathBuf, String>>>,
}

impl Excludes {
    /// A glob without a slash matches at any depth. `paths` are literal and relative to the root.
    pub fn new(globs: &[String], paths: &[PathBuf]) -> Result<Self, FileError> {
        Self { globs: Globs::new(globs)?, ..Self::default() }.with_paths(paths)
    }

    /// Only these paths, which are relative to the root.
    pub(super) fn paths(paths: Vec<PathBuf>) -> Self {
        Self { paths: paths.iter().map(|path| fold_path(path)).collect(), ..Self::default() }
    }

    pub(super) fn recorded(paths: BTreeMap<PathBuf, String>) -> Self {
        Self { recorded: Some(Arc::new(paths)), ..Self::default() }
    }

    /// Also excludes every well-known credential file that none of the `allowed` globs matches.
    pub fn with_credentials(self, allowed: &[String]) -> Result<Self, FileError> {
        Ok(Self { allowed_credentials: Some(Globs::new(allowed)?), ..self })
    }

    /// The same globs, with these paths in place of its own.
    pub fn with_paths(&self, paths: &[PathBuf]) -> Result<Self, FileError> {
        let inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if let Some(path) = paths.iter().find(|path| !path.components().all(inside)) {
            return Err(bad(&path.to_string_lossy(), "give it relative to the mount, without `..`"));
        }
        Ok(Self { paths: paths.iter().map(|path| fold_path(path)).collect(), ..self.clone() })
    }

    /// Also applies the rules that come from outside the mount's own table.
    pub fn with_protected(self, protected: Arc<Protected>) -> Self {
        Self { protected, ..self }
    }

    /// Whether `path` or a folder above it is a credential file that is not allowed.
    pub(super) fn hides_credential(&self, root: &Path, path: &Path) -> bool {
        let Some(allowed) = &self.allowed_credentials else { return false };
        // The root counts as part of the name, since a mount can be a folder such as `.aws`.
        let (root, path) = (fold_path(root), fold_path(path));
        let mut paths = path.ancestors().filter(|path| !path.as_os_str().is_empty());
        paths.any(|path| is_credential(&root.join(path).to_string_lossy()) && !allowed.set.is_match(path))
    }

    /// Whether its globs or paths name this path or a folder above it.
    pub(super) fn lists(&self, path: &Path) -> bool {
        fold_path(path).ancestors().any(|path| {
            let is_root = path.as_os_str().is_empty();
            self.paths.iter().any(|listed| listed == path) || (!is_root && self.globs.set.is_match(path))
        })
    }
}

#[derive(Clone, Debug, Default)]
struct Globs {
    patterns: Arc<[String]>,
    set: Arc<GlobSet>,
}

impl Globs {
    fn new(patterns: &[String]) -> Result<Self, FileError> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let folded = fold(pattern.trim_end_matches('/'));
            let relative = folded.trim_start_matches("./").trim_start_matches('/');
            if pattern.starts_with('!') {
                return Err(bad(
                    pattern,
                    "`!` is not supported; `allow_credentials` lets a credential file in",
                ));
            }
            if relative.split('/').any(|name| matches!(name, "" | "." | "..")) {
                return Err(bad(pattern, "name a path inside the mount, such as `.env` or `keys/*.pem`"));
            }
            let glob = if folded.contains('/') { relative.to_owned() } else { format!("**/{relative}") };
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(glob.map_err(|error| bad(pattern, error.kind()))?);
        }
        let set = set.build().map_err(|error| bad(&patterns.join(", "), error))?;
        Ok(Self { patterns: patterns.into(), set: set.into() })
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

fn bad(pattern: &str, reason: impl ToString) -> FileError {
    FileError::BadExclude { pattern: pattern.to_owned(), reason: reason.to_string() }
}

/// The folded path, without its root and without `.` and `..`.
pub(super) fn fold_path(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => drop(plain.pop()),
            _ => {}
        }
    }
    fold(&plain.to_string_lossy()).into()
}

/// One spelling for all the names that some file system takes for the same.
fn fold(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let ignored_by_hfs = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let letters = name.nfd().filter(|c| !ignored_by_hfs(c)).flat_map(char::to_lowercase);
    letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect()
}
