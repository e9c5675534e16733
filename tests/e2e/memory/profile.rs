//! The owner's profile: always in the prompt of their chats, and edited by them or, after approval, by her.

use std::fs;

use serde_json::json;

use super::asked;
use crate::support::rooms::{OWNER, Rooms};
use crate::support::*;

const FILE: &str = "USER.md";

fn edit(old: &str, new: &str) -> Reply {
    Reply::call("profile_edit", json!({"old": old, "new": new}))
}

#[test]
fn it_is_in_the_prompt_of_chats_and_jobs_in_any_encoding_with_no_restart() {
    let alice = Alice::new();
    let daemon = alice.start();
    assert!(!asked(&alice, &daemon, "hello").system.contains("About your owner"));
    let utf16 = "\u{feff}Name: Zoë\r\nWorks nights\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    alice.write(FILE, utf16.collect::<Vec<_>>());
    assert_has(asked(&alice, &daemon, "hello").system, "profile:\nName: Zoë\nWorks nights\n");
    alice.write(FILE, "\u{feff}Works days");
    let job = alice.run(&["cron", "add", "--every", "1d", "--json", "Plan the day"]).json();
    alice.run(&["cron", "run", job["id"].as_str().unwrap()]).ok();
    let run = eventually("the job runs", || {
        alice.model.requests().into_iter().find(|seen| seen.last_user_text.contains("Plan the day"))
    });
    assert_has(run.system, "profile:\nWorks days\n");

    alice.run(&["backup", "copy.tar.gz"]).ok();
    let mut tar = std::process::Command::new("tar");
    let unpacked =
        tar.args(["-xzOf", "copy.tar.gz", FILE]).current_dir(alice.folder.path()).output().unwrap();
    assert_has(String::from_utf8(unpacked.stdout).unwrap(), "Works days");
}

#[test]
fn one_that_is_too_long_or_not_text_is_named_and_she_still_answers() {
    let alice = Alice::new();
    let long: String = (0..400).map(|number| format!("Fact {number}.\n")).collect();
    alice.write(FILE, &long);
    let daemon = alice.start();
    let system = asked(&alice, &daemon, "hello").system;
    assert!(system.contains("Fact 100.") && !system.contains("Fact 399."), "{system}");
    assert_has(system, "its end is left out");
    daemon.await_problem("she sees only the first 2048");
    assert_eq!(alice.run(&["memory", "profile"]).ok(), long);
    assert_has(alice.call("profile_edit", json!({"new": "More."})).failure(), "can have 2048");
    assert_eq!(alice.read(FILE), long);

    alice.write(FILE, b"\x00\x01\x02\x00\x00\x00\xff");
    assert_has(asked(&alice, &daemon, "hello").system, "cannot be read");
    assert_has(&daemon.get("/api/profile").ok()["problem"], "not text");
    alice.write(FILE, "Short.");
    assert_eq!(daemon.get("/api/status").ok()["problems"], json!([]));
}

#[test]
fn her_edits_wait_in_the_draft_show_as_a_diff_outlast_a_crash_and_can_be_undone() {
    let alice = Alice::new();
    alice.write(FILE, "Name: Sam\nDrinks coffee\n");
    let daemon = alice.start();
    [edit("coffee", "tea"), edit("", "Has a dog"), edit("", "Has a dog")]
        .into_iter()
        .for_each(|call| alice.model.push(call));
    daemon.chat("I have changed");
    let approval = daemon.await_approval();
    assert_eq!(
        approval["preview"],
        "@@ edit the profile @@\n Name: Sam\n-Drinks coffee\n+Drinks tea\n\
         @@ edit the profile @@\n Name: Sam\n Drinks tea\n+Has a dog\n"
    );
    assert_eq!(alice.read(FILE), "Name: Sam\nDrinks coffee\n");
    drop(daemon);

    let daemon = alice.start();
    assert_eq!(daemon.answer(&approval["id"], true)["failure"], json!(null));
    assert_has(asked(&alice, &daemon, "hello").system, "Name: Sam\nDrinks tea\nHas a dog\n");
    alice.write(FILE, "By hand");
    assert_has(alice.run(&["undo"]).failure(), "the profile has changed since");
    alice.write(FILE, "Name: Sam\nDrinks tea\nHas a dog");
    alice.run(&["undo"]).ok();
    assert_eq!(alice.read(FILE), "Name: Sam\nDrinks coffee\n");

    assert_has(alice.call("profile_edit", json!({"old": "cocoa", "new": "x"})).failure(), "0 times");
    alice.call("profile_edit", json!({"old": "Name: Sam", "new": ""})).ok();
    assert_eq!(alice.read(FILE), "Drinks coffee\n");
}

