//! `skill_save`: only a skill whose check passes is offered, and an approved one lasts.

use std::fs;
use std::sync::Arc;

use alice_store::{Approval, ApprovalState, DataDir, Store, SystemClock};

use super::*;
use crate::support::http::RUNTIME;
use crate::support::rooms::{OWNER, Rooms};

/// Leaves the skill waiting, and returns its approval.
fn offer(daemon: &Daemon, skill: Value) -> Value {
    let state = daemon.post("/api/calls", json!({"tool": "skill_save", "arguments": skill})).ok();
    assert_eq!(state["state"], "waiting", "{state}");
    state["approval"].clone()
}

fn outcome(daemon: &Daemon, approval: &Value) -> Value {
    daemon.get(&format!("/api/calls/{}", approval["call"].as_str().unwrap())).ok()["outcome"].clone()
}

fn kept_versions(alice: &Alice) -> Vec<String> {
    let script =
        |n| fs::read_to_string(alice.path(&format!("skills/.versions/times/{n}/scripts/run.sh"))).ok();
    (1..).map_while(script).collect()
}

#[test]
fn a_skill_learned_in_one_chat_is_used_in_another_after_a_restart() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::call("skill_save", times(2)));
    let turn = daemon.chat("Keep that as a skill")["turn"].clone();
    let approval = daemon.await_approval();
    let whole = r#"@@ save a skill: times/SKILL.md @@
+---
+name: times
+description: "Multiplies a number: \"twice\" it, or more."
+---
+
+Give it a whole number.
@@ save a skill: times/scripts/run.sh @@
+echo $(($1 * 2))
@@ save a skill: times/scripts/check.sh @@
+[ "$(skill times 1)" = 2 ]
"#;
    assert_eq!(approval["preview"], whole);
    assert!(!alice.path("skills/times").exists());
    daemon.answer(&approval["id"], true);
    assert_has(&daemon.await_turn(turn.as_str().unwrap(), "done")["text"], "Saved the skill times");
    drop(daemon);

    let _daemon = alice.start();
    alice.model.push(Reply::call("skill_search", json!({"query": "multiplying numbers"})));
    assert_has(alice.run(&["ask", "Can you multiply?"]).ok(), "result: times (use skill_run)");
    assert_has(last_prompt(&alice), "\n- times: Multiplies a number: \"twice\" it, or more.");
    alice.model.push(Reply::call("skill_run", json!({"name": "times", "arguments": ["21"]})));
    assert_eq!(alice.run(&["ask", "Twice 21?"]).ok().trim_end(), "result: 42");

    let on_top =
        new_skill("fourfold", "skill times \"$(skill times \"$1\")\"", "skill fourfold 2 | grep -x 8");
    assert_has(alice.call("skill_save", on_top).ok(), "Its check passed.\n8");
    assert_eq!(run(&alice, "fourfold", &["5"]).ok(), "20\n");
}

#[test]
fn a_skill_is_refused_unless_its_check_passes_and_could_have_failed() {
    let alice = Alice::new();
    let daemon = alice.start();
    for (script, check, cause) in [
        ("echo 3", "got=$(skill times 1); echo \"got $got\"; [ $got = 2 ]", "its check failed:\ngot 3"),
        ("if then (", "skill times", "syntax error"),
        ("echo 2", "skill times; }; exit 0; {", "syntax error"),
        ("skill times", "skill times", "only 5 deep"),
        ("echo 2", "true", "passes even with a broken script"),
        ("echo 2", "skill times 1; echo done", "passes even with a broken script"),
        ("echo 2", " ", "`check` must be 1 to"),
        (&"#".repeat(20_000), "skill times", "`script` must be 1 to"),
    ] {
        assert_has(alice.call("skill_save", new_skill("times", script, check)).failure(), cause);
    }
    for (name, cause) in
        [("../up", "such as `up`"), ("My Skill", "such as `my-skill`"), ("", "cannot be a name")]
    {
        assert_has(alice.call("skill_save", new_skill(name, "echo", "skill x")).failure(), cause);
    }
    alice.replace("alice.toml", "100_000_000_000 # a script", "500_000_000 # a script");
    daemon.reload();
    assert_has(
        alice.call("skill_save", new_skill("times", "while :; do :; done", "skill times")).failure(),
        "fuel",
    );
    assert_eq!(alice.events("approval.requested").len(), 0);
    assert!(!alice.path("skills/times").exists());
}

#[test]
fn a_checks_files_are_thrown_away_and_a_denied_skill_is_not_kept() {
    let alice = Alice::new();
    let daemon = alice.start();
    let skill = new_skill("tidy", "rm notes.txt; echo x > made.txt", "skill tidy && [ -f made.txt ]");
    let approval = offer(&daemon, skill.clone());
    assert_eq!(approval["title"], "save a skill");
    daemon.answer(&approval["id"], false);
    assert!(!alice.path("skills/tidy").exists());

    alice.call("skill_save", skill).ok();
    assert!(alice.path("skills/tidy/SKILL.md").exists() && alice.path("workspace/notes.txt").exists());
    assert!(!alice.path("workspace/made.txt").exists());

    // The run with the broken script must not find what the first run left.
    alice.call("skill_save", new_skill("mark", "touch /tmp/mark", "skill mark; [ -f /tmp/mark ]")).ok();
}

