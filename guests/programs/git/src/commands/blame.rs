//! `git blame`.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::rc::Rc;

use unicode_width::UnicodeWidthStr;

use crate::Output;
use crate::args::{Args, number, unsupported};
use crate::diff::{Entry, File, changed_trees, find_source, hunks, split_lines};
use crate::error::{Error, Result, fatal};
use crate::history::walk::DateQueue;
use crate::history::{Commit, Mailmap, Person, dates, revision};
use crate::paths::{Pathspec, from_top, quote};
use crate::repo::{HASH, ObjectId, Repo, TREE, kind_of};
use crate::worktree::{Worktree, blob_id};

/// A line's position in the final text, and in the version that it has been traced to.
type Line = (u32, u32);

/// A version of the file.
struct Origin {
    commit: Rc<Commit>,
    path: String,
    /// The parent that has the file, and its path there.
    previous: Option<(ObjectId, String)>,
}

struct Blamed {
    line: Line,
    origin: Rc<Origin>,
}

#[derive(Default)]
struct Style {
    is_long: bool,
    is_brief: bool,
    shows_email: bool,
    date: Option<String>,
    /// Whether the porcelain format describes the commit for every line, or once.
    porcelain: Option<bool>,
}

pub fn blame(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut style, mut ranges) = (Style::default(), Vec::new());
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-L" => ranges.push(args.value()?),
            "-l" => style.is_long = true,
            "-s" => style.is_brief = true,
            "-e" | "--show-email" => style.shows_email = true,
            "--date" => style.date = Some(args.value()?),
            "-p" | "--porcelain" => style.porcelain = Some(false),
            "--line-porcelain" => style.porcelain = Some(true),
            _ => return Err(unsupported(&option)),
        }
    }
    let worktree = Worktree::new(repo);
    let (commit, path, text) = match args.into_operands().as_slice() {
        [typed] => uncommitted(&worktree, from_top(&repo.summary, typed)?)?,
        [revision, typed] => {
            let (commit, path) = (revision::commit(repo, revision)?, from_top(&repo.summary, typed)?);
            let text = repo.reader.read_file(&commit.id.to_string(), &path)?;
            (commit, path, text)
        }
        _ => return Err(Error::Usage("usage: git blame [<options>] [<rev>] [--] <file>".into())),
    };
    let lines = split_lines(&text);
    let ranges = ranges
        .iter()
        .map(|range| parse_range(range, lines.len() as u32, &path))
        .collect::<Result<Vec<_>>>()?;
    let is_wanted = |at: &u32| {
        ranges.is_empty() || ranges.iter().any(|(first, last)| (*first..=*last).contains(&(at + 1)))
    };
    let wanted = (0..lines.len() as u32).filter(is_wanted).map(|at| (at, at)).collect();

    let mut trace = Trace {
        worktree: &worktree,
        queue: DateQueue::default(),
        pending: HashMap::new(),
        blamed: Vec::new(),
    };
    trace.examine(commit, path.clone(), &text, wanted)?;
    let blamed = trace.finish()?;
    let headings = match style.porcelain {
        Some(repeats) => porcelain_headings(repo, &blamed, repeats)?,
        None => headings(repo, &blamed, &path, &style)?,
    };
    for (heading, Blamed { line: (at, _), .. }) in headings.iter().zip(&blamed) {
        let line = lines[*at as usize];
        out.write_all(&[heading.as_bytes(), line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat())?;
    }
    Ok(0)
}

/// The file in the working tree, in a made-up commit on top of `HEAD`.
fn uncommitted(worktree: &Worktree, path: String) -> Result<(Rc<Commit>, String, Vec<u8>)> {
    let (repo, head) = (worktree.repo, revision::commit(worktree.repo, "HEAD")?);
    let text = worktree.read(&path)?;
    if repo.entry(&head, &path)?.is_none() && !repo.index()?.iter().any(|entry| entry.path == path) {
        fatal!("no such path '{path}' in HEAD");
    }
    let author =
        Person { name: "Not Committed Yet".into(), email: "not.committed.yet".into(), time: dates::now() };
    let (parents, message) = (
        [head.id].into_iter().chain(repo.target("MERGE_HEAD")).collect(),
        format!("Version of {path} from {path}"),
    );
    let commit =
        Commit { id: HASH.null(), tree: HASH.null(), parents, committer: author.clone(), author, message };
    Ok((Rc::new(commit), path, text))
}

