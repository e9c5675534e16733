//! `alice changes`, `alice undo` and `/undo`.

mod drafts;
mod keeping;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::strangers::Lobby;
use crate::support::*;

/// By path: the mode, the content or a link's target, and the time unless it is a folder.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>, Option<SystemTime>)>;

fn snapshot(folder: &Path) -> Snapshot {
    let mut found = Snapshot::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, meta) = (entry.path(), entry.metadata().unwrap());
        let content = match fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if meta.is_dir() => Vec::new(),
            Err(_) => fs::read(&path).unwrap(),
        };
        found.extend(if meta.is_dir() { snapshot(&path) } else { Snapshot::new() });
        found.insert(path, (meta.mode(), content, (!meta.is_dir()).then(|| meta.modified().unwrap())));
    }
    found
}

fn workspace(alice: &Alice) -> Snapshot {
    snapshot(&alice.path("workspace"))
}

fn set_mode(alice: &Alice, file: &str, mode: u32) {
    fs::set_permissions(alice.path(file), Permissions::from_mode(mode)).unwrap();
}

fn bash(alice: &Alice, command: &str) {
    alice.call("bash", json!({"command": command})).ok();
}

fn write_file(alice: &Alice, path: &str, content: &str) {
    alice.call("write_file", json!({"path": path, "content": content})).ok();
}

fn changes(alice: &Alice) -> Vec<Value> {
    serde_json::from_value(alice.run(&["changes", "--json"]).json()).unwrap()
}

fn last_id(alice: &Alice) -> String {
    changes(alice)[0]["id"].as_str().unwrap().to_owned()
}

/// Runs a tool in a chat and approves it. Returns the approval's id.
fn approved(daemon: &Daemon, chat: &str, tool: &str, arguments: Value) -> String {
    let message = format!("/tool {tool} {arguments}");
    let waiting = daemon.post("/api/chat", json!({"channelId": chat, "message": message})).ok();
    daemon.answer(&waiting["approvalId"], true);
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
    waiting["approvalId"].as_str().unwrap().to_owned()
}

#[test]
fn one_undo_restores_every_byte_mode_and_time() {
    let alice = Alice::new();
    for file in ["edit", "log", "left", "right", "run", "old/deep/file", "gone/file"] {
        alice.write(&format!("workspace/{file}"), format!("{file}\n"));
    }
    alice.write("workspace/gone/binary", [0, 159, 146, 150, 255]);
    fs::create_dir(alice.path("workspace/gone/empty")).unwrap();
    symlink("../nowhere", alice.path("workspace/gone/link")).unwrap();
    symlink("edit", alice.path("workspace/link")).unwrap();
    for (file, mode) in [("gone", 0o710), ("gone/file", 0o751), ("edit", 0o600), ("old/deep", 0o700)] {
        set_mode(&alice, &format!("workspace/{file}"), mode);
    }
    let before = workspace(&alice);
    bash(
        &alice,
        "set -e; echo new > edit; echo more >> log; mv left spare; mv right left; mv spare right; chmod +x run; \
         mv old new; rm -r gone; mv link moved; mkdir -p made/empty; echo x > made/file",
    );
    assert_eq!(alice.read("workspace/left"), "right\n");
    let [change] = &changes(&alice)[..] else { panic!("not one change") };
    assert!(change["undoable"] == true && change["undone"] == false, "{change}");
    assert!(change["files"].as_array().unwrap().contains(&json!("/workspace/gone/link")), "{change}");
    let id = change["id"].as_str().unwrap();
    assert_has(alice.run(&["changes", id]).ok(), "-edit\n+new");

    assert_has(alice.run(&["undo"]).ok(), &format!("Undid change {id}"));
    assert_eq!(workspace(&alice), before);
    assert_has(alice.run(&["changes"]).ok(), "(undone)");
    assert_eq!(alice.events("change.undone")[0]["id"], id);
    assert_eq!(files_under(&alice.path("data/undo")), Vec::<PathBuf>::new());
}

