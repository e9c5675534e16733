//! Projects from the real `cargo component new`.

use std::fs;

use serde_json::json;

use super::project::Project;
use super::tutorial::script_of;
use super::watch::Watcher;
use crate::support::*;

rows! {
    its_page_prints_what_it_shows: follow_the_page(),
    a_world_of_its_own_has_its_docs_imports_and_variables_and_is_watched: own_world(),
    a_command_is_a_program: command(),
}

fn follow_the_page() {
    let page = fs::read_to_string(repository().join("docs/cargo-component.md")).unwrap();
    let (script, shown) = script_of(&page);
    let alice = Alice::new();
    let printed = Project::outside(&alice).sh(&script).ok();
    assert_eq!(shown.len(), 2);
    shown.into_iter().for_each(|text| assert_has(&printed, text));
}

const WORLD: &str = "package component:own-world;
    world reporter {
        import alice:addon/config@1.1.0;
        import wasi:random/random@0.2.12;
        /// Says what it was given.
        export report: func() -> string;
    }";

const SOURCE: &str = r#"
    #[allow(warnings)]
    mod bindings;
    struct Component;
    impl bindings::Guest for Component {
        fn report() -> String {
            let (settings, tea) = (bindings::alice::addon::config::settings(), std::env::var("TEA").unwrap());
            let note = std::fs::read_to_string(std::env::var("HOME").unwrap() + "/note.txt").unwrap();
            format!("first {settings} {tea} {note} {}", bindings::wasi::random::random::get_random_bytes(4).len())
        }
    }
    bindings::export!(Component with_types_in bindings);"#;

fn own_world() {
    let alice = Alice::new();
    let project = Project::of_cargo_component(&alice, "own-world", "--lib");
    fs::write(project.dir.join("wit/world.wit"), WORLD).unwrap();
    fs::write(project.dir.join("src/lib.rs"), SOURCE).unwrap();
    assert_has(project.sh("alice addon build").failure(), "run in it: alice addon wit");
    project.sh("alice addon wit").ok();
    let flags = ["--yes", "--set", "cups=2", "--env", "TEA=green", "--grant", "read=workspace"];
    alice.run(&[&["addon", "add", &project.build()], &flags[..]].concat()).ok();
    alice.write("workspace/note.txt", "hot");
    assert_has(alice.run(&["tools"]).ok(), "Says what it was given.");
    assert_eq!(alice.call("report", json!({})).ok(), "first {\"cups\":\"2\"} green hot 4\n");

    let watcher = Watcher::start(&project);
    assert_has(watcher.round(), "is up to date");
    assert_has(watcher.edit_file("src/lib.rs", "first", "second"), "is pinned to this build");
    assert_has(alice.call("report", json!({})).ok(), "second {\"cups\":\"2\"} green");
}

fn command() {
    let alice = Alice::new();
    let project = Project::of_cargo_component(&alice, "own-command", "");
    alice.run(&["addon", "add", &project.build(), "--yes"]).ok();
    assert_eq!(alice.call("bash", json!({"command": "own-command"})).ok(), "Hello, world!\n");
}
