//! The bundled skill component and pack.

use super::*;
use crate::support::rooms::{OWNER, Rooms};

#[test]
fn the_skill_component_is_in_the_library_and_composes_the_file_tools() {
    let alice = Alice::new();
    alice.write("workspace/app/README.md", "A bird counter.");
    alice.write("workspace/app/main.py", "# TODO count owls");
    let daemon = alice.start();
    alice.model.push(Reply::call("skill_read", json!({"name": "project-brief"})));
    assert_has(&daemon.chat("Brief me")["text"], "# Brief someone on a project");
    assert_has(last_prompt(&alice), "\n- project-brief: ");
    assert_has(alice.call("skill_read", json!({"name": "todo", "path": "x"})).failure(), "but no files");

    let brief = alice.call("project_brief", json!({"path": "app"})).ok();
    assert_has(&brief, "A bird counter.");
    assert_has(&brief, "TODO count owls");
    assert_has(alice.call("project_brief", json!({"path": "gone"})).failure(), "gone");

    alice.replace("alice.toml", "\"read_file\", \"grep\"]", "\"grep\"]");
    daemon.reload();
    let brief = alice.call("project_brief", json!({"path": "app"})).ok();
    assert!(!brief.contains("A bird counter."), "{brief}");
    assert_has(brief, "under [addons.project-brief]");

    alice.run(&["kill", "project-brief"]).ok();
    assert_has(alice.call("skill_read", json!({"name": "project-brief"})).failure(), "There is no skill");
}

#[test]
fn the_pack_keeps_its_list_across_restarts() {
    let alice = Alice::new();
    assert_has(alice.call("skill_search", json!({"query": "to-do list"})).ok(), "todo (use skill_read)");
    for task in ["Buy milk", "Pay rent"] {
        alice.call("todo_add", json!({"task": task})).ok();
    }
    assert_eq!(alice.call("todo_done", json!({"task": "milk"})).ok(), "Done: Buy milk\n");
    assert_has(alice.call("todo_done", json!({"task": "milk"})).failure(), "No task has those words");
    assert_eq!(alice.call("todo_list", json!({})).ok(), "- Pay rent\n");
}

#[test]
fn components_work_within_the_scope_of_the_chat_that_calls_them() {
    let alice = Alice::new();
    let_strangers_use(&alice, &["files", "project-brief", "skills"]);
    let rooms = Rooms::open(&alice);
    rooms.ok("one", "write_file", json!({"path": "README.md", "content": "A visitor's project."}));
    let brief = rooms.ok("one", "project_brief", json!({}));
    assert_has(&brief, "A visitor's project.");
    assert!(!brief.contains("notes.txt"), "{brief}");
    assert_has(rooms.ok(OWNER, "project_brief", json!({})), "notes.txt");

    let skills = rooms.say("one", "/skills");
    assert!(skills.contains("`project-brief`") && !skills.contains("`todo`"), "{skills}");
}
