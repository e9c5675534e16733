//! The tools that a chat may use, and the check of their arguments.
//!
//! When two addons have a tool of the same name, the first in `alice.toml` keeps it, and the other's is
//! offered as `ADDON__TOOL`. An MCP server's tools always are, and so are those that the config lists as
//! `prefixed`. Alice's own tools come last, under the same rule.

use std::collections::HashSet;
use std::sync::Arc;

use alice_store::{Conversation, MAX_DOCUMENT_DEPTH, is_too_deep};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::coerce::coerce;
use super::schema::Offered;
use super::{AddonState, AddonStatus, Component, Entry, HostTool, Provider, Registry};
use crate::config::AddonSource;
use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::home::Home;
use crate::text::{head, suggestion};

/// An error lists no more tools than this.
const MAX_LISTED: usize = 100;

#[derive(Clone)]
pub struct Tool {
    /// What the model and the commands call it.
    pub name: String,
    pub(crate) entry: Arc<Entry>,
    pub(crate) provider: Provider,
    offered: Arc<Offered>,
}

/// The WIT's `tool` document, with the addon that it comes from.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolView {
    pub name: String,
    pub addon: String,
    pub description: String,
    pub input_schema: Value,
    pub read_only: bool,
}

impl Tool {
    /// A program takes a tool's place in a chain of calls, although no model is offered it.
    pub(super) fn of_program(entry: &Arc<Entry>, component: Arc<Component>) -> Self {
        let name = entry.name().to_owned();
        let offered = Offered::new(alice_documents::Tool { name: name.clone(), ..Default::default() });
        Self { name, entry: entry.clone(), provider: Provider::Component(component), offered }
    }

    pub fn spec(&self) -> &alice_documents::Tool {
        &self.offered.spec
    }

    pub(crate) fn digest(&self) -> &str {
        self.provider.digest()
    }

    pub(crate) fn may_call(&self, tool: &str) -> bool {
        matches!(&self.provider, Provider::Component(component) if component.authority.allows_tool(tool))
    }

    pub(crate) fn may_run(&self, program: &str) -> bool {
        matches!(&self.provider, Provider::Component(component) if component.authority.allows_program(program))
    }

    /// Whether it starts programs, as a shell does.
    pub(crate) fn runs_programs(&self) -> bool {
        matches!(&self.provider, Provider::Component(own) if !own.addon.manifest.capabilities.programs.is_empty())
    }

    pub(crate) fn is_host_tool(&self, tool: HostTool) -> bool {
        matches!(self.provider, Provider::Host(own) if own == tool)
    }

    /// Whether only a turn can call it, and so no script, addon or MCP client.
    pub fn needs_turn(&self) -> bool {
        self.is_host_tool(HostTool::Delegate)
    }

    /// Whether it comes with the binary.
    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.provider, Provider::Host(_))
            || matches!(self.entry.config.source, AddonSource::Bundled(_))
    }

    /// The same tool with nothing of the owner's, if it can read the web that way.
    pub(super) fn confined(&self) -> Option<Self> {
        let Provider::Component(component) = &self.provider else { return None };
        let confined = component.confined.get(&self.spec().name)?.clone();
        Some(Self { provider: Provider::Component(confined), ..self.clone() })
    }

    /// Whether it runs with nothing of the owner's, so that its requests come from a public context.
    pub(crate) fn is_confined(&self) -> bool {
        matches!(&self.provider, Provider::Component(component) if component.is_confined)
    }

    /// Whether it may use the network, by itself or through the tools that it calls.
    pub fn may_reach_outside(&self) -> bool {
        let grants = &self.entry.config.grants;
        let ways = [&grants.http, &grants.websocket, &grants.tools, &grants.programs];
        matches!(self.provider, Provider::Mcp(_) | Provider::Host(_))
            || grants.ask_hosts
            || ways.iter().any(|way| !way.is_empty())
    }

    pub fn view(&self) -> ToolView {
        let alice_documents::Tool { description, input_schema, read_only, .. } = self.spec().clone();
        ToolView {
            name: self.name.clone(),
            addon: self.entry.name().into(),
            description,
            input_schema,
            read_only,
        }
    }

    /// Converts what has the wrong type but only one meaning, and then checks the arguments.
    /// The error names each mistake and repeats the schema, so that a model can mend its call.
    pub(crate) fn check(&self, arguments: &mut Value) -> Result<()> {
        check(&self.name, &self.offered, arguments)
    }
}

/// As [`Tool::check`], for a tool of an addon that is not installed.
pub fn check_arguments(tool: &alice_documents::Tool, arguments: &mut Value) -> Result<()> {
    check(&tool.name, &Offered::new(tool.clone()), arguments)
}

