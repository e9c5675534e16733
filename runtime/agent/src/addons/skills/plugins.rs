//! The skills of the installed plugins.

use std::collections::HashMap;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::library::InPlugin;
use super::{Skill, folders};
use crate::config::{Config, PluginConfig};

/// By the folder of a plugin's copy. A copy never changes, so each is read once.
#[derive(Default)]
pub(super) struct PluginSkills(Mutex<HashMap<PathBuf, Vec<Skill>>>);

impl PluginSkills {
    /// May block on the disk.
    pub fn list(&self, config: &Config) -> Vec<Skill> {
        let mut loaded = self.0.lock();
        loaded.retain(|root, _| config.usable_plugins().any(|(plugin, _)| plugin.root == *root));
        let of_plugin = |(plugin, _): (&PluginConfig, _)| {
            loaded.entry(plugin.root.clone()).or_insert_with(|| load(plugin)).clone()
        };
        config.usable_plugins().flat_map(of_plugin).collect()
    }
}

fn load(plugin: &PluginConfig) -> Vec<Skill> {
    let skills = plugin.index.iter().flat_map(|index| &index.skills).filter_map(|(name, folder)| {
        let skill = folders::load(&plugin.root.join(folder)).ok()?;
        let place = InPlugin { root: plugin.mounted_at(), folder: plugin.mounted_folder(folder) };
        Some(Skill { name: name.clone(), in_plugin: Some(place), ..skill })
    });
    skills.collect()
}
