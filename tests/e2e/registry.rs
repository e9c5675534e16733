//! One addon that fails leaves the rest running, and shows in health with its cause.

use serde_json::{Value, json};

use crate::support::*;

fn addon(health: &Value, name: &str) -> Value {
    health["addons"].as_array().unwrap().iter().find(|addon| addon["name"] == name).unwrap().clone()
}

#[test]
fn broken_addons_are_named_in_health_and_the_rest_work() {
    let alice = Alice::with_rogue("");
    let (text, digest) = ("not a component", alice_agent::text::sha256("not a component"));
    alice.write("addons/text.wasm", text);
    let broken = [
        ("swapped", format!("source = \"addons/rogue.wasm\"\nsha256 = \"{digest}\""), "but the config pins"),
        ("unpinned", "source = \"addons/rogue.wasm\"".into(), "add sha256 = "),
        (
            "text",
            format!("source = \"addons/text.wasm\"\nsha256 = \"{digest}\""),
            "not a WebAssembly component",
        ),
        ("gone", format!("source = \"addons/gone.wasm\"\nsha256 = \"{digest}\""), "cannot be read"),
        ("slip", "source = \"bundled:fiels\"".into(), "Did you mean `files`?"),
        ("odd", "source = \"bundled:reason\"\nsettings.colour = 1".into(), "unknown key `colour`"),
    ];
    broken.iter().for_each(|(name, keys, _)| alice.configure(&format!("[addons.{name}]\n{keys}")));
    let daemon = alice.start();

    assert_eq!(daemon.with_token(None).get("/health").ok(), json!({"status": "degraded"}));
    let health = daemon.get("/health").ok();
    for (name, _, cause) in broken {
        assert_eq!(addon(&health, name)["state"], "failed");
        assert_has(addon(&health, name)["cause"].as_str().unwrap(), cause);
    }
    alice.model.push(Reply::call("rogue_echo", json!({"text": "alive"})));
    assert_eq!(daemon.chat("go")["text"], "result: alive");
}

#[test]
fn an_addon_that_failed_to_load_is_tried_again() {
    let alice = Alice::with_rogue("");
    std::fs::rename(alice.path("addons/rogue.wasm"), alice.path("addons/away")).unwrap();
    let daemon = alice.start();
    assert_eq!(daemon.get("/health").ok()["status"], "degraded");
    std::fs::rename(alice.path("addons/away"), alice.path("addons/rogue.wasm")).unwrap();
    wait_until("it loads", || daemon.get("/health").ok()["status"] == "ok");
    assert_eq!(alice.call("rogue_echo", json!({"text": "hi"})).ok(), "hi\n");
}

#[test]
fn a_connector_that_fails_is_restarted_with_back_off() {
    let server = http::Mirror::start();
    let alice = Alice::new();
    alice.add_test_guest("flaky", "rogue-pack", &format!("grants.http = [\"{}\"]", server.url));
    let order =
        json!({"tool": "rogue_request", "arguments": {"method": "GET", "url": server.url, "then": "fail"}});
    alice.set_connector("flaky", json!({"order": order}));
    let daemon = alice.start();
    wait_until("it has run three times", || server.seen().len() >= 3);
    let started = std::time::Instant::now();
    assert_has(&addon(&daemon.get("/health").ok(), "flaky")["cause"], "200 GET");
    assert_eq!(daemon.chat("hi")["text"], "echo: hi");
    wait_until("it runs again", || server.seen().len() >= 4);
    assert!(started.elapsed().as_millis() > 1000, "the third wait is at least 1.6 s");
}

#[test]
fn a_second_addon_with_the_same_tool_does_not_take_it_over() {
    let alice = Alice::new();
    alice.configure("[addons.aaa]\nsource = \"bundled:files\"");
    assert_has(alice.call("read_file", json!({"path": "notes.txt"})).ok(), "flowerpot");
    assert_has(alice.call("aaa__read_file", json!({"path": "notes.txt"})).failure(), "[addons.aaa]");
}

#[test]
fn a_tool_answers_to_the_name_that_it_is_listed_under_and_to_no_other() {
    let alice = Alice::new();
    alice.set("addons.files", "prefixed = [\"read_file\"]");
    alice.configure("[addons.aaa]\nsource = \"bundled:files\"\nprefixed = [\"write_file\"]");
    let _daemon = alice.start();
    let listed = alice.run(&["tools", "--json"]).json();
    for (name, addon) in [
        ("read_file", Some("aaa")),
        ("files__read_file", Some("files")),
        ("aaa__read_file", None),
        ("write_file", Some("files")),
        ("aaa__write_file", Some("aaa")),
        ("files__write_file", None),
    ] {
        let tool = listed.as_array().unwrap().iter().find(|tool| tool["name"] == name);
        assert_eq!(tool.map(|tool| tool["addon"].as_str().unwrap()), addon, "{name}");
        let arguments = if name.contains("read") {
            json!({"path": "../a"})
        } else {
            json!({"path": "../a", "content": ""})
        };
        let refusal = alice.call(name, arguments).failure();
        let Some(addon) = addon else {
            assert_has(refusal, "There is no tool");
            continue;
        };
        let call = eventually("it is logged", || {
            alice.events("tool.call").into_iter().find(|call| call["tool"] == name)
        });
        assert_eq!(call["addon"], addon);
    }
}

#[test]
fn edits_apply_live_and_a_bad_one_leaves_the_last_good_config_running() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.set("addons.reason", "enabled = false");
    wait_until("it is off", || addon(&daemon.get("/health").ok(), "reason")["state"] == "disabled");
    assert_has(alice.call("time_now", json!({})).failure(), "There is no tool");

    alice.replace("alice.toml", "enabled = false", "enabeld = true");
    wait_until("the owner is told", || {
        daemon.get("/api/chat/history").text.contains("Did you mean `enabled`?")
    });
    assert_eq!(daemon.get("/health").ok()["status"], "degraded");
    assert_has(&daemon.chat("hi")["text"], "hi");

    alice.replace("alice.toml", "enabeld = true", "");
    wait_until("she is well", || daemon.get("/health").ok()["status"] == "ok");
    alice.call("time_now", json!({})).ok();
}
