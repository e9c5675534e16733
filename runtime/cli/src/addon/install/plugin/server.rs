//! Turns one MCP server of a plugin into an addon's table. No variable is read from the environment.

use std::collections::{BTreeMap, BTreeSet};

use alice_agent::text::visible_line;
use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use toml_edit::{Item, TableLike};
use url::Url;

use crate::addon::install::pin::set_keys;
use crate::home::shell_word;

/// Alice fills these in each time that she starts the server, so that the home can move.
const AT_START: [&str; 5] =
    ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR", "HOME", "PATH"];
const MAX_NESTING: usize = 4;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Definition {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    headers_helper: Option<String>,
    oauth: Value,
}

/// Where the variables' values come from.
pub struct Variables<'a> {
    /// From `--env`.
    pub plain: &'a BTreeMap<String, String>,
    /// The `env` or `file` of each secret that a flag names.
    pub sources: &'a BTreeMap<String, Value>,
    pub user_config: &'a Value,
}

#[derive(Default)]
pub struct Server {
    /// The keys under `mcp`. Null takes one out.
    keys: Value,
    oauth: Value,
    /// The keys under `secrets.NAME`, for each variable that has no value.
    pub secrets: BTreeMap<String, Value>,
    /// Every variable that it names.
    pub variables: BTreeSet<String>,
    pub is_process: bool,
    /// Its command line or its address.
    pub target: String,
}

impl Server {
    /// The error is why it must be left out.
    pub fn plan(definition: &Value, variables: &Variables) -> Result<Self> {
        let definition = Definition::deserialize(definition)
            .map_err(|error| anyhow!("its description is not valid ({error})"))?;
        let mut server = Self::default();
        let kind = definition.r#type.as_ref().map(|kind| kind.trim().to_lowercase());
        match (kind.as_deref().filter(|kind| !kind.is_empty()), &definition.command, &definition.url) {
            (None | Some("stdio"), Some(command), _) => {
                server.plan_process(command, &definition, variables)?
            }
            (None | Some("http" | "streamable-http"), _, Some(url)) => {
                server.plan_remote(url, &definition, variables)?
            }
            (Some(kind), _, Some(_)) => {
                bail!("it uses the transport `{kind}`, and Alice has only stdio and http")
            }
            _ => bail!("it has no `command` or `url`"),
        }
        Ok(server)
    }

