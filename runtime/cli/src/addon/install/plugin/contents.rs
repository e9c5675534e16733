//! What a plugin's folder holds: the skills, commands and servers that Alice can use, and the rest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alice_agent::config::{PluginCommand, PluginIndex};
use alice_agent::text::visible_line;
use alice_agent::{CommandFile, Home, Skill, is_own_command};
use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::manifest::{Manifest, Object, items, locate, read_json, text};
use super::tree::{Tree, children, shown};
use crate::addon::install::show::{brief, section};
use crate::addon::install::skill::is_skill;
use crate::terminal::{STRONG, paint};

/// What Alice has no use for: its name, its key in the manifest, and its usual path.
const UNUSED: [(&str, &str, &str); 12] = [
    ("hooks", "hooks", "hooks"),
    ("agents", "agents", "agents"),
    ("LSP servers", "lspServers", ".lsp.json"),
    ("output styles", "outputStyles", "output-styles"),
    ("monitors", "monitors", "monitors"),
    ("themes", "themes", "themes"),
    ("workflows", "workflows", "workflows"),
    ("channels", "channels", ""),
    ("the plugins that it depends on", "dependencies", ""),
    ("experimental parts", "experimental", ""),
    ("settings for Claude Code", "settings", "settings.json"),
    ("programs for the PATH", "", "bin"),
];

pub struct Plugin {
    pub name: String,
    pub tree: Tree,
    pub digest: String,
    pub index: PluginIndex,
    /// The manifest's `userConfig`, which has the defaults of some variables.
    pub user_config: Value,
    pub left_out: Vec<String>,
}

/// Letters, digits, `-` and `_`, as in an addon's name.
pub fn as_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(40).collect()
}

impl Plugin {
    /// `name` replaces its own, and in a marketplace's folder it chooses the plugin.
    pub fn open(home: &Home, folder: &Path, name: Option<&str>) -> Result<Self> {
        Self::read(home, folder, name).map_err(|error| anyhow!("{} is refused: {error}", shown(folder)))
    }