#[test]
fn undoing_again_goes_on_to_the_change_before_and_none_is_undone_twice() {
    let alice = Alice::new();
    assert_has(alice.run(&["undo"]).failure(), "there is no change left to undo");
    ["one", "two", "three"].iter().for_each(|content| write_file(&alice, "a.txt", content));
    let ids: Vec<_> =
        changes(&alice).iter().map(|change| change["id"].as_str().unwrap().to_owned()).collect();
    assert_has(alice.run(&["undo", &ids[1]]).failure(), "/workspace/a.txt has changed since");
    for (id, left) in ids.iter().zip(["two", "one"]) {
        assert_has(alice.run(&["undo"]).ok(), id);
        assert_eq!(alice.read("workspace/a.txt"), left);
        assert_has(alice.run(&["undo", id]).failure(), "already been undone");
    }
    alice.run(&["undo", &ids[2]]).ok();
    assert!(!alice.path("workspace/a.txt").exists());
    assert_has(alice.run(&["undo"]).failure(), "there is no change left to undo");
    for unknown in ["zzzzzzzz", "", "../state.db"] {
        assert_has(alice.run(&["undo", unknown]).failure(), "there is no applied change");
        alice.run(&["changes", unknown]).failure();
    }
}

#[test]
fn what_a_person_changed_meanwhile_is_named_and_kept() {
    let alice = Alice::new();
    alice.write("workspace/gone", "1");
    let (before, _daemon) = (workspace(&alice), alice.start());
    bash(&alice, "echo new > notes.txt; rm gone; mkdir made; echo x > made/file");
    let mode = fs::metadata(alice.path("workspace/notes.txt")).unwrap().mode();
    let refused = |file: &str| {
        let edited = workspace(&alice);
        assert_has(alice.run(&["undo"]).failure(), &format!("/workspace/{file} has changed since"));
        assert_eq!(workspace(&alice), edited);
        assert_eq!(changes(&alice)[0]["state"], "applied");
    };
    for file in ["gone", "made/mine"] {
        alice.write(&format!("workspace/{file}"), "mine");
        refused(file);
        fs::remove_file(alice.path(&format!("workspace/{file}"))).unwrap();
    }
    fs::write(alice.path("workspace/notes.txt"), "NEW\n").unwrap();
    refused("notes.txt");
    fs::write(alice.path("workspace/notes.txt"), "new\n").unwrap();
    set_mode(&alice, "workspace/notes.txt", 0o705);
    refused("notes.txt");
    set_mode(&alice, "workspace/notes.txt", mode);
    alice.run(&["undo"]).ok();
    assert_eq!(workspace(&alice), before);
}

#[test]
fn nothing_is_undone_under_the_kill_switch_or_in_a_mount_that_became_read_only() {
    let alice = Alice::new();
    write_file(&alice, "a.txt", "new");
    alice.run(&["kill"]).ok();
    assert_has(alice.run(&["undo"]).failure(), "kill switch");
    assert_eq!(changes(&alice)[0]["undoable"], true);
    alice.run(&["resume"]).ok();
    let config = alice.read("alice.toml");
    let mount = config.lines().find(|line| line.starts_with("workspace = ")).unwrap();
    alice.replace("alice.toml", mount, "workspace = { path = \"workspace\", read_only = true }");
    assert_has(alice.run(&["undo"]).failure(), "the mount `workspace` no longer allows");
    assert_eq!(alice.read("workspace/a.txt"), "new");
    alice.write("alice.toml", config);
    alice.run(&["undo"]).ok();
}

