//! Works out which files the owner means by the paths that an answer leaves out.

use std::path::{Component, Path, PathBuf};

use super::effects::{Effects, file_list};
use crate::env::Env;

/// Turns them into paths that `ChangeSet::leave_out` takes. A name from the approval's list comes first, and
/// then a path from `cwd`, the folder that the owner is in.
pub(super) fn resolve(env: &Env, effects: &Effects, paths: &[String], cwd: Option<&Path>) -> Vec<String> {
    // The list spells out odd characters and hides secrets, so its names may not be the real ones.
    let listed: Vec<_> = file_list(env, effects).into_iter().zip(effects.files.files()).collect();
    let changed: Vec<_> = effects.files.paths().into_iter().map(|one| one.root.join(one.path)).collect();
    let resolve_one = |path: &String| {
        let named = listed.iter().filter(|(shown, _)| shown.path == *path);
        let named: Vec<_> = named.map(|(_, real)| real.path.clone()).collect();
        let from_cwd = cwd.filter(|_| !path.is_empty()).map(|cwd| joined(cwd, path));
        match from_cwd.filter(|full| changed.iter().any(|one| one.starts_with(full))) {
            _ if !named.is_empty() => named,
            Some(full) => vec![full.to_string_lossy().into_owned()],
            None => vec![path.clone()],
        }
    };
    paths.iter().flat_map(resolve_one).collect()
}

/// Follows `..` by name alone, since the path may lead through folders that only the draft has.
fn joined(folder: &Path, path: &str) -> PathBuf {
    let mut full = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir => {
                full.pop();
            }
            part => full.push(part),
        }
    }
    full
}
