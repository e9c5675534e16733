//! Finds the files that are not in the index.

use super::Ignores;
use crate::error::Result;
use crate::paths::{Pathspec, join};
use crate::repo::{EXCLUDED, Repo, SUBMODULE, TREE};

pub struct Untracked<'a> {
    repo: &'a Repo,
    paths: &'a Pathspec,
    /// `None` ignores nothing.
    pub ignores: Option<Ignores<'a>>,
    /// Whether to name every file in a folder that has no tracked one, rather than the folder.
    pub lists_all: bool,
    pub lists_ignored: bool,
}

/// A folder's path ends in a slash.
#[derive(Default)]
pub struct Found {
    pub untracked: Vec<String>,
    pub ignored: Vec<String>,
}

struct Item {
    name: String,
    is_folder: bool,
    is_hidden: bool,
}

impl<'a> Untracked<'a> {
    pub fn new(repo: &'a Repo, paths: &'a Pathspec) -> Self {
        Self { repo, paths, ignores: Some(Ignores::new(repo)), lists_all: false, lists_ignored: false }
    }

    pub fn scan(&self) -> Result<Found> {
        let mut found = Found::default();
        self.scan_items("", self.list("")?, false, false, &mut found)?;
        found.untracked.sort();
        found.ignored.sort();
        Ok(found)
    }

    fn list(&self, folder: &str) -> Result<Vec<Item>> {
        let (absolute, mut items) = (self.repo.absolute(folder), Vec::new());
        for entry in std::fs::read_dir(&absolute)? {
            let entry = entry?;
            let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
            if kind.is_dir() || kind.is_file() || kind.is_symlink() {
                items.push(Item { name, is_folder: kind.is_dir(), is_hidden: false });
            }
        }
        for name in alice_program::metadata::hidden_names(&absolute)? {
            items.push(Item {
                is_folder: self.repo.reader.is_folder(&join(folder, &name))?,
                name,
                is_hidden: true,
            });
        }
        Ok(items)
    }

    /// With `stops_early`, it ends once it knows that the folder will be listed as a whole.
    fn scan_items(
        &self,
        folder: &str,
        items: Vec<Item>,
        in_ignored: bool,
        stops_early: bool,
        found: &mut Found,
    ) -> Result<()> {
        let index = self.repo.index()?;
        let first_from = |path: &str| index.get(index.partition_point(|entry| entry.path.as_str() < path));
        for Item { name, is_folder, is_hidden } in items.into_iter().filter(|item| item.name != ".git") {
            if stops_early && !(found.untracked.is_empty() && found.ignored.is_empty()) {
                break;
            }
            let path = join(folder, &name);
            let is_tracked = first_from(&path).is_some_and(|entry| {
                entry.path == path
                    && (!is_folder || !self.lists_all || matches!(entry.mode, SUBMODULE | TREE))
            });
            if is_tracked
                || !(if is_folder { self.paths.reaches_into(&path) } else { self.paths.matches(&path) })
            {
                continue;
            }
            let is_ignored = in_ignored
                || self.ignores.as_ref().map_or(Ok(false), |rules| rules.ignores(&path, is_folder))?;
            if is_ignored && !self.lists_ignored {
                continue;
            }
            let list = if is_ignored { &mut found.ignored } else { &mut found.untracked };
            if !is_folder {
                list.push(path);
                continue;
            }
            let shown = format!("{path}/");
            let has_tracked = first_from(&shown).is_some_and(|entry| entry.path.starts_with(&shown));
            let is_whole = !has_tracked && !self.lists_all && (is_ignored || self.paths.matches(&shown));
            if is_hidden {
                if is_whole {
                    list.push(shown)
                } else {
                    self.repo.omit(&path, EXCLUDED)
                }
                continue;
            }
            let Ok(items) = self.list(&path) else {
                self.repo.omit(&path, "it cannot be listed");
                continue;
            };
            if !has_tracked && items.iter().any(|item| item.name == ".git") {
                list.extend(self.paths.matches(&shown).then_some(shown));
            } else if is_whole {
                let mut inside = Found::default();
                self.scan_items(&path, items, is_ignored, is_ignored || !self.lists_ignored, &mut inside)?;
                if !inside.untracked.is_empty() {
                    found.untracked.push(shown);
                    found.ignored.append(&mut inside.ignored);
                } else if !inside.ignored.is_empty() {
                    found.ignored.push(shown);
                }
            } else {
                self.scan_items(&path, items, is_ignored, false, found)?;
            }
        }
        Ok(())
    }
}
