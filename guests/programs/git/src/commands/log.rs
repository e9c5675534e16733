//! `git log` and `git show`.

use std::io::Write;
use std::rc::Rc;

use super::files::{Content, read_path};
use crate::Output;
use crate::args::{Args, unsupported};
use crate::diff::{Change, DiffOptions, File, changed_trees, commit_changes, find_source};
use crate::error::{Error, Result, fatal};
use crate::history::revision::{Object, Range, resolve, split_operands};
use crate::history::{Commit, Filter, Pretty};
use crate::paths::Pathspec;
use crate::repo::{Repo, TREE};
use crate::worktree::Worktree;

struct Log<'a> {
    repo: &'a Repo,
    worktree: Worktree<'a>,
    filter: Filter,
    pretty: Pretty<'a>,
    diff: DiffOptions,
    paths: Pathspec,
    follows: bool,
    draws_graph: bool,
    /// Whether a merge is compared with all of its parents, as `show` does, or with none.
    combines: bool,
    has_printed: bool,
}

pub fn log(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let mut log = Log::new(repo, &mut args)?;
    let range;
    (range, log.paths) = log.filter.range(repo, args)?;
    log.write_range(&range, out)?;
    Ok(0)
}

pub fn show(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let mut log = Log::new(repo, &mut args)?;
    log.diff.default_to_patch();
    log.combines = true;
    if log.draws_graph || log.follows {
        return Err(unsupported("--graph or --follow with show"));
    }
    let is_range = |word: &String| {
        !word.contains(':') && (word.contains("..") && !word.contains("../") || word.starts_with('^'))
    };
    if log.filter.walks() || args.operands.iter().any(is_range) {
        let range;
        (range, log.paths) = log.filter.range(repo, args)?;
        log.write_range(&range, out)?;
        return Ok(0);
    }
    if !log.filter.passes_all() {
        return Err(unsupported("choosing commits with show"));
    }
    let mut objects = Vec::new();
    log.paths = split_operands(repo, args, |word| {
        resolve(repo, word).map(|object| objects.push((word.to_owned(), object)))
    })?;
    if objects.is_empty() {
        objects.push(("HEAD".into(), resolve(repo, "HEAD")?));
    }
    let mut shown = Vec::new();
    for (name, object) in objects {
        let Object::Id(mut id) = object else {
            match read_path(repo, &object)? {
                Content::File(bytes) => out.write_all(&bytes)?,
                Content::Folder(entries) => {
                    writeln!(out, "{}tree {name}\n", if log.start() { "\n" } else { "" })?;
                    for entry in entries {
                        writeln!(out, "{}{}", entry.name, if entry.mode == TREE { "/" } else { "" })?;
                    }
                }
            }
            continue;
        };
        while let Some(tag) = repo.tag(id)? {
            write!(out, "{}{}", if log.start() { "\n" } else { "" }, log.pretty.tag(&tag)?)?;
            id = tag.target;
        }
        let commit = repo.commit(id)?;
        let is_untouched =
            |parent| commit_changes(repo, parent, id, &log.paths).map(|changes| changes.is_empty());
        if shown.contains(&id) || (!log.paths.is_empty() && is_untouched(commit.parents.first().copied())?) {
            continue;
        }
        shown.push(id);
        if let Some(changes) = log.changes(&commit)? {
            log.write_commit(&commit, &changes, out)?;
        }
    }
    Ok(0)
}

impl<'a> Log<'a> {
    fn new(repo: &'a Repo, args: &mut Args) -> Result<Self> {
        let (mut filter, mut pretty, mut diff) =
            (Filter::default(), Pretty::new(repo), DiffOptions::default());
        let (mut follows, mut draws_graph, mut is_quiet) = (false, false, false);
        while let Some(option) = args.option()? {
            match option.as_str() {
                "--follow" => follows = true,
                "--graph" => draws_graph = true,
                "-q" | "--quiet" => is_quiet = true,
                option
                    if filter.take(option, args)?
                        || pretty.take(option, args)?
                        || diff.take(option, args)? => {}
                option => args.only_plain(option)?,
            }
        }
        if filter.ignore_case && diff.is_search() {
            return Err(unsupported("-i with -S or -G"));
        }
        if is_quiet {
            diff.formats.get_or_insert_default();
        }
        diff.id_length = diff.id_length.or(pretty.length());
        let (worktree, paths) = (Worktree::new(repo), Pathspec::default());
        Ok(Self {
            repo,
            worktree,
            filter,
            pretty,
            diff,
            paths,
            follows,
            draws_graph,
            combines: false,
            has_printed: false,
        })
    }

    /// Returns whether anything has been printed before.
    fn start(&mut self) -> bool {
        std::mem::replace(&mut self.has_printed, true)
    }

