//! The commands that list files or print one: `ls-files`, `ls-tree`, `cat-file` and `check-ignore`.

use std::io::Write;

use crate::Output;
use crate::args::{Args, unsupported};
use crate::diff::Entry;
use crate::error::{Error, Result, fatal};
use crate::history::revision::{self, Object, resolve};
use crate::paths::{Pathspec, from_top, is_within, join, quote, relative};
use crate::repo::{EXCLUDED, HistoryObject, ObjectId, Repo, SUBMODULE, TREE, TreeEntry};
use crate::worktree::{Ignores, Untracked, Worktree};

pub enum Content {
    File(Vec<u8>),
    Folder(Vec<TreeEntry>),
}

/// Reads `COMMIT:PATH` or `:PATH`. For an id of a file or folder, it returns the host's refusal.
pub fn read_path(repo: &Repo, object: &Object) -> Result<Content> {
    Ok(match object {
        Object::InIndex(stage, path) => Content::File(repo.reader.read_indexed(path, *stage)?),
        Object::InCommit(commit, path) => match repo.entry(commit, path) {
            Ok(Some(entry)) if entry.mode == TREE => {
                Content::Folder(repo.reader.list_tree(&commit.id.to_string(), path)?)
            }
            _ => Content::File(repo.reader.read_file(&commit.id.to_string(), path)?),
        },
        Object::Id(id) => match repo.reader.read_object(&id.to_string())? {
            HistoryObject::Commit(data) | HistoryObject::Tag(data) => Content::File(data),
        },
    })
}

/// A path as seen from the working folder, with its line's end.
fn line(repo: &Repo, path: &str, base: &str, ends_in_nul: bool) -> String {
    let path = relative(path, base);
    if ends_in_nul { path + "\0" } else { quote(&repo.summary, &path) + "\n" }
}

pub fn ls_files(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let [mut cached, mut deleted, mut modified, mut others, mut ignored, mut stage, mut unmerged] =
        [false; 7];
    let [mut excludes, mut must_match, mut ends_in_nul] = [false; 3];
    let mut base = repo.summary.prefix.as_str();
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-c" | "--cached" => cached = true,
            "-d" | "--deleted" => deleted = true,
            "-m" | "--modified" => modified = true,
            "-o" | "--others" => others = true,
            "-i" | "--ignored" => ignored = true,
            "-s" | "--stage" => stage = true,
            "-u" | "--unmerged" => (stage, unmerged) = (true, true),
            "--exclude-standard" => excludes = true,
            "--error-unmatch" => must_match = true,
            "--full-name" => base = "",
            "-z" => ends_in_nul = true,
            _ => return Err(unsupported(&option)),
        }
    }
    cached |= stage || !(deleted || modified || others);
    if ignored && (cached || deleted || modified || !excludes) {
        return Err(unsupported("--ignored with anything but --others --exclude-standard"));
    }
    let words = args.into_operands();
    let paths = Pathspec::parse(&repo.summary, &words)?.or_within(&repo.summary.prefix);
    let mut listed = Vec::new();
    if others {
        let mut scan = Untracked::new(repo, &paths);
        (scan.lists_all, scan.lists_ignored) = (true, ignored);
        scan.ignores.take_if(|_| !excludes);
        let found = scan.scan()?;
        listed.extend(
            if ignored { found.ignored } else { found.untracked }
                .into_iter()
                .map(|path| (String::new(), path)),
        );
    }
    let worktree = Worktree::new(repo);
    let files = if deleted || modified { worktree.snapshot(&paths)? } else { Default::default() };
    for entry in repo.index()?.iter().filter(|entry| Entry::is_chosen(&entry.path, entry.mode, &paths)) {
        let now = files.get(&entry.path);
        let is_modified = modified && (entry.intent_to_add || now != Some(&Entry::indexed(entry)?));
        let is_deleted =
            deleted && now.is_none() && (entry.hidden.is_some() || worktree.metadata(&entry.path)?.is_none());
        let reasons = [cached && (!unmerged || entry.stage > 0), is_deleted, is_modified];
        for _ in reasons.iter().filter(|reason| **reason) {
            if entry.mode == TREE {
                repo.omit(&entry.path, EXCLUDED);
            } else {
                let details = if stage {
                    format!("{:06o} {} {}\t", entry.mode, entry.id, entry.stage)
                } else {
                    String::new()
                };
                listed.push((details, entry.path.clone()));
            }
        }
    }
    for (details, path) in &listed {
        write!(out, "{details}{}", line(repo, path, base, ends_in_nul))?;
    }
    let mut status = 0;
    for word in words.iter().filter(|_| must_match) {
        let one = Pathspec::parse(&repo.summary, std::slice::from_ref(word))?;
        if !listed.iter().any(|(_, path)| one.matches(path)) {
            eprintln!("error: pathspec '{word}' did not match any file(s) known to git");
            status = 1;
        }
    }
    Ok(status)
}

fn describe_entry(entry: &TreeEntry) -> String {
    let kind = match entry.mode {
        TREE => "tree",
        SUBMODULE => "commit",
        _ => "blob",
    };
    format!("{:06o} {kind} {}\t", entry.mode, entry.id)
}

struct TreeListing<'a> {
    repo: &'a Repo,
    commit: ObjectId,
    /// A path that ends in a slash stands for what is in that folder.
    wanted: Vec<String>,
    recurses: bool,
    only_folders: bool,
}

