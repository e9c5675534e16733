//! The list of a server's tools that the operator has accepted, and what of it is on offer.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use alice_documents::Tool;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::addons::schema::{Offered, validator};
use crate::advice::Advice;
use crate::config::McpConfig;
use crate::text::{head, sha256, visible, visible_line};

/// With the addon's name before it, this stays within the 128 that MCP advises.
const MAX_NAME_BYTES: usize = 80;
const MAX_TOOL_BYTES: usize = 64 << 10;
const MAX_NAMED_CHANGES: usize = 10;

/// All of a tool that reaches the model. A server's annotations are claims, and can only make a rule stricter.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub name: String,
    description: String,
    input_schema: Value,
    /// Its `openWorldHint` is `true`. That is no part of what is accepted, and counts as the server last said it.
    #[serde(skip)]
    pub is_open_world: bool,
}

impl PartialEq for Listed {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.description == other.description
            && self.input_schema == other.input_schema
    }
}

impl Listed {
    /// Takes whatever the server sent, so that one odd tool does not spoil the list.
    pub(super) fn new(tool: &Value) -> Self {
        let text = |key: &str| tool[key].as_str().unwrap_or_default().to_owned();
        let schema = Some(&tool["inputSchema"]).filter(|schema| !schema.is_null());
        let input_schema = schema.cloned().unwrap_or_else(|| json!({"type": "object"}));
        let is_open_world = tool["annotations"]["openWorldHint"] == true;
        Self { name: text("name"), description: text("description"), input_schema, is_open_world }
    }

    fn label(&self) -> String {
        visible_line(head(&self.name, MAX_NAME_BYTES))
    }

    /// Why it cannot be offered.
    fn flaw(&self, all: &[Listed]) -> Option<String> {
        let is_plain = self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&self.name.len()) {
            Some(format!("its name is not 1 to {MAX_NAME_BYTES} letters, digits, `_`, `-`, `.` or `/`"))
        } else if all.iter().filter(|other| other.name == self.name).count() > 1 {
            Some("two tools have this name".into())
        } else if self.description.len() + self.input_schema.to_string().len() > MAX_TOOL_BYTES {
            Some(format!("its description and schema have more than {MAX_TOOL_BYTES} bytes"))
        } else if !self.input_schema.is_object() {
            Some("its schema is not an object".into())
        } else {
            let error = validator(&self.input_schema).err()?.to_string();
            Some(format!("its schema is not valid: {}", visible_line(head(&error, 200))))
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pin {
    tools: Vec<Listed>,
    /// The tools that cannot be offered, and why.
    skipped: BTreeMap<String, String>,
}

impl Pin {
    pub fn new(tools: Vec<Listed>) -> Self {
        let skipped = tools.iter().filter_map(|tool| Some((tool.name.clone(), tool.flaw(&tools)?))).collect();
        Self { tools, skipped }
    }

    pub fn digest(&self) -> String {
        let mut tools = json!(self.tools);
        tools.sort_all_objects();
        sha256(tools.to_string())
    }

    /// Each tool that differs, and how.
    fn changes<'a>(&'a self, listed: &'a [Listed]) -> impl Iterator<Item = (&'static str, &'a Listed)> {
        let has = |tools: &[Listed], tool: &Listed| tools.iter().any(|other| other.name == tool.name);
        let fresh = listed.iter().filter(move |tool| !self.tools.contains(tool));
        let removed = self.tools.iter().filter(move |tool| !has(listed, tool));
        fresh
            .map(move |tool| (if has(&self.tools, tool) { "changed" } else { "new" }, tool))
            .chain(removed.map(|tool| ("removed", tool)))
    }
}

/// The server's own name for a tool of the catalogue.
pub fn own_name<'a>(addon: &str, tool: &'a str) -> &'a str {
    tool.strip_prefix(addon).and_then(|rest| rest.strip_prefix("__")).unwrap_or(tool)
}

