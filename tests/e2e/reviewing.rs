//! How the owner reviews a draft in the terminal, and with `/approve`. The console has tests of its own.

mod in_chats;

use serde_json::{Value, json};

use crate::support::model::FakeModel;
use crate::support::*;

/// The model changes `a.txt`, adds `src/a.txt` and `my notes.txt`, deletes `z.txt`, and answers.
fn will_tidy(alice: &Alice) {
    alice.write("workspace/a.txt", "old\n");
    alice.write("workspace/z.txt", "one\ntwo\n");
    alice.write("workspace/src/keep.txt", "");
    let command = "echo new > a.txt; echo inner > src/a.txt; echo note > 'my notes.txt'; rm z.txt";
    alice.model.push(Reply::call("bash", json!({"command": command})));
    alice.model.push(Reply::text("I tidied up.\n\nIt is better now."));
}

const ANSWER: &str = "I tidied up.\n\nIt is better now.\n";

/// Whether each change of [`will_tidy`] is on the disk.
fn applied(alice: &Alice) -> [bool; 4] {
    let exists = |file: &str| alice.path("workspace").join(file).exists();
    [alice.read("workspace/a.txt") == "new\n", exists("src/a.txt"), exists("my notes.txt"), !exists("z.txt")]
}

/// Asks with no terminal, and returns what was shown and the id of the approval that waits.
fn ask(alice: &Alice) -> (Ran, String) {
    let asked = alice.run(&["ask", "Tidy up"]);
    assert_eq!(asked.code, Some(3), "{asked:?}");
    (asked, id_of(&alice.run(&["approvals", "--json"]).json()[0]))
}

/// Returns the address that the web addon may then reach.
fn allow_requests_to(alice: &Alice, service: &FakeModel) -> String {
    let url = service.base_url(Wire::OpenAi);
    alice.set("addons.web", &format!("grants.http = [\"{} as private\"]", url.trim_end_matches("/v1")));
    url
}

fn id_of(approval: &Value) -> String {
    approval["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1;
    }
}

#[test]
fn ask_prints_her_answer_once_and_then_the_files_and_the_diff() {
    let alice = Alice::new();
    will_tidy(&alice);
    let (asked, id) = ask(&alice);
    assert_eq!(asked.stdout, ANSWER);
    assert!(!asked.stderr.contains("tidied"), "{}", asked.stderr);
    let shown = [
        "deleted +0 -2     workspace/z.txt\n",
        "changed +1 -1     workspace/a.txt\n",
        "added   +1 -0     workspace/my notes.txt\n",
        "-old\n+new\n",
        "4 files (1 deleted), +3 -3\n",
    ];
    assert_in_order(&asked.stderr, &shown);
    assert_in_order(&asked.stderr, &["4 files", &format!("approve {id}"), "--except PATH"]);
    assert_in_order(&alice.run(&["approvals"]).ok(), &shown);
    assert_eq!(applied(&alice), [false; 4]);
}

#[test]
fn a_file_is_left_out_by_its_listed_name_or_from_the_current_folder() {
    let alice = Alice::new();
    will_tidy(&alice);
    let (_, id) = ask(&alice);
    assert_has(alice.run(&["approve", &id, "--except", "a.txt", "--except", "no.txt"]).failure(), "no.txt");
    assert_eq!(applied(&alice), [false; 4]);

    // In `src`, `a.txt` is the one in that folder.
    let except = ["--except", "a.txt", "--except", "../z.txt", "--except", "workspace/my notes.txt"];
    let mut command = alice.command(&[&["approve", &id], &except[..]].concat());
    let approved = finish(command.current_dir(alice.path("workspace/src")).spawn().unwrap());
    for left_out in ["workspace/src/a.txt", "workspace/z.txt", "workspace/my notes.txt"] {
        assert_eq!(approved.stderr.matches(left_out).count(), 1, "{}", approved.stderr);
    }
    assert_eq!(approved.ok(), ANSWER);
    assert_eq!(applied(&alice), [true, false, false, false]);
}

#[test]
fn approving_a_stale_draft_fails_and_says_that_nothing_was_applied() {
    let alice = Alice::new();
    will_tidy(&alice);
    let (_, id) = ask(&alice);
    alice.write("workspace/a.txt", "mine\n");
    alice.model.push(Reply::text("I kept yours."));
    let said = alice.run(&["approve", &id]).failure();
    assert_in_order(&said, &["Nothing was applied", "a.txt"]);
    assert!(!said.contains("Approved"), "{said}");
    assert_eq!((applied(&alice), alice.read("workspace/a.txt")), ([false; 4], "mine\n".into()));
}

