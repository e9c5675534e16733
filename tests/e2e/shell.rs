//! The `bash` tool, through the real sandbox. `differential` compares its commands with the machine's.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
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
fn a_command_that_fails_keeps_its_writes_once_they_are_approved() {
    let alice = Alice::new();
    let daemon = alice.start();
    let command = "echo a > made; echo out; echo err >&2; exit 3";
    alice.run(&["call", "bash", &json!({"command": command}).to_string()]).failure();
    assert!(!alice.path("workspace/made").exists());
    assert_has(
        bash(&alice, command).failure(),
        "out\n[stderr]\nerr\n[Exit status 3.]\n[What it had changed by then was applied.]",
    );
    assert_eq!(alice.read("workspace/made"), "a\n");

    alice.model.push(Reply::call("bash", json!({"command": "echo b > made; grep c made"})));
    let waiting = daemon.chat("write");
    daemon.answer(&waiting["approvalId"], true);
    wait_until("the model has the result", || alice.model.requests().len() == 2);
    assert_has(&alice.model.requests()[1].body, "[Exit status 1, with no output.");
    assert_eq!(alice.read("workspace/made"), "b\n");
}

#[test]
fn what_the_shell_cannot_do_is_explained() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for (command, advice) in [
        ("gcc tool.c", "with no compiler"),
        ("if then", "syntax error"),
        ("echo early; f() { f; }; f", "early\n[stderr]\n"),
        ("ln -s notes.txt link", "no grant allows making a link"),
        ("cat ../alice.toml", "No such file"),
        ("sleep soon", "invalid time interval"),
    ] {
        assert_has(bash(&alice, command).failure(), advice);
    }
    let long = bash(&alice, "seq 50000").ok();
    assert!(long.len() < 14_200 && long.starts_with("1\n2\n") && long.ends_with("49999\n50000\n"));
    assert_has(long, "there are 288894 bytes in all");
}

#[test]
fn bytes_that_are_not_utf8_are_never_replaced() {
    let alice = Alice::new();
    alice.write("workspace/latin", b"z\xe9ro\ncaf\xe9\n");
    let _daemon = alice.start();
    for command in [
        "sort latin | gzip | zcat > out",
        "uniq latin > /tmp/a; mv /tmp/a out",
        "cut -b1-4 latin > out",
        "awk '{ print }' latin > out",
        "tac latin | tee out",
        "sed s/ro/RO/ latin > out",
        r#"text=$(cat latin); echo "$text" > out"#,
        r#"while read -r line; do echo "$line"; done < latin > out"#,
    ] {
        alice.write("workspace/out", "");
        let ran = bash(&alice, command);
        let out = fs::read(alice.path("workspace/out")).unwrap();
        assert!(!out.windows(3).any(|bytes| bytes == "\u{fffd}".as_bytes()), "{command}");
        assert_eq!(ran.code == Some(0), out.contains(&0xe9), "{command}: {ran:?}");
    }
}

#[test]
fn long_commands_and_many_arguments_work_up_to_a_named_limit() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let long = "tea ".repeat(25_000);
    assert_eq!(bash(&alice, &format!("wc -c <<END\n{long}\nEND")).ok(), "100001\n");
    assert_eq!(bash(&alice, &format!("A='{long}' printenv A | wc -c")).ok(), "100001\n");
    assert_eq!(bash(&alice, "env echo $(seq 20000) | wc -w").ok(), "20000\n");
    assert_has(bash(&alice, "env echo $(seq 200000)").failure(), "Argument list too long");
}

#[test]
fn the_usual_limits_are_enough_for_a_table_of_50_mb() {
    let alice = Alice::new();
    let rows = (0..1_000_000).map(|row| {
        format!("{row:07},2024-05-01,customer number {:03},{:03},paid in full\n", row % 997, row % 1000)
    });
    alice.write("workspace/big.csv", String::from_iter(rows));
    // This is about fuel and memory. A debug build on a busy machine needs more time.
    alice.replace("alice.toml", "\"60s\"\nlimits.memory", "\"10m\"\nlimits.memory");
    let _daemon = alice.start();
    for (command, output) in [
        ("awk -F, '{ sum += $4 } END { print sum }' big.csv", "499500000\n"),
        ("cut -d, -f3 < big.csv | sort | uniq -c | wc -l", "997\n"),
        ("sort -r big.csv > out.csv; wc -l < out.csv; grep -c 'number 996' out.csv", "1000000\n1003\n"),
        (
            r#"python3 -c 'import csv; print(sum(int(row["d"]) for row in csv.DictReader(open("big.csv"), "abcde")))'"#,
            "499500000\n",
        ),
    ] {
        assert_eq!(bash(&alice, command).ok(), output, "{command}");
    }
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
        assert_has(bash(&alice, command).failure(), "write in /workspace or /tmp");
    }
    alice.call("write_file", json!({"path": "/tmp/script.py", "content": "1"})).failure();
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
    assert_has(bash(&alice, "rm -rf sub").failure(), "rm: cannot remove 'sub/.git'");
    assert_eq!(alice.read("workspace/sub/.git/HEAD"), "main");
}

#[test]
fn a_program_whose_working_folder_is_gone_does_not_run_somewhere_else() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for command in ["find . -type f -delete", "python3 -c 'import os; os.remove(\"workspace/notes.txt\")'"] {
        bash(&alice, &format!("mkdir gone; cd gone; rmdir ../gone; {command}")).failure();
        assert!(alice.path("workspace/notes.txt").exists(), "{command}");
    }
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
    bash(&alice, "sleep 1 | cat; env sleep 1").ok();
    assert_has(bash(&alice, "echo a > made; while :; do :; done").failure(), "fuel");
    assert!(!alice.path("workspace/made").exists());
}
