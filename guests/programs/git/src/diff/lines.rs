//! Compares two texts line by line.

use gix_attributes::State;
use gix_imara_diff::{Algorithm, Diff, Hunk, InternedInput};

use crate::error::Result;
use crate::worktree::Worktree;

/// Each line keeps its newline.
pub fn split_lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// The runs of lines that differ. Git's choice among equally good answers depends on the `context` wanted.
pub fn hunks(old: &[u8], new: &[u8], context: u32) -> Vec<Hunk> {
    let skipped = if context == 0 { common_tail(old, new) } else { 0 };
    let input = InternedInput::new(&old[..old.len() - skipped], &new[..new.len() - skipped]);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    diff.hunks().collect()
}

/// The length of the whole lines within the whole kibibytes that both texts end with.
fn common_tail(old: &[u8], new: &[u8]) -> usize {
    let blocks =
        old.rchunks_exact(1024).zip(new.rchunks_exact(1024)).take_while(|(old, new)| old == new).count();
    let tail = &old[old.len() - blocks * 1024..];
    tail.iter().position(|byte| *byte == b'\n').map_or(0, |end| tail.len() - end - 1)
}

pub fn is_binary(worktree: &Worktree, path: &str, content: &[u8]) -> Result<bool> {
    Ok(match worktree.attributes.get(path, "diff")? {
        State::Set => false,
        State::Unset => true,
        State::Unspecified | State::Value(_) => content[..content.len().min(8000)].contains(&0),
    })
}