fn check(name: &str, offered: &Offered, arguments: &mut Value) -> Result<()> {
    let schema = &offered.spec.input_schema;
    coerce(schema, arguments);
    if is_too_deep(arguments) {
        let message = format!("The arguments are nested more than {MAX_DOCUMENT_DEPTH} deep.");
        return Err(AgentError::Invalid(message));
    }
    let validator = offered.validator().map_err(|cause| {
        AgentError::Unavailable(format!("`{name}` cannot be used, because its schema is not valid: {cause}"))
    })?;
    if arguments.is_object() && validator.is_valid(arguments) {
        return Ok(());
    }
    // Small models send null for an argument that they mean to leave out.
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    let mistakes: Vec<_> = match &*arguments {
        Value::Object(_) => validator.iter_errors(arguments).take(5).map(|error| describe(&error)).collect(),
        other => vec![format!("they must be one JSON object, not {}", head(&other.to_string(), 200))],
    };
    if mistakes.is_empty() {
        return Ok(());
    }
    let mistakes = mistakes.join("; ");
    Err(AgentError::Invalid(format!(
        "The arguments of `{name}` are wrong: {mistakes}. Its schema is {schema}"
    )))
}

fn describe(error: &jsonschema::ValidationError) -> String {
    let message = error.to_string();
    match error.instance_path().as_str().trim_start_matches('/') {
        "" => head(&message, 300).to_owned(),
        path => format!("`{path}`: {}", head(&message, 300)),
    }
}

pub struct Catalog {
    pub(crate) env: Arc<Env>,
    pub(crate) registry: Arc<Registry>,
}

impl Catalog {
    /// Waits for the addons that are still loading.
    pub async fn tools(&self, conversation: &Conversation) -> Vec<Tool> {
        self.registry.load_all().await;
        let (mut tools, config) = (self.tools_until(None).await, self.env.config());
        let own = HostTool::ALL.map(|tool| (tool, self.host_tool(tool, &tools)));
        tools.retain(|tool| {
            config.allows_addon(conversation, tool.entry.name())
                && self.env.switch.cause(tool.entry.name()).is_none()
        });
        let usable = own.into_iter().filter(|(tool, _)| tool.is_usable(&config, conversation.owner, &tools));
        let usable: Vec<_> = usable.map(|(_, tool)| tool).collect();
        tools.extend(usable);
        tools
    }

    pub(crate) fn host_tool(&self, tool: HostTool, of_addons: &[Tool]) -> Tool {
        let (entry, offered) = (self.registry.host(), tool.offered());
        let own = &offered.spec.name;
        let is_taken = of_addons.iter().any(|other| other.name == *own);
        let name = if is_taken { format!("{}__{own}", entry.name()) } else { own.clone() };
        Tool { name, entry, provider: Provider::Host(tool), offered }
    }

    /// Stops at the addon that has `wanted`, without waiting for later ones to load.
    async fn tools_until(&self, wanted: Option<&str>) -> Vec<Tool> {
        let (mut taken, mut tools) = (HashSet::new(), Vec::new());
        for entry in self.registry.entries().iter() {
            self.registry.loaded(entry).await;
            let Some(provider) = entry.provider() else { continue };
            for offered in provider.tools().iter().cloned() {
                let own = &offered.spec.name;
                let is_prefixed = taken.contains(own) || entry.config.prefixed.contains(own);
                let name = if is_prefixed { format!("{}__{own}", entry.name()) } else { own.clone() };
                if taken.insert(name.clone()) {
                    tools.push(Tool { name, entry: entry.clone(), provider: provider.clone(), offered });
                }
            }
            if wanted.is_some_and(|wanted| taken.contains(wanted)) {
                break;
            }
        }
        tools
    }

    pub(crate) async fn find(&self, conversation: &Conversation, name: &str, reader: &Home) -> Result<Tool> {
        match self.tools_until(Some(name)).await.into_iter().find(|tool| tool.name == name) {
            Some(tool) if self.env.config().allows_addon(conversation, tool.entry.name()) => Ok(tool),
            Some(tool) => Err(AgentError::Denied(format!(
                "This chat may not use `{name}`. The operator can add \"{}\" to `addons` under [chats.\"{}\"] in alice.toml.",
                tool.entry.name(),
                conversation.id
            ))),
            // Alice's own tools depend on which others the chat has.
            None => {
                let mut tools = self.tools(conversation).await;
                tools.push(self.host_tool(HostTool::ToolSearch, &tools));
                match tools.into_iter().find(|tool| tool.name == name) {
                    Some(tool) => Ok(tool),
                    None => Err(AgentError::NotFound(self.explain_missing(conversation, name, reader).await)),
                }
            }
        }
    }

    /// Lists the chat's tools, and for the owner the addons that may have this one but are off or down.
    async fn explain_missing(&self, conversation: &Conversation, name: &str, reader: &Home) -> String {
        let tools = self.tools(conversation).await;
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let hint = suggestion(name, names.iter().copied());
        let known = match names.len() {
            count if count > MAX_LISTED => format!("`tool_search` looks among the {count} tools"),
            _ => format!("The tools are: {}", names.join(", ")),
        };
        let mut message = format!("There is no tool `{}`.{hint} {known}.", head(name, 80));
        let may_have_it = |addon: &AddonStatus| addon.tools.is_empty() || name.starts_with(&addon.name);
        for addon in
            self.registry.statuses(reader).into_iter().filter(may_have_it).filter(|_| conversation.owner)
        {
            if addon.state == AddonState::Disabled && addon.channel.is_none() {
                let enable = reader.command(&format!("addon enable {}", addon.name));
                message += &format!("\nThe addon `{}` is off: {enable}", addon.name);
            }
            message.extend(addon.cause.map(|cause| format!("\nThe addon `{}` is down: {cause}", addon.name)));
        }
        message
    }
}
