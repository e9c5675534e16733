//! The config's keys and what each takes, found by trying values on the real reader. It lists the keys
//! of a table when it refuses an unknown one.

use std::fs;

use alice_agent::Home;
use alice_agent::config::Config;

use super::Surface;

/// One of each kind of value, as both TOML and JSON write it.
const SAMPLES: [&str; 8] = ["true", "7", "1.5", r#""word""#, r#""64MiB""#, r#""30s""#, r#"["word"]"#, "[7]"];
/// Stands for a name that the user chooses.
const NAME: &str = "NAME";

/// `connectors.json` passes unknown keys on to the connector, so its own cannot be listed that way.
const CONNECTOR_KEYS: [(&str, &str); 9] = [
    ("web", "port"),
    ("mcp", "owner"),
    ("mcpAsk", "owner"),
    ("mcpAsk", "enabled"),
    (NAME, "enabled"),
    (NAME, "chatIds"),
    (NAME, "ownerIds"),
    (NAME, "mention"),
    (NAME, "to"),
];

pub fn surface() -> Surface {
    let folder = tempfile::tempdir().unwrap();
    let complaint = |toml: &str, json: &str| {
        fs::write(folder.path().join("alice.toml"), toml).unwrap();
        fs::write(folder.path().join("connectors.json"), json).unwrap();
        Config::load(&Home::new(folder.path())).err().map(|error| error.message).unwrap_or_default()
    };
    let mut surface = Surface::new();
    let mut unread = listed(&complaint("NAME = 0", ""), "unknown key");
    while let Some(key) = unread.pop() {
        let with = |value: &str| complaint(&assignment(&key, value), "");
        let (in_table, in_list) = (with("{ NAME = 0 }"), with("[{ NAME = 0 }]"));
        let (fields, of_items) = (listed(&in_table, "unknown key"), listed(&in_list, "unknown key"));
        unread.extend(fields.iter().map(|field| format!("{key}.{field}")));
        // A table also reads from a list of its fields' values, which nobody means.
        let promises = takes(&with).into_iter().filter(|what| fields.is_empty() || !what.contains('['));
        surface.extend(promises.map(|what| format!("alice.toml: {key} {what}")));
        unread.extend(of_items.iter().filter(|_| fields.is_empty()).map(|field| format!("{key}[].{field}")));
        if fields.is_empty() && !is_mistyped(&with("{}")) && !key.ends_with(NAME) {
            unread.push(format!("{key}.{NAME}"));
        }
    }
    for (entry, key) in CONNECTOR_KEYS {
        let with = |value: &str| {
            complaint(
                "[addons.NAME]\nsource = \"bundled:x\"",
                &format!(r#"{{"{entry}": {{"{key}": {value}}}}}"#),
            )
        };
        // A key that is no longer read takes anything.
        if !with("[[]]").is_empty() {
            let checked = |value: &str| with(value).replace("must be", "expected");
            surface
                .extend(takes(&checked).iter().map(|what| format!("connectors.json: {entry}.{key} {what}")));
        }
    }
    surface
}

fn assignment(key: &str, value: &str) -> String {
    match key.split_once("[].") {
        Some((list, field)) => format!("{list} = [{{ {} }}]", assignment(field, value)),
        None => format!("{key} = {value}"),
    }
}

fn is_mistyped(complaint: &str) -> bool {
    let signs = ["expected", "wanted", "invalid", "unknown key", "does not belong", "there is no time zone"];
    signs.iter().any(|sign| complaint.contains(sign))
}

fn takes(with: &dyn Fn(&str) -> String) -> Vec<String> {
    let choices =
        listed(&with(r#""NAME""#), "unknown value").into_iter().map(|choice| format!("can be {choice}"));
    let taken = SAMPLES.iter().filter(|sample| !is_mistyped(&with(sample)));
    taken.map(|sample| format!("takes {sample}")).chain(choices).chain(["is a key".into()]).collect()
}

/// The names after "expected" in a complaint of this kind.
fn listed(complaint: &str, kind: &str) -> Vec<String> {
    let names = complaint.split_once(&format!("{kind} `{NAME}`, expected")).map_or("", |(_, names)| names);
    names.split("Did you mean").next().unwrap().split('`').skip(1).step_by(2).map(String::from).collect()
}
