//! The shell, through the real sandbox and against the machine's own bash.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

const LOG: &str = "2024-05-01 10:00 INFO started in 12ms\n2024-05-01 10:05 WARN slow reply 950ms\n\
                   2024-05-02 09:00 ERROR disk full\n2024-05-02 09:01 INFO stopped\n";

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir_all(path("src/util")).unwrap();
    for (name, text) in [
        ("notes.txt", "buy milk\nmake tea\n\nTODO call the bank\n"),
        ("people.csv", "name,city,age\nada,Paris,36\nbo,Oslo,41\ncy,Paris,29\n"),
        ("server.log", LOG),
        ("stock.json", r#"{"items":[{"name":"tea","count":3},{"name":"jam","count":1}],"open":true}"#),
        ("src/main.rs", "fn main() {\n    // TODO greet\n}\n"),
        ("src/lib.rs", "pub mod util;\n"),
        ("src/util/text.rs", "pub fn trim() {}\n"),
        ("src/.hidden", ""),
        ("Grüße 日本.txt", "schön\n"),
        ("dos.txt", "one\r\ntwo\r\n"),
        ("hello.sh", "#!/bin/bash\necho \"Hello, $1\"\n"),
    ] {
        fs::write(path(name), text).unwrap();
    }
    fs::write(path("data.bin"), b"\0\x01\xff\xfe\x80\n").unwrap();
    fs::set_permissions(path("hello.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("notes.txt", path("latest")).unwrap();
    folder
}

/// Every path below `root`, with its mode and its content.
fn snapshot(root: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let about = path.symlink_metadata().unwrap();
            let content = if about.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
            let state = (about.permissions().mode(), content.escape_ascii().to_string());
            found.insert(path.strip_prefix(root).unwrap().to_owned(), state);
            pending.extend(about.is_dir().then_some(path));
        }
    }
    found
}

/// What the tool should say, given what bash did.
fn expected_text(real: &std::process::Output) -> String {
    let mut text = String::from_utf8(real.stdout.clone()).unwrap();
    if !real.stderr.is_empty() {
        text += &format!("[stderr]\n{}", String::from_utf8_lossy(&real.stderr));
    }
    match real.status.code().unwrap() {
        0 if text.is_empty() => "[Done, with no output.]".into(),
        0 => text,
        1 if text.is_empty() => {
            "[Exit status 1, with no output. From grep or test, that means no match.]".into()
        }
        status => format!("{text}[Exit status {status}.]"),
    }
}

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

