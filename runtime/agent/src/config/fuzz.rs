//! Fuzzes the readers of `alice.toml` and `connectors.json`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Config, ConfigError, Grant, Id, Size, Span};
use crate::fuzzer::fuzz;
use crate::home::Home;

const TOML: &str = r#"[identity]
id = "a" # who
[model]
provider = "openai"
api_key = { env = "ALICE_FUZZ_UNSET" }
price = { input = 3, output = 1.5 }
[policy]
max_message = "64KiB"
approval_timeout = "1h"
[budget]
jobs = 20
[heartbeat]
active_hours = "08:00-22:00"
[mounts]
papers = { path = "papers", exclude = ["*.key"] }
[chats."chat/1"]
mounts = ["papers"]
[addons.chat]
source = "addons/chat.wasm"
grants = { read = ["papers"], http = ["GET api.example.com/v1", "{url}"], store = true }
secrets.key = { host = "api.example.com", header = "X-Key" }
limits = { fuel = 1_000, memory = "64MiB", timeout = "30s" }
"#;

const JSON: &str = r#"{
  // Ids come as numbers or text.
  "web": { "port": 3002 },
  "mcpAsk": { "enabled": true, "owner": false },
  "chat": { "chatIds": [42, "-7"], "mention": "always", "key": { "env": "ALICE_FUZZ_UNSET" }, "url": "x", },
}
"#;

/// All that was read, in a form that can be compared.
fn load(home: &Path, toml: &[u8], json: &[u8]) -> Result<String, ConfigError> {
    fs::write(home.join("alice.toml"), toml).unwrap();
    fs::write(home.join("connectors.json"), json).unwrap();
    let Config { identity, port, policy, budget, addons, chats, mounts, .. } =
        Config::load(&Home::new(home))?;
    let mounts: Vec<_> = mounts.iter().map(|mount| (&mount.name, &mount.root, mount.writable)).collect();
    Ok(format!("{:?}", (identity, port, policy, budget, addons, chats, mounts)))
}

/// It gives the same result however it is saved, and a refusal names a line that exists.
fn check(text: &str, load: impl Fn(&[u8]) -> Result<String, ConfigError>) -> bool {
    let loaded = load(text.as_bytes());
    if let Err(error) = &loaded {
        assert!(!error.message.trim().is_empty());
        let lines = text.split(['\n', '\r', '\u{2028}', '\u{2029}']).count().max(TOML.lines().count());
        assert!(error.line.is_none_or(|line| (1..=lines).contains(&line)), "{error}");
    }
    if !text.contains(['\r', '\0', '\u{feff}']) {
        let on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(load(on_windows.as_bytes()), loaded);
        assert_eq!(load(&on_windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), loaded);
    }
    loaded.is_ok()
}

#[test]
fn alice_toml_is_read_alike_however_it_is_saved() {
    let home = tempfile::tempdir().unwrap();
    let words =
        ["addons.", "web", "mcp", "channel", "enabled", "workspace", "data", "write", "inf", "nan", "'''"];
    fuzz(300, &[TOML], &words, |text| check(text, |toml| load(home.path(), toml, b"{}")));
}

#[test]
fn connectors_json_is_read_alike_however_it_is_saved() {
    let home = tempfile::tempdir().unwrap();
    let words =
        ["/*", "*/", "//", "mcp", "web", "to", "ownerIds", "enabled", "NaN", "Infinity", "0x10", "+1"];
    fuzz(300, &[JSON], &words, |text| check(text, |json| load(home.path(), TOML.as_bytes(), json)));
}

#[test]
fn a_size_a_time_or_an_id_means_what_it_says() {
    fn read<T: serde::de::DeserializeOwned>(value: Value) -> Option<T> {
        serde_json::from_value(value).ok()
    }
    fuzz(
        3000,
        &["64MiB", "1.5 kB", "30s", "1h 30m", "42", "-1005"],
        &["GiB", "EiB", "ns", "d", "years", "9"],
        |text| {
            let (size, span) = (read::<Size>(json!(text)), read::<Span>(json!(text)));
            assert!(span.is_none_or(|span| !span.0.is_zero() && span.0.as_secs() <= 366 * 86_400));
            assert!(!text.trim_start().starts_with('-') || (size, span) == (None, None));
            if let Some(number) = text.parse::<i64>().ok().filter(|number| number.to_string() == text) {
                assert_eq!(read::<Id>(json!(number)), Some(Id(text.into())));
                assert_eq!((read(json!(number)), size), (size, u64::try_from(number).ok().map(Size)));
            }
            size.is_some() || span.is_some()
        },
    );
}

#[test]
fn a_typed_grant_gives_itself_and_nothing_else() {
    let examples = ["store", "read=workspace", "http=GET api.example.com/v1=2", "tools=*"];
    fuzz(1500, &examples, &["=", "owner", "write", "ask_hosts", "routes", "false"], |text| {
        let Ok(grant) = text.parse::<Grant>() else { return false };
        assert_eq!(grant.to_string(), text);
        let Ok(grants) = Grant::gather(&[grant.clone(), grant.clone()]) else { return false };
        assert_eq!(Grant::list(&grants), [grant]);
        true
    });
}
