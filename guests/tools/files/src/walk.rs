//! Walks a folder as git sees it, and matches the paths in it.

use alice_sdk::fs::{self, FileType};
use alice_sdk::{Failure, Result};
use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub struct Entry {
    /// In the shortest form that the other tools take.
    pub path: String,
    /// From the folder that is being walked.
    below_root: String,
    pub file_type: FileType,
}

/// Yields all that is in a folder, depth first and by name. It follows no symbolic link.
pub struct Walk {
    root: String,
    working: String,
    /// Absolute paths, the next one last.
    pending: Vec<(String, FileType)>,
    /// Of the folders around the current path, the innermost last.
    rules: Vec<Gitignore>,
    ignored: bool,
    unreadable: Vec<String>,
}

impl Walk {
    pub fn new(folder: &str) -> Result<Self> {
        let root = fs::absolute(folder)?.trim_end_matches('/').to_owned();
        let rules = root.match_indices('/').skip(1).filter_map(|(end, _)| rules_of(&root[..end])).collect();
        let (working, pending, unreadable) = (fs::current_dir()? + "/", Vec::new(), Vec::new());
        let mut walk = Self { root: root.clone() + "/", working, pending, rules, ignored: false, unreadable };
        walk.enter(&root, fs::read_dir(folder)?);
        Ok(walk)
    }

    fn enter(&mut self, folder: &str, entries: Vec<fs::DirEntry>) {
        self.rules.retain(|rules| std::path::Path::new(folder).starts_with(rules.path()));
        if entries.iter().any(|entry| entry.name == ".gitignore") {
            self.rules.extend(rules_of(folder));
        }
        for entry in entries.into_iter().rev().filter(|entry| entry.name != ".git") {
            let path = format!("{folder}/{}", entry.name);
            let is_folder = entry.file_type == FileType::Directory;
            let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(&path, is_folder));
            if verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore()) {
                self.ignored = true;
            } else {
                self.pending.push((path, entry.file_type));
            }
        }
    }

    pub fn could_not_read(&mut self, path: &str) {
        self.unreadable.push(path.into());
    }

    /// What the walk left out, as lines to follow a result.
    pub fn notes(&self, found_any: bool) -> String {
        let mut notes = String::new();
        if self.ignored && !found_any {
            notes += "\n[What .gitignore names was skipped. To look there, give it as the path.]";
        }
        if let Some(first) = self.unreadable.first() {
            notes += &format!("\n[{} could not be read, such as {first}.]", self.unreadable.len());
        }
        notes
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        let (absolute, file_type) = self.pending.pop()?;
        let path = absolute.strip_prefix(&self.working).unwrap_or(&absolute).to_owned();
        if file_type == FileType::Directory {
            match fs::read_dir(&absolute) {
                Ok(entries) => self.enter(&absolute, entries),
                Err(_) => self.could_not_read(&path),
            }
        }
        Some(Entry { path, below_root: absolute[self.root.len()..].into(), file_type })
    }
}

fn rules_of(folder: &str) -> Option<Gitignore> {
    let bytes = fs::read(format!("{folder}/.gitignore")).ok()?;
    let mut builder = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        // Git also passes over a line that is no pattern.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok()
}

/// A glob, or a part of a name. Without a slash it matches at any depth. Case does not count.
pub enum NamePattern {
    Part(String),
    Glob(GlobMatcher),
}

impl NamePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/').to_lowercase();
        if !pattern.contains(['*', '?', '[', '{']) {
            return Ok(Self::Part(pattern));
        }
        let glob = if pattern.contains('/') { pattern } else { format!("**/{pattern}") };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build().map_err(|error| {
            Failure::invalid(format!("The glob is malformed: {}. Write it like *.md.", error.kind()))
        })?;
        Ok(Self::Glob(glob.compile_matcher()))
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        let path = entry.path.to_lowercase();
        match self {
            Self::Part(part) if part.contains('/') => path.contains(part),
            Self::Part(part) => path.rsplit('/').next().is_some_and(|name| name.contains(part)),
            Self::Glob(glob) => glob.is_match(entry.below_root.to_lowercase()) || glob.is_match(path),
        }
    }
}
