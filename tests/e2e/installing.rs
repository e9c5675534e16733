//! `alice addon`: inspecting, pinning, updating and publishing.

mod adding;
mod from_console;
mod interrupted;
mod live;
mod refusals;
mod registries;
mod registry_answers;
mod skill_folders;
mod updating;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use alice_agent::text::sha256;
use serde_json::{Value, json};

use crate::support::*;

/// An addon from WebAssembly text. Each of its tools answers with its version.
struct Tiny {
    manifest: Value,
    tools: Value,
    /// Put at the start of the component, and of its `describe`.
    imports: &'static str,
    describing: &'static str,
}

fn tool(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    json!({"name": name, "description": "Says the weather.", "inputSchema": schema, "readOnly": true})
}

impl Tiny {
    /// `weather`, with the tool `forecast`.
    fn new(version: &str) -> Self {
        let manifest = json!({"manifestVersion": 1, "name": "weather", "version": version, "description": "Looks at the sky."});
        Self { manifest, tools: json!([tool("forecast")]), imports: "", describing: "" }
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.manifest[key] = value;
        self
    }

    fn offering(self, names: &[&str]) -> Self {
        Self { tools: names.iter().map(|name| tool(name)).collect(), ..self }
    }

    /// It needs the setting `apiUrl` and the secret `key`, which goes there.
    fn with_api(self, setting: Value) -> Self {
        let places = json!([{"host": "{apiUrl}", "header": "X-Api-Key"}]);
        self.with("capabilities", json!({"http": ["GET {apiUrl}"], "store": true}))
            .with("settings", json!([setting]))
            .with("secrets", json!([{"name": "key", "required": true, "places": places}]))
    }

    fn bytes(&self) -> Vec<u8> {
        let texts =
            [&self.manifest, &self.tools, &json!({"text": self.manifest["version"]})].map(Value::to_string);
        // Two strings, and then the `ok` of a third.
        let mut data: Vec<u8> = Vec::new();
        let mut at = 28;
        for (index, text) in texts.iter().enumerate() {
            data.extend(if index == 2 { &[0; 4][..] } else { &[] });
            data.extend([at, text.len() as u32].into_iter().flat_map(u32::to_le_bytes));
            at += text.len() as u32;
        }
        let data: String =
            data.into_iter().chain(texts.concat().bytes()).map(|byte| format!("\\{byte:02x}")).collect();
        let Self { imports, describing, .. } = self;
        wat::parse_str(format!(
            r#"(component {imports}
                 (core module $module
                   (memory (export "memory") 1)
                   (data (i32.const 0) "{data}")
                   (func (export "describe") (result i32) {describing} i32.const 0)
                   (func (export "list") (result i32) i32.const 8)
                   (func (export "call") (param i32 i32 i32 i32) (result i32) i32.const 16)
                   (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 32768))
                 (core instance $core (instantiate $module))
                 (alias core export $core "memory" (core memory $memory))
                 (type $record (record (field "code" string) (field "message" string)))
                 (instance $types (export "failure" (type $record)))
                 (export $exported "alice:addon/types@1.0.0" (instance $types))
                 (alias export $exported "failure" (type $failure))
                 (func $describe (result string) (canon lift (core func $core "describe") (memory $memory)))
                 (func $list (result string) (canon lift (core func $core "list") (memory $memory)))
                 (func $call (param "name" string) (param "arguments" string) (result (result string (error $failure)))
                   (canon lift (core func $core "call") (memory $memory) (realloc (core func $core "realloc"))))
                 (instance $manifest (export "describe" (func $describe)))
                 (instance $tools (export "list-tools" (func $list)) (export "call" (func $call)))
                 (export "alice:addon/manifest@1.0.0" (instance $manifest))
                 (export "alice:addon/tools@1.0.0" (instance $tools)))"#
        ))
        .unwrap()
    }

    /// Saves it as `weather.wasm` in the folder where commands run, and returns its digest.
    fn save(&self, alice: &Alice) -> String {
        fs::write(alice.folder.path().join("weather.wasm"), self.bytes()).unwrap();
        sha256(self.bytes())
    }
}

/// A home with few addons, since `add` and `list` load them all.
fn small_home() -> Alice {
    let alice = Alice::new();
    let config = alice.read("alice.toml");
    let (start, end) = (config.find("[addons.telegram]").unwrap(), config.find("[sandbox]").unwrap());
    let reason = "[addons.reason] # needs no grant\nsource = \"bundled:reason\"\n\n";
    alice.write("alice.toml", [&config[..start], reason, &config[end..]].concat());
    alice.write("connectors.json", "{}");
    alice
}

/// `alice addon`, with arguments that hold no space.
fn addon(alice: &Alice, line: &str) -> Ran {
    alice.run(&["addon"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

#[track_caller]
fn listed(alice: &Alice, name: &str) -> Value {
    let list = addon(alice, "list --json").json();
    list.as_array().unwrap().iter().find(|addon| addon["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
fn forecast(alice: &Alice) -> String {
    alice.call("forecast", json!({})).ok().trim().to_owned()
}

/// Every folder and file of the home, hidden ones too, with each file's digest.
fn contents(alice: &Alice) -> BTreeMap<PathBuf, Option<String>> {
    let (mut found, mut paths) = (BTreeMap::new(), vec![alice.home()]);
    while let Some(path) = paths.pop() {
        paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        found.insert(path.clone(), fs::read(path).ok().map(sha256));
    }
    found
}

/// The command must fail with `cause`, and leave the home as it was.
#[track_caller]
fn assert_refused(alice: &Alice, line: &str, cause: &str) {
    let before = contents(alice);
    assert_has(addon(alice, line).failure(), cause);
    assert_eq!(contents(alice), before, "{line}");
}
