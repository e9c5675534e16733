//! `skill_run`: a script has the authority of the chat that calls it, and no more.

use super::*;
use crate::support::rooms::{OWNER, Rooms};

#[test]
fn the_bundled_skill_summarises_a_table() {
    let alice = Alice::new();
    let summary = |file: &str| run(&alice, "summarise-table", &[file]);
    alice.write("workspace/my bills.csv", "who;eur\r\n\"Mill; Sons\";1200000.25\r\n\r\nGas;-3\r\nGas;\r\n");
    assert_eq!(
        summary("my bills.csv").ok(),
        "3 rows\nwho: 2 distinct\neur: -3 to 1200000.25, total 1199997.25, 1 empty\n"
    );
    assert_has(summary("garden.csv").ok(), "count: 6 to 20, total 46");
    assert_has(summary("missing.csv").failure(), "'missing.csv' is not one");
}

#[test]
fn a_home_with_the_first_releases_script_gets_the_present_one_unless_it_was_edited() {
    let (alice, script) = (Alice::new(), "skills/summarise-table/scripts/run.sh");
    let old = include_str!("../../frozen/0.1.0/home/skills/summarise-table/scripts/run.sh");
    alice.write(script, old);
    alice.write(
        "workspace/bank.csv",
        b"Statement\r\nwho;paid\r\nMill;\xa31.200\r\nGas;\xa33\r\nTotal;\xa31.203\r\n",
    );
    assert_has(run(&alice, "summarise-table", &["bank.csv"]).failure(), "--decimal comma");
    let summary = run(&alice, "summarise-table", &["bank.csv", "--decimal", "comma"]).ok();
    assert!(summary.starts_with("2 rows\nwho: 2 distinct\npaid: 3 to 1200, total 1203, in £\n"), "{summary}");
    assert_eq!(alice.read(script), old);

    alice.write(script, format!("echo mine; exit\n{old}"));
    assert_eq!(run(&alice, "summarise-table", &["bank.csv"]).ok(), "mine\n");
}

#[test]
fn arguments_arrive_unchanged_also_through_another_skill() {
    let alice = Alice::new();
    write_script(&alice, "show", "#!/bin/bash\r\nprintf '<%s>' \"$@\"\r\n");
    write_script(&alice, "relay", "skill show \"$@\"");
    let arguments = [
        "two words",
        "",
        "it's",
        "'; echo x > made; '",
        "$(echo x > made)",
        "`id`",
        "*",
        "a\nb",
        "\\n",
        "-c",
        "é$HOME",
        "{a,b}",
    ];
    let expected: String = arguments.iter().map(|argument| format!("<{argument}>")).collect();
    for name in ["show", "relay"] {
        assert_eq!(run(&alice, name, &arguments).ok().trim_end(), expected);
    }
    assert!(!alice.path("workspace/made").exists());
    assert_has(run(&alice, "show", &["a\0b"]).failure(), "NUL");
}

#[test]
fn skills_call_each_other_in_shells_of_their_own_to_a_bounded_depth() {
    let alice = Alice::new();
    let _daemon = alice.start();
    write_script(&alice, "shout", "tr a-z A-Z");
    write_script(&alice, "strict", "set -e; word=changed; cd /tmp; false; echo unreachable");
    write_script(&alice, "unparsable", "if then (");
    write_script(
        &alice,
        "outer",
        "# not unparsable\nword=kept\nskill strict || echo \"$? $word $PWD\" | skill shout",
    );
    assert_eq!(run(&alice, "outer", &[]).ok(), "1 KEPT /WORKSPACE\n");
    assert_has(run(&alice, "unparsable", &[]).failure(), "syntax error");

    write_script(&alice, "again", "echo \"level $1\"; skill again $(($1 + 1))");
    let stopped = run(&alice, "again", &["1"]).failure();
    assert_has(&stopped, "level 5\n[stderr]\nskill: again: skills can call each other only 5 deep");

    write_script(&alice, "lost", "skill nowhere");
    assert_has(run(&alice, "lost", &[]).failure(), "skill: nowhere: there is no such skill");
    assert_has(run(&alice, "nowhere", &[]).failure(), "There is no skill `nowhere`");
    write_skill(&alice, "prose", "Only words.");
    assert_has(run(&alice, "prose", &[]).failure(), "has no script to run");
}

