//! The names of commits and files, as in gitrevisions(7).

use std::rc::Rc;

use super::{Commit, walk};
use crate::args::{Args, number};
use crate::error::{Error, Result, fatal};
use crate::paths::{Pathspec, from_top};
use crate::repo::{ObjectId, Repo, parse_id};

/// What a name stands for.
pub enum Object {
    /// A commit or a tag, or else the id of a file or folder, which cannot be read.
    Id(ObjectId),
    InCommit(Rc<Commit>, String),
    InIndex(u8, String),
}

const NAMESPACES: [&str; 5] = ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"];

/// The full name of the reference that `name` stands for.
pub fn full_name(repo: &Repo, name: &str) -> Result<Option<String>> {
    let name = if name == "@" { "HEAD" } else { name };
    if let Some((branch, mark)) = name.split_once("@{") {
        return match mark.to_lowercase().as_str() {
            "u}" | "upstream}" => {
                let branch = full_name(repo, if branch.is_empty() { "HEAD" } else { branch })?;
                match branch.and_then(|branch| repo.upstream(repo.follow(&branch))) {
                    Some(upstream) => Ok(Some(upstream.to_owned())),
                    None => fatal!("no upstream configured for '{name}'"),
                }
            }
            "0}" => full_name(repo, branch),
            _ => fatal!("'{name}' needs the reflog, which cannot be read"),
        };
    }
    let mut names =
        NAMESPACES.iter().map(|start| format!("{start}{name}")).chain([format!("refs/remotes/{name}/HEAD")]);
    Ok(names.find(|name| repo.target(name).is_some()))
}

/// The shortest name that stands for this reference and no other.
pub fn short_name<'a>(repo: &Repo, full: &'a str) -> &'a str {
    let is_unique = |short: &&str| {
        let mut names = NAMESPACES.iter().map(|start| format!("{start}{short}"));
        names.all(|name| name == full || !repo.references.contains_key(&name))
    };
    NAMESPACES.iter().rev().filter_map(|start| full.strip_prefix(start)).find(is_unique).unwrap_or(full)
}

pub fn resolve(repo: &Repo, name: &str) -> Result<Object> {
    let path_from_top = |path: &str| match matches!(path.split('/').next(), Some("." | "..")) {
        true => from_top(&repo.summary, path),
        false => Ok(path.trim_end_matches('/').to_owned()),
    };
    Ok(match name.split_once(':') {
        Some(("", rest)) => match rest.split_once(':') {
            Some((stage @ ("0" | "1" | "2" | "3"), path)) => {
                Object::InIndex(number(stage)?, path_from_top(path)?)
            }
            _ => Object::InIndex(0, path_from_top(rest)?),
        },
        Some((revision, path)) => {
            Object::InCommit(commit(repo, revision.trim_end_matches("^{tree}"))?, path_from_top(path)?)
        }
        None => match name.strip_suffix("^{tree}") {
            Some(revision) => Object::InCommit(commit(repo, revision)?, String::new()),
            None => Object::Id(id(repo, name)?),
        },
    })
}

pub fn commit(repo: &Repo, name: &str) -> Result<Rc<Commit>> {
    to_commit(repo, id(repo, name)?)
}

fn to_commit(repo: &Repo, id: ObjectId) -> Result<Rc<Commit>> {
    match repo.peel(id)? {
        Some(commit) => Ok(commit),
        None => {
            fatal!("{id} is not a commit, and a file or folder is not read by its id; name it as COMMIT:PATH")
        }
    }
}

fn id(repo: &Repo, name: &str) -> Result<ObjectId> {
    let unknown = || Error::UnknownRevision(name.to_owned());
    let (start, mut steps) = name.split_at(name.find(['~', '^']).unwrap_or(name.len()));
    let mut id = match full_name(repo, start)? {
        Some(full) => repo.target(&full).ok_or_else(unknown)?,
        None => find_id(repo, start)?.ok_or_else(unknown)?,
    };
    while !steps.is_empty() {
        let mut commit = to_commit(repo, id)?;
        if let Some(rest) = steps.strip_prefix("^{}").or(steps.strip_prefix("^{commit}")) {
            steps = rest;
        } else {
            let rest = steps.strip_prefix(['~', '^']).ok_or_else(unknown)?;
            let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            let count: usize = if digits.is_empty() { 1 } else { number(digits)? };
            let (generations, parent) =
                if steps.starts_with('~') { (count, 1) } else { (count.min(1), count) };
            for _ in 0..generations {
                commit = repo.commit(*commit.parents.get(parent - 1).ok_or_else(unknown)?)?;
            }
            steps = rest;
        }
        id = commit.id;
    }
    Ok(id)
}

/// Reads a whole or short id, or what `git describe` prints.
fn find_id(repo: &Repo, name: &str) -> Result<Option<ObjectId>> {
    let digits = name.rsplit_once("-g").map_or(name, |(_, digits)| digits);
    if !(4..=40).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(None);
    }
    match repo.reader.find_ids(digits)?.as_slice() {
        [] => Ok(None),
        [id] => parse_id(id).map(Some),
        _ => fatal!("short object ID {digits} is ambiguous"),
    }
}

/// The commits that are reachable from `included` and not from `excluded`.
#[derive(Default)]
pub struct Range {
    pub included: Vec<ObjectId>,
    pub excluded: Vec<ObjectId>,
}

impl Range {
    /// Adds `A`, `^A`, `A..B`, `A...B` or `A^!`.
    pub fn add(&mut self, repo: &Repo, word: &str) -> Result<()> {
        let end =
            |name: &str| commit(repo, if name.is_empty() { "HEAD" } else { name }).map(|commit| commit.id);
        let (included, excluded) = if let Some((left, right)) = word.split_once("...") {
            let ends = vec![end(left)?, end(right)?];
            let bases = walk::merge_bases(repo, ends[0], ends[1])?;
            (ends, bases)
        } else if let Some((left, right)) = word.split_once("..").filter(|_| word != "..") {
            (vec![end(right)?], vec![end(left)?])
        } else if let Some(name) = word.strip_suffix("^!") {
            let commit = commit(repo, name)?;
            (vec![commit.id], commit.parents.clone())
        } else if let Some(name) = word.strip_prefix('^') {
            (Vec::new(), vec![commit(repo, name)?.id])
        } else {
            (vec![commit(repo, word)?.id], Vec::new())
        };
        self.included.extend(included);
        self.excluded.extend(excluded);
        Ok(())
    }
}

/// Gives each operand that is a revision to `add`, and returns the rest as paths.
pub fn split_operands(repo: &Repo, args: Args, mut add: impl FnMut(&str) -> Result<()>) -> Result<Pathspec> {
    let is_path = |word: &String| {
        word.contains(['*', '?', '['])
            || [":!", ":^", ":/", ":("].iter().any(|magic| word.starts_with(magic))
            || std::fs::symlink_metadata(word)
                .map_or_else(|error| error.kind() == std::io::ErrorKind::PermissionDenied, |_| true)
    };
    for (at, word) in args.operands.iter().enumerate() {
        match add(word) {
            Err(Error::UnknownRevision(_)) if args.paths.is_none() => {
                return match args.operands[at..].iter().find(|word| !is_path(word)) {
                    Some(word) => Err(Error::UnknownRevision(word.clone())),
                    None => Pathspec::parse(&repo.summary, &args.operands[at..]),
                };
            }
            result => result?,
        }
    }
    Pathspec::parse(&repo.summary, &args.paths.unwrap_or_default())
}
