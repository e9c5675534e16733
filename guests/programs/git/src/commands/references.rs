//! The commands about branches and tags: `branch`, `tag`, `describe` and `symbolic-ref`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Write;

use gix_glob::wildmatch;
use unicode_width::UnicodeWidthStr;

use crate::Output;
use crate::args::{Args, number, unsupported};
use crate::diff::{changed_trees, compare};
use crate::error::{Error, Result, fatal};
use crate::history::revision::{self, Range, full_name, short_name};
use crate::history::walk::{Walk, between, is_ancestor};
use crate::paths::Pathspec;
use crate::repo::{ObjectId, Repo, parse_id};
use crate::worktree::Worktree;

/// How a branch stands to the one that it tracks.
pub struct Tracking {
    pub upstream: String,
    /// The commits ahead and behind. `None` if the upstream is gone.
    pub counts: Option<(usize, usize)>,
}

impl Tracking {
    pub fn of(repo: &Repo, branch: &str) -> Result<Option<Self>> {
        let Some((upstream, ours)) = repo.upstream(branch).zip(repo.target(branch)) else { return Ok(None) };
        let count =
            |theirs| Ok::<_, Error>((between(repo, theirs, ours)?.len(), between(repo, ours, theirs)?.len()));
        let counts = repo.target(upstream).map(count).transpose()?;
        Ok(Some(Self { upstream: short_name(repo, upstream).to_owned(), counts }))
    }

    /// Empty if the two are level.
    pub fn distance(&self) -> String {
        match self.counts {
            None => "gone".into(),
            Some((0, 0)) => String::new(),
            Some((ahead, 0)) => format!("ahead {ahead}"),
            Some((0, behind)) => format!("behind {behind}"),
            Some((ahead, behind)) => format!("ahead {ahead}, behind {behind}"),
        }
    }
}

/// Says where `HEAD` was detached, if its log tells.
pub fn detached_head(repo: &Repo) -> Result<Option<String>> {
    let Some(checkout) = repo.reader.last_checkout()? else { return Ok(None) };
    let id = parse_id(&checkout.id)?;
    let mut place = repo.abbreviate(id, None)?;
    if let Ok(Some(name)) = full_name(repo, &checkout.name)
        && name != "HEAD"
        && revision::commit(repo, &name)?.id == id
    {
        place = name.trim_start_matches("refs/tags/").trim_start_matches("refs/remotes/").to_owned();
    }
    Ok(Some(format!("HEAD detached {} {place}", if repo.head() == Some(id) { "at" } else { "from" })))
}

/// The options with which `branch` and `tag` choose and order references.
#[derive(Default)]
struct Listing {
    /// Whether operands are patterns. Otherwise they would name something to create.
    takes_patterns: bool,
    /// Each option that compares with a commit, and that commit.
    conditions: Vec<(String, ObjectId)>,
    sort: Option<String>,
    names_only: bool,
}

impl Listing {
    fn take(&mut self, repo: &Repo, option: &str, args: &mut Args) -> Result<()> {
        match option {
            "-l" | "--list" => self.takes_patterns = true,
            "--contains" | "--no-contains" | "--merged" | "--no-merged" | "--points-at" => {
                let commit = revision::commit(repo, &args.value().unwrap_or("HEAD".into()))?;
                self.conditions.push((option.to_owned(), commit.id));
                self.takes_patterns = true;
            }
            "--sort" if self.sort.is_none() => self.sort = Some(args.value()?),
            "--format" if args.value()? == "%(refname:short)" => self.names_only = true,
            _ => args.only_plain(option)?,
        }
        Ok(())
    }

