//! How long reverses are kept, and what becomes of them when a home is backed up, moved, checked or forgotten.

use super::*;
use crate::backup::restore;

/// Makes a file of 40 kB, and has it deleted.
fn delete_large(alice: &Alice, name: &str) {
    alice.write(&format!("workspace/{name}"), "x".repeat(40_000));
    alice.call("delete_file", json!({"path": name})).ok();
}

fn undoable(alice: &Alice) -> Vec<bool> {
    changes(alice).iter().map(|change| change["undoable"] == true).collect()
}

#[test]
fn the_oldest_reverse_goes_first_and_one_that_is_too_large_is_not_kept_in_part() {
    let alice = Alice::new();
    alice.configure("[undo]\nmax_size = \"200kB\"");
    ["a", "b", "c"].iter().for_each(|name| delete_large(&alice, name));
    assert_eq!(undoable(&alice), [true, true, false]);
    assert_has(&changes(&alice)[2]["reason"], "to make room");

    alice.write("workspace/huge", "x".repeat(300_000));
    bash(&alice, "mv huge moved; echo more >> moved");
    bash(&alice, "rm moved notes.txt");
    assert_eq!(undoable(&alice), [false, true, true, true, false]);
    assert_has(alice.run(&["changes"]).ok(), "not undoable, because it is too large");
    assert_has(alice.run(&["undo"]).failure(), "undo.max_size");
    assert!(!alice.path("workspace/notes.txt").exists() && !alice.path("workspace/c").exists());
    assert_eq!(files_under(&alice.path("data/undo")).len(), 2);
}

#[test]
fn a_change_past_its_age_goes_with_its_copies() {
    let alice = Alice::new();
    ["a", "b"].iter().for_each(|name| delete_large(&alice, name));
    let old = changes(&alice)[1]["id"].as_str().unwrap().to_owned();
    let sql = rusqlite::Connection::open(alice.path("data/state.db")).unwrap();
    sql.execute("UPDATE changes SET applied_at = applied_at - iif(id = ?, 31, 29) * 86400000", [&old])
        .unwrap();
    drop(sql);
    assert_has(alice.run(&["undo", &old]).failure(), "there is no applied change");
    assert_eq!(files_under(&alice.path("data/undo")), [PathBuf::from(last_id(&alice))]);
    alice.run(&["undo"]).ok();
}

#[test]
fn a_strangers_changes_do_not_push_the_owners_out() {
    let limits = "[undo]\nmax_size = \"100kB\"\nmax_stranger_size = \"100kB\"";
    let lobby = Lobby::open(&format!("[chats.lobby]\naddons = [\"files\"]\n{limits}"));
    delete_large(&lobby.alice, "mine");
    for name in ["a", "b", "c"] {
        lobby.alice.write(&format!("data/workspaces/lobby/guest/{name}"), "x".repeat(40_000));
        approved(&lobby.daemon, "guest", "delete_file", json!({"path": name}));
    }
    wait_until("the oldest have gone", || undoable(&lobby.alice) == [true, false, false, true]);
}

#[test]
fn the_copies_are_private_and_go_with_a_backup_and_a_moved_home() {
    let alice = Alice::new();
    delete_large(&alice, "a");
    let copies = alice.path("data/undo").join(last_id(&alice));
    assert_eq!(fs::metadata(copies).unwrap().mode() & 0o777, 0o600);
    alice.run(&["backup", "copy.tar.gz"]).ok();
    let restored = restore(&alice.folder.path().join("copy.tar.gz"));
    restored.run(&["undo"]).ok();
    assert_eq!(restored.read("workspace/a").len(), 40_000);
    assert!(!alice.path("workspace/a").exists());

    let moved = Alice::without_home();
    fs::rename(alice.home(), moved.home()).unwrap();
    moved.run(&["undo"]).ok();
    assert_eq!(moved.read("workspace/a").len(), 40_000);
}

#[test]
fn a_damaged_or_missing_copy_is_reported_and_restores_nothing() {
    let alice = Alice::new();
    ["a", "b"].iter().for_each(|name| delete_large(&alice, name));
    let report = alice.run(&["doctor"]).stdout;
    assert_has(&report, "nothing is missing or damaged");
    assert_has(&report, "the reverses of 2 changes take");
    let ids: Vec<_> =
        changes(&alice).iter().map(|change| change["id"].as_str().unwrap().to_owned()).collect();
    alice.write(&format!("data/undo/{}", ids[0]), "y".repeat(40_000));
    fs::remove_file(alice.path("data/undo").join(&ids[1])).unwrap();
    let (report, before) = (alice.run(&["doctor"]).stdout, workspace(&alice));
    for (id, fate) in ids.iter().zip(["is damaged", "is missing"]) {
        assert_has(&report, &format!("data/undo/{id} {fate}"));
        assert_has(alice.run(&["undo", id]).failure(), "missing or damaged");
    }
    assert_eq!(workspace(&alice), before);
}

#[test]
fn a_change_whose_copy_cannot_be_written_is_not_applied() {
    let alice = Alice::new();
    alice.run(&["status"]).ok();
    alice.write("data/undo", "a file where the folder should be");
    assert_has(alice.call("delete_file", json!({"path": "notes.txt"})).failure(), "could not be applied");
    assert!(alice.path("workspace/notes.txt").exists() && changes(&alice).is_empty());
}

#[test]
fn forgetting_a_chat_takes_its_undo_copies_and_no_others() {
    let alice = Alice::new();
    let daemon = alice.start();
    for (chat, word) in [("other", "quagga"), ("default", "zanzibar")] {
        for name in [word.to_owned(), format!("{word}.old")] {
            alice.write(&format!("workspace/{name}"), word);
            approved(&daemon, chat, "delete_file", json!({"path": name}));
        }
    }
    daemon.chat("/undo");
    assert!(alice.files_holding("zanzibar").iter().any(|file| file.starts_with(alice.path("data/undo"))));
    alice.run(&["forget", "web/default"]).ok();
    assert_eq!(alice.files_holding("zanzibar"), Vec::<PathBuf>::new());
    assert_eq!(changes(&alice).len(), 2);
    alice.run(&["undo"]).ok();
    assert_eq!(alice.read("workspace/quagga.old"), "quagga");
    assert_has(alice.run(&["doctor"]).stdout, "nothing is missing or damaged");
}
