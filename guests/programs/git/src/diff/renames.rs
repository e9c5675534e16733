//! Pairs deleted files with added ones that are like them, and scores them as Git does.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::lines::is_binary;
use super::{Change, File};
use crate::error::{Result, fatal};
use crate::paths::split;
use crate::repo::{FILE, kind_of};
use crate::worktree::Worktree;

/// In percent.
pub const DEFAULT_SIMILARITY: u64 = 50;
/// The score of equal files.
const FULL_SCORE: u64 = 60_000;
const MAX_PAIRS: usize = 1_000_000;

/// A file's size, and how many of its bytes are in the pieces with each hash. A piece is a line, or 64 bytes.
struct Fingerprint {
    size: u64,
    pieces: HashMap<u32, u64>,
}

impl Fingerprint {
    /// A file that is excluded, or is not a regular one, has none.
    fn of(worktree: &Worktree, file: &File) -> Result<Option<Self>> {
        if file.entry.is_hidden || kind_of(file.entry.mode) != FILE {
            return Ok(None);
        }
        let content = match file.read(worktree) {
            Err(error) if error.is_denied() => return Ok(None),
            content => content?,
        };
        let is_text = !is_binary(worktree, &file.path, &content)?;
        let (mut pieces, mut low, mut high, mut length) = (HashMap::new(), 0u32, 0u32, 0);
        for (at, byte) in content.iter().enumerate() {
            if is_text && content[at..].starts_with(b"\r\n") {
                continue;
            }
            (low, high) =
                (((low << 7) ^ (high >> 25)).wrapping_add((*byte).into()), (high << 7) ^ (low >> 25));
            length += 1;
            if length == 64 || *byte == b'\n' || at + 1 == content.len() {
                *pieces.entry(low.wrapping_add(high.wrapping_mul(0x61)) % 107_927).or_default() += length;
                (low, high, length) = (0, 0, 0);
            }
        }
        Ok(Some(Self { size: content.len() as u64, pieces }))
    }

    /// Returns `None` below `minimum`.
    fn score(&self, other: &Self, minimum: u64) -> Option<u64> {
        let larger = self.size.max(other.size).max(1);
        if self.size.min(other.size) * FULL_SCORE < larger * minimum {
            return None;
        }
        let shared = self.pieces.iter().filter_map(|(hash, bytes)| Some(bytes.min(other.pieces.get(hash)?)));
        Some(shared.sum::<u64>() * FULL_SCORE / larger).filter(|score| *score >= minimum)
    }
}

fn name(file: &File) -> &str {
    split(&file.path).1
}

/// For each of `targets`, the position of its source and their similarity in percent.
fn pair(
    worktree: &Worktree,
    sources: &[&File],
    targets: &[&File],
    percent: u64,
) -> Result<Vec<Option<(usize, u64)>>> {
    let (mut found, mut is_used) = (vec![None; targets.len()], vec![false; sources.len()]);
    let mut by_id = HashMap::<_, Vec<_>>::new();
    for (at, source) in sources.iter().enumerate() {
        by_id.entry((source.entry.id, kind_of(source.entry.mode))).or_default().push(at);
    }
    for (target, found) in targets.iter().zip(&mut found) {
        let equal = by_id.get(&(target.entry.id, kind_of(target.entry.mode))).into_iter().flatten().copied();
        if let Some(at) = equal.filter(|at| !is_used[*at]).min_by_key(|at| name(sources[*at]) != name(target))
        {
            (*found, is_used[at]) = (Some((at, 100)), true);
        }
    }
    let sources_left: Vec<_> = (0..sources.len()).filter(|at| !is_used[*at]).collect();
    let targets_left: Vec<_> = (0..targets.len()).filter(|at| found[*at].is_none()).collect();
    match sources_left.len().saturating_mul(targets_left.len()) {
        0 => return Ok(found),
        _ if percent == 100 => return Ok(found),
        MAX_PAIRS.. => fatal!("too many files were added and deleted to look for renames; use --no-renames"),
        _ => {}
    }

    let prints = |files: &[&File], left: &[usize]| -> Result<Vec<_>> {
        let mut counts = HashMap::<_, usize>::new();
        left.iter().for_each(|at| *counts.entry(name(files[*at])).or_default() += 1);
        let print = |at: &usize| {
            Ok(Fingerprint::of(worktree, files[*at])?
                .map(|print| (*at, print, counts[name(files[*at])] == 1)))
        };
        left.iter().map(print).filter_map(Result::transpose).collect()
    };
    let (source_prints, minimum) = (prints(sources, &sources_left)?, percent * FULL_SCORE / 100);
    let mut candidates = Vec::new();
    for (target, print, is_unique) in prints(targets, &targets_left)? {
        for (source, other, is_other_unique) in &source_prints {
            let Some(score) = print.score(other, minimum) else { continue };
            let has_same_name = name(sources[*source]) == name(targets[target]);
            // A good match between the only two files of a name beats a better one.
            let is_move =
                has_same_name && is_unique && *is_other_unique && score >= minimum.midpoint(FULL_SCORE);
            candidates.push((Reverse((is_move, score, has_same_name)), target, *source));
        }
    }
    candidates.sort();
    for (Reverse((_, score, _)), target, source) in candidates {
        if found[target].is_none() && !is_used[source] {
            (found[target], is_used[source]) = (Some((source, score * 100 / FULL_SCORE)), true);
        }
    }
    Ok(found)
}

pub fn find_renames(worktree: &Worktree, changes: Vec<Change>, percent: u64) -> Result<Vec<Change>> {
    let (mut sources, mut targets, mut result) = (Vec::new(), Vec::new(), Vec::new());
    for change in &changes {
        match change {
            Change::Deleted(file) => sources.push(file),
            Change::Added(file) => targets.push(file),
            change => result.push(change.clone()),
        }
    }
    let pairs = pair(worktree, &sources, &targets, percent)?;
    let mut sources: Vec<_> = sources.into_iter().cloned().map(Some).collect();
    for (new, found) in targets.into_iter().cloned().zip(pairs) {
        result.push(match found.and_then(|(at, percent)| Some((sources[at].take()?, percent))) {
            Some((old, percent)) => Change::Renamed { old, new, percent, is_copy: false },
            None => Change::Added(new),
        });
    }
    result.extend(sources.into_iter().flatten().map(Change::Deleted));
    result.sort_by(|a, b| a.path().cmp(b.path()));
    Ok(result)
}

/// The one of `sources` that `target` came from, and their similarity in percent.
pub fn find_source(worktree: &Worktree, sources: &[File], target: &File) -> Result<Option<(File, u64)>> {
    let found = pair(worktree, &sources.iter().collect::<Vec<_>>(), &[target], DEFAULT_SIMILARITY)?[0];
    Ok(found.map(|(at, percent)| (sources[at].clone(), percent)))
}
