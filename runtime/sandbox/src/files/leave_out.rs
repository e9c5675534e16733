//! Takes the files that an approver names out of a set of changes.

use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::changes::{ChangeSet, MountChanges};
use super::collect::real_path;
use super::diff::quote;
use super::{FileError, ties};

/// One way to read a path: gives what it would mean inside a mount.
type Reading = fn(&MountChanges, &str) -> Option<PathBuf>;

/// The first reading that matches a change counts, so a path that the diff shows always means that file.
const READINGS: [Reading; 4] = [as_shown, as_quoted, as_real, as_relative];

pub(super) fn leave_out(set: &mut ChangeSet, paths: &[String]) -> Result<Vec<String>, FileError> {
    let mut marks: Vec<_> = set.mounts.iter().map(|mount| vec![false; mount.changes.len()]).collect();
    for path in paths {
        let (mount, changes) = find(&set.mounts, path)?;
        changes.into_iter().for_each(|index| marks[mount][index] = true);
    }
    let mut taken = Vec::new();
    for (mount, mut marked) in set.mounts.iter_mut().zip(marks) {
        ties::widen(mount, &mut marked);
        let changes = mount.take(&marked);
        taken.extend(changes.iter().map(|change| mount.guest_path(&change.path)));
    }
    if !taken.is_empty() {
        set.shrink();
    }
    Ok(taken)
}

/// The index of the mount that `path` is in, and those of its changes at or below it.
fn find(mounts: &[MountChanges], path: &str) -> Result<(usize, Vec<usize>), FileError> {
    for reading in READINGS {
        let matches = mounts.iter().enumerate().filter_map(|(index, mount)| {
            let inside = reading(mount, path)?;
            let changes = changes_at(mount, &inside);
            (!changes.is_empty()).then(|| (index, changes, mount.root.join(inside)))
        });
        let mut matches: Vec<_> = matches.collect();
        if matches.len() > 1 {
            let meanings = matches.iter().map(|(.., real)| real.display().to_string()).collect();
            return Err(FileError::Ambiguous { path: path.to_owned(), meanings });
        }
        if let Some((mount, changes, _)) = matches.pop() {
            return Ok((mount, changes));
        }
    }
    Err(FileError::NotChanged(path.to_owned()))
}

/// Accents may be typed apart from their letters or not, unless that tells two files apart.
fn changes_at(mount: &MountChanges, path: &Path) -> Vec<usize> {
    let spelled = |spell: fn(&str) -> String| -> Vec<usize> {
        let path = spell(&path.to_string_lossy());
        let is_inside = |index: &usize| Path::new(&spell(&mount.changes[*index].path)).starts_with(&path);
        (0..mount.changes.len()).filter(is_inside).collect()
    };
    let exact = spelled(str::to_owned);
    if exact.is_empty() { spelled(composed) } else { exact }
}

fn composed(text: &str) -> String {
    text.nfc().collect()
}

/// `workspace/a.txt` or `/workspace/a.txt`.
fn as_shown(mount: &MountChanges, path: &str) -> Option<PathBuf> {
    Path::new(path.strip_prefix('/').unwrap_or(path)).strip_prefix(&mount.name).ok().map(Path::to_owned)
}

/// `"workspace/a b.txt"`, with the quotes and escapes that the diff puts in an odd name.
fn as_quoted(mount: &MountChanges, path: &str) -> Option<PathBuf> {
    let is_shown_so = |inside: &&String| {
        let shown = quote(&format!("{}/{inside}", mount.name));
        shown == path || shown.strip_prefix('"').and_then(|shown| shown.strip_suffix('"')) == Some(path)
    };
    mount.changes.iter().map(|change| &change.path).find(is_shown_so).map(PathBuf::from)
}

/// The path on the disk. Links are resolved only as far as the mount's root, since a change may be to a link.
fn as_real(mount: &MountChanges, path: &str) -> Option<PathBuf> {
    let path = Some(Path::new(path)).filter(|path| path.is_absolute())?;
    let name = |path: &Path| PathBuf::from(composed(&real_path(path).to_string_lossy()));
    let root = name(&mount.root);
    let start = path.ancestors().filter(|start| name(start) == root).last()?;
    path.strip_prefix(start).ok().map(Path::to_owned)
}

/// `a.txt` or `./a.txt`.
fn as_relative(_: &MountChanges, path: &str) -> Option<PathBuf> {
    let path = Some(Path::new(path)).filter(|_| !path.is_empty())?;
    Some(path.strip_prefix(".").unwrap_or(path).to_owned())
}
