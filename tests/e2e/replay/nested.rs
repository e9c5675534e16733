//! Her shell, and the programs and tools that a call runs.

use serde_json::json;

use super::{assert_all_same, replay_json, results};
use crate::git::on_the_machine;
use crate::support::*;

pub fn bash(alice: &Alice, command: &str) -> String {
    alice.call("bash", json!({"command": command})).ok()
}

#[test]
fn the_shell_replays_with_its_programs_its_files_and_git() {
    let alice = Alice::new();
    on_the_machine(
        &alice,
        "mkdir -p src/deep; echo one > src/a; echo two > src/deep/b; echo three > 'src/c d'; ln -s a src/link; \
         echo walrus > .env; git init -q; git add -f src .env; git commit -qm first; echo more >> src/a",
    );
    on_the_machine(&alice, "seq 1000000 > numbers; seq 60000 > fewer");
    let commands = [
        "grep -r o src | sort; find . -type f | sort; ls -lR src; cat src/link 'src/c d'",
        "git log --oneline; git diff; git status --short; git show HEAD:.env; ls -la /tmp",
        "head -n 1 numbers; tail -n 1 numbers; wc -l fewer",
        "date +%s%N; echo $RANDOM; head -c 8 /dev/urandom | od -An -tx1; seq 20 | shuf; mktemp",
        "echo x >> src/a; mv src moved; rm moved/deep/b; chmod +x moved/a; ls -lR moved; stat -c %y moved/a",
        "echo new > made; rm made; sed -i s/one/1/ moved/a; mkdir -p p/q; ls . p; cat .env; true",
    ];
    let _daemon = alice.start();
    for command in commands {
        bash(&alice, command);
    }
    std::fs::remove_dir_all(alice.path("workspace")).unwrap();
    assert_all_same(&alice, "shell", commands.len());
}

#[test]
fn an_added_program_and_a_nested_tool_have_recordings_of_their_own() {
    let alice = Alice::with_rogue("grants.write = [\"workspace\"]");
    let stranger = repository().join("target/test-guests/stranger.wasm").display().to_string();
    alice.run(&["addon", "add", &stranger, "--name", "up", "--yes", "--grant", "write=workspace"]).ok();
    let _daemon = alice.start();
    assert_eq!(bash(&alice, "echo tea | up > loud.txt; cat loud.txt"), "TEA\n");
    assert_eq!(bash(&alice, "echo mint > /tmp/a; up read /tmp/a"), "mint\n");
    assert_has(bash(&alice, "ls; up write new.txt; ls; cat new.txt"), "from a stranger");
    let nested = r#"cat loud.txt; tool rogue_write '{"path": "loud.txt", "content": "quiet"}'; cat loud.txt"#;
    assert_has(bash(&alice, nested), "quiet");

    assert_all_same(&alice, "up", 3);
    assert_all_same(&alice, "rogue", 1);
    assert_all_same(&alice, "shell", 4);

    let silent = wat::parse_str(r#"(module (memory (export "memory") 1) (func (export "_start")))"#).unwrap();
    std::fs::write(alice.folder.path().join("silent.wasm"), silent).unwrap();
    let ran = alice.run(&["addon", "replay", "up", "silent.wasm"]);
    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert_has(&ran.stdout, "-TEA\n");
    assert_has(&ran.stdout, "the file \"/workspace/new.txt\" was created, and is now left alone");
}

#[test]
fn what_happens_in_a_folder_that_the_call_made_is_replayed() {
    let alice = Alice::new();
    let write = |path| format!("tool write_file '{}'", json!({"path": path, "content": "tea"}));
    let commands = [
        format!("mkdir a; {}; cat a/x", write("a/x")),
        format!(
            "mkdir -p b/c; echo mint > b/c/x; {}; {}; cat b/c/x b/c/d/y",
            write("b/c/x"),
            write("b/c/d/y")
        ),
        "mkdir -p e/f; cat 'e/f/no such'; echo tea > e/f/x; cat e/f/x".to_owned(),
    ];
    let _daemon = alice.start();
    for command in &commands {
        assert_has(bash(&alice, command), "tea");
    }
    assert_all_same(&alice, "shell", commands.len());
}

#[test]
fn a_call_that_cannot_be_replayed_says_why() {
    let alice = Alice::with_rogue("limits.timeout = \"1s\"");
    alice.call("rogue_sleep", json!({})).failure();
    let report = replay_json(&alice, "rogue");
    assert_eq!(results(&report), ["skipped"]);
    assert_has(&report["calls"][0]["reason"], "it ran out of time");
}

#[test]
fn each_run_of_a_program_gets_other_random_bytes_also_once_the_call_is_too_large() {
    let alice = Alice::new();
    alice.configure("[recordings]\nmax_call_size = \"32KiB\"");
    alice.write("workspace/big.txt", "walrus\n".repeat(10_000));
    let dice = "head -c 16 /dev/urandom | od -An -tx1";
    let more = "head -c 15 /dev/urandom | od -An -tx1";
    let rolled = bash(&alice, &format!("{dice}; {dice}; cat big.txt > /dev/null; {more}; {more}"));
    assert_eq!(rolled.lines().collect::<std::collections::BTreeSet<_>>().len(), 4, "{rolled}");
}
