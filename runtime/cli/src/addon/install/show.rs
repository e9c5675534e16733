//! Says in plain words what an addon is, what it asks for, and how a version differs from the last.

use alice_agent::Home;
use alice_agent::config::Grant;
use alice_agent::text::{head, visible_line};
use alice_documents::{Place, Secret as SecretSpec, Setting as SettingSpec, Tool as ToolSpec};
use alice_sandbox::{Addon, rule_marks};
use anyhow::Result;
use serde_json::json;

use super::candidate::{Candidate, requests};
use super::skill::Folder;
use super::source::{self, Fetched};
use crate::terminal::{BAD, FAINT, GOOD, NOTICE, STRONG, paint};

pub async fn inspect(home: Option<&Home>, source: &str, as_json: bool) -> Result<()> {
    let (document, text) = match source::find(home, source).await? {
        Fetched::Skill(path) => {
            let folder = Folder::open(&path)?;
            (
                json!({"name": folder.skill.name, "skill": folder.skill, "files": folder.files}),
                folder.summary(),
            )
        }
        Fetched::Component(component) => {
            let candidate = Candidate::examine(component, home).await?;
            let addon = &candidate.addon;
            let document = json!({
                "name": candidate.name(),
                "sha256": addon.digest,
                "bytes": candidate.component.bytes.len(),
                "kinds": addon.exports.kinds(),
                "ordinary": candidate.is_ordinary(),
                "manifest": addon.manifest,
                "tools": addon.tools,
                "instructions": addon.instructions,
                "imports": addon.imports,
                "exports": candidate.exports,
            });
            (document, summary(&candidate))
        }
    };
    say!("{}", if as_json { format!("{document:#}") } else { text });
    Ok(())
}

/// An addon's own prose, on one line that cannot steer the terminal or push the rest out of sight.
pub fn brief(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = head(&text, 200);
    visible_line(start) + if start.len() < text.len() { "…" } else { "" }
}

/// Nothing if there are no lines.
pub fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("\n  {line}")).collect();
    if lines.is_empty() { lines } else { format!("\n\n{}{lines}", paint(STRONG, title)) }
}

pub fn summary(candidate: &Candidate) -> String {
    let (addon, manifest) = (&candidate.addon, &candidate.addon.manifest);
    let title = format!("{} {}", candidate.name(), brief(&manifest.version));
    let mut text = format!(
        "{} ({}, {} KiB)\n{}\nsha256 {}",
        paint(STRONG, title.trim_end()),
        addon.exports.kinds().join(", "),
        candidate.component.bytes.len().div_ceil(1024),
        brief(&manifest.description),
        addon.digest
    );
    text += &section("Tools", addon.tools.iter().map(tool));
    let skipped = addon.ordinary.iter().flat_map(|ordinary| &ordinary.skipped);
    text += &section("Functions that cannot be tools", skipped.map(|reason| brief(reason)));
    text += &section("Instructions for the model", addon.instructions.as_deref().map(brief));
    let asked: Vec<_> = requests(addon).iter().map(request).collect();
    text += &if candidate.is_ordinary() {
        let note = if addon.tools.is_empty() {
            "It is a program, so it starts with no grants: only its arguments, its input and /tmp."
        } else {
            "It is an ordinary component, so it starts with no grants, and each tool counts as one that changes things."
        };
        let mut keys: Vec<_> = Grant::list(addon.grantable()).into_iter().map(|grant| grant.key).collect();
        keys.dedup();
        let usable = (!keys.is_empty())
            .then(|| format!("It could use these, given with --grant: {}.", keys.join(", ")));
        let configurable =
            addon.takes_any_setting().then(|| "It reads settings, given with --set.".to_owned());
        section("It asks for nothing", [note.to_owned()].into_iter().chain(usable).chain(configurable))
    } else if asked.is_empty() {
        section("It asks for nothing", ["It can only compute.".to_owned()])
    } else {
        section("It asks to", asked)
    };
    text += &section("Settings", manifest.settings.iter().map(setting));
    text += &section("Secrets, which it never sees", manifest.secrets.iter().map(secret));
    text += &section("Routes on your gateway", routes(addon));
    text + &section("Imports, which give it nothing without a grant", imports(addon))
}

/// What `new` has that `old` lacks, and the reverse.
pub fn difference(old: &Addon, new: &Addon) -> String {
    let title = |addon: &Addon| format!("{} ({})", brief(&addon.manifest.version), &addon.digest[..12]);
    let of = |addon: &Addon| -> [Vec<String>; 7] {
        [
            addon.exports.kinds().into_iter().map(str::to_owned).collect(),
            addon.tools.iter().map(tool).collect(),
            requests(addon).iter().map(request).collect(),
            addon.manifest.settings.iter().map(setting).collect(),
            addon.manifest.secrets.iter().map(secret).collect(),
            routes(addon),
            imports(addon),
        ]
    };
    let titles = ["Kinds", "Tools", "It asks to", "Settings", "Secrets", "Routes", "Imports"];
    let mut changes = String::new();
    for (title, (old, new)) in titles.into_iter().zip(of(old).into_iter().zip(of(new))) {
        let gone =
            old.iter().filter(|line| !new.contains(line)).map(|line| format!("{} {line}", paint(BAD, "-")));
        let come =
            new.iter().filter(|line| !old.contains(line)).map(|line| format!("{} {line}", paint(GOOD, "+")));
        changes += &section(title, gone.chain(come));
    }
    let is_reworded = |new: &&ToolSpec| old.tools.iter().any(|old| old != *new && tool(old) == tool(new));
    let reworded = new
        .tools
        .iter()
        .filter(is_reworded)
        .map(|tool| format!("the schema or description of {}", tool.name));
    let instructions =
        (old.instructions != new.instructions).then(|| "its instructions for the model".to_owned());
    changes += &section("Also changed", reworded.chain(instructions));
    if changes.is_empty() {
        changes = "\nIts tools and what it asks for are the same.".into();
    }
    format!("{} becomes {}{changes}", title(old), title(new))
}

