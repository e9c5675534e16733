//! The files that programs see: one tree, scratch folders, devices and modes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::*;

/// A preview 1 program that prints the file named by its argument, or exits with the error's number. It passes
/// the path to its first preopen as it is, so a test can send it in the form that each language's library does.
const SHOW: &str = r#"(module
    (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "args_get" (func $arguments (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "path_open"
        (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") 1)
    ;; The buffer for reading: 1024 bytes at 2048.
    (data (i32.const 16) "\00\08\00\00\00\04\00\00")
    (func (export "_start") (local $path i32) (local $error i32)
        (drop (call $sizes (i32.const 0) (i32.const 4)))
        (drop (call $arguments (i32.const 32) (i32.const 64)))
        (local.set $path (i32.load (i32.const 36)))
        (local.set $error (call $open (i32.const 3) (i32.const 1) (local.get $path)
            (i32.sub (i32.add (i32.const 63) (i32.load (i32.const 4))) (local.get $path))
            (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 8)))
        (if (local.get $error) (then (call $exit (local.get $error))))
        (drop (call $read (i32.load (i32.const 8)) (i32.const 16) (i32.const 1) (i32.const 20)))
        (drop (call $write (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 0)))))"#;

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

fn unapproved(alice: &Alice, command: &str) -> Ran {
    alice.run(&["call", "bash", &json!({"command": command}).to_string()])
}

fn mode(alice: &Alice, path: &str) -> u32 {
    fs::metadata(alice.path(path)).unwrap().permissions().mode() & 0o7777
}

/// Adds `SHOW` as the program `show`. `grants` is the rest of its table.
fn with_show(grants: &str) -> Alice {
    let (alice, module) = (Alice::new(), wat::parse_str(SHOW).unwrap());
    alice.write("addons/show.wasm", &module);
    let digest = alice_agent::text::sha256(module);
    alice
        .configure(&format!("[addons.show]\nsource = \"addons/show.wasm\"\nsha256 = \"{digest}\"\n{grants}"));
    alice.write("workspace/a.txt", "outer\n");
    alice.write("workspace/sub/a.txt", "inner\n");
    alice
}

#[test]
fn paths_cross_the_tree_and_nothing_outside_it_can_be_read_or_written() {
    let alice = Alice::new();
    alice.write("workspace/a.txt", "one\n");
    symlink("../alice.toml", alice.path("workspace/out")).unwrap();
    let _daemon = alice.start();
    let crossing = "cp a.txt ../tmp/b && cd ~ && cat ../../tmp/b /tmp/../workspace/a.txt && ls /home";
    assert_eq!(unapproved(&alice, crossing).ok(), "one\none\nalice\n");

    assert_has(bash(&alice, "cat out").failure(), "denied: leave /workspace");
    let missing = bash(&alice, "cat ../alice.toml /etc/passwd").failure();
    assert!(missing.matches("No such file").count() == 2 && !missing.contains("denied"), "{missing}");
    let refused = bash(&alice, "echo a > /made").failure();
    assert_has(&refused, "Read-only file system");
    assert_has(&refused, "write in /workspace or /tmp or /home/alice");
}

#[test]
fn a_strangers_program_finds_relative_and_absolute_paths() {
    let alice = with_show("grants.read = [\"workspace\"]");
    alice.write("workspace/tmp/x", "near\n");
    let _daemon = alice.start();
    let command =
        "cd sub; for path in a.txt ./a.txt ../a.txt workspace/a.txt /workspace/a.txt; do show $path; done";
    assert_eq!(bash(&alice, command).ok(), "inner\ninner\nouter\nouter\nouter\n");
    assert_eq!(bash(&alice, "show tmp/x").ok(), "near\n");
    assert_has(bash(&alice, "echo far > /tmp/x; show tmp/x").failure(), "either could be meant");
}

#[test]
fn a_program_without_grants_has_scratch_and_is_told_the_grant() {
    let alice = with_show("");
    let _daemon = alice.start();
    assert_eq!(
        bash(&alice, "cp a.txt /tmp/b; show /tmp/b; echo piped | show /dev/stdin").ok(),
        "outer\npiped\n"
    );
    let refused = bash(&alice, "show a.txt").failure();
    assert_has(&refused, "denied: read /workspace; add grants.read = [\"workspace\"] under [addons.show]");
    assert!(!refused.contains("outer"), "{refused}");
}

#[test]
fn devices_work_as_arguments() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let command = "echo a | tee /dev/null /dev/stdout; echo b | cat /dev/stdin; head -c 3 /dev/zero | od -An -tx1; \
                   head -c 100000 /dev/urandom | wc -c; echo c | tee -a /dev/stderr > /dev/null";
    assert_eq!(bash(&alice, command).ok(), "a\na\nb\n 00 00 00\n100000\n[stderr]\nc\n");
}

#[test]
fn scratch_lasts_for_one_call_and_has_a_limit() {
    let alice = Alice::new();
    alice.set("addons.shell", "limits.tmp_bytes = \"1MiB\"");
    let _daemon = alice.start();
    let linked = "echo fleeting | tr a-z A-Z > /tmp/a; ln -s a /tmp/b; cp /tmp/b ~/c; wc -c < ~/c";
    assert_eq!(unapproved(&alice, linked).ok(), "9\n");
    assert!(alice.files_holding("FLEETING").is_empty());
    assert_has(bash(&alice, "cat /dev/zero > /tmp/full").failure(), "raise limits.tmp_bytes");
    assert_eq!(bash(&alice, "find /tmp ~").ok(), "/tmp\n/home/alice\n");
    assert_has(bash(&alice, "ln -s /workspace /tmp/out").failure(), "points inside that folder");
}

#[test]
fn a_mode_waits_for_approval_and_survives_an_edit() {
    let alice = Alice::new();
    alice.write("workspace/run.sh", "echo one\n");
    fs::set_permissions(alice.path("workspace/run.sh"), fs::Permissions::from_mode(0o644)).unwrap();
    let _daemon = alice.start();
    assert_has(unapproved(&alice, "chmod +x run.sh").failure(), "old mode 100644\nnew mode 100755");
    assert_eq!(mode(&alice, "workspace/run.sh"), 0o644);

    assert_eq!(bash(&alice, "chmod +x run.sh; mkdir -m 700 own; stat -c %a run.sh own").ok(), "755\n700\n");
    bash(&alice, "sed -i s/one/two/ run.sh").ok();
    assert_eq!(bash(&alice, "./run.sh").ok(), "two\n");
    assert_has(bash(&alice, "chmod u+s run.sh").failure(), "set-user-id");
    assert_eq!([mode(&alice, "workspace/run.sh"), mode(&alice, "workspace/own")], [0o755, 0o700]);
}

#[test]
fn only_an_excluded_file_that_is_there_adds_a_denial() {
    let alice = Alice::new();
    alice.write("workspace/sub/a.txt", "a rare word\n");
    alice.write("workspace/sub/.env", "KEY=a rare word\n");
    let _daemon = alice.start();
    let command = "rg rare .; test -e .git || test -e .env || rm -f .env";
    assert_eq!(bash(&alice, command).ok(), "./sub/a.txt:a rare word\n");
    assert_has(bash(&alice, "cat sub/.env").failure(), "denied: use \"/workspace/sub/.env\"");
    assert_has(bash(&alice, "echo a > .env").failure(), "denied: use \"/workspace/.env\"");
}

#[test]
fn deleting_while_walking_misses_nothing() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let command = "cd /tmp; mkdir -p top/folder-number-{1..400}/inner; touch top/folder-number-{1..400}.txt; \
                   find top -type f -delete; find top -type f | wc -l; rm -r top; ls | wc -l";
    assert_eq!(bash(&alice, command).ok(), "0\n0\n");
}

#[test]
fn a_large_result_is_summarised_for_approval_and_saved_whole() {
    let alice = Alice::new();
    let rows = format!("{}\n", "1,tea,".repeat(100)).repeat(60_000);
    alice.write("workspace/big.csv", &rows);
    let _daemon = alice.start();
    let shown = unapproved(&alice, "cat big.csv > out.csv").failure();
    assert_has(&shown, &format!("new content is too long to show: {} bytes", rows.len()));
    assert!(shown.len() < 10_000);
    bash(&alice, "cat big.csv > out.csv").ok();
    assert!(alice.read("workspace/out.csv") == rows);
}
