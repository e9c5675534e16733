//! `[plugins.NAME]`: a Claude Code plugin that `alice addon add` has copied into the home.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alice_sandbox::Mount;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::addons::{AddonConfig, AddonSource};
use super::error::{ConfigError, Source};
use super::mounts::{SKILLS, WORKSPACE};
use crate::home::Home;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PluginFile {
    sha256: String,
    origin: Option<PathBuf>,
    enabled: Option<bool>,
}

/// What was found in a plugin when it was installed. It is stored beside the copy.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginIndex {
    /// As its manifest has it, if it does.
    pub name: String,
    pub version: String,
    pub description: String,
    /// Each skill's folder within the plugin, by the name that it has here.
    pub skills: BTreeMap<String, PathBuf>,
    pub commands: BTreeMap<String, PluginCommand>,
    /// Its MCP servers as it describes them, so that an update can tell which have changed.
    pub servers: Map<String, Value>,
    /// The values that `--env` gave to the variables in those.
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginCommand {
    /// Within the plugin.
    pub file: PathBuf,
    pub description: String,
    /// How its arguments are written.
    pub hint: String,
    /// It is the skill of the same name, which can be run as a command too.
    pub is_skill: bool,
}

pub struct PluginConfig {
    pub name: String,
    pub sha256: String,
    /// Where it came from, and where an update looks.
    pub origin: Option<PathBuf>,
    pub enabled: bool,
    /// The copy, which never changes.
    pub root: PathBuf,
    /// `None` if the copy is missing or damaged.
    pub index: Option<PluginIndex>,
}

impl PluginConfig {
    pub fn root_of(home: &Home, name: &str, sha256: &str) -> PathBuf {
        home.addon_folder(name).join(alice_store::file_name(sha256))
    }

    /// Its folder's name under `/skills`. No skill's name has a dot.
    pub(crate) fn mount_name(&self) -> String {
        format!("{}.plugin", self.name)
    }

    pub(crate) fn mounted_at(&self) -> String {
        format!("/{SKILLS}/{}", self.mount_name())
    }

    /// One of its folders, as tools see it.
    pub(crate) fn mounted_folder(&self, folder: &Path) -> String {
        format!("{}/{}", self.mounted_at(), folder.display()).trim_end_matches('/').to_owned()
    }

    /// Whether `addon` is one of its MCP servers.
    pub fn owns(&self, addon: &AddonConfig) -> bool {
        matches!(&addon.source, AddonSource::Mcp(mcp) if mcp.plugin.as_ref() == Some(&self.name))
    }

    pub fn problem(&self) -> Option<String> {
        let name = &self.name;
        (self.enabled && self.index.is_none()).then(|| {
            format!(
                "the files of the plugin `{name}` are missing; `alice addon update {name}` copies them again"
            )
        })
    }
}

impl PluginFile {
    pub(super) fn resolve(self, name: &str, home: &Home) -> PluginConfig {
        let root = PluginConfig::root_of(home, name, &self.sha256);
        let index = std::fs::read(root.with_extension("json")).ok().filter(|_| root.is_dir());
        PluginConfig {
            name: name.to_owned(),
            sha256: self.sha256,
            origin: self.origin,
            enabled: self.enabled.unwrap_or(true),
            index: index.and_then(|index| serde_json::from_slice(&index).ok()),
            root,
        }
    }
}

/// Turns a plugin's servers off with it, and gives them the folders that their commands may name.
pub(super) fn attach_servers(
    plugins: &[PluginConfig],
    addons: &mut [AddonConfig],
    (home, mounts): (&Home, &[Mount]),
    toml: &Source,
) -> Result<(), ConfigError> {
    for addon in addons {
        let AddonSource::Mcp(mcp) = &mut addon.source else { continue };
        let Some(name) = &mcp.plugin else { continue };
        let plugin = plugins.iter().find(|plugin| plugin.name == *name).ok_or_else(|| {
            let message = format!("there is no [plugins.{name}]; remove [addons.{}] too", addon.name);
            toml.error_at_keys(&[&format!("addons.{}", addon.name), "plugin"], message)
        })?;
        addon.enabled &= plugin.enabled;
        let workspace = mounts.iter().find(|mount| mount.name == WORKSPACE).map(|mount| mount.root.clone());
        let own_home = home.mcp_home(&addon.name);
        let folders = [
            ("CLAUDE_PLUGIN_ROOT", plugin.root.clone()),
            ("CLAUDE_PLUGIN_DATA", own_home.clone()),
            ("CLAUDE_PROJECT_DIR", workspace.unwrap_or_else(|| own_home.clone())),
            ("HOME", own_home),
        ];
        mcp.folders =
            folders.map(|(name, path)| (name.to_owned(), path.to_string_lossy().into_owned())).into();
    }
    Ok(())
}