fn tool(spec: &ToolSpec) -> String {
    let arguments = spec.input_schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    let arguments = brief(&arguments.map(String::as_str).collect::<Vec<_>>().join(", "));
    let effect = if spec.read_only { paint(FAINT, "read-only") } else { paint(NOTICE, "may change things") };
    format!("{}({arguments}), {effect}: {}", spec.name, brief(&spec.description))
}

/// As it is typed after `--grant`.
pub fn quoted(grant: &Grant) -> String {
    crate::home::shell_word(&visible_line(&grant.to_string()))
}

pub fn request(grant: &Grant) -> String {
    format!("{} {}", in_words(grant), paint(FAINT, format!("[{}]", quoted(grant))))
}

fn in_words(grant: &Grant) -> String {
    let value = visible_line(grant.value.as_deref().unwrap_or_default());
    let named =
        |kind: &str| if value == "*" { format!("every {kind}") } else { format!("the {kind} `{value}`") };
    match grant.key.as_str() {
        "read" => format!("read the files in {}", named("mount")),
        "write" => format!("read and change the files in {}", named("mount")),
        "http" => rule_in_words("requests", &value),
        "websocket" => rule_in_words("WebSocket messages", &value),
        "ask_hosts" => "ask you about other hosts as it needs them".into(),
        "store" => "keep data in a private store".into(),
        "memory" => "search the chat's notes, and add to them".into(),
        "sessions" => "search earlier conversations".into(),
        "schedule" => "list and change scheduled jobs".into(),
        "notify" => "send you messages".into(),
        "skills" => "read the skills, and propose new ones".into(),
        "tools" => format!("call {}, with that tool's own grants", named("tool")),
        "programs" => format!("run {}, with its own grants", named("program that you add")),
        "routes" => format!("serve {value} on your gateway"),
        "approvals" => paint(NOTICE, "pass on your answers to approvals, which it could make up"),
        "owner" => paint(NOTICE, "speak to her as you"),
        other => format!("use `{other}`"),
    }
}

fn rule_in_words(what: &str, rule: &str) -> String {
    let (mut words, marks) = rule_marks(rule);
    let meaning = |mark| match mark {
        "read" => ", with POSTs counted as reads",
        "trusted" => ", with your private data and without asking you",
        _ => ", even on your own network",
    };
    let marks: String = marks.into_iter().map(|mark| paint(NOTICE, meaning(mark))).collect();
    let host = host_in_words(words.pop().unwrap_or_default());
    words.push(what);
    format!("send {} to {host}{marks}", words.join(" "))
}

pub fn trust_question(grant: &Grant) -> String {
    let host = host_in_words(rule_marks(grant.rule().unwrap_or_default()).0.pop().unwrap_or_default());
    format!(
        "A request can carry what is in your files and chats, so each waits for you unless you typed its address.\n\
         May {host} receive private data without asking you?"
    )
}

fn host_in_words(host: &str) -> String {
    match host.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(setting) => format!("the address in its setting `{}`", visible_line(setting)),
        None if host == "*" => paint(NOTICE, "any public host"),
        None => visible_line(host),
    }
}

fn need(required: bool) -> &'static str {
    if required { "required" } else { "optional" }
}

pub fn setting(spec: &SettingSpec) -> String {
    let default =
        spec.default.as_ref().map(|value| format!("{} by default", visible_line(&value.to_string())));
    let need = default.as_deref().unwrap_or(need(spec.required));
    format!("{} ({need}): {}", brief(&spec.name), brief(&spec.description))
}

pub fn secret(spec: &SecretSpec) -> String {
    let places: String =
        spec.places.iter().map(|place| format!(" It goes {}.", place_in_words(place))).collect();
    format!("{} ({}): {}{places}", brief(&spec.name), need(spec.required), brief(&spec.description))
}

fn place_in_words(place: &Place) -> String {
    let parts = [
        ("header", &place.header),
        ("path", &place.path),
        ("query key", &place.query),
        ("field", &place.json),
    ];
    let part =
        parts.iter().filter_map(|(kind, name)| Some(format!(", in the {kind} {}", brief(name.as_ref()?))));
    format!("to {}{}", host_in_words(&place.host), part.collect::<String>())
}

fn routes(addon: &Addon) -> Vec<String> {
    let routes = addon.manifest.connector.iter().flat_map(|connector| &connector.routes);
    let line = |route: &alice_documents::Route| {
        let access = match route.access {
            alice_documents::Access::Public => paint(NOTICE, "open to anyone"),
            alice_documents::Access::Token => "behind a token of its own".into(),
            alice_documents::Access::Owner => "behind your token".into(),
        };
        format!("{}, {access}", visible_line(&route.path))
    };
    routes.map(line).collect()
}

/// One line for each package.
fn imports(addon: &Addon) -> Vec<String> {
    let mut packages = std::collections::BTreeMap::<&str, Vec<&str>>::new();
    for import in &addon.imports {
        let name = import.split('@').next().unwrap_or_default();
        let (package, interface) = name.split_once('/').unwrap_or(("others", name));
        packages.entry(package).or_default().push(interface);
    }
    packages
        .iter()
        .map(|(package, names)| visible_line(&format!("{package}: {}", names.join(", "))))
        .collect()
}