#[test]
fn notes_and_jobs_are_undone_and_a_notification_is_said_not_to_be() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let notes = || alice.call("memory_search", json!({"query": "amber"})).ok();
    let jobs = || alice.run(&["cron", "list", "--json"]).json();
    bash(
        &alice,
        r#"set -e; tool memory_save '{"text": "Likes amber."}'; tool cron_add '{"prompt": "Water", "every": "9h"}'
           tool notify '{"text": "Planned"}'"#,
    );
    let (note, job) = (notes(), jobs());
    assert_has(&note, "Likes amber.");
    let sql = rusqlite::Connection::open(alice.path("data/state.db")).unwrap();
    let id: String = sql.query_row("SELECT id FROM notes", [], |row| row.get(0)).unwrap();
    alice.call("memory_forget", json!({"id": id})).ok();
    alice.call("cron_remove", json!({"id": job[0]["id"]})).ok();
    assert!(!notes().contains("Likes") && jobs() == json!([]));
    alice.run(&["undo"]).ok();
    alice.run(&["undo"]).ok();
    assert_eq!((notes(), jobs()), (note, job));

    assert_has(alice.run(&["undo"]).ok(), "cannot be taken back: the notification \"Planned\"");
    assert!(!notes().contains("Likes") && jobs() == json!([]));
    alice.call("notify", json!({"text": "Hello"})).ok();
    assert_has(alice.run(&["undo"]).failure(), "it only sent a notification");
}

#[test]
fn a_learned_skill_is_taken_away_and_its_earlier_version_comes_back_unless_it_was_edited() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let learn = |word: &str| {
        let (script, check) = (format!("echo {word}"), format!("[ \"$(skill greet)\" = {word} ]"));
        let skill = json!({"name": "greet", "description": "Greets.", "instructions": "Run it.", "script": script, "check": check});
        alice.call("skill_save", skill).ok();
        snapshot(&alice.path("skills"))
    };
    let (before, first, _) = (snapshot(&alice.path("skills")), learn("hello"), learn("hi"));
    for file in ["skills/greet/.mine", "skills/greet/notes.md"] {
        alice.write(file, "mine");
        assert_has(alice.run(&["undo"]).failure(), "the skill `greet` has changed since");
        fs::remove_file(alice.path(file)).unwrap();
    }
    for expected in [first, before] {
        alice.run(&["undo"]).ok();
        assert_eq!(snapshot(&alice.path("skills")), expected);
    }
}

#[test]
fn in_a_chat_it_undoes_that_chats_last_change_and_the_model_is_told() {
    let alice = Alice::new();
    let daemon = alice.start();
    let [own, other] = ["default", "other"]
        .map(|chat| approved(&daemon, chat, "write_file", json!({"path": chat, "content": "x"})));
    assert_has(&daemon.chat("/undo")["text"], &format!("Undid change {own}"));
    assert!(!alice.path("workspace/default").exists() && alice.path("workspace/other").exists());
    assert_has(&daemon.chat("/undo")["text"], "there is no change left to undo");
    daemon.chat(&format!("/undo {other}"));
    assert!(!alice.path("workspace/other").exists());

    daemon.await_turn(&daemon.send("other", "What now?"), "done");
    let prompt = alice.model.requests().pop().unwrap().body["messages"].to_string();
    assert_has(&prompt, "The owner has undone an earlier change");
    assert!(prompt.contains("/workspace/other") && !prompt.contains("/workspace/default"), "{prompt}");
    assert_eq!(alice.model.refusals(), Vec::<String>::new());
}

#[test]
fn only_the_owner_lists_or_undoes() {
    let lobby = Lobby::open("[chats.lobby]\naddons = [\"files\"]");
    let (alice, daemon) = (&lobby.alice, &lobby.daemon);
    let id = approved(daemon, "guest", "write_file", json!({"path": "a.txt", "content": "x"}));
    for message in ["/undo".to_owned(), format!("/undo {id}")] {
        assert_has(&lobby.say("guest", &message)["text"], "Only the owner can undo");
    }
    let token = alice.run(&["token", "a2a", "--name", "scout"]).ok();
    for caller in [daemon.with_token(None), daemon.with_token(Some(token.trim()))] {
        let answers = [
            caller.get("/api/changes"),
            caller.get(&format!("/api/changes/{id}")),
            caller.post("/api/undo", json!({})),
        ];
        assert!(answers.iter().all(|answer| [401, 403].contains(&answer.status)));
    }
    assert_eq!(daemon.post("/api/undo", json!({"change": "another"})).status / 100, 4);
    let file = alice.path("data/workspaces/lobby/guest/a.txt");
    assert!(file.exists());
    assert_eq!(daemon.get("/api/changes").ok()[0]["chat"], "guest");
    assert_eq!(daemon.post("/api/undo", json!({"id": id})).ok()["undone"], true);
    assert!(!file.exists());
}