    fn read(home: &Home, folder: &Path, name: Option<&str>) -> Result<Self> {
        let manifest = Manifest::read(home, folder, name)?;
        let (root, fields) = (&manifest.root, &manifest.fields);
        if home.path().starts_with(root) || root.join("data/stamp.json").exists() {
            bail!(
                "it holds a home of Alice's, whose secrets must not be copied; name the plugin's own folder"
            );
        }
        let folder_name = root.file_name().unwrap_or_default().to_string_lossy();
        let own_name =
            [text(fields, "name"), &folder_name].into_iter().map(as_name).find(|name| !name.is_empty());
        let name = name
            .map(str::to_owned)
            .or(own_name)
            .ok_or_else(|| anyhow!("it has no name; give it one with --name"))?;
        let tree = Tree::read(root)?;
        let (version, description) = (text(fields, "version").into(), text(fields, "description").into());
        let mut plugin = Self {
            name,
            digest: tree.digest(&serde_json::to_string(fields)?),
            tree,
            index: PluginIndex {
                name: text(fields, "name").into(),
                version,
                description,
                ..PluginIndex::default()
            },
            user_config: fields.get("userConfig").cloned().unwrap_or_default(),
            left_out: Vec::new(),
        };
        for (what, key, path) in UNUSED {
            if !items(fields, key).is_empty() || !path.is_empty() && root.join(path).exists() {
                plugin.left_out.push(what.to_owned());
            }
        }
        for folder in ["commands", "skills"] {
            let is_skipped = |path: &&PathBuf| path.is_symlink() && path.is_dir() && !is_skill(path);
            for link in children(&root.join(folder)).unwrap_or_default().iter().filter(is_skipped) {
                let link = shown(&plugin.relative(link));
                plugin.left_out.push(format!("{link}, which is a link to a folder"));
            }
        }
        plugin.read_commands(&manifest)?;
        plugin.read_skills(&manifest)?;
        plugin.read_servers(&manifest)?;
        Ok(plugin)
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.tree.root).unwrap_or(path).to_owned()
    }

    /// The manifest's paths replace `commands/`.
    fn read_commands(&mut self, manifest: &Manifest) -> Result<()> {
        let (usual, mut files) = (manifest.root.join("commands"), Vec::new());
        if let Some(Value::Object(named)) = manifest.fields.get("commands") {
            for (name, command) in named {
                match command["source"].as_str() {
                    Some(source) => files.push((command_name(name), locate(&manifest.root, source)?)),
                    None => self.left_out.push(format!("the command `{}`, which has no file", brief(name))),
                }
            }
        } else {
            let mut paths = manifest.paths("commands")?;
            if paths.is_empty() && usual.is_dir() {
                paths.push(usual.clone());
            }
            paths.iter().try_for_each(|path| find_commands(path, "", 0, &mut files))?;
        }
        let mut in_usual = Vec::new();
        find_commands(&usual, "", 0, &mut in_usual)?;
        for (_, file) in in_usual.iter().filter(|(_, file)| !files.iter().any(|(_, listed)| listed == file)) {
            self.left_out.push(format!("{}, which its manifest does not list", shown(&self.relative(file))));
        }
        for (name, path) in files {
            let file = self.relative(&path);
            match self.index.commands.get(&name) {
                Some(other) if other.file == file => {}
                Some(other) => bail!(
                    "{} and {} are both the command `/{name}`; rename one",
                    shown(&other.file),
                    shown(&file)
                ),
                None => self.add_command(name, &path, false),
            }
        }
        Ok(())
    }

    fn add_command(&mut self, name: String, path: &Path, is_skill: bool) {
        let file = self.relative(path);
        if name.is_empty() {
            return self.left_out.push(format!("the command {}, whose name has no letter", shown(&file)));
        }
        let opened = match CommandFile::open(path) {
            Ok(opened) if opened.description.is_empty() => {
                return self.left_out.push(format!("the empty command {}", shown(&file)));
            }
            Ok(opened) => opened,
            Err(error) => return self.left_out.push(format!("the command {}: {error}", shown(&file))),
        };
        if opened.has_shell_lines() {
            self.left_out
                .push(format!("the `!` shell lines of `{name}`, which only the model may run, in her shell"));
        }
        let ignored =
            opened.ignored.iter().map(|key| format!("`{key}` in the front matter of commands and skills"));
        let unfilled =
            opened.unfilled_variables().map(|name| format!("the value of `{name}` in commands and skills"));
        let new: Vec<_> = ignored.chain(unfilled).filter(|line| !self.left_out.contains(line)).collect();
        self.left_out.extend(new);
        if opened.is_invocable {
            let command =
                PluginCommand { file, description: opened.description, hint: opened.hint, is_skill };
            self.index.commands.entry(name).or_insert(command);
        }
    }

    /// The manifest's paths add to `skills/`.
    fn read_skills(&mut self, manifest: &Manifest) -> Result<()> {
        let (root, mut paths, mut folders) = (&manifest.root, manifest.paths("skills")?, BTreeSet::new());
        if paths.is_empty() || !manifest.shares_root {
            paths.push(root.join("skills"));
        }
        paths.iter().try_for_each(|path| find_skills(path, 0, &mut folders))?;
        if folders.is_empty() && is_skill(root) {
            folders.insert(root.clone());
        }
        for path in folders {
            let folder = self.relative(&path);
            let name = match Skill::open(&path, 0) {
                Ok((skill, _)) => skill.name,
                Err(error) => {
                    self.left_out.push(format!("the skill {}: {error}", shown(&folder)));
                    continue;
                }
            };
            if let Some(other) = self.index.skills.insert(name.clone(), folder.clone()) {
                bail!(
                    "{} and {} are both the skill `{name}`; change the `name` of one",
                    shown(&other),
                    shown(&folder)
                );
            }
            if let Some(instructions) = children(&path)?.iter().find(|file| Skill::is_instructions(file)) {
                self.add_command(name, instructions, true);
            }
        }
        Ok(())
    }

    fn read_servers(&mut self, manifest: &Manifest) -> Result<()> {
        let mut documents = Vec::from_iter(read_json(&manifest.root, ".mcp.json")?);
        for item in items(&manifest.fields, "mcpServers") {
            match item {
                Value::Object(inline) => documents.push(inline.clone()),
                Value::String(bundle) if bundle.ends_with(".mcpb") || bundle.ends_with(".dxt") => {
                    self.left_out.push(format!("the MCP bundle {}", brief(bundle)));
                }
                Value::String(path) => {
                    let file = self.relative(&locate(&manifest.root, path)?);
                    documents.extend(read_json(&manifest.root, &file.to_string_lossy())?);
                }
                _ => bail!("`mcpServers` in its manifest must be an object or a path; mend it and try again"),
            }
        }
        for mut document in documents {
            let servers: Object = match document.remove("mcpServers") {
                Some(Value::Object(servers)) => servers,
                Some(_) => {
                    bail!("`mcpServers` must be an object with a key for each server; mend it and try again")
                }
                None => document,
            };
            self.index.servers.extend(servers.into_iter().filter(|(key, _)| !key.starts_with('$')));
        }
        Ok(())
    }

    /// Its command keeps the old name, since the plugin's own texts call it `/PLUGIN:OLD`.
    pub fn rename_skill(&mut self, old: &str, new: &str) {
        if let Some(folder) = self.index.skills.remove(old) {
            self.index.skills.insert(new.to_owned(), folder);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.index.skills.is_empty() && self.index.commands.is_empty() && self.index.servers.is_empty()
    }

    pub fn summary(&self) -> String {
        let (name, index) = (&self.name, &self.index);
        let commands =
            index.commands.iter().filter(|(_, command)| !command.is_skill).map(|(own, command)| {
                let description = brief(&command.description);
                match is_own_command(own) {
                    true => format!("/{name}:{own}  {description} (/{own} stays Alice's own)"),
                    false => format!("/{own}  {description}"),
                }
            });
        format!(
            "{} (a Claude Code plugin)\n{}\nThe model will follow its skills and commands, so read them. They get no grants.{}{}{}{}",
            paint(STRONG, format!("{name} {}", brief(&index.version)).trim_end()),
            brief(&index.description),
            section("Skills", index.skills.keys().cloned()),
            section("Commands", commands),
            section("MCP servers", index.servers.keys().map(|key| brief(key))),
            section("Left out", self.left_out.iter().map(|line| visible_line(line))),
        )
    }
}

