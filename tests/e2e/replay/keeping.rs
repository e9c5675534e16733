//! What is kept, for whom and for how long.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::nested::bash;
use super::{Diary, assert_all_same, recordings, replay_json, results};
use crate::git::on_the_machine;
use crate::skills::let_strangers_use;
use crate::support::http::Mirror;
use crate::support::rooms::{OWNER, Rooms};
use crate::support::*;

const SECRET: &str = "tiger-lily-7431-secret";

fn echo(alice: &Alice, text: &str) {
    alice.call("rogue_echo", json!({"text": text})).ok();
}

fn texts(alice: &Alice) -> Vec<Value> {
    let report = replay_json(alice, "rogue");
    report["calls"].as_array().unwrap().iter().map(|call| call["arguments"]["text"].clone()).collect()
}

#[test]
fn a_recording_is_private_and_no_mount_reaches_it() {
    let alice = Alice::with_rogue("grants.read = [\"*\"]");
    alice.set("mounts", "all = \".\"");
    echo(&alice, "tea");
    let [file] = &recordings(&alice, "rogue")[..] else { panic!("one call, one file") };
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(file), mode(file.parent().unwrap())), (0o600, 0o700));
    let path = format!("/all/{}", file.strip_prefix(alice.home()).unwrap().display());
    assert_has(alice.call("rogue_read", json!({"path": path})).failure(), "excluded");
}

#[test]
fn no_secret_is_recorded_and_masking_one_makes_no_difference() {
    let server = Mirror::start();
    let mut alice = Alice::with_rogue(&format!(
        "grants = {{ read = [\"workspace\"], http = [\"{0}\"] }}\n\
         secrets.key = {{ env = \"KEY\", host = \"{0}\", header = \"X-Api-Key\" }}",
        server.url
    ));
    alice.env.push(("KEY".into(), SECRET.into()));
    let hex = hex::encode(SECRET);
    alice.write("workspace/copy.txt", format!("{SECRET} {hex}"));
    alice.write("workspace/copy.bin", [b"\xff\xfe\xfd", hex.as_bytes()].concat());
    alice.call("rogue_request", json!({"method": "GET", "url": server.url})).ok();
    assert_eq!(server.seen(), [format!("GET / {SECRET}")]);
    alice.call("rogue_read", json!({"path": "copy.txt"})).ok();
    // The count is of the real bytes, so it cannot follow from the recording.
    assert_has(alice.call("bash", json!({"command": "cat copy.txt copy.bin | wc -c"})).ok(), "114");

    for spelling in [SECRET, &hex, &BASE64_STANDARD.encode(&hex)[..40]] {
        assert_eq!(alice.files_holding(spelling), [] as [std::path::PathBuf; 0]);
    }
    assert_all_same(&alice, "rogue", 2);
    assert_all_same(&alice, "shell", 1);
}

/// A home whose `key.txt` holds its secret.
fn with_secret() -> Alice {
    let mut alice =
        Alice::with_rogue("secrets.key = { env = \"KEY\", host = \"example.com\", header = \"X-Key\" }");
    alice.env.push(("KEY".into(), SECRET.into()));
    alice.write("workspace/key.txt", SECRET);
    alice
}

#[test]
fn a_call_with_a_secret_inside_an_archive_is_not_kept() {
    let alice = with_secret();
    on_the_machine(
        &alice,
        "seq 500 | cat - key.txt > log; gzip -k log notes.txt; head -c 40000000 /dev/zero | gzip > zeros.gz; \
         python3 -m zipfile -c both.zip notes.txt log; python3 -m zipfile -c notes.zip notes.txt",
    );
    let _daemon = alice.start();
    for files in ["log.gz", "both.zip", "zeros.gz", "notes.txt.gz notes.zip"] {
        bash(&alice, &format!("cat {files} | wc -c"));
    }
    let report = replay_json(&alice, "shell");
    assert_eq!(results(&report), ["skipped", "skipped", "skipped", "same"], "{report:#}");
    for (index, file) in recordings(&alice, "shell")[..3].iter().enumerate() {
        assert_has(&report["calls"][index]["reason"], "an archive that has a secret");
        assert!(!fs::read_to_string(file).unwrap().contains("base64"));
    }
}

