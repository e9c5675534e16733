//! The skill library: folders under `skills/`, plugins, skill components, and what a chat has learned.

mod cache;
mod folders;
mod front_matter;
#[cfg(test)]
mod fuzz;
mod learned;
mod library;
mod paths;
mod plugins;
pub mod prompts;
mod requirements;
mod scan;
mod script;
mod staged;
mod superseded;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alice_sandbox::ProgramNames;
use alice_store::{Conversation, file_name};
use parking_lot::Mutex;

use cache::ScanCache;
pub use learned::{Learned, tidied};
pub use library::{Library, MAX_LISTED, Skill, Source};
use plugins::PluginSkills;
pub use script::Scripts;
pub use staged::StagedSkills;

use super::{Catalog, Programs, Tool};
use crate::env::{Env, blocking};
use crate::error::Result;
use crate::home::Home;

/// Anyone can ask for health, so that reads the folders no more often than this.
const PROBLEMS_LIFETIME: Duration = Duration::from_secs(1);

/// Where a chat's learned skills go. A stranger's stay out of the owner's library.
pub fn learned_folder(home: &Home, conversation: &Conversation) -> PathBuf {
    if conversation.owner {
        return home.skills();
    }
    home.data()
        .join("skills")
        .join(file_name(&conversation.id.connector))
        .join(file_name(&conversation.id.chat))
}

/// The names of the skills under `skills/`.
pub fn skill_names(home: &Home) -> Vec<String> {
    scan::scan(&home.skills()).0.skills.into_iter().map(|skill| skill.name).collect()
}

fn serves_skills(tool: &Tool) -> bool {
    tool.entry.config.grants.skills
        && tool.entry.component().is_some_and(|component| component.addon.manifest.capabilities.skills)
}

pub struct Skills {
    env: Arc<Env>,
    catalog: Arc<Catalog>,
    programs: Arc<Programs>,
    shared: Arc<ScanCache>,
    plugins: Arc<PluginSkills>,
    /// What was wrong under `skills/`, and when that was seen.
    problems: Mutex<Option<(Instant, Vec<String>)>>,
}

impl Skills {
    pub(crate) fn new(env: &Arc<Env>, catalog: &Arc<Catalog>, programs: &Arc<Programs>) -> Arc<Self> {
        StagedSkills::clear(&env.home);
        Arc::new(Self {
            env: env.clone(),
            catalog: catalog.clone(),
            programs: programs.clone(),
            shared: Arc::default(),
            plugins: Arc::default(),
            problems: Mutex::default(),
        })
    }

    /// A chat has none unless it may use an addon that is granted `skills`.
    pub async fn list(&self, conversation: &Conversation) -> Result<Vec<Skill>> {
        let is_served = self.catalog.tools(conversation).await.iter().any(serves_skills);
        Ok(if is_served { self.library(conversation).await?.skills } else { Vec::new() })
    }

    /// An edit counts at once.
    pub(crate) async fn library(&self, conversation: &Conversation) -> Result<Library> {
        let mut library = self.collect(conversation).await?;
        if library.skills.iter().any(|skill| !skill.requirements.is_empty()) {
            let ProgramNames { bundled, mut added } = self.programs.names(conversation).await;
            added.extend(bundled.into_iter().map(String::from));
            library.check_requirements(&added);
        }
        Ok(library)
    }

    /// The real folder of each skill that the chat may use, by name. It waits for no addon to load.
    pub(crate) async fn folders(&self, conversation: &Conversation) -> Result<BTreeMap<String, PathBuf>> {
        let config = self.env.config();
        let is_served = config.addons.iter().any(|addon| {
            addon.enabled
                && addon.grants.skills
                && config.allows_addon(conversation, &addon.name)
                && !self.env.switch.is_addon_killed(&addon.name)
        });
        if !is_served {
            return Ok(BTreeMap::new());
        }
        let skills = self.collect(conversation).await?.skills;
        let plugins = config.usable_plugins().map(|(plugin, _)| (plugin.mount_name(), plugin.root.clone()));
        Ok(skills.iter().filter_map(Skill::named_folder).chain(plugins).collect())
    }

    /// Of two skills with one name, the operator's folder comes first, then a plugin's, then a component, and
    /// last what a stranger saved.
    async fn collect(&self, conversation: &Conversation) -> Result<Library> {
        let (shared, root) = (self.shared.clone(), self.env.home.skills());
        let own = (!conversation.owner).then(|| learned_folder(&self.env.home, conversation));
        let (plugins, config) = (self.plugins.clone(), self.env.config());
        let read =
            move || (shared.library(&root), plugins.list(&config), own.map(|own| scan::scan(&own).0.skills));
        let (mut library, of_plugins, own) = blocking(read).await?;
        library.skills.extend(of_plugins);
        library.skills.extend(self.of_components(conversation).into_iter().chain(own.into_iter().flatten()));
        library.skills.sort_by(|a, b| a.name.cmp(&b.name));
        library.skills.dedup_by(|later, earlier| later.name == earlier.name);
        Ok(library)
    }

    fn of_components(&self, conversation: &Conversation) -> Vec<Skill> {
        let (config, entries) = (self.env.config(), self.catalog.registry.entries());
        let usable = entries.iter().filter(|entry| {
            config.allows_addon(conversation, entry.name()) && !self.env.switch.is_addon_killed(entry.name())
        });
        let skills = usable.filter_map(|entry| {
            let addon = entry.component()?.addon.clone();
            Some(Skill {
                source: Source::Addon {
                    addon: entry.name().into(),
                    instructions: addon.instructions.clone()?,
                },
                name: front_matter::as_name(entry.name()),
                description: front_matter::as_description(&addon.manifest.description),
                runnable: false,
                listed: true,
                warnings: Vec::new(),
                unavailable: None,
                requirements: Default::default(),
                in_plugin: None,
            })
        });
        skills.collect()
    }

    /// The prompt's part on skills, for a chat that has these tools.
    pub(crate) async fn prompt(&self, chat: &Conversation, tools: &[Tool]) -> Result<Option<String>> {
        let serving: Vec<_> =
            tools.iter().filter(|tool| serves_skills(tool)).map(|tool| &*tool.name).collect();
        if serving.is_empty() {
            return Ok(None);
        }
        Ok(self.library(chat).await?.prompt(&serving.join(", ")))
    }

    /// Each skill under `skills/` that did not load, with the cause.
    pub(crate) fn problems(&self) -> Vec<String> {
        let mut seen = self.problems.lock();
        seen.take_if(|(at, _)| at.elapsed() >= PROBLEMS_LIFETIME);
        let scan = || self.shared.library(&self.env.home.skills()).problems;
        seen.get_or_insert_with(|| (Instant::now(), scan().iter().map(ToString::to_string).collect()))
            .1
            .clone()
    }
}
