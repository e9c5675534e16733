//! The same bytes replay identically in every language. `tests/e2e/replay.rs` shows it for Rust.

use serde_json::json;

use super::project::Project;
use crate::replay::{Weather, replay_json, results};
use crate::support::*;

rows! {
    python: replays("python"),
    js: replays("js"),
}

fn replays(lang: &'static str) {
    let (alice, weather) = (Alice::new(), Weather::start());
    let project = Project::new(&alice, lang, "tool", "diary");
    project.overlay(&format!("tests/languages/replay/{lang}"));
    let component = std::fs::read(project.build()).unwrap();
    alice.write("addons/diary.wasm", &component);
    let digest = alice_agent::text::sha256(&component);
    alice.configure(&format!(
        "[addons.diary]\nsource = \"addons/diary.wasm\"\nsha256 = \"{digest}\"\n{}",
        weather.grants()
    ));
    let entries = ["rain", "sun"].map(|notes| {
        alice.write("workspace/notes.txt", notes);
        alice.call("diary_entry", json!({"url": weather.url})).ok()
    });
    assert!(entries[0].starts_with("1. rain") && entries[1].starts_with("2. sun"), "{entries:?}");
    assert_has(&entries[1], "forecast 4");
    assert_ne!(entries[0].trim_end().lines().last(), entries[1].trim_end().lines().last());

    std::fs::remove_file(alice.path("workspace/notes.txt")).unwrap();
    let report = replay_json(&alice, "diary");
    assert_eq!(results(&report), ["same"; 2], "{report:#}");
    assert_eq!(weather.requests(), 4);
}