fn command_name(text: &str) -> String {
    let words =
        text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "node_modules")
}

/// A file in a subfolder is the command `folder:file`. Links to folders are not followed there, as they may loop.
fn find_commands(path: &Path, prefix: &str, depth: usize, found: &mut Vec<(String, PathBuf)>) -> Result<()> {
    let name = |part: Option<&std::ffi::OsStr>| command_name(&part.unwrap_or_default().to_string_lossy());
    if path.is_file() && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
        found.push((format!("{prefix}{}", name(path.file_stem())), path.canonicalize()?));
    } else if path.is_dir() && (depth == 0 || !path.is_symlink()) {
        let prefix = if depth == 0 { String::new() } else { format!("{prefix}{}:", name(path.file_name())) };
        for child in children(path)?.iter().filter(|child| !is_hidden(child)) {
            find_commands(child, &prefix, depth + 1, found)?;
        }
    }
    Ok(())
}

fn find_skills(path: &Path, depth: usize, found: &mut BTreeSet<PathBuf>) -> Result<()> {
    if is_skill(path) {
        found.insert(path.canonicalize()?);
    } else if depth == 0 && Skill::is_instructions(path) {
        found.extend(path.parent().map(Path::to_owned));
    } else if path.is_dir() && (depth == 0 || !path.is_symlink()) {
        for child in children(path)?.iter().filter(|child| !is_hidden(child)) {
            find_skills(child, depth + 1, found)?;
        }
    }
    Ok(())
}