#[derive(Default)]
pub struct Offer {
    /// Of the accepted list. It is empty while there is none.
    pub digest: String,
    /// Those that were accepted, less those that the server has changed since. Each is named
    /// `ADDON__TOOL`, so that no server can stand in for another addon's tool.
    pub tools: Vec<Arc<Offered>>,
    pub skipped: Vec<String>,
    /// What the server listed last, once it has been asked.
    pub listed: Option<Vec<Listed>>,
    pub changes: Vec<String>,
}

impl Offer {
    pub(super) fn new(
        addon: &str,
        read_only: &[String],
        pin: Option<Pin>,
        listed: Option<Vec<Listed>>,
    ) -> Self {
        let Some(pin) = pin else { return Self { listed, ..Self::default() } };
        let current = listed.as_deref().unwrap_or(&pin.tools);
        let (skipped, usable): (Vec<_>, Vec<_>) =
            pin.tools.iter().partition(|tool| pin.skipped.contains_key(&tool.name));
        let offered = |tool: &Listed| {
            Offered::new(Tool {
                name: format!("{addon}__{}", tool.name),
                description: tool.description.clone(),
                input_schema: tool.input_schema.clone(),
                read_only: read_only.contains(&tool.name),
                offered_with: Vec::new(),
            })
        };
        let tools = usable.into_iter().filter(|tool| current.contains(tool)).map(offered).collect();
        let skipped =
            skipped.iter().map(|tool| format!("{}: {}", tool.label(), pin.skipped[&tool.name])).collect();
        let changes =
            pin.changes(current).map(|(how, tool)| format!("`{}` is {how}", tool.label())).collect();
        Self { digest: pin.digest(), tools, skipped, changes, listed }
    }

    /// What waits for the operator.
    pub fn notice(&self, addon: &str) -> Option<Advice> {
        let advise = |what: String| Advice::new(what, format!("mcp accept {addon}"), " shows them");
        if self.digest.is_empty() {
            return Some(advise("its tools have not been accepted yet; ".into()));
        }
        let named = self.changes[..self.changes.len().min(MAX_NAMED_CHANGES)].join(", ");
        (!named.is_empty()).then(|| advise(format!("changes to its tools are held ({named}); ")))
    }
}

/// How a server's tools differ from those that were accepted.
#[derive(Debug, Serialize, Deserialize)]
pub struct McpReview {
    /// Of the list that was reviewed.
    pub digest: String,
    /// It is the accepted list already.
    pub accepted: bool,
    /// Plain text, free of control characters.
    pub preview: String,
}

impl McpReview {
    pub(super) fn new(accepted: Option<&Pin>, proposed: &Pin, config: &McpConfig) -> Self {
        let (none, mut preview) = (Pin::default(), String::new());
        let before = accepted.unwrap_or(&none);
        for (how, tool) in before.changes(&proposed.tools) {
            let label = tool.label();
            let _ = match (how, proposed.skipped.get(&tool.name)) {
                ("removed", _) => writeln!(preview, "removed: {label}"),
                (_, Some(flaw)) => writeln!(preview, "skipped: {label}, because {flaw}"),
                (_, None) => {
                    let is_open_world = tool.is_open_world || config.open_world.contains(&tool.name);
                    let rule = match (config.read_only.contains(&tool.name), is_open_world) {
                        (true, true) => "asks, unless you typed the address",
                        (true, false) => "runs without asking",
                        (false, _) => "asks",
                    };
                    let old = before.tools.iter().find(|old| old.name == tool.name);
                    let old = old.map(|old| marked('-', old)).unwrap_or_default();
                    write!(preview, "{how}: {label} ({rule})\n{old}{}", marked('+', tool))
                }
            };
        }
        Self { digest: proposed.digest(), accepted: accepted.is_some() && preview.is_empty(), preview }
    }
}

/// Every line is marked, so that a description cannot pass for another tool's heading.
fn marked(mark: char, tool: &Listed) -> String {
    let text = visible(&format!("{}\n{}", tool.description, tool.input_schema));
    text.lines().fold(String::new(), |all, line| format!("{all}{mark} {line}\n"))
}