/// Returns the first and the last line, counted from 1.
fn parse_range(range: &str, lines: u32, path: &str) -> Result<(u32, u32)> {
    if range.starts_with([':', '^']) || range.contains('/') {
        return Err(unsupported("-L with a pattern"));
    }
    let (start, end) = range.split_once(',').unwrap_or((range, ""));
    let positive = |text: &str| number::<std::num::NonZeroU32>(text).map(u32::from);
    let start = if start.is_empty() { 1 } else { positive(start)? };
    let end = match end.split_at_checked(1) {
        Some(("+", count)) => start.saturating_add(positive(count)? - 1),
        Some(("-", count)) => start.saturating_sub(positive(count)? - 1),
        _ if end.is_empty() => u32::MAX,
        _ => positive(end)?,
    };
    if start.min(end) > lines {
        fatal!("file {path} has only {lines} lines");
    }
    Ok((start.min(end), start.max(end)))
}

/// Passes each line from commit to parent for as long as it is unchanged.
struct Trace<'a> {
    worktree: &'a Worktree<'a>,
    queue: DateQueue,
    /// For each commit in the queue, the lines that have been traced to each path in it.
    pending: HashMap<ObjectId, HashMap<String, Vec<Line>>>,
    blamed: Vec<Blamed>,
}

impl Trace<'_> {
    fn finish(mut self) -> Result<Vec<Blamed>> {
        let repo = self.worktree.repo;
        while let Some(id) = self.queue.pop() {
            let commit = repo.commit(id)?;
            for (path, lines) in self.pending.remove(&id).unwrap_or_default() {
                // Most commits leave the file alone, which shows without reading it.
                let own = repo.entry(&commit, &path)?.map(|entry| entry.id);
                if let Some(parent) = commit.parents.first()
                    && repo.entry(&*repo.commit(*parent)?, &path)?.map(|entry| entry.id) == own
                {
                    self.pass(*parent, path, lines)?;
                } else {
                    let text = repo.reader.read_file(&id.to_string(), &path)?;
                    self.examine(commit.clone(), path, &text, lines)?;
                }
            }
        }
        self.blamed.sort_by_key(|blamed| blamed.line);
        Ok(self.blamed)
    }

    fn pass(&mut self, commit: ObjectId, path: String, lines: Vec<Line>) -> Result<()> {
        if !lines.is_empty() {
            self.queue.push(&*self.worktree.repo.commit(commit)?);
            self.pending.entry(commit).or_default().entry(path).or_default().extend(lines);
        }
        Ok(())
    }

    fn examine(&mut self, commit: Rc<Commit>, path: String, text: &[u8], mut lines: Vec<Line>) -> Result<()> {
        let (mut sources, id) = (Vec::new(), blob_id(text)?);
        for parent in &commit.parents {
            sources.extend(self.source(&commit, *parent, &path)?.map(|file| (*parent, file)));
        }
        if let Some((parent, file)) = sources.iter().find(|(_, file)| file.entry.id == id) {
            return self.pass(*parent, file.path.clone(), lines);
        }
        for (parent, file) in &sources {
            let hunks = hunks(&file.read(self.worktree)?, text, 0);
            let mut unchanged = Vec::new();
            lines.retain(|&(last, here)| {
                let passed = hunks.partition_point(|hunk| hunk.after.end <= here);
                let is_changed = hunks.get(passed).is_some_and(|hunk| hunk.after.contains(&here));
                if !is_changed {
                    let there =
                        hunks[..passed].last().map_or(here, |hunk| here - hunk.after.end + hunk.before.end);
                    unchanged.push((last, there));
                }
                is_changed
            });
            self.pass(*parent, file.path.clone(), unchanged)?;
        }
        let previous = sources.into_iter().next().map(|(parent, file)| (parent, file.path));
        let origin = Rc::new(Origin { commit, path, previous });
        self.blamed.extend(lines.into_iter().map(|line| Blamed { line, origin: origin.clone() }));
        Ok(())
    }

    /// The parent's version of the file, under the same path or the one that it was renamed from.
    fn source(&self, commit: &Commit, parent: ObjectId, path: &str) -> Result<Option<File>> {
        let (repo, all) = (self.worktree.repo, Pathspec::default());
        if let Some(entry) =
            repo.entry(&*repo.commit(parent)?, path)?.filter(|entry| kind_of(entry.mode) != TREE)
        {
            return Ok(Some(File { path: path.to_owned(), entry: Entry::committed(parent, &entry)? }));
        }
        let (old, new) = match commit.id.is_null() {
            true => {
                (changed_trees(repo, None, Some(parent), &all)?.1, crate::diff::index_snapshot(repo, &all)?)
            }
            false => changed_trees(repo, Some(parent), Some(commit.id), &all)?,
        };
        let Some(entry) = new.get(path).copied() else { return Ok(None) };
        let deleted = old.into_iter().filter(|(path, _)| !new.contains_key(path));
        let deleted: Vec<_> = deleted.map(|(path, entry)| File { path, entry }).collect();
        Ok(find_source(self.worktree, &deleted, &File { path: path.to_owned(), entry })?
            .map(|(file, _)| file))
    }
}

