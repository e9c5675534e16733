//! The standard interfaces that others' components import, and the settings and variables that they get.

mod components;

use serde_json::{Value, json};

use self::components::*;
use crate::support::*;

const SECRET: &str = "open-sesame-1234";

fn add(alice: &Alice, component: &[u8], flags: &[&str]) -> Ran {
    let file = alice.folder.path().join("theirs.wasm");
    std::fs::write(&file, component).unwrap();
    alice.run(&[&["addon", "add", file.to_str().unwrap(), "--yes"], flags].concat())
}

fn with(component: &[u8], flags: &[&str]) -> Alice {
    let alice = Alice::new();
    add(&alice, component, flags).ok();
    alice
}

#[test]
fn every_version_of_wasi_config_gives_the_settings_and_variables() {
    for (interface, version) in
        [("store", "0.2.0-draft"), ("store", "0.2.0-rc.1"), ("runtime", "0.2.0-draft")]
    {
        let flags = ["--set", "level=1.10", "--set", "tea=green", "--env", "tea=black", "--env", "POT=blue"];
        let alice = with(&config(interface, version), &flags);
        alice.set("addons.theirs", "settings.cups = [1, 2]");
        let _daemon = alice.start();
        assert_eq!(alice.call("get", json!({"key": "level"})).json(), "1.10");
        assert_eq!(alice.call("get", json!({"key": "absent"})).json(), Value::Null);
        assert_eq!(
            alice.call("get-all", json!({})).json(),
            json!([["POT", "blue"], ["cups", "[1,2]"], ["level", "1.10"], ["tea", "green"]])
        );
    }
}

