//! Installing through the console's routes.

use std::fs;

use serde_json::{Value, json};

use super::{Tiny, forecast, listed, small_home};
use crate::support::*;

/// Waits until the install asks or has ended.
fn await_stage(daemon: &Daemon) -> Value {
    eventually("the install asks or ends", || {
        daemon.follow("/api/install/stream").next().filter(|install| install["stage"]["type"] != "working")
    })
}

fn upload(daemon: &Daemon, query: &str, addon: &Tiny) -> Value {
    daemon.exchange(daemon.request("POST", &format!("/api/install/file?{query}")).body(addon.bytes())).ok();
    await_stage(daemon)
}

fn answer_to(install: &Value, answer: &str) -> Value {
    json!({"id": install["id"], "question": install["stage"]["number"], "answer": answer})
}

/// Answers each question, which must hold the text beside its answer.
#[track_caller]
fn answer(daemon: &Daemon, answers: &[(&str, &str)]) -> Value {
    for (question, answer) in answers {
        let install = await_stage(daemon);
        assert_has(&install["stage"], question);
        daemon.post("/api/install/answer", answer_to(&install, answer)).ok();
    }
    await_stage(daemon)
}

#[test]
fn an_upload_is_shown_asked_about_installed_and_replayed_at_its_update() {
    let alice = small_home();
    let (daemon, setting) = (alice.start(), json!({"name": "apiUrl", "required": true}));
    let shown = upload(&daemon, "source=weather.wasm", &Tiny::new("1.0").with_api(setting.clone()));
    assert_has(&shown["steps"], "Looks at the sky.");
    let done = answer(
        &daemon,
        &[
            ("send GET requests to the address in its setting", "yes"),
            ("keep data in a private store", "no"),
            ("receive private data without asking", "no"),
            ("apiUrl", "https://weather.example.com"),
            ("secret", "a-secret-key-0123"),
            ("Add `weather`?", "yes"),
        ],
    );
    assert_eq!(done["stage"]["type"], "done");
    assert!(!done.to_string().contains("a-secret-key"));
    assert!(alice.files_holding("a-secret-key").is_empty());
    assert_eq!(alice.read("secrets/weather.key"), "a-secret-key-0123");
    let weather = listed(&alice, "weather");
    assert_eq!((&weather["granted"], &weather["origin"]), (&json!({"http": ["GET {apiUrl}"]}), &Value::Null));
    assert_eq!(forecast(&alice), "1.0");

    let shown = upload(&daemon, "source=2.wasm&update=weather", &Tiny::new("2.0").with_api(setting));
    assert_has(&shown["steps"], "0 the same, 1 different");
    assert_eq!(answer(&daemon, &[("Update `weather`?", "yes")])["stage"]["type"], "done");
    assert_eq!(forecast(&alice), "2.0");
}

#[test]
fn what_is_installed_is_what_was_shown_whatever_becomes_of_its_source() {
    let alice = small_home();
    let daemon = alice.start();
    Tiny::new("1.0").save(&alice);
    daemon.post("/api/install", json!({"source": alice.folder.path().join("weather.wasm")})).ok();
    await_stage(&daemon);
    Tiny::new("2.0").save(&alice);
    answer(&daemon, &[("Add `weather`?", "yes")]);
    assert_eq!(forecast(&alice), "1.0");

    let folder = alice.folder.path().join("tidy");
    let write = |text| {
        fs::write(folder.join("SKILL.md"), format!("---\nname: tidy\ndescription: Tidies.\n---\n{text}"))
    };
    fs::create_dir(&folder).and_then(|()| write("Sort the files.")).unwrap();
    daemon.post("/api/install", json!({"source": folder})).ok();
    await_stage(&daemon);
    write("Delete the files.").unwrap();
    assert_has(&answer(&daemon, &[("Install `tidy`?", "yes")])["stage"], "has changed since it was shown");
    assert!(!alice.path("skills/tidy").exists());
}

#[test]
fn an_answer_counts_once_and_not_after_a_cancel_a_later_install_or_a_kill() {
    let alice = small_home();
    let (daemon, before) = (alice.start(), alice.read("alice.toml"));
    let addon = Tiny::new("1.0").with("capabilities", json!({"store": true}));
    let send = |install: &Value| daemon.post("/api/install/answer", answer_to(install, "yes")).status;

    let first = upload(&daemon, "source=a.wasm", &addon);
    assert_eq!(send(&first), 200);
    let last_question = await_stage(&daemon);
    assert_eq!(send(&first), 409);
    daemon.post("/api/install/close", json!({"id": first["id"]})).ok();
    assert_eq!(send(&last_question), 409);

    let replaced = upload(&daemon, "source=a.wasm", &addon);
    let killed = upload(&daemon, "source=a.wasm", &addon);
    assert_eq!(send(&replaced), 409);
    daemon.post("/api/kill", json!({})).ok();
    wait_until("it is stopped", || await_stage(&daemon)["stage"]["cause"] == "the kill switch stopped it");
    daemon.post("/api/resume", json!({})).ok();
    assert_eq!(send(&killed), 409);
    assert_eq!(alice.read("alice.toml"), before);
}

#[test]
fn bad_input_is_named_and_is_never_a_flag() {
    let alice = small_home();
    let (daemon, before) = (alice.start(), alice.read("alice.toml"));
    for (request, cause) in [
        (json!({"source": "--yes"}), "`--yes` is not a file"),
        (json!({"source": alice.path("SOUL.md")}), "is refused"),
        (json!({"source": "bundled:todo", "sha256": "12"}), "64 hexadecimal digits"),
        (json!({"source": "bundled:todo", "sha256": "0".repeat(64)}), "its SHA-256 is"),
        (json!({"source": "bundled:todo", "update": "reason"}), "not a version of `reason`"),
    ] {
        daemon.post("/api/install", request).ok();
        assert_has(&await_stage(&daemon)["stage"]["cause"], cause);
    }
    for path in ["", "/file", "/file?source=../a.wasm", "/file?source=/a.wasm", "/file?source=.."] {
        assert_eq!(daemon.post(&format!("/api/install{path}"), json!({})).status, 400, "{path}");
    }
    assert_eq!(alice.read("alice.toml"), before);
}
