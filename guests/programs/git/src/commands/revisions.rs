//! The commands that name or count commits: `rev-parse`, `rev-list`, `merge-base` and `shortlog`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use crate::Output;
use crate::args::{Args, number, unsupported};
use crate::error::{Error, Result, fatal};
use crate::history::revision::{self, Object, full_name, resolve, short_name};
use crate::history::walk::{between, is_ancestor, merge_bases};
use crate::history::{Filter, Mailmap, Person};
use crate::repo::{ObjectId, Repo, parse_id};

fn id_of(repo: &Repo, name: &str) -> Result<ObjectId> {
    let id = match resolve(repo, name)? {
        Object::Id(id) => return Ok(id),
        Object::InCommit(commit, path) => repo.entry(&commit, &path)?.map(|entry| entry.id),
        Object::InIndex(stage, path) => repo
            .index()?
            .iter()
            .find(|entry| entry.path == path && entry.stage == stage)
            .map(|entry| entry.id.clone()),
    };
    parse_id(&id.ok_or_else(|| Error::UnknownRevision(name.to_owned()))?)
}

#[derive(Default)]
struct Naming {
    /// `None` prints whole ids, and `Some(None)` short ones of the usual length.
    length: Option<Option<usize>>,
    /// Whether to print the reference's short or its full name, in place of the id.
    is_short_name: Option<bool>,
    verifies: bool,
    is_quiet: bool,
}

impl Naming {
    fn line(&self, repo: &Repo, name: &str) -> Result<String> {
        let id = id_of(repo, name)?;
        Ok(match (self.is_short_name, self.length) {
            (Some(is_short), _) => full_name(repo, name)?.map_or(String::new(), |full| {
                let full = repo.follow(&full);
                format!("{}\n", if is_short { short_name(repo, full) } else { full })
            }),
            (None, Some(length)) => repo.abbreviate(id, length)? + "\n",
            (None, None) => format!("{id}\n"),
        })
    }
}

pub fn rev_parse(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (summary, mut naming, mut verified) = (&repo.summary, Naming::default(), Vec::new());
    loop {
        // An option counts for the names after it, and answers are printed in order.
        let option = args.option()?;
        for name in args.operands.drain(..) {
            if naming.verifies { verified.push(name) } else { write!(out, "{}", naming.line(repo, &name)?)? }
        }
        let Some(option) = option else { break };
        match option.as_str() {
            "--verify" => naming.verifies = true,
            "-q" | "--quiet" => naming.is_quiet = true,
            "--short" => {
                (naming.length, naming.verifies) =
                    (Some(args.attached().as_deref().map(number).transpose()?), true)
            }
            "--abbrev-ref" => naming.is_short_name = Some(true),
            "--symbolic-full-name" => naming.is_short_name = naming.is_short_name.or(Some(false)),
            "--show-toplevel" => writeln!(out, "{}", summary.root)?,
            "--show-prefix" => {
                writeln!(out, "{}{}", summary.prefix, if summary.prefix.is_empty() { "" } else { "/" })?
            }
            "--show-cdup" => writeln!(out, "{}", "../".repeat(summary.prefix.split_terminator('/').count()))?,
            "--git-dir" if repo.reader.is_folder(".git")? => {
                writeln!(
                    out,
                    "{}",
                    if summary.prefix.is_empty() { ".git".into() } else { repo.absolute(".git") }
                )?;
            }
            "--is-inside-work-tree" => writeln!(out, "true")?,
            "--is-bare-repository" | "--is-inside-git-dir" => writeln!(out, "false")?,
            "--is-shallow-repository" => writeln!(out, "{}", !summary.shallow.is_empty())?,
            _ => return Err(unsupported(&option)),
        }
    }
    if args.paths.is_some() {
        return Err(unsupported("--"));
    }
    if naming.verifies {
        match verified.iter().map(|name| naming.line(repo, name)).collect::<Result<Vec<_>>>().as_deref() {
            Ok([line]) => write!(out, "{line}")?,
            _ if naming.is_quiet => return Ok(1),
            _ => fatal!("Needed a single revision"),
        }
    }
    Ok(0)
}

