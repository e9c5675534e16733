//! A plugin's `plugin.json`, and the `marketplace.json` of a folder that holds several.

use std::path::{Component, Path, PathBuf};

use alice_agent::Home;
use alice_agent::text::{decode, visible_line};
use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value};

use super::tree::shown;
use crate::addon::install::show::{brief, section};
use crate::addon::install::skill::is_skill;
use crate::home::shell_word;

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const MAX_JSON_BYTES: u64 = 4 << 20;

pub type Object = Map<String, Value>;

/// The manifest is optional, so a folder is also known by what it holds. A home has `skills/` too.
pub fn is_plugin(folder: &Path) -> bool {
    let has_any = |paths: &[&str]| paths.iter().any(|path| folder.join(path).symlink_metadata().is_ok());
    has_any(&[MANIFEST])
        || !is_skill(folder)
            && !has_any(&["alice.toml"])
            && has_any(&[
                MARKETPLACE,
                "skills",
                "commands",
                "agents",
                "hooks/hooks.json",
                ".mcp.json",
                ".lsp.json",
            ])
}

/// The real path of what a manifest names, which must lie within `root`.
pub fn locate(root: &Path, written: &str) -> Result<PathBuf> {
    let text = written.replace('\\', "/");
    let path = Path::new(text.strip_prefix("${CLAUDE_PLUGIN_ROOT}/").unwrap_or(&text));
    let written = visible_line(written);
    let outside =
        || anyhow!("the path `{written}` leads outside its folder; move that inside, and correct the path");
    if path.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let real = root.join(path).canonicalize();
    let real =
        real.map_err(|_| anyhow!("it names `{written}`, which is not there; correct or remove that path"))?;
    if real.starts_with(root) { Ok(real) } else { Err(outside()) }
}

/// `None` if there is no such file.
pub fn read_json(root: &Path, file: &str) -> Result<Option<Object>> {
    if root.join(file).symlink_metadata().is_err() {
        return Ok(None);
    }
    let (path, file) = (locate(root, file)?, visible_line(file));
    if !path.metadata().is_ok_and(|about| about.is_file() && about.len() <= MAX_JSON_BYTES) {
        bail!("{file} must be a file of at most {} MiB", MAX_JSON_BYTES >> 20);
    }
    let bytes = std::fs::read(path).map_err(|error| anyhow!("{file} cannot be read: {error}"))?;
    let text = decode(&bytes).ok_or_else(|| anyhow!("{file} is not text; save it as UTF-8"))?.text;
    match serde_json::from_str(&text) {
        Ok(Value::Object(object)) => Ok(Some(object)),
        Ok(_) => bail!("{file} must be a JSON object, in braces; mend it and try again"),
        Err(error) => bail!("{file} is not valid JSON ({error}); mend it and try again"),
    }
}

pub fn text<'a>(object: &'a Object, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The value of a key that takes one item or a list.
pub fn items<'a>(object: &'a Object, key: &str) -> &'a [Value] {
    match object.get(key) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(item) => std::slice::from_ref(item),
    }
}

pub struct Manifest {
    pub root: PathBuf,
    pub fields: Object,
    /// It is one of several plugins that share a marketplace's folder, so it has only the skills that it lists.
    pub shares_root: bool,
}

impl Manifest {
    /// In a marketplace's folder, `name` chooses the plugin.
    pub fn read(home: &Home, folder: &Path, name: Option<&str>) -> Result<Self> {
        let own = |root: &Path, fields| Self { root: root.to_owned(), fields, shares_root: false };
        // A folder may be one plugin, and the marketplace of others too.
        let names_another = |fields: &Object| {
            let others = read_json(folder, MARKETPLACE).ok().flatten().unwrap_or_default();
            name.filter(|name| *name != text(fields, "name"))
                .is_some_and(|name| items(&others, "plugins").iter().any(|entry| entry["name"] == name))
        };
        if let Some(fields) = read_json(folder, MANIFEST)?.filter(|fields| !names_another(fields)) {
            return Ok(own(folder, fields));
        }
        let Some(marketplace) = read_json(folder, MARKETPLACE)? else {
            return Ok(own(folder, Object::new()));
        };
        let entries: Vec<_> = items(&marketplace, "plugins").iter().filter_map(Value::as_object).collect();
        let base = marketplace.get("metadata").and_then(|metadata| metadata["pluginRoot"].as_str());
        let chosen = entries
            .iter()
            .find(|entry| Some(text(entry, "name")) == name && !text(entry, "source").is_empty());
        let Some(entry) = chosen else { bail!("{}", describe_marketplace(home, folder, &entries)) };
        let source = text(entry, "source");
        let root = match base.filter(|_| !source.starts_with('.')) {
            Some(base) => locate(folder, &format!("{base}/{source}"))?,
            None => locate(folder, source)?,
        };
        let mut fields = (*entry).clone();
        fields.extend(read_json(&root, MANIFEST)?.unwrap_or_default());
        Ok(Self { shares_root: root == folder, root, fields })
    }

    /// The real paths under a key.
    pub fn paths(&self, key: &str) -> Result<Vec<PathBuf>> {
        let path = |item: &Value| match item.as_str() {
            Some(path) => locate(&self.root, path),
            None => bail!("`{key}` in its manifest must be a path or a list of paths; mend it and try again"),
        };
        items(&self.fields, key).iter().map(path).collect()
    }
}

fn describe_marketplace(home: &Home, folder: &Path, entries: &[&Object]) -> String {
    let line = |entry: &&Object| {
        let elsewhere =
            if text(entry, "source").is_empty() { " (not in this folder: download it first)" } else { "" };
        format!("{}{elsewhere}: {}", brief(text(entry, "name")), brief(text(entry, "description")))
    };
    let add = home.command(&format!("addon add {} --name PLUGIN", shell_word(&shown(folder))));
    format!(
        "it is a marketplace, and not one plugin. {add} installs one.{}",
        section("Its plugins", entries.iter().map(line))
    )
}
