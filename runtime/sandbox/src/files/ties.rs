//! Which changes of a mount cannot be applied, or must not be, without which others.

use super::changes::{Change, MountChanges};
use super::disk::split;

/// Marks everything that has to be taken out with the marked changes, and the new folders that this leaves empty.
pub(super) fn widen(mount: &MountChanges, marked: &mut [bool]) {
    let ties = ties(mount);
    loop {
        spread(ties.iter().copied(), marked, true);
        let emptied: Vec<_> =
            (0..marked.len()).filter(|index| !marked[*index] && is_emptied(mount, *index, marked)).collect();
        if emptied.is_empty() {
            return;
        }
        emptied.into_iter().for_each(|index| marked[index] = true);
    }
}

/// Unmarks the changes that the unmarked ones need.
pub(super) fn narrow(mount: &MountChanges, marked: &mut [bool]) {
    spread(ties(mount).into_iter().map(|(first, second)| (second, first)), marked, false);
}

/// Pairs of indexes: if the first change is taken out, the second must be too.
fn ties(mount: &MountChanges) -> Vec<(usize, usize)> {
    let mut ties = Vec::new();
    let at = |path: &str| mount.index(path).map(|index| (index, &mount.changes[index]));
    for (index, change) in mount.changes.iter().enumerate() {
        match change.from.as_deref().and_then(at) {
            Some((source, _)) if change.moved_from().is_some() => {
                ties.extend([(index, source), (source, index)])
            }
            // A folder moves file by file, so the old one may stay although the new one is made.
            Some((source, old)) if old.removes_folder() => ties.push((index, source)),
            _ => {}
        }
        match at(split(&change.path).0) {
            Some((parent, folder)) if folder.makes_folder() => ties.push((parent, index)),
            Some((parent, folder)) if folder.removes_folder() => ties.push((index, parent)),
            _ => {}
        }
    }
    ties
}

/// Gives `value` to every index that a chain of ties leads to from one that has it.
fn spread(ties: impl Iterator<Item = (usize, usize)>, marked: &mut [bool], value: bool) {
    let mut next = vec![Vec::new(); marked.len()];
    ties.for_each(|(first, second)| next[first].push(second));
    let mut pending: Vec<_> = (0..marked.len()).filter(|index| marked[*index] == value).collect();
    while let Some(index) = pending.pop() {
        for other in std::mem::take(&mut next[index]) {
            marked[other] = value;
            pending.push(other);
        }
    }
}

/// Whether it is a new folder that was made only for what is marked, or is the other half of a marked move.
fn is_emptied(mount: &MountChanges, index: usize, marked: &[bool]) -> bool {
    let folder = &mount.changes[index];
    if !folder.makes_folder() {
        return false;
    }
    let below = &marked[below(&mount.changes, &folder.path)];
    let source_stays =
        folder.from.as_deref().and_then(|from| mount.index(from)).is_some_and(|from| marked[from]);
    below.iter().all(|marked| *marked) && (source_stays || (folder.before.is_none() && !below.is_empty()))
}

/// The indexes of the changes inside a folder.
pub(super) fn below(changes: &[Change], folder: &str) -> std::ops::Range<usize> {
    let prefix = super::disk::join(folder, "");
    let start = changes.partition_point(|change| change.path <= prefix);
    start..start + changes[start..].partition_point(|change| change.path.starts_with(&prefix))
}