#[test]
fn a_secret_that_an_addon_decodes_is_masked_in_a_replay_and_never_saved() {
    let alice = with_secret();
    on_the_machine(&alice, "tr a-z n-za-m < key.txt > rotated.txt");
    bash(&alice, "tr a-z n-za-m < rotated.txt");
    bash(&alice, "tr a-z n-za-m < rotated.txt; cat key.txt");
    let report = replay_json(&alice, "shell");
    assert_eq!(results(&report), ["same", "same"], "{report:#}");
    for call in report["calls"].as_array().unwrap() {
        let ran = alice.run(&["addon", "replay", "shell", "--save", call["id"].as_str().unwrap(), "--yes"]);
        assert!(!ran.stdout.contains(SECRET), "{ran:?}");
        assert_has(ran.failure(), "can decode a secret");
    }
    assert!(!alice.folder.path().join("tests").exists());
}

#[test]
fn a_call_that_the_mask_breaks_is_not_called_the_same() {
    let alice = with_secret();
    let is_whole = format!("test $(cat key.txt | wc -c) = {}", SECRET.len());
    bash(&alice, &is_whole);
    bash(&alice, &format!("{is_whole} || cat notes.txt; true"));
    let report = replay_json(&alice, "shell");
    assert_eq!(results(&report), ["skipped", "skipped"], "{report:#}");
    assert_has(&report["calls"][0]["reason"], "once the secret in its input is masked");
}

#[test]
fn a_damaged_or_truncated_recording_is_named_and_skipped() {
    let diary = Diary::new();
    for notes in ["rain", "sun", "snow"] {
        diary.write(notes);
    }
    let files = recordings(&diary.alice, "diary");
    let text = |index: usize| fs::read_to_string(&files[index]).unwrap();
    fs::write(&files[0], text(0).replace("rain", "ruin")).unwrap();
    fs::write(&files[1], &text(1)[..200]).unwrap();

    let said = diary.alice.run(&["addon", "replay", "diary"]).ok();
    let name = |index: usize| files[index].file_name().unwrap().display().to_string();
    assert_has(&said, &format!("{}: it is damaged: its checksum is wrong", name(0)));
    assert_has(&said, &format!("{}: it is damaged or cut short", name(1)));
    assert_has(&said, "1 the same, 0 different, 2 skipped");

    fs::write(&files[2], "").unwrap();
    assert_has(diary.alice.run(&["addon", "replay", "diary"]).ok(), "so nothing was proved");
}

#[test]
fn a_call_over_the_limit_works_and_is_listed_as_too_large() {
    let alice = Alice::new();
    alice.configure("[recordings]\nmax_call_size = \"32KiB\"");
    alice.write("workspace/big.txt", "walrus\n".repeat(10_000));
    assert_has(alice.call("read_file", json!({"path": "big.txt"})).ok(), "walrus");
    alice.call("read_file", json!({"path": "notes.txt"})).ok();

    let report = replay_json(&alice, "files");
    assert_eq!(results(&report), ["skipped", "same"]);
    assert_has(&report["calls"][0]["reason"], "too large");
    assert!(recordings(&alice, "files")[0].metadata().unwrap().len() < 1000);
}

#[test]
fn only_the_latest_calls_within_the_count_the_size_and_the_age_are_kept() {
    let alice = Alice::with_rogue("");
    alice.configure("[recordings]\nmax_calls = 2\nmax_size = \"64KiB\"");
    for text in ["a", "b", "c"] {
        echo(&alice, text);
    }
    assert_eq!(texts(&alice), ["b", "c"]);

    let long = ["d", "e"].map(|letter| letter.repeat(20_000));
    long.iter().for_each(|text| echo(&alice, text));
    assert_eq!(texts(&alice), [long[1].as_str()]);

    make_old(&recordings(&alice, "rogue")[0]);
    assert!(texts(&alice).is_empty());
    let _daemon = alice.start();
    wait_until("it is deleted", || recordings(&alice, "rogue").is_empty());
}