pub fn rev_list(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut filter, mut counts, mut has_sides) = (Filter::default(), false, false);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "--count" => counts = true,
            "--left-right" => has_sides = true,
            option if filter.take(option, &mut args)? => {}
            option => return Err(unsupported(option)),
        }
    }
    if args.operands.is_empty() && !filter.names_references() {
        return Err(Error::Usage("usage: git rev-list [<options>] <commit>... [--] [<path>...]".into()));
    }
    let left = match (has_sides, args.operands.as_slice()) {
        (false, _) => None,
        (true, [range]) if let Some((left, right)) = range.split_once("...") => {
            let end = |name: &str| revision::commit(repo, if name.is_empty() { "HEAD" } else { name });
            Some(between(repo, end(right)?.id, end(left)?.id)?)
        }
        (true, _) => return Err(unsupported("--left-right without A...B")),
    };
    let commits = filter.select(repo, args)?;
    let marks = commits.iter().map(|commit| match &left {
        Some(left) if left.iter().any(|other| other.id == commit.id) => "<",
        Some(_) => ">",
        None => "",
    });
    if counts && has_sides {
        let on_left = marks.filter(|mark| *mark == "<").count();
        writeln!(out, "{on_left}\t{}", commits.len() - on_left)?;
    } else if counts {
        writeln!(out, "{}", commits.len())?;
    } else {
        marks.zip(&commits).try_for_each(|(mark, commit)| writeln!(out, "{mark}{}", commit.id))?;
    }
    Ok(0)
}

pub fn merge_base(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut tests_ancestry, mut most) = (false, 1);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "--is-ancestor" => tests_ancestry = true,
            "-a" | "--all" => most = usize::MAX,
            _ => return Err(unsupported(&option)),
        }
    }
    let words = args.into_operands();
    let [left, right] = words.as_slice() else { return Err(Error::Usage("give two commits".into())) };
    let (left, right) = (revision::commit(repo, left)?.id, revision::commit(repo, right)?.id);
    if tests_ancestry {
        return Ok(u8::from(!is_ancestor(repo, left, right)?));
    }
    let bases = merge_bases(repo, left, right)?;
    bases.iter().take(most).try_for_each(|id| writeln!(out, "{id}"))?;
    Ok(u8::from(bases.is_empty()))
}

pub fn shortlog(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut filter, [mut only_counts, mut by_count, mut shows_email]) = (Filter::default(), [false; 3]);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-s" | "--summary" => only_counts = true,
            "-n" | "--numbered" => by_count = true,
            "-e" | "--email" => shows_email = true,
            option if option != "--committer" && filter.take(option, &mut args)? => {}
            option => return Err(unsupported(option)),
        }
    }
    if args.operands.is_empty() && !filter.names_references() {
        fatal!("reading a log from standard input is not supported; name a revision, such as HEAD");
    }
    let (mailmap, mut subjects) = (Mailmap::read(repo), BTreeMap::<_, Vec<_>>::new());
    for commit in filter.select(repo, args)?.iter().rev() {
        let Person { name, email, .. } = mailmap.resolve(&commit.author);
        let subject = Some(commit.subject()).filter(|subject| !subject.is_empty()).unwrap_or("<none>".into());
        subjects
            .entry(if shows_email { format!("{name} <{email}>") } else { name })
            .or_default()
            .push(subject);
    }
    let mut authors = Vec::from_iter(subjects);
    authors.sort_by_key(|(_, subjects)| Reverse(if by_count { subjects.len() } else { 0 }));
    for (author, subjects) in authors {
        if only_counts {
            writeln!(out, "{:6}\t{author}", subjects.len())?;
        } else {
            writeln!(out, "{author} ({}):\n      {}\n", subjects.len(), subjects.join("\n      "))?;
        }
    }
    Ok(0)
}
