//! `alice addon build --watch`, in C since that builds fastest.

use std::fs;
use std::process::Child;

use serde_json::json;

use super::project::Project;
use crate::support::*;

rows! {
    it_reloads_within_the_grants_given_and_survives_a_failed_build: watch(),
}

pub struct Watcher<'a> {
    child: Child,
    project: &'a Project,
}

impl<'a> Watcher<'a> {
    pub fn start(project: &'a Project) -> Self {
        fs::write(project.dir.join("printed.txt"), "").unwrap();
        Self {
            child: project.command("exec alice addon build --watch >>printed.txt 2>&1").spawn().unwrap(),
            project,
        }
    }

    /// What it has printed for one round, once it waits for the next.
    pub fn round(&self) -> String {
        let log = self.project.dir.join("printed.txt");
        let printed = eventually("it has built", || {
            fs::read_to_string(&log).ok().filter(|printed| printed.ends_with("Ctrl-C stops.\n"))
        });
        fs::write(log, "").unwrap();
        printed
    }

    fn edit(&self, old: &str, new: &str) -> String {
        self.edit_file("src/addon.c", old, new)
    }

    pub fn edit_file(&self, file: &str, old: &str, new: &str) -> String {
        let source = self.project.dir.join(file);
        let text = fs::read_to_string(&source).unwrap();
        assert_has(&text, old);
        fs::write(source, text.replace(old, new)).unwrap();
        self.round()
    }
}

impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn watch() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let greeting = || alice.call("greet", json!({"name": "world"})).ok();
    let project = Project::new(&alice, "c", "tool", "watched");
    let watcher = Watcher::start(&project);
    assert_has(watcher.round(), "alice addon add");
    assert!(!alice.read("alice.toml").contains(&project.name));

    project.sh("alice addon add watched-c.wasm --yes").ok();
    assert_eq!(greeting(), "Hello, world!\n");
    watcher.edit("Hello", "Good day");
    assert_eq!(greeting(), "Good day, world!\n");

    assert_has(watcher.edit("return", "retrun"), "src/addon.c:");
    assert_eq!(greeting(), "Good day, world!\n");
    watcher.edit("retrun", "return");
    assert_has(watcher.edit("\"greet\"", "\"no spaces\""), "no spaces");
    assert_eq!(greeting(), "Good day, world!\n");
    watcher.edit("\"no spaces\"", "\"greet\"");

    watcher.edit("#include", "#include <stdio.h>\n#include");
    watcher.edit("\"Good day, %s!\"", "fopen(\"notes.txt\", \"r\") ? \"Open, %s!\" : \"Shut, %s!\"");
    let asking = ".capabilities = ALICE_JSON({\"read\": [\"workspace\"]}), .tools =";
    assert_has(watcher.edit(".tools =", asking), "alice addon update watched-c --grant read=workspace");
    assert_has(greeting(), "Shut, world!");
    alice.run(&["addon", "update", "watched-c", "--yes", "--grant", "read=workspace"]).ok();
    watcher.edit("Open", "Still open");
    assert_eq!(greeting(), "Still open, world!\n");
}
