//! A skill, and the skills that one chat sees.

use std::path::{Path, PathBuf};

use alice_documents::{SkillFile, SkillSummary};
use serde::{Deserialize, Serialize};

use super::folders::{self, INSTRUCTIONS};
use super::requirements::Requirements;
use super::{front_matter, paths};
use crate::config::SKILLS;
use crate::error::{AgentError, Result};
use crate::text::{head, suggestion};

/// With more skills than this, or a longer list, the prompt says to search instead.
pub const MAX_LISTED: usize = 50;
const MAX_LIST_BYTES: usize = 16 * 1024;

/// The WIT's `skill-summary`, and what the operator sees besides.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    /// One line.
    pub description: String,
    pub runnable: bool,
    /// Whether the model is told of it. Otherwise it is used only when someone names it.
    pub listed: bool,
    #[serde(flatten)]
    pub source: Source,
    /// What departs from the specification, but did not keep it from loading.
    pub warnings: Vec<String>,
    /// Why she cannot follow it, if it needs a program or a system that she lacks. It is then not listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unavailable: Option<String>,
    #[serde(skip)]
    pub(super) requirements: Requirements,
    #[serde(skip)]
    pub(super) in_plugin: Option<InPlugin>,
}

/// Where tools find the plugin that a skill came with, and the skill's folder in it.
#[derive(Clone, Debug)]
pub(super) struct InPlugin {
    pub root: String,
    pub folder: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Source {
    Folder {
        folder: PathBuf,
    },
    Addon {
        addon: String,
        #[serde(skip)]
        instructions: String,
    },
}

impl Skill {
    /// Whether this is the file that makes its folder a skill.
    pub fn is_instructions(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(INSTRUCTIONS))
    }

    /// The skill in a folder anywhere, and the first `max` of the files that Alice would read there.
    pub fn open(folder: &Path, max: usize) -> Result<(Self, Vec<String>)> {
        Ok((folders::load(folder)?, folders::readable_files(folder, max)))
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        if let Source::Folder { folder } = &self.source { Some(folder) } else { None }
    }

    pub(super) fn named_folder(&self) -> Option<(String, PathBuf)> {
        Some((self.name.clone(), self.folder()?.to_owned()))
    }

    /// Its folder, as tools see it. A plugin's skill is given its place in the plugin, since it may reach the
    /// plugin's other files by `../`.
    pub(super) fn mounted_at(&self) -> String {
        self.in_plugin
            .as_ref()
            .map_or_else(|| format!("/{SKILLS}/{}", self.name), |place| place.folder.clone())
    }

