//! The later calls of a turn see the notes, jobs and skills of its draft.

use serde_json::{Value, json};

use crate::support::*;

/// A chat whose turns all go on in one draft, which stays unanswered.
struct Drafting {
    daemon: Daemon,
    alice: Alice,
}

impl Drafting {
    fn new() -> Self {
        let alice = Alice::new();
        Self { daemon: alice.start(), alice }
    }

    /// Has the model make a call, and returns the result that it got.
    fn call(&self, tool: &str, arguments: Value) -> String {
        self.alice.model.push(Reply::call(tool, arguments));
        self.daemon.chat("go on");
        self.alice.model.requests().pop().unwrap().tool_results.pop().unwrap()
    }

    /// Approves the draft, and returns what it held.
    fn approve(&self) -> String {
        let approval = self.daemon.await_approval();
        self.daemon.answer(&approval["id"], true);
        approval["preview"].as_str().unwrap().to_owned()
    }
}

/// The word after `before`.
fn id_in(text: &str, before: &str) -> String {
    text.split_once(before).unwrap().1.chars().take_while(char::is_ascii_alphanumeric).collect()
}

#[test]
fn a_staged_note_is_found_and_a_forgotten_one_is_not() {
    let she = Drafting::new();
    she.alice.call("memory_save", json!({"text": "The gate code is 1111."})).ok();
    let search = |query: &str| she.call("memory_search", json!({"query": query}));
    for text in ["The gate code is 2222.", "The gate code is 2222.", "The bike is red."] {
        she.call("memory_save", json!({"text": text}));
    }
    let found = search("gates");
    assert!(found.lines().count() == 2 && found.contains("1111") && found.contains("2222"), "{found}");
    assert!(!she.alice.call("memory_search", json!({"query": "gate"})).ok().contains("2222"));

    for word in ["1111", "bike"] {
        let forget = json!({"id": id_in(&search(word), "Note ")});
        she.call("memory_forget", forget.clone());
        assert_has(search(word), "No saved note matches");
        assert_has(she.call("memory_forget", forget), "no note with that id");
    }
    assert_eq!(
        she.approve(),
        "@@ save a note @@\n+The gate code is 2222.\n@@ forget a note @@\n-The gate code is 1111.\n"
    );
    let kept = she.alice.call("memory_search", json!({"query": ""})).ok();
    assert!(kept.lines().count() == 1 && kept.contains("2222"), "{kept}");
}

#[test]
fn a_staged_job_is_listed_and_a_removed_one_is_not() {
    let she = Drafting::new();
    let old = she.alice.run(&["cron", "add", "--every", "1d", "--json", "old"]).json()["id"].clone();
    let add = |prompt: &str| id_in(&she.call("cron_add", json!({"prompt": prompt, "at": "20h"})), "Job ");
    let (kept, again, dropped) = (add("kept"), add("kept"), add("dropped"));
    assert_eq!(kept, again);
    assert_eq!(she.call("cron_list", json!({})).lines().count(), 3);
    for id in [old, json!(dropped)] {
        assert_has(she.call("cron_remove", json!({"id": id})), "Removed");
        assert_has(she.call("cron_remove", json!({"id": id})), "there is no job");
    }
    let listed = she.call("cron_list", json!({}));
    assert!(listed.lines().count() == 1 && listed.contains(&kept), "{listed}");
    assert_eq!(she.daemon.get("/api/jobs").ok()[0]["prompt"], "old");

    let preview = she.approve();
    assert!(preview.matches("@@ ").count() == 2 && !preview.contains("dropped"), "{preview}");
    let jobs = she.daemon.get("/api/jobs").ok();
    assert_eq!((jobs.as_array().unwrap().len(), &jobs[0]["id"]), (1, &json!(kept)));
}

#[test]
fn a_turn_that_takes_back_all_that_it_staged_asks_nothing() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::call("cron_add", json!({"prompt": "soon", "at": "20h"})));
    alice.model.respond_with(|seen| match seen.tool_results.last() {
        Some(added) if added.starts_with("Scheduled") => {
            Reply::call("cron_remove", json!({"id": id_in(added, "Job ")}))
        }
        _ => Reply::text("Never mind."),
    });
    assert_eq!(daemon.chat("remind me")["text"], "Never mind.");
    assert_eq!((daemon.get("/api/jobs").ok(), alice.events("approval.requested")), (json!([]), vec![]));
}

#[test]
fn a_staged_skill_is_found_read_run_and_replaced() {
    let she = Drafting::new();
    let save = |name: &str, script: &str, check: &str| {
        let skill = json!({"name": name, "description": "Multiplies.", "instructions": "Give it a number.", "script": script, "check": check});
        assert_has(she.call("skill_save", skill), "Its check passed");
    };
    let run = |name: &str| she.call("skill_run", json!({"name": name, "arguments": ["5"]}));
    save("times", "echo $(($1 * 2))", "skill times 1 | grep -x 2");
    assert_has(she.call("skill_search", json!({"query": "multiply"})), "times");
    assert_has(she.call("skill_read", json!({"name": "times"})), "Give it a number.");
    assert_eq!(run("times").trim(), "10");

    save("times", "echo $(($1 * 3))", "skill times 1 | grep -x 3");
    assert_eq!(she.call("bash", json!({"command": "bash /skills/times/scripts/run.sh 5"})).trim(), "15");
    save("twice", "skill times \"$(skill times \"$1\")\"", "skill twice 1 | grep -x 9");
    assert_eq!(run("twice").trim(), "45");
    assert!(!she.alice.path("skills/times").exists());
    assert_has(she.alice.call("skill_run", json!({"name": "times"})).failure(), "There is no skill");

    let preview = she.approve();
    assert!(preview.matches("times/scripts/run.sh").count() == 1 && !preview.contains("* 2"), "{preview}");
    assert_eq!(she.alice.read("skills/times/scripts/run.sh"), "echo $(($1 * 3))\n");
    assert!(!she.alice.path("skills/.versions").exists());
    wait_until("its copies are gone", || files_under(&she.alice.path("cache/staged-skills")).is_empty());
}