fn make_old(file: &std::path::Path) {
    let (_, rest) = file.file_name().unwrap().to_str().unwrap().split_once('-').unwrap();
    let eight_days_ago = jiff::Timestamp::now().as_microsecond() - 8 * 24 * 3_600_000_000;
    fs::rename(file, file.with_file_name(format!("{eight_days_ago}-{rest}"))).unwrap();
}

#[test]
fn an_old_call_is_deleted_in_a_home_that_never_runs_a_daemon() {
    let alice = Alice::with_rogue("");
    echo(&alice, "old");
    echo(&alice, "new");
    make_old(&recordings(&alice, "rogue")[0]);
    alice.call("time_now", json!({})).ok();
    assert_eq!((recordings(&alice, "rogue").len(), texts(&alice)), (1, vec![json!("new")]));
}

#[test]
fn recording_can_be_turned_off() {
    let alice = Alice::with_rogue("");
    alice.configure("[recordings]\nenabled = false");
    echo(&alice, "tea");
    assert!(!alice.path("data/recordings").exists());
    assert_has(alice.run(&["addon", "replay", "rogue"]).stderr, "Recording is off");
}

#[test]
fn strangers_push_out_only_strangers_and_recordings_go_with_their_chat_or_addon() {
    let alice = Alice::with_rogue("");
    alice.configure("[recordings]\nmax_calls = 2");
    let_strangers_use(&alice, &["rogue"]);
    let rooms = Rooms::open(&alice);
    for (chat, text) in [(OWNER, "mine"), ("ann", "a1"), ("ann", "a2"), ("ann", "a3"), ("bo", "b1")] {
        rooms.ok(chat, "rogue_echo", json!({"text": text}));
    }
    drop(rooms);
    assert_eq!(texts(&alice), ["mine", "a3", "b1"]);

    alice.run(&["forget", "room/ann"]).ok();
    assert_eq!(texts(&alice), ["mine", "b1"]);
    let _daemon = alice.start();
    echo(&alice, "latest");
    alice.run(&["addon", "remove", "rogue"]).ok();
    assert!(!alice.path("data/recordings/rogue").exists());
}

#[test]
fn forgetting_a_chat_takes_the_recordings_of_other_chats_that_quote_it() {
    let alice = Alice::new();
    let daemon = alice.start();
    daemon.chat("My secret is zanzibar");
    let search = json!({"command": r#"tool session_search '{"query": "secret"}'"#});
    wait_until("it is found", || alice.call("bash", search.clone()).stdout.contains("zanzibar"));
    alice.call("read_file", json!({"path": "notes.txt"})).ok();

    alice.run(&["forget", "web/default"]).ok();
    assert_eq!(alice.files_holding("zanzibar"), [] as [std::path::PathBuf; 0]);
    assert_all_same(&alice, "files", 1);
}

#[test]
fn forgetting_a_chat_takes_the_recordings_of_programs_that_were_piped_its_text() {
    let alice = Alice::new();
    let stranger = repository().join("target/test-guests/stranger.wasm").display().to_string();
    alice.run(&["addon", "add", &stranger, "--name", "up", "--yes"]).ok();
    let daemon = alice.start();
    daemon.chat("My secret is zanzibar");
    let search = json!({"command": r#"tool session_search '{"query": "secret"}' | up"#});
    wait_until("it is found", || alice.call("bash", search.clone()).stdout.contains("ZANZIBAR"));
    let is_of_program = |path: &std::path::PathBuf| path.starts_with(alice.path("data/recordings/up"));
    wait_until("it is recorded", || alice.files_holding("zanzibar").iter().any(is_of_program));

    alice.run(&["forget", "web/default"]).ok();
    assert_eq!(alice.files_holding("zanzibar"), [] as [std::path::PathBuf; 0]);
}