    fn passes(&self, repo: &Repo, id: ObjectId) -> Result<bool> {
        for (option, other) in &self.conditions {
            let Some(commit) = repo.peel(id)? else { return Ok(false) };
            let holds = match option.trim_start_matches("--no-").trim_start_matches("--") {
                "contains" => is_ancestor(repo, *other, commit.id)?,
                "merged" => is_ancestor(repo, commit.id, *other)?,
                _ => commit.id == *other,
            };
            if holds == option.starts_with("--no-") {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The full names and ids of the chosen references in `namespaces`.
    fn list<'a>(
        &self,
        repo: &'a Repo,
        namespaces: &[&str],
        patterns: &[String],
    ) -> Result<Vec<(&'a str, ObjectId)>> {
        if !patterns.is_empty() && !self.takes_patterns {
            fatal!("this git only reads, and cannot make a branch or a tag; to search for one, add --list");
        }
        let key = self.sort.as_deref().unwrap_or("refname");
        let mut found = Vec::new();
        for namespace in namespaces {
            for (name, id) in repo.references_in(namespace) {
                let matches = |pattern: &String| {
                    wildmatch(
                        pattern.as_str().into(),
                        name[namespace.len()..].into(),
                        wildmatch::Mode::empty(),
                    )
                };
                if (patterns.is_empty() || patterns.iter().any(matches)) && self.passes(repo, id)? {
                    found.push((sort_key(repo, key.trim_start_matches('-'), name, id)?, name, id));
                }
            }
        }
        found.sort_by(|a, b| if key.starts_with('-') { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
        Ok(found.into_iter().map(|(_, name, id)| (name, id)).collect())
    }
}

fn sort_key(repo: &Repo, key: &str, name: &str, id: ObjectId) -> Result<(i64, Vec<u8>)> {
    Ok(match key {
        "refname" => (0, name.into()),
        "v:refname" | "version:refname" => {
            // Numbers are padded, so that they compare by value.
            let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
            let padding = |run: &[u8]| {
                vec![b'0'; if run[0].is_ascii_digit() { 20usize.saturating_sub(run.len()) } else { 0 }]
            };
            (0, runs.flat_map(|run| [padding(run), run.to_vec()].concat()).collect())
        }
        "creatordate" | "committerdate" | "taggerdate" => {
            let time = match repo.tag(id)? {
                Some(tag) => tag.tagger.filter(|_| key != "committerdate").map(|tagger| tagger.time.seconds),
                None => Some(repo.commit(id)?.time()).filter(|_| key != "taggerdate"),
            };
            (time.unwrap_or(0), Vec::new())
        }
        _ => return Err(unsupported(&format!("--sort={key}"))),
    })
}

pub fn branch(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut listing, mut namespaces, mut verbosity) = (Listing::default(), &["refs/heads/"][..], 0);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-a" | "--all" => namespaces = &["refs/heads/", "refs/remotes/"],
            "-r" | "--remotes" => namespaces = &["refs/remotes/"],
            "-v" | "--verbose" => verbosity += 1,
            "--show-current" => {
                repo.branch()
                    .map(|name| writeln!(out, "{}", name.trim_start_matches("refs/heads/")))
                    .transpose()?;
                return Ok(0);
            }
            option => listing.take(repo, option, &mut args)?,
        }
    }
    let patterns = args.into_operands();
    let mut rows = Vec::new();
    if let (None, Some(head), "refs/heads/", []) =
        (repo.branch(), repo.head(), namespaces[0], patterns.as_slice())
        && listing.passes(repo, head)?
    {
        if let Some(operation @ ("rebase" | "bisect")) = repo.summary.operation.as_deref() {
            fatal!(
                "a {operation} is in progress, which this list cannot describe; use git branch --list '*'"
            );
        }
        rows.push((format!("({})", detached_head(repo)?.as_deref().unwrap_or("no branch")), "HEAD", head));
    }
    for (name, id) in listing.list(repo, namespaces, &patterns)? {
        let shown = match name.strip_prefix(namespaces[0]) {
            _ if listing.names_only && name.starts_with("refs/remotes/") => {
                short_name(repo, name).trim_end_matches("/HEAD")
            }
            _ if listing.names_only => short_name(repo, name),
            short => short.unwrap_or(&name["refs/".len()..]),
        };
        rows.push((shown.to_owned(), name, id));
    }
    let width = rows.iter().map(|(shown, ..)| shown.width()).max().filter(|_| verbosity > 0).unwrap_or(0);
    for (shown, name, id) in rows {
        if listing.names_only {
            writeln!(out, "{shown}")?;
            continue;
        }
        let mark = match name {
            _ if repo.follow("HEAD") == name => '*',
            _ if repo.references[name].is_checked_out => '+',
            _ => ' ',
        };
        if mark == '+' && verbosity > 1 {
            return Err(unsupported("-vv with linked working trees"));
        }
        write!(out, "{mark} {shown}{}", " ".repeat(width.saturating_sub(shown.width())))?;
        if repo.follow(name) != name {
            write!(out, " -> {}", short_name(repo, repo.follow(name)))?;
        } else if verbosity > 0 {
            let tracking = Tracking::of(repo, name)?.map(|tracking| match tracking.distance() {
                distance if verbosity == 1 => distance,
                distance if distance.is_empty() => tracking.upstream,
                distance => format!("{}: {distance}", tracking.upstream),
            });
            let tracking = tracking.filter(|text| !text.is_empty()).map(|text| format!("[{text}] "));
            write!(
                out,
                " {} {}{}",
                repo.abbreviate(id, None)?,
                tracking.unwrap_or_default(),
                repo.commit(id)?.subject()
            )?;
        }
        writeln!(out)?;
    }
    Ok(0)
}

pub fn tag(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut listing, mut lines) = (Listing::default(), 0);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "-n" => {
                (lines, listing.takes_patterns) =
                    (args.attached().map_or(Ok(1), |count| number(&count))?, true)
            }
            option => listing.take(repo, option, &mut args)?,
        }
    }
    for (name, id) in listing.list(repo, &["refs/tags/"], &args.into_operands())? {
        let name = &name["refs/tags/".len()..];
        if lines == 0 || listing.names_only {
            writeln!(out, "{name}")?;
            continue;
        }
        let message = match repo.tag(id)? {
            Some(tag) => tag.message,
            None => repo.commit(id)?.message.clone(),
        };
        let shown: Vec<_> =
            message.lines().take_while(|line| !line.starts_with("-----BEGIN ")).take(lines).collect();
        writeln!(out, "{name:15} {}", shown.join("\n    "))?;
    }
    Ok(0)
}