/// What goes before each line.
fn headings(repo: &Repo, blamed: &[Blamed], path: &str, style: &Style) -> Result<Vec<String>> {
    let (mailmap, mut authors, mut id_length) = (Mailmap::read(repo), HashMap::new(), 0);
    let date_style = style.date.as_deref().unwrap_or("iso");
    let date_width = match date_style {
        "iso" | "iso8601" | "iso-strict" => 25,
        "short" | "unix" => 10,
        "relative" => 22,
        _ => return Err(unsupported(&format!("--date={date_style} with blame"))),
    };
    for commit in blamed.iter().map(|blamed| &blamed.origin.commit) {
        if let std::collections::hash_map::Entry::Vacant(slot) = authors.entry(commit.id) {
            let Person { name, email, time } = mailmap.resolve(&commit.author);
            slot.insert((
                if style.shows_email { format!("<{email}>") } else { name },
                dates::format(time, date_style)?,
            ));
            // One more digit leaves room for the mark of a root commit.
            id_length = id_length.max(repo.abbreviate(commit.id, None)?.len() + 1);
        }
    }
    let id_length = if style.is_long { 40 } else { id_length.min(40) };
    let name_width = authors.values().map(|(name, _)| name.width()).max().unwrap_or(0);
    let paths = || blamed.iter().map(|blamed| &blamed.origin.path);
    let path_width = paths().map(String::len).max().filter(|_| paths().any(|other| other != path));
    let number_width = blamed.last().map_or(0, |blamed| (blamed.line.0 + 1).to_string().len());

    let heading = |Blamed { line: (at, _), origin }: &Blamed| {
        let mark = if origin.commit.parents.is_empty() { "^" } else { "" };
        let mut heading = format!("{mark}{}", origin.commit.id)[..id_length].to_owned();
        if let Some(width) = path_width {
            heading += &format!(" {}{}", origin.path, " ".repeat(width - origin.path.len()));
        }
        if !style.is_brief {
            let (name, date) = &authors[&origin.commit.id];
            heading += &format!(" ({name}{} {date:date_width$}", " ".repeat(name_width - name.width()));
        }
        format!("{heading} {:>number_width$}) ", at + 1)
    };
    Ok(blamed.iter().map(heading).collect())
}

fn porcelain_headings(repo: &Repo, blamed: &[Blamed], repeats: bool) -> Result<Vec<String>> {
    let (mailmap, mut described, mut headings) = (Mailmap::read(repo), HashSet::new(), Vec::new());
    let is_next =
        |a: &Blamed, b: &Blamed| Rc::ptr_eq(&a.origin, &b.origin) && b.line == (a.line.0 + 1, a.line.1 + 1);
    for run in blamed.chunk_by(is_next) {
        let (Origin { commit, path, previous }, mut details) = (&*run[0].origin, String::new());
        for (role, person) in [("author", &commit.author), ("committer", &commit.committer)] {
            let Person { name, email, time } = mailmap.resolve(person);
            let (seconds, zone) = (time.seconds, dates::format(time, "format:%z")?);
            details +=
                &format!("{role} {name}\n{role}-mail <{email}>\n{role}-time {seconds}\n{role}-tz {zone}\n");
        }
        details += &format!("summary {}\n", commit.lines().next().unwrap_or_default());
        if commit.parents.is_empty() {
            details += "boundary\n";
        }
        if let Some((parent, path)) = previous {
            details += &format!("previous {parent} {}\n", quote(&repo.summary, path));
        }
        details += &format!("filename {}\n", quote(&repo.summary, path));
        for (at, Blamed { line: (last, original), .. }) in run.iter().enumerate() {
            let count = if at == 0 { format!(" {}", run.len()) } else { String::new() };
            let details = if described.insert(commit.id) || repeats { &details } else { "" };
            headings.push(format!("{} {} {}{count}\n{details}\t", commit.id, original + 1, last + 1));
        }
    }
    Ok(headings)
}
