//! The folder that is one instance, and where things are in it.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(path: &Path) -> Self {
        Self(real_path(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.join("alice.toml")
    }

    pub fn connectors_file(&self) -> PathBuf {
        self.0.join("connectors.json")
    }

    pub fn soul_file(&self) -> PathBuf {
        self.0.join("SOUL.md")
    }

    pub fn data(&self) -> PathBuf {
        self.0.join("data")
    }

    pub fn skills(&self) -> PathBuf {
        self.0.join("skills")
    }

    /// Where the components of an installed addon are kept.
    pub fn addon_folder(&self, name: &str) -> PathBuf {
        self.0.join("addons").join(alice_store::file_name(name))
    }

    pub fn addon_file(&self, name: &str, digest: &str) -> PathBuf {
        self.addon_folder(name).join(alice_store::file_name(&digest.to_lowercase()) + ".wasm")
    }

    pub fn secrets(&self) -> PathBuf {
        self.0.join("secrets")
    }

    /// Where `alice secret set NAME` keeps its value.
    pub fn secret_file(&self, name: &str) -> PathBuf {
        self.secrets().join(alice_store::file_name(name))
    }

    pub fn owner_token_file(&self) -> PathBuf {
        self.data().join("owner-token")
    }

    pub fn journal(&self) -> PathBuf {
        self.data().join("journal")
    }

    /// A path from the config, which is relative to the home.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        real_path(&self.0.join(path))
    }

    /// What no mount may show.
    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
        let names = [
            "alice.toml",
            "connectors.json",
            "SOUL.md",
            "HEARTBEAT.md",
            "data",
            "addons",
            "skills",
            "secrets",
            "cache",
        ];
        // Where one is a link, both the link and what it leads to are private.
        let own = names.iter().flat_map(|name| [self.0.join(name), self.resolve(Path::new(name))]);
        let skills =
            std::fs::read_dir(self.skills()).into_iter().flatten().flatten().map(|skill| skill.path());
        own.chain(skills.filter(|skill| skill.is_symlink()).map(|link| real_path(&link))).collect()
    }
}

/// Absolute and free of links, as far as the path exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path,
    }
}
