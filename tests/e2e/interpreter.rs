//! What the programs `bash`, `jq` and `extras` do where the machine's tools are no guide.

use serde_json::json;

use crate::support::*;

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

#[test]
fn runaway_recursion_meets_a_named_limit() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for (command, limit) in [
        ("f() { f; }; f", "maximum nesting depth"),
        (r#"f() { echo "$(f)"; }; f"#, "maximum nesting depth"),
        ("f() { echo ${x#$(f)}; }; f", "maximum nesting depth"),
        ("e='eval $e'; eval $e", "maximum nesting depth"),
        ("echo '. /tmp/s' > /tmp/s; . /tmp/s", "maximum nesting depth"),
        ("echo 'bash /tmp/s' > /tmp/s; bash /tmp/s", "maximum nesting depth"),
        ("f() { f | f; }; f", "bash: maximum n"),
        (":() { :|:& }; :", "maximum number of jobs and subshells"),
    ] {
        assert_has(bash(&alice, command).failure(), limit);
    }
    assert_eq!(
        bash(&alice, "f() { if (($1)); then f $(($1 - 1)); else echo deep; fi; }; f 200").ok(),
        "deep\n"
    );
}

#[test]
fn what_cannot_be_done_right_fails_and_says_why() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for (command, reason) in [
        (r"touch $'caf\xe9'", "an argument is not UTF-8"),
        (r"NAME=$'caf\xe9' env", "NAME is not UTF-8"),
        ("exec -a name cat", "exec: -a: not supported"),
        ("ulimit -n 5", "ulimit: not supported"),
        ("ls | column", "Add -t"),
        ("xxd -i notes.txt", "invalid option '-i'"),
        ("ps", "ps: command not found"),
    ] {
        assert_has(bash(&alice, command).failure(), reason);
    }
}

#[test]
fn more_jobs_than_the_host_has_programs_take_turns() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let command =
        "for i in {1..60}; do seq 30000 | sort -n | tail -1 >> /tmp/out & done; wait; uniq -c /tmp/out";
    assert_eq!(bash(&alice, command).ok().trim(), "60 30000");
}

#[test]
fn yq_reads_and_edits_yaml_but_drops_no_comment() {
    let alice = Alice::new();
    let commented = "# Keep this.\nport: 80\n";
    alice.write("workspace/plain.yaml", "port: 80\ntags: [a, 'b#']\n");
    alice.write("workspace/commented.yaml", commented);
    let _daemon = alice.start();
    assert_eq!(
        bash(&alice, "yq '.tags[1]' plain.yaml; yq -o=json -I0 < commented.yaml").ok(),
        "b#\n{\"port\":80}\n"
    );
    bash(&alice, "yq -i '.port = 443' plain.yaml").ok();
    assert_eq!(alice.read("workspace/plain.yaml"), "port: 443\ntags:\n- a\n- b#\n");
    assert_has(bash(&alice, "yq -i '.port = 443' commented.yaml").failure(), "would drop the comments");
    assert_eq!(alice.read("workspace/commented.yaml"), commented);
}

#[test]
fn programs_that_never_end_hold_up_no_other() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let pipeline = format!("yes {} | head -1", "| cat ".repeat(16));
    assert_eq!(bash(&alice, &format!("{pipeline} & wait")).ok(), "y\n");
    let idle = "for i in {1..12}; do env sleep 500 & done";
    let command = format!("{idle}; seq 1; seq 2 2 & wait $!; kill $(jobs -p)");
    assert_eq!(bash(&alice, &command).ok(), "1\n2\n");
}

#[test]
fn a_test_for_writing_follows_the_grants_and_changes_nothing() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let command =
        "for f in . notes.txt /tmp /dev/null / /uploads nothing; do [ -w $f ] && echo $f; done; true";
    let unapproved = alice.run(&["call", "bash", &json!({"command": command}).to_string()]).ok();
    assert!(unapproved.starts_with(".\nnotes.txt\n/tmp\n/dev/null\n"), "{unapproved}");
    assert!(!unapproved.lines().any(|line| ["/", "/uploads", "nothing"].contains(&line)), "{unapproved}");
}

#[test]
fn a_program_in_a_folder_that_is_gone_does_not_work_on_the_root() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let command = "mkdir /tmp/gone; cd /tmp/gone; rmdir ../gone; rev workspace/notes.txt";
    assert_has(bash(&alice, command).failure(), "No such file");
}
