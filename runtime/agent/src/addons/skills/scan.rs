//! Finds the skills in a folder.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::cache::Seen;
use super::folders::{self, SCRIPTS, is_real_folder, unlistable};
use super::library::NotLoaded;
use super::{Library, Skill};
use crate::error::{AgentError, Result};
use crate::text::visible_line;

/// Enough for a cloned collection, such as `skills/REPOSITORY/plugins/NAME/skills/pdf`.
const MAX_DEPTH: usize = 6;
/// The hidden folders in which collections publish skills. So is the `skills` of any other, such as `.claude/skills`.
const HIDDEN_COLLECTIONS: [&str; 3] = [".curated", ".experimental", ".system"];
/// The hidden folders whose `skills` is no collection: Git's, and those in which Alice keeps skills that are not in use.
const NOT_COLLECTIONS: [&str; 5] = [".git", ".disabled", ".draft", ".previous", ".versions"];

/// Also gives the paths on which the result depends, as they were before they were read.
pub(super) fn scan(root: &Path) -> (Library, Vec<Seen>) {
    let mut walk = Walk { found: Vec::new(), seen: vec![Seen::now(root)] };
    match folders::all_entries(root) {
        Ok(paths) => paths.iter().for_each(|path| walk.visit_top(path)),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => walk.add(root, &Position::default(), Err(unlistable(error))),
    }
    (library(root, walk.found), walk.seen)
}

/// Gives each name to one skill, and says what became of the rest.
fn library(root: &Path, mut found: Vec<Found>) -> Library {
    let shown = |path: &Path| {
        visible_line(&path.strip_prefix(root.parent().unwrap_or(root)).unwrap_or(path).to_string_lossy())
    };
    // Of two with one name, one in plain sight keeps it, and then one whose folder has that name.
    found.sort_by_key(|Found { folder, position, skill }| {
        let is_misnamed = !skill.as_ref().is_ok_and(|skill| folder.ends_with(&skill.name));
        (position.outer_skill.is_some(), position.is_hidden, is_misnamed)
    });
    let (mut library, mut indices) = (Library::default(), HashMap::<String, usize>::new());
    for Found { folder, position, skill } in found {
        let rival = skill.as_ref().ok().and_then(|skill| indices.get(&skill.name)).copied();
        let cause = match (skill, rival.and_then(|index| library.skills[index].folder())) {
            (Ok(skill), None) => {
                indices.insert(skill.name.clone(), library.skills.len());
                library.skills.push(skill);
                continue;
            }
            (Ok(skill), Some(other)) => {
                format!("{} has the name `{}` too; rename one", shown(other), skill.name)
            }
            (Err(cause), _) => cause.to_string(),
        };
        // Collections keep a copy of a skill for each agent, and skills hold templates of skills. Neither is a fault.
        let outer = position.outer_skill.as_deref();
        let warned = match outer {
            Some(_) => library.skills.iter().position(|skill| skill.folder() == outer),
            None => rival.filter(|_| position.is_hidden),
        };
        let problem = NotLoaded { folder: shown(&folder), cause };
        match warned {
            Some(index) => library.skills[index].warnings.push(problem.to_string()),
            None => library.problems.push(problem),
        }
    }
    library
}

#[derive(Clone, Default)]
struct Position {
    depth: usize,
    is_hidden: bool,
    /// The folder of the outermost skill that this lies in.
    outer_skill: Option<PathBuf>,
}

struct Found {
    folder: PathBuf,
    position: Position,
    skill: Result<Skill>,
}

struct Walk {
    found: Vec<Found>,
    seen: Vec<Seen>,
}

impl Walk {
    fn add(&mut self, folder: &Path, position: &Position, skill: Result<Skill>) {
        self.found.push(Found { folder: folder.to_owned(), position: position.clone(), skill });
    }

    /// Only here is a link followed, since the operator put it there and not some skill's author.
    fn visit_top(&mut self, path: &Path) {
        let (before, seen, top) = (self.found.len(), Seen::now(path), Position::default());
        if folders::has_left_out_name(path) {
            return self.enter(path, &top);
        }
        let cause = if path.is_dir() {
            self.enter(path, &top);
            "it has no SKILL.md"
        } else if Skill::is_instructions(path) {
            "put it in a folder of its own, as skills/NAME/SKILL.md"
        } else if !path.exists() {
            "it is a link that leads nowhere"
        } else {
            return self.seen.push(seen);
        };
        if self.found.len() == before {
            self.add(path, &top, Err(AgentError::Invalid(cause.into())));
        }
    }

    /// Visits a folder that lies in the one at `parent`, unless its name says that it has no skills.
    fn enter(&mut self, folder: &Path, parent: &Position) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let position = Position { depth: parent.depth + 1, ..parent.clone() };
        if !folders::has_left_out_name(folder) {
            self.visit(folder, position);
        } else if HIDDEN_COLLECTIONS.contains(&&*name) && folder.is_dir() {
            self.visit(folder, Position { is_hidden: true, ..position });
        } else if name.starts_with('.') && !NOT_COLLECTIONS.contains(&&*name) {
            let collection = folder.join("skills");
            self.seen.push(Seen::now(&collection));
            if is_real_folder(&collection) {
                self.visit(&collection, Position { is_hidden: true, ..position });
            }
        }
    }

    fn visit(&mut self, folder: &Path, mut position: Position) {
        self.seen.push(Seen::now(folder));
        let paths = match folders::all_entries(folder) {
            Ok(paths) => paths,
            Err(error) => return self.add(folder, &position, Err(unlistable(error))),
        };
        if let Some(instructions) = paths.iter().find(|path| Skill::is_instructions(path)) {
            self.seen.push(Seen::now(instructions));
            self.seen.extend(SCRIPTS.map(|script| Seen::now(&folder.join(script))));
            self.add(folder, &position, folders::load(folder));
            position.outer_skill.get_or_insert_with(|| folder.to_owned());
        }
        let inner = paths.iter().filter(|path| position.depth < MAX_DEPTH && is_real_folder(path));
        inner.for_each(|path| self.enter(path, &position));
    }
}
