//! `docs/config.md` has every key that Alice reads, and no other.
//!
//! A key is in the first column of a table, and the heading above names what it is under.

use std::collections::BTreeSet;
use std::fs;

use alice_agent::Home;
use alice_agent::config::{Config, ConnectorConfig};

use crate::golden::bundled_addons;
use crate::support::*;

type Keys = BTreeSet<String>;

fn in_backticks(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Those of one `##` section, each with its whole path.
fn documented(section: &str) -> Keys {
    let page = fs::read_to_string(repository().join("docs/config.md")).unwrap();
    let (_, rest) = page.split_once(&format!("\n## {section}\n")).unwrap();
    let (mut keys, mut parents) = (Keys::new(), vec![String::new()]);
    for line in rest.lines().take_while(|line| !line.starts_with("## ")) {
        if line.starts_with("##") {
            parents = in_backticks(line).map(|name| format!("{}.", name.trim_matches(['[', ']']))).collect();
        } else if let Some(row) = line.strip_prefix('|') {
            for key in in_backticks(row.split('|').next().unwrap()) {
                keys.extend(parents.iter().map(|parent| format!("{parent}{key}")));
            }
        }
    }
    keys
}

#[track_caller]
fn assert_same(documented: &Keys, read: &Keys) {
    let (missing, stale) = (read - documented, documented - read);
    assert!(
        missing.is_empty() && stale.is_empty(),
        "docs/config.md lacks {missing:?}, and should lose {stale:?}"
    );
}

/// The parser lists a table's keys when it meets a wrong one, whether the table is alone or in a list.
fn keys_of_table(home: &Home, path: &[String]) -> Option<Vec<String>> {
    ["{ wrong = 1 }", "[{ wrong = 1 }]"].into_iter().find_map(|table| {
        let toml =
            if path.is_empty() { "wrong = 1".to_owned() } else { format!("{} = {table}", path.join(".")) };
        fs::write(home.config_file(), toml).unwrap();
        let complaint = Config::load(home).err()?.message;
        let (_, expected) = complaint.split_once("unknown key `wrong`, expected")?;
        Some(in_backticks(expected).map(str::to_owned).collect())
    })
}

fn keys_under(home: &Home, path: &[String]) -> Keys {
    let named = [path, &["NAME".to_owned()]].concat();
    let Some((table, keys)) =
        [path, &named].into_iter().find_map(|path| Some((path, keys_of_table(home, path)?)))
    else {
        return Keys::from([path.join(".")]);
    };
    keys.into_iter().flat_map(|key| keys_under(home, &[table, &[key]].concat())).collect()
}

#[test]
fn every_key_of_alice_toml_is_in_the_reference() {
    let folder = tempfile::tempdir().unwrap();
    assert_same(&documented("alice.toml"), &keys_under(&Home::new(folder.path()), &[]));
}

#[tokio::test]
async fn every_key_of_a_connector_or_a_bundled_addon_is_in_the_reference() {
    let mut connectors = Keys::from_iter(ConnectorConfig::KEYS.map(|key| format!("NAME.{key}")));
    connectors.extend(["web.port", "mcp.owner", "mcpAsk.owner"].map(String::from));
    let mut tools = Keys::new();
    for addon in bundled_addons().await {
        let manifest = &addon.manifest;
        let settings = manifest.settings.iter().map(|setting| ("settings", &setting.name));
        for (kind, key) in settings.chain(manifest.secrets.iter().map(|secret| ("secrets", &secret.name))) {
            match manifest.connector {
                Some(_) => connectors.insert(format!("{}.{key}", manifest.name)),
                None => tools.insert(format!("addons.{}.{kind}.{key}", manifest.name)),
            };
        }
    }
    assert_same(&documented("connectors.json"), &connectors);
    assert_same(&documented("Settings of the bundled tools"), &tools);
}

#[test]
fn every_environment_variable_is_in_the_reference() {
    let (runtime, mut read) = (repository().join("runtime"), Keys::new());
    let is_product = |file: &String| {
        file.contains("/src/") && file.ends_with(".rs") && !file.contains("test") && !file.contains("fuzz")
    };
    for file in files_under(&runtime).iter().map(|file| file.display().to_string()).filter(is_product) {
        let source = fs::read_to_string(runtime.join(file)).unwrap();
        for (at, _) in source.match_indices('"') {
            let name = source[at + 1..].split('"').next().unwrap();
            let is_looked_up =
                ["var(", "var_os(", "variable(", "env = "].iter().any(|call| source[..at].ends_with(call));
            if (is_looked_up || name.starts_with("ALICE_"))
                && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
            {
                read.insert(name.to_owned());
            }
        }
    }
    assert!(read.contains("DRIVER_KILL_SWITCH") && read.contains("ALICE_HOME"), "{read:?}");
    // Libraries read some more, so only one way is checked.
    let missing = &read - &documented("Environment");
    assert!(missing.is_empty(), "docs/config.md lacks {missing:?}");
}
