//! A recorded call as a test in an author's project.

use std::fs;

use serde_json::{Value, json};

use super::{Diary, replay_json};
use crate::support::*;

#[test]
fn a_call_is_shown_and_saved_and_then_runs_with_no_home() {
    let diary = Diary::with_one_entry();
    let (alice, author) = (&diary.alice, Alice::without_home());
    let id = replay_json(alice, "diary")["calls"][0]["id"].as_str().unwrap().to_owned();
    let project = author.folder.path().display().to_string();
    let save = |id: &str, more: &[&str]| {
        alice.run(&[&["addon", "replay", "diary", "--save", id, "--into", &project], more].concat())
    };
    let test = |version| {
        let component = alice.folder.path().join(diary.version(version)).display().to_string();
        author.run(&["addon", "test", "--component", &component])
    };
    assert_has(save("nothing", &["--yes"]).failure(), "has no recorded call nothing");
    let unasked = save(&id, &[]);
    assert_has(&unasked.stdout, "file: /workspace/notes.txt (its content, 4 bytes)");
    assert_has(&unasked.stdout, &format!("response: GET {}/", diary.weather.url));
    assert_has(&unasked.stdout, "answer: store.get \"entries\"");
    assert_has(unasked.failure(), "pass --yes");
    assert_has(test("original").failure(), "has no saved calls");

    save(&id, &["--yes"]).ok();
    let file = author.folder.path().join(format!("tests/replay/diary_entry-{id}.json"));
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.starts_with("{\n  \"format\": 1,\n"), "{text}");
    assert!(!text.contains(alice.folder.path().to_str().unwrap()) && !text.contains("terminal"), "{text}");

    assert_has(test("original").ok(), "1 the same, 0 different");
    let changed = test("reworded");
    assert_eq!(changed.code, Some(1), "{changed:?}");
    assert_has(changed.stdout, "+Noted:");
    fs::write(&file, text.replace("Written:", "Noted:")).unwrap();
    test("reworded").ok();

    let bad = [
        (text[..100].to_owned(), "cut short"),
        (text.replacen(": 1,", ": 2,", 1), "it has format 2"),
        (text.replacen("\"inputs\"", "\"imputs\"", 1), "unknown field `imputs`"),
        (text.replacen("\"responses\"", "\"responces\"", 1), "unknown field `responces`"),
    ];
    for (text, cause) in bad {
        fs::write(&file, text).unwrap();
        let ran = test("original");
        assert_eq!(ran.code, Some(1), "{ran:?}");
        assert_has(ran.stdout, cause);
    }
    assert!(!author.home().exists());
    assert_eq!(diary.weather.requests(), 2);
}

#[test]
fn arguments_are_converted_for_the_schema_of_the_version_as_in_a_live_call() {
    let alice = Alice::new();
    alice.call("read_file", json!({"path": "notes.txt", "endLine": 1})).ok();
    let id = replay_json(&alice, "files")["calls"][0]["id"].as_str().unwrap().to_owned();
    alice.run(&["addon", "replay", "files", "--save", &id, "--yes"]).ok();

    // As a version that took text would have recorded it.
    let file = alice.folder.path().join(format!("tests/replay/read_file-{id}.json"));
    let mut test: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    test["call"]["tool"]["arguments"]["endLine"] = "1".into();
    fs::write(&file, test.to_string()).unwrap();
    assert_has(alice.run(&["addon", "test", "--component", "bundled:files"]).ok(), "1 the same");
}
