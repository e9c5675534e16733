//! The options that choose commits, which `log`, `shortlog` and `rev-list` share.

use std::rc::Rc;

use regex_lite::Regex;

use super::revision::{Range, split_operands};
use super::walk::Walk;
use super::{Commit, Mailmap, Person, dates};
use crate::args::{Args, number};
use crate::error::{Error, Result, fatal};
use crate::paths::Pathspec;
use crate::repo::Repo;

#[derive(Clone, Default, PartialEq)]
pub struct Filter {
    pub max_count: Option<usize>,
    skip: usize,
    pub reverse: bool,
    pub first_parent: bool,
    pub ignore_case: bool,
    /// Whether to show only merges, or only other commits.
    merges: Option<bool>,
    max_parents: Option<usize>,
    since: Option<i64>,
    until: Option<i64>,
    /// The patterns for the author, the committer and the message.
    patterns: [Vec<String>; 3],
    is_extended: bool,
    is_fixed: bool,
    all_match: bool,
    invert_grep: bool,
    /// The starts of the names of references to walk from, as with `--all`.
    namespaces: Vec<&'static str>,
}

impl Filter {
    /// Returns whether the option is one of these.
    pub fn take(&mut self, option: &str, args: &mut Args) -> Result<bool> {
        match option {
            "-n" | "--max-count" => self.max_count = usize::try_from(number::<i64>(&args.value()?)?).ok(),
            "--skip" => self.skip = number(&args.value()?)?,
            "--reverse" => self.reverse = true,
            "--first-parent" => self.first_parent = true,
            "--merges" | "--no-merges" => self.merges = Some(option == "--merges"),
            "--max-parents" => self.max_parents = Some(number(&args.value()?)?),
            "--since" | "--after" => self.since = Some(dates::parse(&args.value()?)?),
            "--until" | "--before" => self.until = Some(dates::parse(&args.value()?)?),
            "--author" => self.patterns[0].push(args.value()?),
            "--committer" => self.patterns[1].push(args.value()?),
            "--grep" => self.patterns[2].push(args.value()?),
            "-i" | "--regexp-ignore-case" => self.ignore_case = true,
            "-E" | "--extended-regexp" => self.is_extended = true,
            "-F" | "--fixed-strings" => self.is_fixed = true,
            "--all-match" => self.all_match = true,
            "--invert-grep" => self.invert_grep = true,
            "--all" => self.namespaces.extend(["refs/", "HEAD"]),
            "--branches" => self.namespaces.push("refs/heads/"),
            "--tags" => self.namespaces.push("refs/tags/"),
            "--remotes" => self.namespaces.push("refs/remotes/"),
            _ if option[1..].starts_with(|first: char| first.is_ascii_digit()) => {
                self.max_count =
                    Some(number(&format!("{}{}", &option[1..], args.attached().unwrap_or_default()))?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn names_references(&self) -> bool {
        !self.namespaces.is_empty()
    }

    /// Whether `show` walks the history, as it does when it is given a count.
    pub fn walks(&self) -> bool {
        self.max_count.is_some()
    }

    /// Whether it passes every commit, in the usual order.
    pub fn passes_all(&self) -> bool {
        *self == Self { first_parent: self.first_parent, ..Self::default() }
    }

    /// Reads the operands. With no revision among them, the range is all of `HEAD`'s history.
    pub fn range(&self, repo: &Repo, args: Args) -> Result<(Range, Pathspec)> {
        let mut range = Range::default();
        for (_, id) in self.namespaces.iter().flat_map(|start| repo.references_in(start)) {
            range.included.extend(repo.peel(id)?.map(|commit| commit.id));
        }
        let paths = split_operands(repo, args, |word| range.add(repo, word))?;
        if range.included.is_empty() && range.excluded.is_empty() && !self.names_references() {
            let Some(head) = repo.head() else {
                let branch = repo.follow("HEAD").trim_start_matches("refs/heads/");
                fatal!("your current branch '{branch}' does not have any commits yet");
            };
            range.included.push(head);
        }
        Ok((range, paths))
    }

    /// The commits that pass, newest first. The caller applies `max_count` and `reverse`.
    pub fn commits<'a>(
        &'a self,
        repo: &'a Repo,
        range: &Range,
        paths: Pathspec,
    ) -> Result<impl Iterator<Item = Result<Rc<Commit>>> + use<'a>> {
        let mut walk = Walk::new(repo, range)?;
        (walk.first_parent, walk.since, walk.paths) = (self.first_parent, self.since, paths);
        let compile_all = |patterns: &[String]| -> Result<Vec<Matcher>> {
            let escaped =
                |pattern: &String| if self.is_fixed { regex_lite::escape(pattern) } else { pattern.clone() };
            let is_extended = self.is_extended || self.is_fixed;
            patterns.iter().map(|pattern| compile(&escaped(pattern), is_extended, self.ignore_case)).collect()
        };
        let [authors, committers, messages] = self.patterns.each_ref().map(|patterns| compile_all(patterns));
        let (authors, committers, messages, mailmap) =
            (authors?, committers?, messages?, Mailmap::read(repo));
        let passes = move |commit: &Commit| {
            let is_among = |person: &Person, matchers: &[Matcher]| {
                let mut matchers = matchers.iter();
                matchers.len() == 0 || {
                    let Person { name, email, .. } = mailmap.resolve(person);
                    matchers.any(|matcher| matcher.matches(&format!("{name} <{email}>")))
                }
            };
            let mut found =
                messages.iter().map(|matcher| commit.message.lines().any(|line| matcher.matches(line)));
            let is_found = if self.all_match { found.all(|found| found) } else { found.any(|found| found) };
            self.merges.is_none_or(|merges| merges == (commit.parents.len() > 1))
                && self.max_parents.is_none_or(|most| commit.parents.len() <= most)
                && self.until.is_none_or(|until| commit.time() <= until)
                && is_among(&commit.author, &authors)
                && is_among(&commit.committer, &committers)
                && (messages.is_empty() || is_found != self.invert_grep)
        };
        let mut skip = self.skip;
        let mut is_skipped = move || skip.checked_sub(1).inspect(|left| skip = *left).is_some();
        let commits = std::iter::from_fn(move || walk.next().transpose());
        Ok(commits
            .filter(move |commit| commit.as_ref().map_or(true, |commit| passes(commit) && !is_skipped())))
    }

    /// The commits that the operands and all of the options choose.
    pub fn select(&self, repo: &Repo, args: Args) -> Result<Vec<Rc<Commit>>> {
        let (range, paths) = self.range(repo, args)?;
        let commits = self.commits(repo, &range, paths)?.take(self.max_count.unwrap_or(usize::MAX));
        let mut commits = commits.collect::<Result<Vec<_>>>()?;
        if self.reverse {
            commits.reverse();
        }
        Ok(commits)
    }
}

pub struct Matcher {
    regex: Regex,
    ignore_case: bool,
}

impl Matcher {
    pub fn matches(&self, line: &str) -> bool {
        // The library folds the case of ASCII only.
        self.regex.is_match(line) || (self.ignore_case && self.regex.is_match(&line.to_lowercase()))
    }
}

/// Compiles a POSIX regular expression, basic or extended.
pub fn compile(pattern: &str, is_extended: bool, ignore_case: bool) -> Result<Matcher> {
    let is_operator = |character: char| "(){}|+?".contains(character);
    let (mut translated, mut characters) = (String::new(), pattern.chars().peekable());
    while let Some(character) = characters.next() {
        let is_first =
            translated.is_empty() || translated.ends_with(['(', '|', '^']) && !translated.ends_with("\\(");
        match character {
            '\\' => match characters.next() {
                Some(next) if is_operator(next) && !is_extended => translated.push(next),
                Some('<' | '>') => translated += "\\b",
                Some(next @ ('b' | 'B' | 's' | 'S' | 'w' | 'W')) => translated.extend(['\\', next]),
                Some(next) if !next.is_ascii_digit() => translated += &regex_lite::escape(&next.to_string()),
                _ => fatal!("the pattern '{pattern}' has a back-reference or ends in a backslash"),
            },
            '[' => {
                translated.push('[');
                translated.extend(characters.next_if_eq(&'^'));
                translated.extend(characters.next_if_eq(&']').map(|_| "\\]"));
                while let Some(member) = characters.next_if(|member| *member != ']') {
                    if member == '[' && characters.peek() == Some(&':') {
                        translated.push('[');
                        translated
                            .extend(characters.by_ref().take_while(|letter| *letter != ']').chain([']']));
                    } else {
                        translated
                            .extend("\\[&~".contains(member).then_some('\\').into_iter().chain([member]));
                    }
                }
                translated.extend(characters.next());
            }
            '*' if is_first && !is_extended => translated += "\\*",
            '^' if !is_first && !is_extended => translated += "\\^",
            '$' if !is_extended && characters.peek().is_some_and(|next| *next != '\\') => translated += "\\$",
            _ if is_operator(character) && !is_extended => translated.extend(['\\', character]),
            _ if ignore_case => translated.extend(character.to_lowercase()),
            _ => translated.push(character),
        }
    }
    let regex = regex_lite::RegexBuilder::new(&translated).case_insensitive(ignore_case).build();
    Ok(Matcher { regex: regex.map_err(|error| Error::Fatal(format!("'{pattern}': {error}")))?, ignore_case })
}