    fn plan_process(&mut self, program: &str, definition: &Definition, variables: &Variables) -> Result<()> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut expand = |text: &str| self.expand(text, variables, 0);
        // A relative program would otherwise be looked for in the home.
        let is_relative = program.contains('/') && !program.starts_with(['/', '$', '~']);
        let in_root = |path: &str| format!("${{CLAUDE_PLUGIN_ROOT}}/{path}");
        let mut command = vec![expand(&if is_relative { in_root(program) } else { program.to_owned() })?];
        for argument in &definition.args {
            command.push(expand(&text(argument))?);
        }
        let mut env = BTreeMap::new();
        for (name, value) in &definition.env {
            env.insert(name, expand(&text(value))?);
        }
        let cwd = match definition.cwd.as_deref() {
            Some(cwd) if cwd.starts_with(['/', '$']) => expand(cwd)?,
            Some(cwd) => expand(&in_root(cwd))?,
            None => "${CLAUDE_PLUGIN_ROOT}".to_owned(),
        };
        let assignments = env.iter().map(|(name, value)| format!("{name}={}", shell_word(value)));
        let words: Vec<_> = assignments.chain(command.iter().map(|word| shell_word(word))).collect();
        (self.is_process, self.target) = (true, visible_line(&words.join(" ")));
        let env = (!env.is_empty()).then_some(env);
        self.keys = json!({"command": command, "env": env, "cwd": cwd, "unsandboxed": true, "url": null, "headers": null});
        Ok(())
    }

    fn plan_remote(&mut self, url: &str, definition: &Definition, variables: &Variables) -> Result<()> {
        if definition.headers_helper.is_some() {
            bail!("it runs a program to make its headers");
        }
        let url = self.expand(url, variables, 0)?;
        if let Some(name) = self.secrets.keys().next() {
            bail!("its address needs the variable {name}; give that with --env {name}=VALUE");
        }
        if !Url::parse(&url).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
            bail!("its `url` is not an http or https address");
        }
        let mut headers = BTreeMap::new();
        for (header, value) in &definition.headers {
            let before = self.secrets.clone();
            let value = self.expand(value, variables, 0)?;
            match value.strip_suffix('}').and_then(|rest| rest.split_once("${")) {
                Some((prefix, name)) if self.secrets.contains_key(name) && !before.contains_key(name) => {
                    let secret = self.secrets.entry(name.to_owned()).or_default();
                    secret["header"] = header.as_str().into();
                    if !prefix.is_empty() {
                        secret["prefix"] = prefix.into();
                    }
                }
                _ if value.contains("${") => {
                    bail!("its header `{header}` can take only one secret of its own, at its end")
                }
                // An optional key that was not given.
                _ if ["", "Bearer"].contains(&value.trim()) => {}
                _ => drop(headers.insert(header, value)),
            }
        }
        if let Some(id) = definition.oauth["clientId"].as_str() {
            let redirect = definition.oauth["callbackPort"]
                .as_u64()
                .map(|port| format!("http://localhost:{port}/callback"));
            self.oauth = json!({"client_id": id, "redirect_uri": redirect});
        }
        if let Some(scopes) = definition.oauth["scopes"].as_str() {
            self.oauth["scopes"] = scopes.split_whitespace().collect();
        }
        self.target = visible_line(&url);
        let headers = (!headers.is_empty()).then_some(headers);
        self.keys = json!({"url": url, "headers": headers, "command": null, "env": null, "cwd": null, "unsandboxed": null});
        Ok(())
    }

    /// Replaces `${NAME}` and `${NAME:-default}`. One that has no value stays as `${NAME}`, and becomes a secret.
    fn expand(&mut self, mut text: &str, variables: &Variables, depth: usize) -> Result<String> {
        if depth > MAX_NESTING {
            bail!("its variables are nested too deeply");
        }
        let mut expanded = String::new();
        while let Some((before, inside, after)) = next_variable(text) {
            expanded += before;
            text = after;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            let name = name.strip_prefix("user_config.").unwrap_or(name);
            let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_name || AT_START.contains(&name) {
                expanded += &format!("${{{}}}", if is_name { name } else { inside });
                continue;
            }
            self.variables.insert(name.to_owned());
            let declared = &variables.user_config[name]["default"];
            let source = variables.sources.get(name);
            expanded += &match (variables.plain.get(name), default) {
                (Some(value), _) => value.clone(),
                (_, Some(default)) if source.is_none() => self.expand(default, variables, depth + 1)?,
                _ if source.is_none() && !declared.is_null() => {
                    declared.as_str().map_or_else(|| declared.to_string(), str::to_owned)
                }
                _ if source.is_none() && variables.user_config[name]["required"] == false => String::new(),
                _ => {
                    self.secrets
                        .entry(name.to_owned())
                        .or_insert_with(|| source.cloned().unwrap_or(json!({})));
                    format!("${{{name}}}")
                }
            };
        }
        Ok(expanded + text)
    }

    /// The operator's own keys, such as `mcp.read_only`, stay as they are.
    pub fn write(&self, table: &mut dyn TableLike, plugin: &str) -> Result<()> {
        set_keys(table, "mcp", &json!({"plugin": plugin}))?;
        set_keys(table, "mcp", &self.keys)?;
        if let Some(mcp) =
            table.get_mut("mcp").and_then(Item::as_table_like_mut).filter(|_| !self.oauth.is_null())
        {
            set_keys(mcp, "oauth", &self.oauth)?;
        }
        let old = table.get("secrets").and_then(Item::as_table_like).into_iter().flat_map(|old| old.iter());
        let mut secrets: BTreeMap<_, _> = old
            .map(|(name, _)| (name.to_owned(), Value::Null))
            .filter(|(name, _)| name != "client_secret")
            .collect();
        secrets.extend(self.secrets.clone());
        set_keys(table, "secrets", &json!(secrets))
    }
}

/// The text before the first `${…}`, what is between its braces, and the rest.
fn next_variable(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?;
    Some((before, &rest[..end], &rest[end + 1..]))
}
