//! The config of an instance: `alice.toml`, `connectors.json` and `SOUL.md`, read and checked.

mod addons;
mod bundled;
pub(crate) mod calendar;
mod checks;
mod connectors;
mod error;
mod file;
#[cfg(test)]
mod fuzz;
mod grant;
mod heartbeat;
mod mcp;
mod model;
mod mounts;
mod network;
mod plugins;
mod recordings;
mod search;
mod shape;
mod sign_in;
mod values;
mod voice;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alice_sandbox::{Excludes, Mount, Protected};
use alice_store::{Conversation, file_name};
use toml::Spanned;

pub use addons::{AddonConfig, AddonSource, ApprovalRule, OCI, SecretConfig};
pub use connectors::{ConnectorConfig, Mention, WEB};
pub use error::{ConfigError, read_text};
pub use file::{Budget, Gateway, Identity, Policy, Reach, SandboxConfig, UndoConfig};
pub use grant::{Grant, GrantError};
pub use heartbeat::Heartbeat;
pub use mcp::{MCP, MCP_ASK, McpConfig, OAuthConfig};
pub use model::{ModelConfig, Price, model_key};
pub use mounts::{MountError, SKILLS, UPLOADS, WORKSPACE};
pub use network::NetworkConfig;
pub use plugins::{PluginCommand, PluginConfig, PluginIndex};
pub use recordings::RecordingsConfig;
pub use search::SearchConfig;
pub(crate) use sign_in::{OAuthClient, SignIn, Tokens};
pub use values::{Id, SecretError, SecretValue, Size, Span};
pub use voice::VoiceConfig;

use crate::home::{Home, real_path};
use crate::text::suggestion;
use addons::AddonFile;
use checks::check_name;
use connectors::Connectors;
pub(crate) use error::Source;
use mounts::MountFile;

/// The host's own channels. No addon may carry one, since it could then read that channel's history.
const HOST_CHANNELS: [&str; 5] = ["terminal", "cron", "heartbeat", "mcp", "mcp-ask"];

pub struct Config {
    pub home: Home,
    pub identity: Identity,
    pub soul: String,
    pub model: ModelConfig,
    pub fallback: Option<ModelConfig>,
    pub search: SearchConfig,
    pub voice: VoiceConfig,
    pub gateway: Gateway,
    pub port: u16,
    /// The main MCP server is one of the owner's surfaces.
    pub mcp_is_owner: bool,
    pub policy: Policy,
    pub undo: UndoConfig,
    pub budget: Budget,
    pub heartbeat: Heartbeat,
    pub sandbox: SandboxConfig,
    pub network: NetworkConfig,
    pub recordings: RecordingsConfig,
    /// In the order of the file, after the web connector.
    pub addons: Vec<AddonConfig>,
    pub plugins: Vec<PluginConfig>,
    /// The workspace first.
    pub mounts: Vec<Mount>,
    /// The default rules, which a stranger's workspace has. It has no root.
    default_workspace: Mount,
    skills_excludes: Excludes,
    strangers: Reach,
    chats: BTreeMap<String, Reach>,
    /// What no mount may show.
    protected: Arc<Protected>,
    /// `alice.toml` and `connectors.json`, for mistakes that only an addon's manifest shows.
    sources: [Source; 2],
}