#[test]
fn everyday_commands_do_what_the_machines_own_bash_does() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let commands = include_str!("shell_commands.txt").lines();
    let commands: Vec<_> = commands.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    assert!(commands.len() >= 40);
    let mut differences = Vec::new();
    for command in commands {
        let (theirs, ours) = (project(), project());
        let mut real = Command::new("bash");
        real.args(["-c", command]).current_dir(&theirs).env_clear().env("LC_ALL", "C.UTF-8");
        let real = real.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();

        let (arguments, folder) = (json!({"command": command}).to_string(), ours.path().to_str().unwrap());
        let ran = alice.run(&["call", "bash", &arguments, "--yes", "--json", "--workspace", folder]);
        let outcome: serde_json::Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        let expected = (real.status.success(), expected_text(&real));
        let got = (ran.code == Some(0), outcome["text"].as_str().unwrap().to_owned());
        if got != expected {
            differences.push(format!("{command}\n  bash: {expected:?}\n  ours: {got:?}"));
        }
        let (expected, got) = (snapshot(theirs.path()), snapshot(ours.path()));
        for path in expected.keys().chain(got.keys()).filter(|path| expected.get(*path) != got.get(*path)) {
            let (expected, got) = (expected.get(path), got.get(path));
            differences.push(format!("{command}\n  bash left {path:?}: {expected:?}\n  ours: {got:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn reading_runs_at_once_and_writing_shows_its_diff() {
    let alice = Alice::new();
    alice.write("workspace/a.txt", "one\n");
    let _daemon = alice.start();
    let unapproved = |command: &str| alice.run(&["call", "bash", &json!({"command": command}).to_string()]);

    assert_eq!(unapproved("pwd; cp a.txt /tmp/b; cat /tmp/b").ok(), "/workspace\none\n");
    assert_has(unapproved("cat /tmp/b").failure(), "No such file");
    assert_has(unapproved("sed -i s/one/two/ a.txt").failure(), "-one\n+two");
    assert_eq!(alice.read("workspace/a.txt"), "one\n");
}

#[test]
fn a_command_that_fails_changes_nothing_and_says_so() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let failure = bash(&alice, "echo a > made; echo out; echo err >&2; exit 3").failure();
    assert_has(&failure, "out\n[stderr]\nerr\n[Exit status 3.]");
    assert_has(&failure, "none of its file changes were kept");
    assert!(!alice.path("workspace/made").exists());

    bash(&alice, "echo a > made; grep b made || true").ok();
    assert_eq!(alice.read("workspace/made"), "a\n");
}

#[test]
fn what_the_shell_cannot_do_is_explained() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for (command, advice) in [
        ("python3 tool.py", "grep, rg, sed, awk, jq"),
        ("git status", "there is no git"),
        ("if then", "syntax error"),
        (
            "echo early; f() { f; }; f",
            "early\n[stderr]\nbash: resource limit exceeded: maximum function depth",
        ),
        ("ln -s notes.txt link", "Copy the file instead"),
        ("cat ../alice.toml", "No such file"),
        ("sleep soon", "invalid time interval"),
    ] {
        assert_has(bash(&alice, command).failure(), advice);
    }
    assert_has(bash(&alice, "chmod +x notes.txt").ok(), "modes cannot be saved");

    let long = bash(&alice, "seq 50000").ok();
    assert!(long.len() < 14_200 && long.starts_with("1\n2\n") && long.ends_with("49999\n50000\n"));
    assert_has(long, "there are 288894 bytes in all");
}

#[test]
fn bytes_that_are_not_utf8_are_never_replaced() {
    let alice = Alice::new();
    let latin = b"z\xe9ro\ncaf\xe9\n";
    alice.write("workspace/latin", latin);
    alice.write("workspace/marked", "b\u{fffd}\na\n");
    let _daemon = alice.start();
    for command in [
        "sort -o latin latin",
        "sort marked latin > out || true",
        "uniq latin > /tmp/a; mv /tmp/a latin",
        "cut -c1-4 latin > out",
        "awk '{ print }' latin >> out",
        "tac latin | tee out",
        "sed s/ro/RO/ latin > out",
        "split -b 4 latin out",
        "split -b 1 latin out",
        r"printf '\xff\n' | sort > out",
    ] {
        assert_has(
            bash(&alice, &format!("touch made; {command}")).failure(),
            "would have damaged /workspace/",
        );
        assert_eq!(fs::read(alice.path("workspace/latin")).unwrap(), latin, "{command}");
        assert!(!alice.path("workspace/made").exists(), "{command}");
    }
    bash(&alice, "iconv -f latin1 -t utf-8 latin | sort > out; sort -o marked marked").ok();
    assert_eq!(
        [alice.read("workspace/out"), alice.read("workspace/marked")],
        ["café\nzéro\n", "a\nb\u{fffd}\n"]
    );
}

#[test]
fn a_write_that_would_vanish_is_refused() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for command in [
        "echo hi > ../README.md",
        "echo hi | tee -a /tmp/../log",
        "mkdir -p /home/me/project/new",
        "mv notes.txt ../",
        "cp notes.txt /home",
        "touch /made",
    ] {
        assert_has(bash(&alice, command).failure(), "The mounted folders are: /workspace.");
    }
    assert!(alice.path("workspace/notes.txt").exists());
    assert_eq!(
        bash(&alice, "mkdir -p ~/a /tmp/b; echo 1 > ~/a/f; mv ~/a/f /tmp/b; cat /tmp/b/f").ok(),
        "1\n"
    );
}

#[test]
fn a_forced_removal_that_leaves_the_folder_fails() {
    let alice = Alice::new();
    alice.write("workspace/sub/a", "1");
    alice.write("workspace/sub/.git/HEAD", "main");
    let _daemon = alice.start();
    assert_has(bash(&alice, "rm -rf sub").failure(), "rm: cannot remove 'sub'");
    assert_eq!(alice.read("workspace/sub/a"), "1");
}

#[test]
fn sleeping_takes_no_fuel_and_spinning_runs_out_of_it() {
    let alice = Alice::new();
    let config = alice.read("alice.toml");
    let (before, shell) = config.split_once("\n[addons.shell]").unwrap();
    let fuel = shell.lines().find(|line| line.starts_with("limits.fuel")).unwrap();
    let shell = shell.replacen(fuel, "limits.fuel = 50_000_000", 1);
    alice.write("alice.toml", format!("{before}\n[addons.shell]{shell}"));
    let _daemon = alice.start();

    let start = Instant::now();
    assert_eq!(bash(&alice, "(sleep 0.6; echo late) & sleep 0.3; echo early; wait").ok(), "early\nlate\n");
    assert!(start.elapsed() >= Duration::from_millis(600));
    assert_has(bash(&alice, "echo a > made; while :; do :; done").failure(), "fuel");
    assert!(!alice.path("workspace/made").exists());
}