#[test]
fn its_variables_are_the_configs_alone_and_a_secret_is_only_a_placeholder() {
    let mut alice = Alice::new();
    alice.env.extend([("KEY".into(), SECRET.into()), ("OF_THE_HOST".into(), "private".into())]);
    let place = r#"API_KEY={host="api.example.com",header="X-Key"}"#;
    add(
        &alice,
        &environment(),
        &["--env", "TEA=a=b", "--secret-env", "API_KEY=KEY", "--secret-place", place],
    )
    .ok();
    assert_eq!(
        alice.call("variables", json!({})).json(),
        json!([["API_KEY", "added-by-alice"], ["TEA", "a=b"]])
    );

    // The result is redacted anyway, so the guest reports the length of what it got.
    alice.run(&["addon", "update", "theirs", "--yes", "--env", &format!("A={SECRET}")]).ok();
    assert_eq!(alice.call("first-length", json!({})).json(), "[redacted]".len());
    alice.run(&["addon", "update", "theirs", "--yes", "--grant", "read=workspace"]).ok();
    assert_has(alice.call("variables", json!({})).ok(), r#"["HOME","/workspace"]"#);
}

#[test]
fn a_setting_or_variable_that_nothing_would_read_is_refused() {
    let alice = Alice::new();
    let before = alice.read("alice.toml");
    assert_has(add(&alice, &environment(), &["--set", "TEA=green"]).failure(), "pass --env TEA=VALUE");
    assert_has(add(&alice, &environment(), &["--env", "=green"]).failure(), "cannot be a variable");
    assert_has(add(&alice, &environment(), &["--env", "PATH"]).stderr, "it needs an `=`");
    assert_has(alice.run(&["addon", "update", "files", "--yes", "--env", "A=b"]).failure(), "no variables");
    assert_eq!(alice.read("alice.toml"), before);

    alice.set("addons.files", "env.A = \"b\"");
    assert_has(alice.start().get("/health").text, "take `env` out of [addons.files]");
}

#[test]
fn a_program_gets_its_variables_in_place_of_its_callers() {
    let alice = with(&program(), &["--env", "TEA=green"]);
    let command =
        "TEA=black POT=blue theirs | tr '\\0' '\\n' | grep -e ^TEA -e ^POT | sort; echo ${TEA-unset}";
    assert_eq!(alice.call("bash", json!({"command": command})).ok(), "POT=blue\nTEA=green\nunset\n");
}

#[test]
fn wasi_logging_goes_to_a_calls_log_and_a_programs_standard_error() {
    for version in ["@0.1.0-draft", ""] {
        let alice = with(&logging(version), &[]);
        alice.call("say", json!({"level": "warn", "context": "pot", "message": "it is cold"})).ok();
        assert_eq!(alice.events("tool.call").pop().unwrap()["log"], "WARN pot: it is cold\n");
    }
    let alice = with(&logging("@0.1.0-draft"), &[]);
    assert_eq!(alice.call("bash", json!({"command": "theirs 2>&1 | rev"})).ok(), "aet :OFNI\n");
}

#[test]
fn both_drafts_of_wasi_keyvalue_use_the_store_once_it_is_granted() {
    for version in ["0.2.0-draft", "0.2.0-draft2"] {
        let alice = with(&keyvalue(version), &[]);
        let call = |tool: &str, bucket: &str, mut arguments: Value| {
            arguments["bucket"] = bucket.into();
            alice.call(tool, arguments)
        };
        let said = call("get", "", json!({"key": "a"})).failure();
        assert_has(&said, "access-denied");
        assert_has(&said, "add grants.store = true under [addons.theirs]");
        alice.run(&["addon", "update", "theirs", "--yes", "--grant", "store"]).ok();
        let _daemon = alice.start();

        call("set", "", json!({"key": "a", "value": [0, 255]})).ok();
        call("set-many", "other", json!({"entries": [["b", [1]], ["c", [2]], ["d", [3]]]})).ok();
        assert_eq!(call("get", "", json!({"key": "a"})).json(), json!([0, 255]));
        assert_eq!(call("exists", "other", json!({"key": "a"})).json(), false);
        call("delete", "other", json!({"key": "c"})).ok();
        call("delete-many", "other", json!({"keys": ["d", "absent"]})).ok();
        assert_eq!(call("keys", "other", json!({})).json(), json!({"keys": ["b"], "cursor": null}));
        let absent = if version == "0.2.0-draft" { Value::Null } else { json!(["c", null]) };
        assert_eq!(
            call("get-many", "other", json!({"keys": ["b", "c"]})).json(),
            json!([["b", [1]], absent])
        );

        assert_eq!(call("increment", "", json!({"key": "n", "delta": 40})).json(), 40);
        assert_eq!(call("increment", "", json!({"key": "n", "delta": 2})).json(), 42);
        assert_has(call("increment", "", json!({"key": "a", "delta": 1})).failure(), "not a count");
        assert_has(call("get", &"b".repeat(129), json!({"key": "a"})).failure(), "no-such-store");
        if version == "0.2.0-draft2" {
            for (interfere, has_failed, value) in [(false, false, json!([7])), (true, true, json!([]))] {
                let arguments = json!({"key": "a", "value": [7], "interfere": interfere});
                assert_eq!(call("swap-fails", "", arguments).json(), has_failed);
                assert_eq!(call("get", "", json!({"key": "a"})).json(), value);
            }
        }
    }
}

#[test]
fn an_ordinary_component_can_be_granted_what_it_imports_of_alices_and_no_more() {
    let alice = with(&with_alices_store(), &[]);
    let grant = |key| alice.run(&["addon", "update", "theirs", "--yes", "--grant", key]);
    assert_has(alice.call("keys", json!({})).failure(), "add grants.store = true under [addons.theirs]");
    assert_has(grant("memory").failure(), "it does not ask for `memory`");
    grant("store").ok();
    assert_eq!(alice.call("keys", json!({})).json(), json!([]));
}

#[test]
fn a_component_that_only_serves_http_is_one_tool() {
    let alice = with(&server(), &[]);
    let _daemon = alice.start();
    let request = |arguments| alice.call("handle-request", arguments);
    assert_eq!(
        request(json!({"path": "/tea?cups=2"})).json(),
        json!({"status": 200, "headers": {}, "body": "/tea?cups=2"})
    );
    assert_has(request(json!({"method": "POST", "body": "tea"})).failure(), r#""status":405"#);
    assert_has(request(json!({"path": "http://example.com/"})).failure(), "must start with a slash");
    assert_has(request(json!({"headers": {"a b": "c"}})).failure(), "header name");
}

#[test]
fn an_import_that_cannot_be_served_is_named_with_the_reason() {
    let importing = |name: &str, item: &str| {
        wat::parse_str(format!("(component (import \"{name}\" (instance {item})))")).unwrap()
    };
    let (plain, alice) = (r#"(export "f" (func))"#, Alice::new());
    let streaming = r#"(type $s (stream u8)) (export "f" (func (param "s" $s)))"#;
    for (name, item, reason) in [
        ("wasi:nn/graph@0.2.0-rc-2024-10-28", plain, "she has no service to put behind it"),
        ("wasi:cli/stdout@0.3.0", streaming, "That is WASI 0.3"),
        ("wasi:io/poll@0.2.0-rc-2023-10-18", plain, "WASI 0.2's releases"),
        ("wasi:config/store@0.9.0", plain, "0.2.0-draft and 0.2.0-rc.1"),
        ("fermyon:spin/sqlite@2.0.0", plain, "belongs to Spin"),
        ("example:text/reverse@0.1.0", plain, "wac plug"),
    ] {
        let said = add(&alice, &importing(name, item), &[]).failure();
        assert_has(&said, &format!("`{name}`, which Alice does not provide"));
        assert_has(&said, reason);
    }

    let component = importing("fermyon:spin/sqlite@2.0.0", plain);
    alice.write("addons/theirs.wasm", &component);
    let digest = alice_agent::text::sha256(component);
    alice.configure(&format!("[addons.theirs]\nsource = \"addons/theirs.wasm\"\nsha256 = \"{digest}\""));
    let health = alice.start().get("/health").text;
    assert_has(health, "`fermyon:spin/sqlite@2.0.0`, which Alice does not provide. That belongs to Spin");
}