impl Config {
    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        let toml = Source::read(&home.config_file())?.ok_or_else(|| ConfigError {
            file: home.config_file(),
            line: None,
            message: format!("there is no such file; {} writes one", home.command("init")),
        })?;
        Self::parse(home, toml, None)
    }

    /// What the config would be with this text in `alice.toml`.
    pub fn draft(home: &Home, text: &str) -> Result<Self, ConfigError> {
        Self::parse(home, Source { path: home.config_file(), text: text.to_owned() }, None)
    }

    /// What the config would be with these texts in `alice.toml` and `connectors.json`.
    pub fn draft_both(home: &Home, toml: &str, json: &str) -> Result<Self, ConfigError> {
        let json = Source { path: home.connectors_file(), text: json.to_owned() };
        Self::parse(home, Source { path: home.config_file(), text: toml.to_owned() }, Some(json))
    }

    fn parse(home: &Home, toml: Source, json: Option<Source>) -> Result<Self, ConfigError> {
        let read_or_empty =
            |path: PathBuf| Ok(Source::read(&path)?.unwrap_or(Source { path, text: String::new() }));
        let json = json.map_or_else(|| read_or_empty(home.connectors_file()), Ok)?;
        shape::check_toml(&toml)?;
        let mut file: file::File = toml::from_str(&toml.text)
            .map_err(|error| toml.error(error.span().map(|at| at.start), error.message()))
            .map_err(|error| toml.with_paste_hint(error))?;
        let mut connectors = Connectors::parse(&json)?;
        let own_servers = mcp::OwnServers::take(&mut connectors.entries, &json)?;
        checks::check_values(&file, &toml)?;

        let model = file.model.resolve_with_overrides(home, &toml)?;
        let mut addons = resolve_addons(file.addons, connectors.entries, home, [&toml, &json])?;
        addons.iter_mut().for_each(|addon| addon.network = file.network);
        addons.extend(own_servers.ask);
        let fallback = file.fallback.map(|fallback| fallback.resolve(home, "fallback")).transpose()?;
        let search = file.search.resolve(home, &model)?;
        let voice = file.voice.resolve(home, &model)?;
        file.sandbox.cache_dir = home.resolve(&file.sandbox.cache_dir);

        let mut private = home.private_paths();
        private.extend([file.sandbox.cache_dir.clone(), model.options.models_dir.clone()]);
        private.extend(
            [&model, &search.model, &voice.model].into_iter().filter_map(|each| each.key_file.clone()),
        );
        if let Some(fallback) = &fallback {
            private.extend(fallback.key_file.iter().chain([&fallback.options.models_dir]).cloned());
        }
        for addon in &addons {
            private.extend(addon.secrets.iter().filter_map(|secret| secret.file.clone()));
            if let AddonSource::File { path, .. } = &addon.source {
                private.push(path.clone());
            }
        }
        let mut mounts = Vec::new();
        let default_workspace = MountFile::at(Path::new("")).compile(WORKSPACE);
        for (name, entry) in file.mounts {
            check_name(&name, &toml)?;
            let root = home.resolve(&entry.0.path);
            let mount =
                entry.0.compile(name.get_ref()).and_then(|mount| mounts::with_root(&mount, root, &private));
            mounts.push(mount.map_err(|problem| toml.error(Some(name.span().start), problem))?);
            if name.get_ref() == WORKSPACE {
                mounts.rotate_right(1);
            }
        }

        let mut plugins = Vec::new();
        for (name, plugin) in file.plugins {
            check_name(&name, &toml)?;
            plugins.push(plugin.resolve(name.get_ref(), home));
        }
        plugins::attach_servers(&plugins, &mut addons, (home, &mounts), &toml)?;

        let config = Self {
            home: home.clone(),
            identity: file.identity,
            soul: read_or_empty(home.soul_file())?.text,
            model,
            fallback,
            search,
            voice,
            gateway: file.gateway,
            port: connectors.port,
            mcp_is_owner: own_servers.mcp_is_owner,
            policy: file.policy,
            undo: file.undo,
            budget: file.budget,
            heartbeat: file.heartbeat,
            sandbox: file.sandbox,
            network: file.network,
            recordings: file.recordings,
            addons,
            plugins,
            protected: Arc::new(mounts::protected(home, mounts.clone(), private)),
            mounts,
            default_workspace: default_workspace.map_err(|problem| toml.error(None, problem))?,
            skills_excludes: mounts::skills_excludes().map_err(|problem| toml.error(None, problem))?,
            strangers: file.strangers,
            chats: file.chats,
            sources: [toml, json],
        };
        checks::check_references(&config)?;
        Ok(config)
    }

    pub fn plugin(&self, name: &str) -> Option<&PluginConfig> {
        self.plugins.iter().find(|plugin| plugin.name == name)
    }

    pub fn has_addon_or_plugin(&self, name: &str) -> bool {
        self.addons.iter().any(|addon| addon.name == name) || self.plugin(name).is_some()
    }

    /// Those that are on and whole.
    pub(crate) fn usable_plugins(&self) -> impl Iterator<Item = (&PluginConfig, &PluginIndex)> {
        self.plugins
            .iter()
            .filter(|plugin| plugin.enabled)
            .filter_map(|plugin| Some((plugin, plugin.index.as_ref()?)))
    }

    /// What a stranger's chat may use. The most specific entry counts: the chat's, its parent's, its connector's, or else `[strangers]`.
    fn reach(&self, conversation: &Conversation) -> &Reach {
        let id = &conversation.id;
        let mut chats = [&id.chat].into_iter().chain(&conversation.parent_chat);
        let own = chats.find_map(|chat| self.chats.get(&format!("{}/{chat}", id.connector)));
        own.or_else(|| self.chats.get(&id.connector)).unwrap_or(&self.strangers)
    }

    /// Whether some chat that is not the owner's is given an addon of this name.
    pub fn lists_for_strangers(&self, addon: &str) -> bool {
        self.chats
            .values()
            .chain([&self.strangers])
            .any(|reach| reach.addons.iter().any(|name| name == addon))
    }

    pub(crate) fn allows_addon(&self, conversation: &Conversation, addon: &str) -> bool {
        conversation.owner || self.reach(conversation).addons.iter().any(|name| name == addon)
    }

    /// Whether a chat has nothing of the owner's to leak: it is a stranger's, with no mount of the operator's and
    /// no addon that opens what is the owner's.
    pub(crate) fn is_public(&self, conversation: &Conversation) -> bool {
        let reach = self.reach(conversation);
        let mut addons = self.addons.iter().filter(|addon| reach.addons.contains(&addon.name));
        !conversation.owner && reach.mounts.is_empty() && !addons.any(AddonConfig::has_owners_data)
    }

    /// Whether no standing approval counts in a chat: neither `approval = "allow"`, nor an approved folder or
    /// host, nor a job's scope.
    pub(crate) fn always_asks(&self, conversation: &Conversation) -> bool {
        self.policy.always_ask || !conversation.owner && !self.reach(conversation).standing_approvals
    }

    /// The folders that a chat's tools can be granted, the working one first.
    pub(crate) fn mounts_for(&self, conversation: &Conversation) -> Result<Vec<Mount>, MountError> {
        let shared = if conversation.owner { &[][..] } else { &self.reach(conversation).mounts };
        let mut mounts: Vec<_> = self
            .mounts
            .iter()
            .filter(|mount| conversation.owner || shared.contains(&mount.name))
            .cloned()
            .collect();
        match &conversation.workspace {
            Some(folder) if conversation.owner => {
                mounts.retain(|mount| mount.name != WORKSPACE);
                mounts.insert(0, self.workspace_at(folder)?);
            }
            _ if !conversation.owner && !shared.iter().any(|name| name == WORKSPACE) => {
                let [connector, chat] =
                    [&conversation.id.connector, &conversation.id.chat].map(|id| file_name(id));
                let root = self.home.data().join("workspaces").join(connector).join(chat);
                mounts.insert(0, Mount { root, create_root: true, ..self.default_workspace.clone() });
            }
            _ => {}
        }
        let protect =
            |mount: Mount| Mount { exclude: mount.exclude.with_protected(self.protected.clone()), ..mount };
        Ok(mounts.into_iter().map(protect).collect())
    }

    /// Whether a chat has an operator's mount of this name.
    pub(crate) fn gives_mount(&self, conversation: &Conversation, name: &str) -> bool {
        self.mounts.iter().any(|mount| mount.name == name)
            && (conversation.owner || self.reach(conversation).mounts.iter().any(|shared| shared == name))
    }

    /// The names that a grant can have.
    pub fn mount_names(&self) -> impl Iterator<Item = &str> {
        self.mounts.iter().map(|mount| mount.name.as_str()).chain([WORKSPACE, UPLOADS, SKILLS, "*"])
    }

    /// `/uploads`, with these files by name.
    pub(crate) fn uploads_mount(&self, files: BTreeMap<String, PathBuf>) -> Mount {
        mounts::built_in(UPLOADS, files, Excludes::default())
    }

    /// `/skills`, with these folders by name.
    pub(crate) fn skills_mount(&self, folders: BTreeMap<String, PathBuf>) -> Mount {
        mounts::built_in(SKILLS, folders, self.skills_excludes.clone().with_protected(self.protected.clone()))
    }

    /// Whether a mount with the default rules hides a file of this name.
    pub fn is_excluded_by_default(&self, name: &str) -> bool {
        self.default_workspace.excludes(name.as_ref())
    }

    /// Whether a path is one of the home's own that no mount may show. A chat's stored file is not.
    pub fn is_private(&self, path: &Path) -> bool {
        let path = real_path(path);
        self.protected.private.iter().any(|private| path.starts_with(private))
            && !path.starts_with(real_path(&self.home.data().join("media")))
    }

    /// The workspace with its usual rules, at the folder that `--workspace` names.
    pub fn workspace_at(&self, folder: &Path) -> Result<Mount, MountError> {
        if !folder.is_dir() {
            return Err(MountError::NoWorkspace(folder.to_owned()));
        }
        let usual = self.mounts.iter().find(|mount| mount.name == WORKSPACE);
        let moved = mounts::with_root(
            usual.unwrap_or(&self.default_workspace),
            real_path(folder),
            &self.protected.private,
        )?;
        if usual.is_some_and(|usual| {
            moved.root.strip_prefix(&usual.root).is_ok_and(|inside| usual.excludes(inside))
        }) {
            return Err(MountError::Excluded(moved.root));
        }
        Ok(moved)
    }

    /// Refuses an unknown setting at the line where it is written.
    pub(crate) fn check_settings(
        &self,
        addon: &AddonConfig,
        loaded: &alice_sandbox::Addon,
    ) -> Result<(), ConfigError> {
        let Some((key, message)) = addon.unknown_setting(loaded) else { return Ok(()) };
        let [toml, json] = &self.sources;
        Err(match addon.connector.as_ref().and_then(|(channel, _)| json.find_keys(&[channel, key])) {
            Some(offset) => json.error(Some(offset), message),
            None => toml.error_at_keys(&[&format!("addons.{}", addon.name), key], message),
        })
    }

    /// Each table that can have a model's key.
    pub(crate) fn models(&self) -> impl Iterator<Item = &ModelConfig> {
        self.fallback.iter().chain([&self.model, &self.search.model, &self.voice.model])
    }

    /// What `alice secret set` can store.
    pub fn secret_names(&self) -> Vec<String> {
        let of_addon = |addon: &AddonConfig| {
            addon.secrets.iter().map(|secret| format!("{}.{}", addon.name, secret.name)).collect::<Vec<_>>()
        };
        let hosted = [("search", &self.search.model), ("voice", &self.voice.model)]
            .into_iter()
            .filter(|(_, model)| model.options.provider == alice_model::Provider::Openai)
            .map(|(table, _)| format!("{table}.api_key"));
        let fallback = self.fallback.as_ref().map(|_| "fallback.api_key".into());
        self.addons
            .iter()
            .flat_map(of_addon)
            .chain(["model.api_key".into()])
            .chain(hosted)
            .chain(fallback)
            .collect()
    }

    /// The secrets of each stored sign-in, by addon.
    pub(crate) fn tokens(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        let servers = self.addons.iter().filter(|addon| matches!(addon.source, AddonSource::Mcp(_)));
        servers.filter_map(|addon| Some((&*addon.name, SignIn::read(&self.home, &addon.name)?.secrets())))
    }

    /// Every secret's value, to be scrubbed from all that is stored or shown.
    pub(crate) fn secret_values(&self) -> Vec<String> {
        let secrets = self.addons.iter().flat_map(|addon| &addon.secrets);
        let key = self.models().filter_map(ModelConfig::secret);
        // The owner's token is among them, in case a sign-in link is pasted into a chat.
        let token = std::fs::read_to_string(self.home.owner_token_file())
            .ok()
            .and_then(|token| SecretValue::new(&token).0.ok());
        let proxy = self.network.proxy_passwords().filter(|password| password.len() >= 8);
        secrets
            .filter_map(|secret| secret.value.0.clone().ok())
            .chain(key)
            .chain(token)
            .chain(proxy)
            .collect()
    }
}

