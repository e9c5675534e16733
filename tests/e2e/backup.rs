//! `alice backup`, restored with the system's `tar`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::*;

/// A home at another path. Its config still names the first one's model.
pub fn restore(archive: &Path) -> Alice {
    let restored = Alice::without_home();
    fs::create_dir(restored.home()).unwrap();
    let unpacked = Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(restored.home()).status();
    assert!(unpacked.unwrap().success());
    restored
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_backup_restores_at_another_path_with_its_waiting_change() {
    let alice = Alice::new();
    let deep = format!("workspace/{}/tea.txt", "é".repeat(100));
    alice.write(&deep, "green");
    alice.write("cache/large", "can be made again");
    symlink("notes.txt", alice.path("workspace/link")).unwrap();
    alice.run_with_input(&["secret", "set", "telegram.botToken"], "123:made-for-this-test").ok();
    let daemon = alice.start();
    alice.call("memory_save", json!({"text": "The gate code is 4417."})).ok();
    let waiting = daemon.chat(r#"/tool write_file {"path": "plan.txt", "content": "Sow in March"}"#);
    alice.run(&["backup", "copy.tar.gz"]).ok();
    let archive = alice.folder.path().join("copy.tar.gz");
    assert_eq!(mode(&archive), 0o600);

    let restored = restore(&archive);
    assert_eq!(restored.run(&["status", "--json"]).json()["problems"], json!([]));
    assert_has(restored.call("memory_search", json!({"query": "gate"})).ok(), "4417");
    restored.run(&["approve", waiting["approvalId"].as_str().unwrap()]).ok();
    assert_eq!(restored.read("workspace/plan.txt"), "Sow in March");
    assert!(!alice.path("workspace/plan.txt").exists() && !restored.path("cache/large").exists());
    assert_eq!(restored.read(&deep), "green");
    assert_eq!(fs::read_link(restored.path("workspace/link")).unwrap(), Path::new("notes.txt"));
    assert_eq!(mode(&restored.path("secrets/telegram.bot%54oken")), 0o600);
}

#[test]
fn backups_made_under_load_have_each_acknowledged_message_once() {
    let alice = Alice::new();
    let (daemon, is_over) = (alice.start(), AtomicBool::new(false));
    daemon.chat("first");
    let archive = |round: usize| alice.folder.path().join(format!("{round}.tar.gz"));
    let backups = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..)
                .take_while(|_| !is_over.load(Ordering::SeqCst))
                .for_each(|n| drop(daemon.chat(&format!("m{n}"))))
        });
        let back_up = |round| {
            let before = alice.lines("sessions/web/default.jsonl").len();
            (before, alice.run(&["backup", archive(round).to_str().unwrap()]))
        };
        let backups = [0, 1, 2].map(back_up);
        is_over.store(true, Ordering::SeqCst);
        backups
    });
    for (round, (before, ran)) in backups.into_iter().enumerate() {
        ran.ok();
        let restored = restore(&archive(round));
        let daemon = restored.start();
        daemon.chat("last");
        assert_eq!(daemon.get("/api/status").ok()["problems"], json!([]));
        daemon.stop();
        let records = restored.lines("sessions/web/default.jsonl");
        assert!(records.len() >= before + 2);
        assert!(records.windows(2).all(|pair| pair[1]["parentUuid"] == pair[0]["uuid"]));
        assert_eq!(records.len(), 2 * restored.events("message.received").len());
        let events = restored.lines("event-log/events.jsonl");
        assert!(events.iter().zip(1_u64..).all(|(event, seq)| event["seq"] == seq));
    }
}

#[test]
fn a_backup_that_cannot_be_made_changes_nothing() {
    let alice = Alice::new();
    alice.run(&["ask", "hello"]).ok();
    let outside = |name: &str| alice.folder.path().join(name);
    fs::write(outside("letter.txt"), "Dear all").unwrap();
    for (target, cause) in [
        ("letter.txt", "not an earlier backup"),
        ("home/workspace/copy.tar.gz", "inside the home"),
        ("home", "is a folder"),
        ("nowhere/copy.tar.gz", "nowhere"),
    ] {
        assert_has(alice.run(&["backup", target]).failure(), cause);
    }
    assert_eq!(fs::read_to_string(outside("letter.txt")).unwrap(), "Dear all");
    assert_has(alice.run(&["--home", "typo", "backup", "copy.tar.gz"]).failure(), "there is no instance");

    (0..2).for_each(|_| drop(alice.run(&["backup", "copy.tar.gz"]).ok()));
    let earlier = fs::read(outside("copy.tar.gz")).unwrap();
    alice.write("data/state.db", vec![0; 8192]);
    assert_has(alice.run(&["backup", "copy.tar.gz"]).failure(), "alice doctor");
    assert_eq!(fs::read(outside("copy.tar.gz")).unwrap(), earlier);
    assert_eq!(fs::read_dir(alice.folder.path()).unwrap().count(), 3, "the home, the letter and the backup");
}

#[test]
fn a_backup_replaces_only_a_backup_and_has_records_that_were_added_by_hand() {
    let alice = Alice::new();
    alice.run(&["ask", "hello"]).ok();
    let session = "data/sessions/terminal/default.jsonl";
    let added = json!({"type": "user", "message": {"role": "user", "content": "by hand"}, "uuid": "u1"});
    alice.write(session, format!("{}{added}\n", alice.read(session)));
    let other = alice.folder.path().join("photos.tar.gz");
    assert!(
        Command::new("tar")
            .arg("-czf")
            .arg(&other)
            .arg("-C")
            .arg(alice.home())
            .arg("workspace")
            .status()
            .unwrap()
            .success()
    );
    assert_has(alice.run(&["backup", "photos.tar.gz"]).failure(), "not an earlier backup");

    (0..2).for_each(|_| drop(alice.run(&["backup", "home.tar.gz"]).ok()));
    assert_eq!(restore(&alice.folder.path().join("home.tar.gz")).read(session), alice.read(session));
}
