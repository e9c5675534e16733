//! `git status`.

use std::collections::BTreeMap;
use std::io::Write;

use super::references::{Tracking, detached_head};
use crate::Output;
use crate::args::{Args, unsupported};
use crate::diff::{
    Change, DEFAULT_SIMILARITY, changed_trees, compare, conflicts, find_renames, index_snapshot,
};
use crate::error::{Result, fatal};
use crate::paths::{Pathspec, quote, relative};
use crate::repo::Repo;
use crate::worktree::{Untracked, Worktree};

/// The short and the long name of a conflict, by the stages that it has.
const CONFLICTS: [(&str, &str); 8] = [
    ("", ""),
    ("DD", "both deleted:"),
    ("AU", "added by us:"),
    ("UD", "deleted by them:"),
    ("UA", "added by them:"),
    ("DU", "deleted by us:"),
    ("AA", "both added:"),
    ("UU", "both modified:"),
];

struct Status<'a> {
    repo: &'a Repo,
    staged: Vec<Change>,
    unstaged: Vec<Change>,
    conflicts: BTreeMap<String, u8>,
    /// `None` if they were not looked for.
    untracked: Option<Vec<String>>,
    ignored: Vec<String>,
}

pub fn status(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut is_short, mut is_porcelain, mut shows_branch, mut ends_in_nul) = (false, false, false, false);
    let (mut untracked, mut lists_ignored, mut finds_renames) = ("normal".to_owned(), false, true);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-s" | "--short" => (is_short, is_porcelain) = (true, false),
            "--long" => (is_short, is_porcelain) = (false, false),
            "--porcelain" => match args.attached().as_deref() {
                None | Some("v1" | "1") => is_porcelain = true,
                Some(version) => return Err(unsupported(&format!("--porcelain={version}"))),
            },
            "-b" | "--branch" => shows_branch = true,
            "-z" => ends_in_nul = true,
            "-u" | "--untracked-files" => untracked = args.attached().unwrap_or("all".into()),
            "--ignored" => lists_ignored = true,
            "--no-renames" => finds_renames = false,
            _ => return Err(unsupported(&option)),
        }
    }
    let paths = Pathspec::parse(&repo.summary, &args.into_operands())?;
    let mut scan = Untracked::new(repo, &paths);
    (scan.lists_all, scan.lists_ignored) = (untracked == "all", lists_ignored);
    let (untracked, ignored) = match untracked.as_str() {
        "no" => (None, Vec::new()),
        "normal" | "all" => scan.scan().map(|found| (Some(found.untracked), found.ignored))?,
        mode => fatal!("Invalid untracked files mode '{mode}'"),
    };

    let (worktree, conflicts, index) =
        (Worktree::new(repo), conflicts(repo, &paths)?, index_snapshot(repo, &paths)?);
    let changes = |old, new| {
        let mut changes = compare(repo, old, new);
        changes.retain(|change| !conflicts.contains_key(change.path()));
        if finds_renames { find_renames(&worktree, changes, DEFAULT_SIMILARITY) } else { Ok(changes) }
    };
    let (head, files) = (changed_trees(repo, None, repo.head(), &paths)?.1, worktree.snapshot(&paths)?);
    let (staged, unstaged) = (changes(&head, &index)?, changes(&index, &files)?);
    let status = Status { repo, staged, unstaged, conflicts, untracked, ignored };
    if is_short || is_porcelain || ends_in_nul {
        if shows_branch {
            write!(out, "## {}{}", short_branch(repo)?, if ends_in_nul { '\0' } else { '\n' })?;
        }
        status.write_short(
            if is_porcelain || ends_in_nul { "" } else { &repo.summary.prefix },
            ends_in_nul,
            out,
        )?;
    } else {
        status.write_long(out)?;
    }
    Ok(0)
}