    /// A path that may start with that folder, as one within it.
    fn relative<'a>(&self, path: &'a str) -> &'a str {
        let folders = [format!("{}/", self.mounted_at()), format!("/{SKILLS}/{}/", self.name)];
        folders.iter().find_map(|folder| path.strip_prefix(folder)).unwrap_or(path)
    }

    /// Its instructions, or one of its other files. `is_mounted` says whether tools find its folder.
    pub(crate) fn read(&self, path: Option<&str>, is_mounted: bool) -> Result<SkillFile> {
        let folder = match (&self.source, path) {
            (Source::Folder { folder }, _) => folder,
            (Source::Addon { instructions, .. }, None) => {
                return Ok(SkillFile { text: instructions.clone(), files: Vec::new() });
            }
            (Source::Addon { .. }, Some(_)) => {
                return Err(AgentError::NotFound(format!("`{}` has instructions, but no files", self.name)));
            }
        };
        let mut files = folders::readable_files(folder, folders::MAX_FILES);
        files.retain(|file| !file.eq_ignore_ascii_case(INSTRUCTIONS));
        let text = match path.map(|path| folders::read(folder, &self.relative(path).replace('\\', "/"))) {
            Some(Err(AgentError::NotFound(cause))) if !files.is_empty() => {
                return Err(AgentError::NotFound(format!("{cause}. It has: {}", files.join(", "))));
            }
            Some(text) => text?,
            None => {
                let page = folders::instructions(folder)?;
                self.for_the_model(front_matter::split(&page)?.1, is_mounted, !files.is_empty())
            }
        };
        Ok(SkillFile { text, files })
    }

    /// The instructions, after what the model must know in order to follow them here.
    fn for_the_model(&self, instructions: &str, is_mounted: bool, has_files: bool) -> String {
        let warning =
            self.unavailable.as_ref().map(|cause| format!("[This skill may not work: {cause}.]\n\n"));
        let (warning, folder) = (warning.unwrap_or_default(), self.mounted_at());
        if !is_mounted {
            return warning + instructions;
        }
        let needs_folder = has_files || self.in_plugin.is_some() && instructions.contains("../");
        let introduction = if needs_folder { paths::introduction(&folder) } else { String::new() };
        let text = self.in_plugin.as_ref().map(|place| paths::in_plugin(instructions, &place.root));
        warning
            + &introduction
            + &paths::resolve(text.as_deref().unwrap_or(instructions), &self.name, &folder)
    }

    /// Its real folder, and the path in it of the script that is asked for, or else of its main one.
    pub(super) fn script<'a>(&self, path: Option<&'a str>) -> Result<(&Path, &'a str)> {
        let found = self.folder().and_then(|folder| match path {
            Some(path) => Some((folder, self.relative(path))),
            None => Some((folder, folders::main_script(folder)?)),
        });
        found.ok_or_else(|| {
            AgentError::Invalid(format!(
                "`{}` has no script to run by default. Read its instructions and follow them.",
                self.name
            ))
        })
    }
}

/// A folder under `skills/` that did not load.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{folder} was not loaded: {cause}")]
pub(super) struct NotLoaded {
    pub folder: String,
    pub cause: String,
}

#[derive(Clone, Default)]
pub struct Library {
    pub(super) skills: Vec<Skill>,
    pub(super) problems: Vec<NotLoaded>,
}

impl Library {
    pub(super) fn get(&self, name: &str) -> Option<&Skill> {
        self.skills.iter().find(|skill| skill.name == name)
    }

    pub fn require(&self, name: &str) -> Result<&Skill> {
        self.get(&front_matter::as_name(name)).ok_or_else(|| {
            let name = head(name, 80);
            if let Some(problem) =
                self.problems.iter().find(|problem| problem.folder == format!("skills/{name}"))
            {
                return AgentError::Invalid(problem.to_string());
            }
            let hint = suggestion(name, self.skills.iter().map(|skill| skill.name.as_str()));
            AgentError::NotFound(format!("There is no skill `{name}`.{hint} Search for one by its task."))
        })
    }

    /// Takes the skills that need what a shell with these programs lacks off the list.
    pub(super) fn check_requirements(&mut self, programs: &[String]) {
        for skill in &mut self.skills {
            skill.unavailable = skill.requirements.unmet(programs);
            skill.listed &= skill.unavailable.is_none();
        }
    }

    fn listed(&self) -> Vec<&Skill> {
        self.skills.iter().filter(|skill| skill.listed).collect()
    }

    /// The skills that a search can find.
    pub fn summaries(&self) -> Vec<SkillSummary> {
        let summary = |skill: &Skill| {
            let Skill { name, description, runnable, .. } = skill.clone();
            SkillSummary { name, description, runnable }
        };
        self.listed().into_iter().map(summary).collect()
    }

    /// The text changes only when the library does, so that providers' caches hit.
    pub(super) fn prompt(&self, tools: &str) -> Option<String> {
        let skills = self.listed();
        let list: String =
            skills.iter().map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
        let opening = format!("You have skills: instructions and scripts for particular tasks ({tools}).");
        match skills.len() {
            0 => None,
            1..=MAX_LISTED if list.len() <= MAX_LIST_BYTES => {
                Some(format!("{opening} When one of these fits the task, read it first and follow it.{list}"))
            }
            _ => Some(format!("{opening} There are too many to list, so search them before a new task.")),
        }
    }
}
