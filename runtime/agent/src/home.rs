//! The folder that is one instance, and where things are in it.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Home {
    path: PathBuf,
    is_named: bool,
}

impl Home {
    /// The entries of a home that no mount may show.
    pub(crate) const PRIVATE_ENTRIES: [&str; 10] = [
        "alice.toml",
        "connectors.json",
        "SOUL.md",
        "USER.md",
        "HEARTBEAT.md",
        "data",
        "addons",
        "skills",
        "secrets",
        "cache",
    ];

    pub fn new(path: &Path) -> Self {
        Self { path: real_path(path), is_named: false }
    }

    /// The same home, for a reader whose commands must name it. The agent's own is never named, which
    /// keeps the path from chats and the model.
    pub fn named(&self) -> Self {
        Self { is_named: true, ..self.clone() }
    }

    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// The command line that runs `alice ARGUMENTS` on this home.
    pub fn command_line(&self, arguments: &str) -> String {
        let quoted = self.path.display().to_string().replace('\'', r"'\''");
        if self.is_named {
            format!("alice {arguments} --home '{quoted}'")
        } else {
            format!("alice {arguments}")
        }
    }

    /// As [`Self::command_line`], in backticks for a sentence.
    pub fn command(&self, arguments: &str) -> String {
        format!("`{}`", self.command_line(arguments))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn config_file(&self) -> PathBuf {
        self.path.join("alice.toml")
    }

    pub fn connectors_file(&self) -> PathBuf {
        self.path.join("connectors.json")
    }

    pub fn soul_file(&self) -> PathBuf {
        self.path.join("SOUL.md")
    }

    pub fn profile_file(&self) -> PathBuf {
        self.path.join("USER.md")
    }

    pub fn data(&self) -> PathBuf {
        self.path.join("data")
    }

    pub fn skills(&self) -> PathBuf {
        self.path.join("skills")
    }

    /// Where the components of an installed addon are kept.
    pub fn addon_folder(&self, name: &str) -> PathBuf {
        self.path.join("addons").join(alice_store::file_name(name))
    }

    pub fn addon_file(&self, name: &str, digest: &str) -> PathBuf {
        self.addon_folder(name).join(alice_store::file_name(&digest.to_lowercase()) + ".wasm")
    }

    /// The `HOME` of a stdio MCP server.
    pub(crate) fn mcp_home(&self, addon: &str) -> PathBuf {
        self.data().join("mcp").join(alice_store::file_name(addon))
    }

    pub fn secrets(&self) -> PathBuf {
        self.path.join("secrets")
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
        real_path(&self.path.join(path))
    }

    /// What no mount may show.
    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
        // Where one is a link, both the link and what it leads to are private.
        let own = Self::PRIVATE_ENTRIES
            .iter()
            .flat_map(|name| [self.path.join(name), self.resolve(Path::new(name))]);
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