fn short_branch(repo: &Repo) -> Result<String> {
    let Some(branch) = repo.branch() else { return Ok("HEAD (no branch)".into()) };
    let name = branch.trim_start_matches("refs/heads/");
    Ok(match Tracking::of(repo, branch)? {
        _ if repo.head().is_none() => format!("No commits yet on {name}"),
        Some(tracking) if tracking.counts == Some((0, 0)) => format!("{name}...{}", tracking.upstream),
        Some(tracking) => format!("{name}...{} [{}]", tracking.upstream, tracking.distance()),
        None => name.to_owned(),
    })
}

impl Status<'_> {
    fn write_short(&self, base: &str, ends_in_nul: bool, out: &mut Output) -> Result<()> {
        let mut rows = BTreeMap::<&str, ([char; 2], Option<&str>)>::new();
        for (column, changes) in [&self.staged, &self.unstaged].into_iter().enumerate() {
            for change in changes {
                let [old, new] = change.paths();
                let (letters, source) = rows.entry(new).or_insert(([' '; 2], None));
                (letters[column], *source) = (change.letter(), source.or((old != new).then_some(old)));
            }
        }
        let mut rows: Vec<_> = rows
            .into_iter()
            .map(|(path, (letters, source))| (path, String::from_iter(letters), source))
            .collect();
        rows.extend(
            self.conflicts
                .iter()
                .map(|(path, stages)| (path.as_str(), CONFLICTS[usize::from(*stages)].0.into(), None)),
        );
        rows.sort();
        rows.extend(self.untracked.iter().flatten().map(|path| (path.as_str(), "??".into(), None)));
        rows.extend(self.ignored.iter().map(|path| (path.as_str(), "!!".into(), None)));

        let shown = |path: &str| match quote(&self.repo.summary, &relative(path, base)) {
            path if path.contains(' ') && !path.starts_with('"') => format!("\"{path}\""),
            path => path,
        };
        for (path, letters, source) in rows {
            match source {
                Some(source) if ends_in_nul => write!(out, "{letters} {path}\0{source}\0")?,
                None if ends_in_nul => write!(out, "{letters} {path}\0")?,
                Some(source) => writeln!(out, "{letters} {} -> {}", shown(source), shown(path))?,
                None => writeln!(out, "{letters} {}", shown(path))?,
            }
        }
        Ok(())
    }

    fn write_long(&self, out: &mut Output) -> Result<()> {
        let is_merging = match self.repo.summary.operation.as_deref() {
            None => false,
            Some("merge") => true,
            Some(operation) => fatal!(
                "a {operation} is in progress, which the long format cannot describe; use git status -sb"
            ),
        };
        let is_initial = self.repo.head().is_none();
        self.write_branch(out)?;
        if is_merging && self.conflicts.is_empty() {
            writeln!(
                out,
                "All conflicts fixed but you are still merging.\n  (use \"git commit\" to conclude merge)\n"
            )?;
        } else if is_merging {
            writeln!(out, "You have unmerged paths.\n  (fix conflicts and run \"git commit\")")?;
            writeln!(out, "  (use \"git merge --abort\" to abort the merge)\n")?;
        }
        if is_initial {
            writeln!(out, "\nNo commits yet\n")?;
        }
        self.write_sections(is_initial, is_merging, out)?;

        let can_commit = !self.staged.is_empty() || (is_merging && self.conflicts.is_empty());
        let last = match &self.untracked {
            None if can_commit => "Untracked files not listed (use -u option to show untracked files)",
            _ if can_commit => return Ok(()),
            _ if !self.unstaged.is_empty() || !self.conflicts.is_empty() => {
                "no changes added to commit (use \"git add\" and/or \"git commit -a\")"
            }
            Some(paths) if !paths.is_empty() => {
                "nothing added to commit but untracked files present (use \"git add\" to track)"
            }
            _ if is_initial => "nothing to commit (create/copy files and use \"git add\" to track)",
            None => "nothing to commit (use -u to show untracked files)",
            Some(_) => "nothing to commit, working tree clean",
        };
        Ok(writeln!(out, "{last}")?)
    }

    fn write_branch(&self, out: &mut Output) -> Result<()> {
        let Some(branch) = self.repo.branch() else {
            let place = detached_head(self.repo)?;
            return Ok(writeln!(out, "{}", place.as_deref().unwrap_or("Not currently on any branch."))?);
        };
        writeln!(out, "On branch {}", branch.trim_start_matches("refs/heads/"))?;
        let Some(Tracking { upstream, counts }) = Tracking::of(self.repo, branch)? else { return Ok(()) };
        let commits = |count: usize| format!("{count} commit{}", if count == 1 { "" } else { "s" });
        let (state, hint) = match counts {
            Some((0, 0)) => return Ok(writeln!(out, "Your branch is up to date with '{upstream}'.\n")?),
            None => (
                format!("is based on '{upstream}', but the upstream is gone"),
                "\"git branch --unset-upstream\" to fixup",
            ),
            Some((ahead, 0)) => (
                format!("is ahead of '{upstream}' by {}", commits(ahead)),
                "\"git push\" to publish your local commits",
            ),
            Some((0, behind)) => (
                format!("is behind '{upstream}' by {}, and can be fast-forwarded", commits(behind)),
                "\"git pull\" to update your local branch",
            ),
            Some((ahead, behind)) => (
                format!(
                    "and '{upstream}' have diverged,\nand have {ahead} and {behind} different commits each, respectively"
                ),
                "\"git pull\" if you want to integrate the remote branch with yours",
            ),
        };
        Ok(writeln!(out, "Your branch {state}.\n  (use {hint})\n")?)
    }

    fn write_sections(&self, is_initial: bool, is_merging: bool, out: &mut Output) -> Result<()> {
        let shown = |path: &str| quote(&self.repo.summary, &relative(path, &self.repo.summary.prefix));
        let describe = |change: &Change| {
            let label = match change.letter() {
                'A' => "new file:",
                'D' => "deleted:",
                'R' => "renamed:",
                'T' => "typechange:",
                _ => "modified:",
            };
            match change.paths() {
                [old, new] if old != new => format!("{label:12}{} -> {}", shown(old), shown(new)),
                [_, path] => format!("{label:12}{}", shown(path)),
            }
        };
        let mut section = |title: &str, hints: &[Option<(&str, &str)>], rows: Vec<String>| {
            let hints: String = hints
                .iter()
                .flatten()
                .map(|(command, aim)| format!("  (use \"git {command} <file>...\" {aim})\n"))
                .collect();
            if rows.is_empty() { Ok(()) } else { writeln!(out, "{title}:\n{hints}\t{}\n", rows.join("\n\t")) }
        };

        let unstage = (!is_merging)
            .then_some((if is_initial { "rm --cached" } else { "restore --staged" }, "to unstage"));
        section("Changes to be committed", &[unstage], self.staged.iter().map(describe).collect())?;

        let resolve = match self.conflicts.values() {
            stages if stages.clone().all(|stages| *stages == 1) => ("rm", "to mark resolution"),
            stages if stages.clone().any(|stages| matches!(stages, 1 | 3 | 5)) => {
                ("add/rm", "as appropriate to mark resolution")
            }
            _ => ("add", "to mark resolution"),
        };
        let rows = self
            .conflicts
            .iter()
            .map(|(path, stages)| format!("{:17}{}", CONFLICTS[usize::from(*stages)].1, shown(path)));
        section("Unmerged paths", &[unstage, Some(resolve)], rows.collect())?;

        let add = if self.unstaged.iter().any(|change| change.letter() == 'D') { "add/rm" } else { "add" };
        let hints = [
            Some((add, "to update what will be committed")),
            Some(("restore", "to discard changes in working directory")),
        ];
        section("Changes not staged for commit", &hints, self.unstaged.iter().map(describe).collect())?;

        let aim = "to include in what will be committed";
        section(
            "Untracked files",
            &[Some(("add", aim))],
            self.untracked.iter().flatten().map(|path| shown(path)).collect(),
        )?;
        Ok(section(
            "Ignored files",
            &[Some(("add -f", aim))],
            self.ignored.iter().map(|path| shown(path)).collect(),
        )?)
    }
}