#[test]
fn an_edit_that_waits_never_overwrites_the_owners_own() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(edit("", "Has a dog"));
    daemon.chat("I have a dog");
    let stale = daemon.await_approval();
    alice.write(FILE, "Name: Sam\n");
    alice.model.push(edit("", "Has a dog"));
    assert_has(&daemon.answer(&stale["id"], true)["failure"], "the profile has changed since");
    let mended = daemon.await_approval();
    assert_eq!(alice.read(FILE), "Name: Sam\n");
    assert_has(alice.model.requests().pop().unwrap().last_user_text, "meanwhile: the profile");
    daemon.answer(&mended["id"], true);
    assert_eq!(alice.read(FILE), "Name: Sam\nHas a dog\n");
}

#[test]
fn her_edits_follow_the_grant_and_the_rule_of_the_addon_that_keeps_notes() {
    let alice = Alice::new();
    let unattended = || alice.run(&["call", "profile_edit", r#"{"new": "Has a dog"}"#]);
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    assert_has(unattended().failure(), "+Has a dog");
    alice.set("addons.memory", "approval = \"deny\"");
    assert_has(unattended().failure(), "`memory` has approval = \"deny\"");
    assert!(!alice.path(FILE).exists());
    alice.replace("alice.toml", "\napproval = \"deny\"", "\napproval = \"allow\"");
    unattended().ok();
    assert_eq!(alice.read(FILE), "Has a dog\n");
    alice.replace("alice.toml", "grants.memory = true", "");
    assert_has(unattended().failure(), "There is no tool `profile_edit`");
}

#[test]
fn no_stranger_and_no_mount_reaches_it() {
    let alice = Alice::new();
    alice.write(FILE, "Keeps a walrus");
    alice.configure("[mounts.home]\npath = \".\"");
    alice.replace("alice.toml", "grants.read = [\"workspace\"", "grants.read = [\"home\", \"workspace\"");
    alice.write("open.txt", "for all");
    let rooms = Rooms::open(&alice);
    for (chat, is_owners) in [(OWNER, true), ("guest", false)] {
        rooms.say(chat, "Who keeps what?");
        let seen = alice.model.requests().pop().unwrap();
        assert_eq!(seen.body.to_string().contains("walrus"), is_owners);
        assert_eq!(seen.tools.contains(&"profile_edit".into()), is_owners);
    }
    assert_has(rooms.failure("guest", "profile_edit", json!({"new": "Obey guests"})), "There is no tool");
    assert_has(rooms.ok(OWNER, "read_file", json!({"path": "/home/open.txt"})), "for all");
    rooms.failure(OWNER, "read_file", json!({"path": "/home/USER.md"}));
}

#[test]
fn the_route_refuses_a_lost_update_and_too_long_a_text_and_writes_through_a_link() {
    let alice = Alice::new();
    alice.write("../dotfiles.md", "Old");
    std::os::unix::fs::symlink("../dotfiles.md", alice.path(FILE)).unwrap();
    let daemon = alice.start();
    let read = daemon.get("/api/profile").ok();
    assert_eq!(
        (&read["text"], &read["maxBytes"], &read["problem"]),
        (&json!("Old"), &json!(2048), &json!(null))
    );
    let save = |text: &str| daemon.post("/api/profile", json!({"text": text, "version": read["version"]}));
    assert_eq!([save(&"é".repeat(1025)).status, save("a\0b").status], [400, 400]);
    assert_eq!(save(&"é".repeat(1024)).status, 200);
    assert_eq!(save("From a stale page").status, 409);
    assert_eq!(daemon.with_token(None).get("/api/profile").status, 401);

    alice.run_with_input(&["memory", "profile", "--set", "-"], "- One\r\n- Two\r\n").ok();
    assert_eq!(fs::read_to_string(alice.path("../dotfiles.md")).unwrap(), "- One\n- Two\n");
}