pub fn describe(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    /// Git considers only this many of the newest tags.
    const MAX_CANDIDATES: usize = 10;
    let [mut takes_any_tag, mut always, mut is_long, mut is_exact] = [false; 4];
    let (mut length, mut dirty_mark) = (None, None);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "--tags" => takes_any_tag = true,
            "--always" => always = true,
            "--long" => is_long = true,
            "--exact-match" => is_exact = true,
            "--abbrev" => length = args.attached().as_deref().map(number).transpose()?,
            "--dirty" => dirty_mark = Some(args.attached().unwrap_or("-dirty".into())),
            _ => return Err(unsupported(&option)),
        }
    }
    let id = match (args.into_operands().as_slice(), &dirty_mark) {
        ([], _) => revision::commit(repo, "HEAD")?.id,
        ([name], None) => revision::commit(repo, name)?.id,
        _ => return Err(Error::Usage("give one commit, or --dirty".into())),
    };
    // Of a commit's tags, the newest annotated one counts.
    let mut tags = HashMap::<_, Vec<_>>::new();
    for (name, tag_id) in repo.references_in("refs/tags/") {
        let Some(commit) = repo.peel(tag_id)? else { continue };
        let time = repo.tag(tag_id)?.map(|tag| tag.tagger.map_or(0, |tagger| tagger.time.seconds));
        if takes_any_tag || time.is_some() {
            tags.entry(commit.id).or_default().push((Reverse(time), &name["refs/tags/".len()..]));
        }
    }
    let (mut walk, mut candidates) =
        (Walk::new(repo, &Range { included: vec![id], excluded: Vec::new() })?, Vec::new());
    while candidates.len() < MAX_CANDIDATES.min(tags.len())
        && let Some(commit) = walk.next()?.filter(|commit| !is_exact || commit.id == id)
    {
        if let Some((_, name)) = tags.get(&commit.id).and_then(|names| names.iter().min()) {
            candidates.push((between(repo, commit.id, id)?.len(), *name));
        }
    }
    let text = match candidates.into_iter().min_by_key(|(distance, _)| *distance) {
        Some((distance, name)) if length == Some(0) || (distance == 0 && !is_long) => name.to_owned(),
        Some((distance, name)) => format!("{name}-{distance}-g{}", repo.abbreviate(id, length)?),
        None if always && !is_exact => {
            repo.abbreviate(id, length.map(|length| if length == 0 { 40 } else { length }))?
        }
        None => fatal!("no tag can describe '{id}'; try --tags or --always"),
    };
    if dirty_mark.is_some() {
        let all = Pathspec::default();
        let (head, index) =
            (changed_trees(repo, None, Some(id), &all)?.1, crate::diff::index_snapshot(repo, &all)?);
        let is_clean = head == index && compare(repo, &head, &Worktree::new(repo).snapshot(&all)?).is_empty();
        dirty_mark.take_if(|_| is_clean);
    }
    writeln!(out, "{text}{}", dirty_mark.unwrap_or_default())?;
    Ok(0)
}

pub fn symbolic_ref(repo: &Repo, mut args: Args, out: &mut Output) -> Result<u8> {
    let (mut is_short, mut is_quiet) = (false, false);
    while let Some(option) = args.option()? {
        match option.as_str() {
            "--short" => is_short = true,
            "-q" | "--quiet" => is_quiet = true,
            _ => return Err(unsupported(&option)),
        }
    }
    let words = args.into_operands();
    let [name] = words.as_slice() else { fatal!("this git only reads; give the name of one reference") };
    match repo.follow(name) {
        target if target == name && is_quiet => return Ok(1),
        target if target == name => fatal!("ref {name} is not a symbolic ref"),
        target => writeln!(out, "{}", if is_short { short_name(repo, target) } else { target })?,
    }
    Ok(0)
}