#[test]
fn a_files_name_cannot_add_a_line_to_the_list_or_steer_the_terminal() {
    let alice = Alice::new();
    let name = "a\ndeleted +0 -9 b\u{1b}[2J\u{202e}";
    let write = |path| ("write_file", json!({"path": path, "content": "x\n"}));
    alice.model.push(Reply::calls(vec![write(name), write("plain.txt")]));
    alice.model.push(Reply::text("Done."));
    let (_, id) = ask(&alice);
    let shown = alice.run(&["approvals"]).ok();
    let listed = "workspace/a⟨U+000A⟩deleted +0 -9 b⟨U+001B⟩[2J⟨U+202E⟩";
    assert_has(&shown, &format!("added   +1 -0     {listed}\n"));
    assert!(!shown.contains("\ndeleted") && !shown.contains('\u{202e}'), "{shown}");

    let approved = alice.run(&["approve", &id, "--except", listed]);
    assert_has(&approved.stderr, listed);
    assert!(alice.path("workspace/plain.txt").exists() && !alice.path("workspace").join(name).exists());
}

#[test]
fn the_approve_command_leaves_files_out_however_a_phone_types_it() {
    let alice = Alice::new();
    let daemon = alice.start();
    for except in [
        r#"--except "my notes.txt" --except z.txt"#,
        "—except “my notes.txt” z.txt",
        "–except=‘workspace/my notes.txt’\n-except `/workspace/z.txt`",
    ] {
        will_tidy(&alice);
        let turn = daemon.send("default", "Tidy up");
        let id = id_of(&daemon.await_approval());
        let said = daemon.chat(&format!("/approve {id} {except}"));
        assert_in_order(said["text"].as_str().unwrap(), &["Approved", "Left out", "my notes.txt", "z.txt"]);
        daemon.await_turn(&turn, "done");
        assert_eq!(applied(&alice), [true, true, false, false], "{except}");
    }
}

#[test]
fn the_approve_command_approves_nothing_if_it_has_words_that_it_cannot_follow() {
    let alice = Alice::new();
    let daemon = alice.start();
    will_tidy(&alice);
    daemon.send("default", "Tidy up");
    let id = id_of(&daemon.await_approval());
    for words in [
        "but not z.txt",
        "z.txt",
        "--exept z.txt",
        "--except",
        "--except z.txt --except",
        "--except z.txt and the notes",
        "--except my notes.txt",
        "--except \"my notes.txt",
        "--except \"\"",
    ] {
        let said = daemon.chat(&format!("/approve {id} {words}"));
        assert_eq!(daemon.get(&format!("/api/approvals/{id}")).ok()["state"], "pending", "{words}: {said}");
    }
    assert_has(&daemon.chat(&format!("/approve {id} but not z.txt"))["text"], "--except PATH");
    assert_eq!(applied(&alice), [false; 4]);

    alice.write("workspace/a.txt", "mine\n");
    let said = daemon.chat(&format!("/approve {id}"))["text"].to_string();
    assert_in_order(&said, &["Nothing was applied", "a.txt"]);
    assert!(!said.contains("Approved"), "{said}");
}

#[test]
fn the_approve_command_tells_when_the_draft_before_a_held_write_was_stale() {
    let (alice, service) = (Alice::new(), FakeModel::start());
    let url = allow_requests_to(&alice, &service);
    let daemon = alice.start();
    for (is_stale, told) in [(true, "Nothing was applied"), (false, "Approved: change workspace/false.txt")] {
        let (chat, path) = (is_stale.to_string(), format!("{is_stale}.txt"));
        alice.model.push(Reply::call("write_file", json!({"path": path, "content": "hers\n"})));
        alice.model.push(Reply::call("http_request", json!({"method": "POST", "url": url, "body": "x"})));
        let turn = daemon.send(&chat, "Write and send");
        let id = id_of(&daemon.await_approval());
        if is_stale {
            alice.write("workspace/true.txt", "mine\n");
        }
        assert_has(&daemon.chat(&format!("/approve {id}"))["text"], told);
        assert_eq!(alice.read(&format!("workspace/{path}")), if is_stale { "mine\n" } else { "hers\n" });
        daemon.await_turn(&turn, "done");
    }
}