/// Pairs each addon with its entry in `connectors.json`, if it has one.
fn resolve_addons(
    files: BTreeMap<Spanned<String>, AddonFile>,
    mut entries: BTreeMap<String, ConnectorConfig>,
    home: &Home,
    sources @ [toml, json]: [&Source; 2],
) -> Result<Vec<AddonConfig>, ConfigError> {
    let mut files: Vec<_> = files.into_iter().collect();
    let is_web = |file: &AddonFile| file.channel.as_deref() == Some(WEB);
    if !files.iter().any(|(name, file)| is_web(file) || name.get_ref() == "web-chat") {
        files.push((Spanned::new(0..0, "web-chat".into()), AddonFile::web()));
    }
    files.sort_by_key(|(name, file)| (!is_web(file), name.span().start));
    // Switching a bundled connector on is enough, even if `alice.toml` is older than it.
    for name in entries.iter().filter(|(_, entry)| entry.enabled).map(|(name, _)| name) {
        if !files.iter().any(|(own, file)| own.get_ref() == name || file.channel.as_ref() == Some(name)) {
            files.extend(
                bundled::connector_table(name).map(|table| (Spanned::new(0..0, name.clone()), table)),
            );
        }
    }

    let mut addons = Vec::new();
    for (name, file) in files {
        check_name(&name, toml)?;
        let at_name = |message: String| toml.error(Some(name.span().start), message);
        if is_web(&file) && file.enabled == Some(false) {
            return Err(at_name("the web connector is always on; remove `enabled = false`".into()));
        }
        let channel = file.channel.clone().unwrap_or_else(|| name.get_ref().clone());
        if name.get_ref() == MCP_ASK {
            return Err(at_name(format!("the name `{MCP_ASK}` belongs to Alice herself; choose another")));
        }
        if HOST_CHANNELS.contains(&channel.as_str())
            && (file.channel.is_some() || entries.contains_key(&channel))
        {
            return Err(at_name(format!(
                "the channel `{channel}` belongs to Alice herself; choose another name"
            )));
        }
        // The bundled web tool is also named `web`, so only an explicit `channel` carries the web chat.
        let entry = if channel == WEB && !is_web(&file) { None } else { entries.remove_entry(&channel) };
        addons.push(file.resolve(name.get_ref(), entry, home, sources)?);
    }
    if let Some((name, _)) =
        entries.iter().find(|(name, entry)| entry.enabled && !HOST_CHANNELS.contains(&name.as_str()))
    {
        let hint = suggestion(name, addons.iter().map(|addon| addon.name.as_str()));
        let message = format!(
            "no addon in alice.toml carries the connector `{name}`; add [addons.{name}] with its grants.{hint}"
        );
        return Err(json.error_at_keys(&[name], message));
    }
    Ok(addons)
}
