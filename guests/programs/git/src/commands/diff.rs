//! `git diff`.

use crate::Output;
use crate::args::{Args, unsupported};
use crate::diff::{DiffOptions, changed_trees, check, compare, conflicts, index_snapshot};
use crate::error::{Error, Result, fatal};
use crate::history::revision::{Range, split_operands};
use crate::repo::Repo;
use crate::worktree::Worktree;

pub fn diff(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let mut options = DiffOptions::default();
    let (mut is_cached, mut is_quiet, mut sets_status, mut checks, mut is_reversed) =
        (false, false, false, false, false);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "--cached" | "--staged" => is_cached = true,
            "--quiet" => is_quiet = true,
            "--exit-code" => sets_status = true,
            "--check" => checks = true,
            "-R" => is_reversed = true,
            "-z" => options.ends_in_nul = true,
            option if options.take(option, &mut args)? => {}
            option => args.only_plain(option)?,
        }
    }
    options.default_to_patch();
    options.swaps_prefixes = is_reversed;
    if options.ends_in_nul && !options.prints_names() {
        return Err(unsupported("-z without --name-only or --name-status"));
    }
    let mut commits = Vec::new();
    let paths = split_operands(repo, args, |word| {
        if word.contains(':') && !word.starts_with(':') {
            fatal!("comparing '{word}' is not supported; use git diff COMMIT COMMIT -- PATH");
        }
        let mut range = Range::default();
        range.add(repo, word)?;
        if word.contains("...") && range.excluded.is_empty() {
            fatal!("{word}: no merge base");
        }
        if word.ends_with("^!") && range.excluded.len() > 1 {
            fatal!("{word} is a merge, and a combined diff is not supported");
        }
        commits.extend(range.excluded.first().into_iter().chain(range.included.last()).copied());
        Ok(())
    })?;

    let worktree = Worktree::new(repo);
    if commits.len() < if is_cached { 2 } else { 1 } {
        let conflicts = conflicts(repo, &paths)?;
        if options.letters == "U" && options.prints_names() && !is_quiet {
            for path in conflicts.keys() {
                options.write_name(&worktree, "U", [path, path], out)?;
            }
            return Ok(u8::from(sets_status && !conflicts.is_empty()));
        }
        if let Some(path) = conflicts.keys().next() {
            fatal!(
                "'{path}' is in conflict, and a combined diff is not supported; use git diff HEAD, or --name-only --diff-filter=U"
            );
        }
    }
    let files_of = |commit| changed_trees(repo, None, commit, &paths).map(|(_, files)| files);
    let (old, new) = match (commits.as_slice(), is_cached) {
        ([], false) => (index_snapshot(repo, &paths)?, worktree.snapshot(&paths)?),
        ([commit], false) => (files_of(Some(*commit))?, worktree.snapshot(&paths)?),
        ([] | [_], true) => {
            (files_of(commits.first().copied().or(repo.head()))?, index_snapshot(repo, &paths)?)
        }
        ([old, new], false) => changed_trees(repo, Some(*old), Some(*new), &paths)?,
        _ => return Err(Error::Usage("give at most two commits, or one with --cached".into())),
    };
    let changes = options
        .choose(&worktree, if is_reversed { compare(repo, &new, &old) } else { compare(repo, &old, &new) })?;
    let mut status = u8::from((sets_status || is_quiet) && !changes.is_empty());
    if checks && !is_quiet {
        for change in &changes {
            status |= if check(&worktree, change, out)? { 2 } else { 0 };
        }
    } else if !is_quiet {
        options.write(&worktree, &changes, out)?;
    }
    Ok(status)
}