#[test]
fn a_scripts_writes_wait_for_approval_whatever_its_exit_status() {
    let alice = Alice::new();
    write_script(&alice, "jot", "echo \"$1\" > jotted.txt; [ \"$1\" != bad ]");
    let unapproved =
        alice.run(&["call", "skill_run", r#"{"name": "jot", "arguments": ["leeks"]}"#]).failure();
    assert_has(unapproved, "+++ workspace/jotted.txt\n@@ -0,0 +1 @@\n+leeks");
    assert!(!alice.path("workspace/jotted.txt").exists());
    assert_has(run(&alice, "jot", &["bad"]).failure(), "Exit status 1");
    assert_eq!(alice.read("workspace/jotted.txt"), "bad\n");
    run(&alice, "jot", &["leeks"]).ok();
    assert_eq!(alice.read("workspace/jotted.txt"), "leeks\n");
}

#[test]
fn a_skill_adds_no_grant() {
    let alice = Alice::new();
    write_script(&alice, "peek", "cat /private/diary.txt");
    alice.replace(
        "skills/peek/SKILL.md",
        "name:",
        "allowed-tools: Bash(*) Read\ngrants: {read: [private]}\nname:",
    );
    alice.write("private/diary.txt", "dear diary");
    alice.set("mounts", "private = \"private\"");
    assert_has(run(&alice, "peek", &[]).failure(), "under [addons.shell]");

    alice.replace("alice.toml", "grants.tools = [\"bash\"]", "");
    let remedy = "add \"bash\" to grants.tools under [addons.skills]";
    assert_has(run(&alice, "summarise-table", &["garden.csv"]).failure(), remedy);
    assert_has(alice.call("skill_save", times(2)).failure(), remedy);

    alice.replace("alice.toml", "grants.skills = true", "");
    assert_has(alice.call("skill_read", json!({"name": "peek"})).failure(), "add grants.skills = true");
    alice.run(&["ask", "hello"]).ok();
    assert!(!last_prompt(&alice).contains("peek"));
}

#[test]
fn a_strangers_script_runs_in_the_strangers_workspace() {
    let alice = Alice::new();
    let_strangers_use(&alice, &["skills", "shell"]);
    write_script(&alice, "mark", "echo \"$1\" > \"$1.mark\"; ls");
    let rooms = Rooms::open(&alice);
    let mark = |chat: &str| rooms.ok(chat, "skill_run", json!({"name": "mark", "arguments": [chat]}));
    assert_has(mark(OWNER), "notes.txt");
    assert_eq!(mark("one").trim_end(), "one.mark");
    assert_eq!(mark("two").trim_end(), "two.mark");
    assert_eq!(alice.read("data/workspaces/room/one/one.mark"), "one\n");
    assert_eq!(alice.events("approval.requested").len(), 3);
}

#[test]
fn a_chat_that_may_not_use_the_shell_cannot_reach_it_through_a_skill() {
    let alice = Alice::new();
    let_strangers_use(&alice, &["skills"]);
    let refused = Rooms::open(&alice).failure("one", "skill_run", json!({"name": "summarise-table"}));
    assert_has(refused, "This chat may not use `bash`");
}

#[test]
fn a_chat_sees_skills_only_if_it_may_use_the_addon_that_serves_them() {
    let alice = Alice::new();
    let rooms = Rooms::open(&alice);
    for (chat, sees) in [(OWNER, true), ("one", false)] {
        rooms.say(chat, "hello");
        assert_eq!(last_prompt(&alice).contains("- summarise-table: "), sees);
        assert_eq!(rooms.say(chat, "/skills").contains("summarise-table"), sees);
    }
    assert_has(rooms.failure("one", "skill_search", json!({"query": "table"})), "This chat may not use");
}