impl TreeListing<'_> {
    fn add(&self, folder: &str, found: &mut Vec<(String, TreeEntry)>) -> Result<()> {
        for entry in self.repo.reader.list_tree(&self.commit.to_string(), folder)? {
            let (path, is_folder) = (join(folder, &entry.name), entry.mode == TREE);
            let leads_on =
                is_folder && self.wanted.iter().any(|wanted| wanted.starts_with(&format!("{path}/")));
            if !leads_on && !self.wanted.iter().any(|wanted| is_within(&path, wanted.trim_end_matches('/'))) {
                continue;
            }
            let enters = leads_on || (is_folder && self.recurses);
            let is_hidden = entry.is_hidden;
            if if self.only_folders { is_folder && (self.recurses || !enters) } else { !enters } {
                found.push((path.clone(), entry));
            }
            if enters && is_hidden {
                self.repo.omit(&path, EXCLUDED);
            } else if enters {
                self.add(&path, found)?;
            }
        }
        Ok(())
    }
}

pub fn ls_tree(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let [mut recurses, mut only_folders, mut only_names, mut ends_in_nul] = [false; 4];
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-r" => recurses = true,
            "-d" => only_folders = true,
            "--name-only" | "--name-status" => only_names = true,
            "-z" => ends_in_nul = true,
            _ => return Err(unsupported(&option)),
        }
    }
    let words = args.into_operands();
    let Some((name, typed)) = words.split_first() else {
        return Err(Error::Usage("usage: git ls-tree [<options>] <commit> [<path>...]".into()));
    };
    let (commit, top) = match resolve(repo, name)? {
        Object::InCommit(commit, path) if typed.is_empty() && repo.summary.prefix.is_empty() => {
            repo.reader.list_tree(&commit.id.to_string(), &path)?;
            (commit, path)
        }
        _ => (revision::commit(repo, name)?, String::new()),
    };
    let mut wanted = Vec::new();
    for word in typed.iter().map(String::as_str).chain(typed.is_empty().then_some(".")) {
        let means_contents = matches!(word.rsplit('/').next(), Some("" | "." | ".."));
        wanted.push(from_top(&repo.summary, word)? + if means_contents { "/" } else { "" });
    }
    let mut found = Vec::new();
    TreeListing { repo, commit: commit.id, wanted, recurses, only_folders }.add(&top, &mut found)?;
    for (path, entry) in found {
        let details = if only_names { String::new() } else { describe_entry(&entry) };
        write!(
            out,
            "{details}{}",
            line(repo, &path, if top.is_empty() { &repo.summary.prefix } else { &top }, ends_in_nul)
        )?;
    }
    Ok(0)
}

pub fn cat_file(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let mut words = Vec::new();
    while let Some(option) = args.option()? {
        words.push(option);
    }
    words.extend(args.into_operands());
    let [query, name] = words.as_slice() else {
        return Err(Error::Usage("usage: git cat-file (-p | -t | -s | -e | blob | commit) <object>".into()));
    };
    let object = resolve(repo, name)?;
    let content = read_path(repo, &object)?;
    let kind = match (&object, &content) {
        (Object::Id(id), _) if repo.tag(*id)?.is_some() => "tag",
        (Object::Id(_), _) => "commit",
        (_, Content::File(_)) => "blob",
        (_, Content::Folder(_)) => "tree",
    };
    match (query.as_str(), content) {
        ("-e", _) => {}
        ("-t", _) => writeln!(out, "{kind}")?,
        ("-s", Content::File(bytes)) => writeln!(out, "{}", bytes.len())?,
        (query, Content::File(bytes)) if query == "-p" || query == kind => out.write_all(&bytes)?,
        ("-p", Content::Folder(entries)) => {
            for entry in entries {
                write!(out, "{}{}", describe_entry(&entry), line(repo, &entry.name, "", false))?;
            }
        }
        (query, _) => return Err(unsupported(&format!("{query} for a {kind}"))),
    }
    Ok(0)
}

pub fn check_ignore(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut is_verbose, mut is_quiet) = (false, false);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-v" | "--verbose" => is_verbose = true,
            "-q" | "--quiet" => is_quiet = true,
            _ => return Err(unsupported(&option)),
        }
    }
    let (words, ignores, mut status) = (args.into_operands(), Ignores::new(repo), 1);
    if words.is_empty() {
        fatal!("no path specified");
    }
    for word in words {
        let path = from_top(&repo.summary, &word)?;
        if repo.index()?.iter().any(|entry| is_within(&entry.path, &path)) {
            continue;
        }
        let mut rule = None;
        for folder in path.match_indices('/').map(|(end, _)| &path[..end]) {
            if rule.is_none() && ignores.ignores(folder, true)? {
                rule = ignores.rule(folder, true)?;
            }
        }
        if rule.is_none() {
            let is_folder = match std::fs::symlink_metadata(&word) {
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                    repo.reader.is_folder(&path)?
                }
                found => word.ends_with('/') || found.is_ok_and(|found| found.is_dir()),
            };
            rule = ignores.rule(&path, is_folder)?;
        }
        let Some((file, (pattern, number))) =
            rule.filter(|(_, (pattern, _))| is_verbose || !pattern.is_negative())
        else {
            continue;
        };
        status = 0;
        let source = if is_verbose { format!("{file}:{number}:{pattern}\t") } else { String::new() };
        if !is_quiet {
            writeln!(out, "{source}{}", quote(&repo.summary, &word))?;
        }
    }
    Ok(status)
}