    fn write_range(&mut self, range: &Range, out: &mut Output) -> Result<()> {
        if self.follows && self.paths.single_path().is_none() {
            fatal!("--follow requires exactly one pathspec");
        }
        let filter = self.filter.clone();
        if filter.reverse
            && (self.follows
                || self.draws_graph
                || (self.diff.chooses_commits() && filter.max_count.is_some()))
        {
            return Err(unsupported("--reverse with --follow, --graph or a limited search"));
        }
        let mut commits = filter.commits(
            self.repo,
            range,
            if self.follows { Pathspec::default() } else { self.paths.clone() },
        )?;
        let (mut left, mut held) = (filter.max_count.unwrap_or(usize::MAX), Vec::new());
        while left > 0
            && let Some(commit) = commits.next().transpose()?
        {
            let Some(changes) = self.changes(&commit)? else { continue };
            left -= 1;
            if filter.reverse || self.draws_graph {
                held.push((commit, changes));
            } else {
                self.write_commit(&commit, &changes, out)?;
            }
        }
        if self.draws_graph {
            return self.write_graph(held.into_iter().map(|(commit, _)| commit).collect(), out);
        }
        held.iter().rev().try_for_each(|(commit, changes)| self.write_commit(commit, changes, out))
    }

    /// Draws a history that is one line, with one line of text for each commit.
    fn write_graph(&self, commits: Vec<Rc<Commit>>, out: &mut Output) -> Result<()> {
        let is_straight = commits.windows(2).all(|pair| pair[0].parents.first() == Some(&pair[1].id))
            && (self.filter.first_parent || commits.iter().all(|commit| commit.parents.len() < 2));
        let texts = commits.iter().map(|commit| self.pretty.commit(commit)).collect::<Result<Vec<_>>>()?;
        if !is_straight || self.diff.prints() || texts.iter().any(|text| text.lines().count() != 1) {
            return Err(Error::Usage(
                "--graph draws only a straight history with a line for each commit; use --format='%h %p%d %s'".into(),
            ));
        }
        let lines: Vec<_> = texts.iter().map(|text| format!("* {text}")).collect();
        Ok(write!(out, "{}", lines.join(if self.pretty.is_separated() { "\n" } else { "" }))?)
    }

    fn is_merge(&self, commit: &Commit) -> bool {
        commit.parents.len() > 1 && !self.filter.first_parent
    }

    /// The changes to print with a commit. `None` leaves the commit out.
    fn changes(&mut self, commit: &Commit) -> Result<Option<Vec<Change>>> {
        let chooses = self.follows || self.diff.chooses_commits();
        if !(chooses || self.diff.prints()) || (self.is_merge(commit) && !self.combines) {
            return Ok((!chooses).then(Vec::new));
        }
        let parent = commit.parents.first().copied();
        let mut changes = commit_changes(self.repo, parent, commit.id, &self.paths)?;
        if let (true, Some(_), [Change::Added(new)]) = (self.follows, parent, changes.as_slice()) {
            let files = changed_trees(self.repo, None, parent, &Pathspec::default())?.1;
            let mut sources: Vec<_> = files.into_iter().map(|(path, entry)| File { path, entry }).collect();
            let (gone, kept) = changed_trees(self.repo, parent, Some(commit.id), &Pathspec::default())?;
            let is_kept = |file: &File| !gone.contains_key(&file.path) || kept.contains_key(&file.path);
            sources.sort_by_key(is_kept);
            if let Some((old, percent)) = find_source(&self.worktree, &sources, new)? {
                self.paths = Pathspec::literal(&old.path);
                changes = vec![Change::Renamed { is_copy: is_kept(&old), old, new: new.clone(), percent }];
            }
        }
        let changes = self.diff.choose(&self.worktree, changes)?;
        Ok((!chooses || !changes.is_empty()).then_some(changes))
    }

    fn write_commit(&mut self, commit: &Commit, changes: &[Change], out: &mut Output) -> Result<()> {
        if self.start() && self.pretty.is_separated() {
            writeln!(out)?;
        }
        write!(out, "{}", self.pretty.commit(commit)?)?;
        if self.diff.prints() && self.combines && self.is_merge(commit) {
            return self.write_merge(commit, changes, out);
        }
        if self.diff.prints() && !changes.is_empty() {
            if !self.pretty.is_oneline() && !self.pretty.is_empty() {
                let has_both = self.diff.details().is_some_and(|formats| formats.stat && formats.patch);
                writeln!(out, "{}", if has_both { "---" } else { "" })?;
            }
            self.diff.write(&self.worktree, changes, out)?;
        }
        Ok(())
    }

    /// Counts are against the first parent. A patch or a name is for a file that differs from every parent.
    fn write_merge(&self, commit: &Commit, changes: &[Change], out: &mut Output) -> Result<()> {
        if !self.pretty.is_empty() {
            writeln!(out)?;
        }
        self.diff.write_counts(&self.worktree, changes, out)?;
        if self.diff.details().is_some_and(|formats| !formats.patch) {
            return Ok(());
        }
        let mut merged: Vec<_> =
            changes.iter().map(|change| (change.path(), change.letter().to_string())).collect();
        for parent in &commit.parents[1..] {
            let others = self
                .diff
                .choose(&self.worktree, commit_changes(self.repo, Some(*parent), commit.id, &self.paths)?)?;
            merged.retain_mut(|(path, letters)| {
                others
                    .iter()
                    .find(|other| other.path() == *path)
                    .inspect(|other| letters.push(other.letter()))
                    .is_some()
            });
        }
        for (path, letters) in merged {
            if !self.diff.prints_names() {
                fatal!(
                    "both sides changed '{path}', and a combined diff is not supported; add --first-parent or --stat"
                );
            }
            self.diff.write_name(&self.worktree, &letters, [path, path], out)?;
        }
        Ok(())
    }
}