#[test]
fn older_versions_are_kept_and_a_stale_approval_replaces_nothing() {
    let alice = Alice::new();
    let daemon = alice.start();
    for factor in [2, 3, 3] {
        alice.call("skill_save", times(factor)).ok();
    }
    let (stale, fresh) = (offer(&daemon, times(4)), offer(&daemon, times(5)));
    assert_eq!(fresh["title"], "replace a skill");
    daemon.answer(&fresh["id"], true);
    daemon.answer(&stale["id"], true);
    assert_has(&outcome(&daemon, &stale)["text"], "the skill `times` has changed since");
    assert_eq!(run(&alice, "times", &["1"]).ok(), "5\n");
    assert_eq!(kept_versions(&alice), ["echo $(($1 * 2))\n", "echo $(($1 * 3))\n"]);
    assert_eq!(daemon.get("/health").ok()["status"], "ok");

    write_skill(&alice, "handmade", "Has more files.");
    alice.write("skills/handmade/reference.md", "Hours of work.");
    alice.write("skills/collection/nested/SKILL.md", "---\ndescription: Nested\n---\n");
    for name in ["handmade", "collection", "nested", "todo"] {
        let refused = alice.call("skill_save", new_skill(name, "echo", &format!("skill {name}"))).failure();
        assert_has(refused, "cannot be replaced");
    }
}

/// Stores the owner's yes, as a process does just before it applies the change.
fn approve_without_applying(alice: &Alice, approval: &Value) {
    let approval =
        Approval { state: ApprovalState::Approved, ..serde_json::from_value(approval.clone()).unwrap() };
    let data = DataDir::lock(&alice.path("data")).unwrap();
    let store = Store::open(data, "alpha-alice", Arc::new(SystemClock)).unwrap();
    RUNTIME.block_on(async { store.write_synced(move |tx| tx.close_approval(&approval)).await }).unwrap();
    store.close();
}

#[test]
fn a_commit_that_a_crash_cut_short_at_any_step_is_finished_once() {
    let alice = Alice::new();
    let mut daemon = alice.start();
    alice.call("skill_save", times(1)).ok();
    for steps_done in 0..=3_u32 {
        let (version, factor) = (steps_done + 1, steps_done + 2);
        let approval = offer(&daemon, times(factor));
        drop(daemon);
        approve_without_applying(&alice, &approval);
        let page = alice.read("skills/times/SKILL.md");
        if steps_done >= 1 {
            alice.write("skills/.draft/SKILL.md", &page[..10]);
        }
        if steps_done >= 2 {
            fs::rename(alice.path("skills/times"), alice.path(&format!("skills/.versions/times/{version}")))
                .unwrap();
        }
        if steps_done >= 3 {
            alice.write("skills/.draft/SKILL.md", &page);
            for (file, part) in [("run", "script"), ("check", "check")] {
                let text = format!("{}\n", times(factor)[part].as_str().unwrap());
                alice.write(&format!("skills/.draft/scripts/{file}.sh"), text);
            }
            fs::rename(alice.path("skills/.draft"), alice.path("skills/times")).unwrap();
        }
        daemon = alice.start();
        assert_has(&outcome(&daemon, &approval)["text"], "Saved the skill");
        assert_eq!(run(&alice, "times", &["1"]).ok(), format!("{factor}\n"));
        assert_eq!(alice.read("skills/times/SKILL.md"), page);
        let older: Vec<_> = (1..factor).map(|n| format!("echo $(($1 * {n}))\n")).collect();
        assert_eq!(kept_versions(&alice), older);
        assert!(!alice.path("skills/.draft").exists());
    }
}

#[test]
fn what_a_stranger_saves_stays_in_that_chat_even_when_nothing_is_asked() {
    let alice = Alice::new();
    let_strangers_use(&alice, &["skills", "shell"]);
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice.set("addons.skills", "approval = \"allow\"");
    alice.set("strangers", "standing_approvals = true");
    let rooms = Rooms::open(&alice);
    rooms.ok("one", "skill_save", times(2));
    for (chat, sees) in [("one", true), ("two", false), (OWNER, false)] {
        rooms.say(chat, "hello");
        assert_eq!(last_prompt(&alice).contains("Multiplies"), sees, "{chat}");
        assert_eq!(rooms.ok(chat, "skill_search", json!({"query": "multiply"})).contains("times"), sees);
        let ran = rooms.call(chat, "skill_run", json!({"name": "times", "arguments": ["4"]}));
        assert_has(ran.text, if sees { "8" } else { "There is no skill" });
    }
    assert_eq!(alice.events("approval.requested").len(), 0);
    let usurper = new_skill("summarise-table", "echo", "skill summarise-table");
    assert_has(rooms.failure("one", "skill_save", usurper), "cannot be replaced");
}