#[test]
fn a_change_that_nobody_was_asked_about_can_be_undone_and_one_that_failed_is_not_listed() {
    let alice = Alice::new();
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    let files = "source = \"bundled:files\"\napproval = ";
    alice.replace("alice.toml", &format!("{files}\"ask\""), &format!("{files}\"allow\""));
    let (before, daemon) = (workspace(&alice), alice.start());
    alice.run(&["call", "delete_file", r#"{"path": "notes.txt"}"#]).ok();
    assert_ne!(workspace(&alice), before);
    alice.run(&["undo"]).ok();
    assert_eq!(workspace(&alice), before);

    let call = json!({"tool": "bash", "arguments": {"command": "rm notes.txt; echo hers > new"}});
    let waiting = daemon.post("/api/calls", call).ok();
    alice.write("workspace/new", "mine");
    alice.run(&["approve", waiting["approval"]["id"].as_str().unwrap()]).failure();
    assert_eq!(changes(&alice).len(), 1);
    wait_until("its copies are gone", || files_under(&alice.path("data/undo")).is_empty());
}

#[test]
fn a_change_whose_files_were_written_before_a_crash_is_listed_though_one_was_edited_since() {
    let alice = Alice::new();
    let (original, daemon) = (alice.read("workspace/notes.txt"), alice.start());
    let call = json!({"tool": "bash", "arguments": {"command": "echo hers > notes.txt; echo hers > new"}});
    let id = daemon.post("/api/calls", call).ok()["approval"]["id"].as_str().unwrap().to_owned();
    let sql = rusqlite::Connection::open(alice.path("data/state.db")).unwrap();
    // The transaction that ends the call fails, as if she had been killed just before it.
    let crash = "CREATE TRIGGER crash BEFORE UPDATE ON changes WHEN new.state = 'applied'
                 BEGIN SELECT raise(ABORT, 'killed'); END";
    sql.execute_batch(crash).unwrap();
    daemon.post(&format!("/api/approvals/{id}"), json!({"approve": true}));
    wait_until("the files are written", || fs::read(alice.path("workspace/notes.txt")).unwrap() == b"hers\n");
    drop(daemon);
    sql.execute_batch("DROP TRIGGER crash").unwrap();
    drop(sql);
    fs::write(alice.path("workspace/new"), "mine").unwrap();

    assert_eq!(last_id(&alice), id);
    assert_has(alice.run(&["undo"]).failure(), "/workspace/new has changed since");
    fs::write(alice.path("workspace/new"), "hers\n").unwrap();
    alice.run(&["undo"]).ok();
    assert_eq!(alice.read("workspace/notes.txt"), original);
}

#[test]
fn an_undo_that_a_crash_cut_short_is_finished_if_its_files_are_back_and_otherwise_given_up() {
    for are_files_back in [false, true] {
        let alice = Alice::new();
        let original = alice.read("workspace/notes.txt");
        bash(&alice, r#"echo new > notes.txt; tool memory_save '{"text": "Likes amber."}'"#);
        let sql = rusqlite::Connection::open(alice.path("data/state.db")).unwrap();
        let begin = "UPDATE changes SET state = 'undoing', doc = json_set(doc, '$.state', 'undoing')";
        sql.execute_batch(begin).unwrap();
        drop(sql);
        alice.write("data/undo/stray", "written before a crash, with no row yet");
        if are_files_back {
            alice.write("workspace/notes.txt", &original);
        }
        assert_eq!(changes(&alice)[0]["state"], if are_files_back { "undone" } else { "applied" });
        let notes = alice.call("memory_search", json!({"query": "amber"})).ok();
        assert_eq!(notes.contains("Likes amber."), !are_files_back);
        assert_eq!(files_under(&alice.path("data/undo")).len(), usize::from(!are_files_back));
    }
}
