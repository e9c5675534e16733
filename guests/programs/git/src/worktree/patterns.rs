//! `.gitignore` and `.gitattributes`, each read once for a folder.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use gix_attributes::State;
use gix_attributes::parse::Kind;
use gix_glob::pattern::Case;
use gix_glob::{Pattern, wildmatch};

use super::if_present;
use crate::error::Result;
use crate::paths::{join, split};
use crate::repo::Repo;

/// The rules of the files that have one name, by folder.
struct RuleFiles<'a, T> {
    repo: &'a Repo,
    name: &'static str,
    parse: fn(&[u8]) -> Vec<T>,
    folders: RefCell<HashMap<String, Rc<[T]>>>,
}

impl<'a, T> RuleFiles<'a, T> {
    fn new(repo: &'a Repo, name: &'static str, parse: fn(&[u8]) -> Vec<T>) -> Self {
        Self { repo, name, parse, folders: RefCell::default() }
    }

    /// Returns the first answer of `ask`, which is given each file's rules and the path from its folder. The
    /// nearest file comes first.
    fn find<R>(&self, path: &str, ask: impl Fn(&str, &[T], &str) -> Option<R>) -> Result<Option<R>> {
        let mut folder = path;
        while !folder.is_empty() {
            folder = split(folder).0;
            let mut folders = self.folders.borrow_mut();
            if !folders.contains_key(folder) {
                let file = join(folder, self.name);
                let bytes = if_present(std::fs::read(self.repo.absolute(&file)), &file)?.unwrap_or_default();
                folders.insert(folder.to_owned(), (self.parse)(&bytes).into());
            }
            if let Some(answer) = ask(folder, &folders[folder], path[folder.len()..].trim_start_matches('/'))
            {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    fn matches(&self, pattern: &Pattern, path: &str, is_folder: bool) -> bool {
        let case = if self.repo.summary.ignore_case { Case::Fold } else { Case::Sensitive };
        let (name_start, mode) =
            (path.rfind('/').map(|slash| slash + 1), wildmatch::Mode::NO_MATCH_SLASH_LITERAL);
        pattern.matches_repo_relative_path(path.into(), name_start, Some(is_folder), case, mode)
    }
}

/// A pattern and the number of its line.
type IgnoreRule = (Pattern, usize);

pub struct Ignores<'a> {
    files: RuleFiles<'a, IgnoreRule>,
    info: Vec<IgnoreRule>,
}

impl<'a> Ignores<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        let parse = |bytes: &[u8]| {
            gix_ignore::parse(bytes, false).map(|(pattern, line, _)| (pattern, line)).collect()
        };
        Self { files: RuleFiles::new(repo, ".gitignore", parse), info: parse(&repo.summary.exclude_patterns) }
    }

    /// The rule that decides on `path` itself, and its file. The folders above it are not considered.
    pub fn rule(&self, path: &str, is_folder: bool) -> Result<Option<(String, IgnoreRule)>> {
        let last = |rules: &[IgnoreRule], path: &str| {
            rules.iter().rfind(|(pattern, _)| self.files.matches(pattern, path, is_folder)).cloned()
        };
        let found = self.files.find(path, |folder, rules, path| {
            last(rules, path).map(|rule| (join(folder, ".gitignore"), rule))
        })?;
        Ok(found.or_else(|| Some((".git/info/exclude".into(), last(&self.info, path)?))))
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> Result<bool> {
        Ok(self.rule(path, is_folder)?.is_some_and(|(_, (pattern, _))| !pattern.is_negative()))
    }
}

/// A pattern or the name of a macro, and what it sets.
type AttributeRule = (Kind, Vec<(String, State)>);

pub struct Attributes<'a> {
    files: RuleFiles<'a, AttributeRule>,
    info: Vec<AttributeRule>,
}

impl<'a> Attributes<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        let files = RuleFiles::new(repo, ".gitattributes", parse_attributes);
        Self { files, info: parse_attributes(&repo.summary.attribute_patterns) }
    }

    pub fn get(&self, path: &str, name: &str) -> Result<State> {
        let last = |_: &str, rules: &[AttributeRule], path: &str| {
            let applies = |kind: &Kind| matches!(kind, Kind::Pattern(pattern) if self.files.matches(pattern, path, false));
            let settings = rules.iter().filter(|(kind, _)| applies(kind)).flat_map(|(_, settings)| settings);
            settings.rev().find(|(set, _)| set == name).map(|(_, state)| state.clone())
        };
        let found = match last("", &self.info, path) {
            None => self.files.find(path, last)?,
            found => found,
        };
        Ok(found.unwrap_or(State::Unspecified))
    }
}

/// Expands `binary`, and the macros that the same file defines. As in Git, a bad line is skipped.
fn parse_attributes(bytes: &[u8]) -> Vec<AttributeRule> {
    let mut rules = Vec::<AttributeRule>::new();
    let lines = gix_attributes::parse(b"[attr]binary -diff -text").chain(gix_attributes::parse(bytes));
    for (kind, assignments, _) in lines.flatten() {
        let mut settings = Vec::new();
        for assignment in assignments.flatten() {
            let name = assignment.name.as_str();
            let definition = rules
                .iter()
                .rfind(|(kind, _)| matches!(kind, Kind::Macro(defined) if defined.as_str() == name));
            settings.extend(
                definition.filter(|_| assignment.state.is_set()).into_iter().flat_map(|(_, set)| set.clone()),
            );
            settings.push((name.to_owned(), assignment.state.to_owned()));
        }
        rules.push((kind, settings));
    }
    rules
}
