//! The owner's choice of workspace, from the console.

use std::path::{Path, PathBuf};

use alice_agent::Home;
use alice_agent::config::{Config, WORKSPACE};
use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item};

use super::settings::{edit_document, edited_meanwhile, expand_tilde, set, table_at};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceChoice {
    path: String,
    /// The workspace that the owner saw, if there was one.
    was: Option<PathBuf>,
    /// Whether to make the folder if it is missing.
    #[serde(default)]
    create: bool,
}

pub fn folder(config: &Config) -> Option<PathBuf> {
    config.mounts.iter().find(|mount| mount.name == WORKSPACE).map(|mount| mount.root.clone())
}

impl WorkspaceChoice {
    pub fn save(&self, home: &Home) -> Result<()> {
        let typed = expand_tilde(self.path.trim());
        if !typed.is_absolute() || typed.components().any(|part| part == std::path::Component::ParentDir) {
            bail!("give the folder's whole path, which starts with / or ~ and has no `..`");
        }
        let root = home.resolve(&typed);
        edit_document(home, |document| {
            let config = Config::draft(home, &document.to_string())?;
            if folder(&config) != self.was {
                return Err(edited_meanwhile("the workspace in alice.toml"));
            }
            check(&config, &root)?;
            // A folder in the home stays relative, so that the home can be moved.
            let written = root.strip_prefix(home.path()).unwrap_or(&root).to_str();
            write(document, written.ok_or_else(|| anyhow!("the path is not UTF-8"))?)?;
            Config::draft(home, &document.to_string()).map_err(|problem| anyhow!(problem.message))?;
            if self.create {
                std::fs::create_dir_all(&root)
                    .map_err(|error| anyhow!("{} cannot be made: {error}", root.display()))?;
            }
            std::fs::read_dir(&root)
                .map(drop)
                .map_err(|error| anyhow!("{} cannot be opened: {error}", root.display()))
        })
    }
}

/// A mount would leave these out, but a folder that is chosen with one click should not rest on that alone.
fn check(config: &Config, root: &Path) -> Result<()> {
    let home = &config.home;
    let own = [home.secrets(), home.data(), home.config_file()];
    if own.iter().any(|path| path.starts_with(root) || home.resolve(path).starts_with(root)) {
        bail!("{} holds her own config and secrets; choose a narrower folder", root.display());
    }
    // The rules for credentials look at a path within the mount, so they would miss a mount of `.ssh` itself.
    if config.is_excluded_by_default(root.join("file").to_string_lossy().trim_start_matches('/')) {
        bail!("{} is a folder that her tools are kept out of; choose another", root.display());
    }
    Ok(())
}

/// A mount that is a table keeps its other keys.
fn write(document: &mut DocumentMut, path: &str) -> Result<()> {
    let mounts = table_at(document, &["mounts"])?;
    match mounts.get_mut(WORKSPACE).and_then(Item::as_table_like_mut) {
        Some(table) => set(table, "path", path),
        None => set(mounts, WORKSPACE, path),
    }
    Ok(())
}
