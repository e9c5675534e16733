//! A turn has one draft, which the owner reviews once.

mod interruptions;

use serde_json::{Value, json};

use crate::strangers::Lobby;
use crate::support::http::Mirror;
use crate::support::*;

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

/// One turn, in which the model makes these calls and then says "Done."
fn work(alice: &Alice, daemon: &Daemon, steps: impl IntoIterator<Item = Reply>) -> Value {
    steps.into_iter().chain([Reply::text("Done.")]).for_each(|reply| alice.model.push(reply));
    daemon.chat("Do it")
}

fn id(waiting: &Value) -> &str {
    waiting["approvalId"].as_str().unwrap_or_else(|| panic!("it does not wait: {waiting}"))
}

fn ended(daemon: &Daemon, waiting: &Value) -> String {
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"].as_str().unwrap().to_owned()
}

fn offered_files(daemon: &Daemon) -> Vec<String> {
    let pending = daemon.get("/api/approvals").ok();
    assert_eq!(pending.as_array().unwrap().len(), 1, "{pending}");
    pending[0]["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap().into()).collect()
}

fn last_results(alice: &Alice) -> String {
    alice.model.requests().pop().unwrap().tool_results.join("\n")
}

fn exists(alice: &Alice, path: &str) -> bool {
    alice.path("workspace").join(path).exists()
}

/// What the model is told of earlier turns, when the owner next writes.
fn told_next(alice: &Alice, daemon: &Daemon) -> String {
    alice.model.push(Reply::text("Right."));
    assert_eq!(daemon.chat("And now?")["state"], "done");
    alice.model.requests().pop().unwrap().last_user_text
}

#[test]
fn she_edits_tests_and_edits_again_and_the_owner_is_asked_once() {
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let alice = Alice::speaking(wire);
        let daemon = alice.start();
        let steps = [
            write("sum.sh", "echo $((2 + 3))"),
            bash("[ $(bash sum.sh) = 4 ] && echo passed || echo failed"),
            bash("sed -i s/3/2/ sum.sh; mv notes.txt old.txt; exit 3"),
            bash("[ $(bash sum.sh) = 4 ] && echo passed || echo failed"),
        ];
        let waiting = work(&alice, &daemon, steps);
        let results: Vec<_> =
            alice.model.requests()[1..].iter().map(|seen| seen.tool_results[0].clone()).collect();
        assert_eq!(
            results.iter().map(|result| result.contains("[Staged")).collect::<Vec<_>>(),
            [true, false, true, false]
        );
        assert!(results[1].contains("failed") && results[3].contains("passed"), "{results:?}");
        assert!(waiting["text"].as_str().unwrap().starts_with("Done.\n\nWaiting for"), "{waiting}");
        assert!(!exists(&alice, "sum.sh") && exists(&alice, "notes.txt"));

        alice.run(&["approve", id(&waiting)]).ok();
        assert_eq!(ended(&daemon, &waiting), "Done.");
        assert_eq!(alice.read("workspace/sum.sh"), "echo $((2 + 2))");
        assert!(exists(&alice, "old.txt") && !exists(&alice, "notes.txt"));
        assert_eq!((alice.events("approval.requested").len(), alice.model.requests().len()), (1, 5));
        assert_has(told_next(&alice, &daemon), "[Your draft is done. Applied: change 3 files");
        assert_eq!(alice.model.refusals(), [""; 0]);
    }
}

#[test]
fn a_call_that_traps_loses_only_its_own_part() {
    let alice = Alice::with_rogue("grants = { read = [\"*\"], write = [\"*\"] }");
    let daemon = alice.start();
    let trap = Reply::call("rogue_write", json!({"path": "a.txt", "content": "spoilt", "then": "panic"}));
    let waiting = work(&alice, &daemon, [write("a.txt", "kept"), trap, write("b.txt", "also")]);
    daemon.answer(&waiting["approvalId"], true);
    assert_eq!(alice.read("workspace/a.txt") + &alice.read("workspace/b.txt"), "keptalso");
}

#[test]
fn a_draft_that_she_takes_back_asks_nothing() {
    let alice = Alice::new();
    let daemon = alice.start();
    let done = work(&alice, &daemon, [write("scratch.txt", "x"), bash("rm scratch.txt")]);
    assert_eq!((&done["state"], &done["text"]), (&json!("done"), &json!("Done.")));
    assert!(alice.events("approval.requested").is_empty());
}

#[test]
fn the_next_turn_goes_on_in_a_waiting_draft_after_a_crash_and_other_chats_see_the_disk() {
    let alice = Alice::new();
    let first = work(&alice, &alice.start(), [bash("echo one >> log.txt")]);
    let daemon = alice.start();
    alice.model.push(bash("cat log.txt"));
    daemon.await_turn(&daemon.send("other", "Look"), "done");
    assert_has(last_results(&alice), "No such file");

    assert_eq!(work(&alice, &daemon, [bash("cat log.txt")])["state"], "done");
    assert_has(last_results(&alice), "one");
    assert_eq!(daemon.await_approval()["id"], first["approvalId"]);

    let second = work(&alice, &daemon, [bash("echo two >> log.txt")]);
    assert_eq!(ended(&daemon, &first), "Done.");
    assert_has(alice.run(&["approve", id(&first)]).failure(), "a later turn went on in its draft");
    alice.run(&["approve", id(&second)]).ok();
    assert_eq!(alice.read("workspace/log.txt"), "one\ntwo\n");
}

#[test]
fn a_crash_in_mid_turn_stages_nothing_twice() {
    let alice = Alice::new();
    let daemon = alice.start();
    [bash("echo once >> log.txt"), Reply::hang()].into_iter().for_each(|reply| alice.model.push(reply));
    let turn = daemon.send("default", "Do it");
    wait_until("the model hangs", || alice.model.requests().len() == 2);
    wait_until("the result is stored", || alice.read("data/sessions/web/default.jsonl").contains("[Staged"));
    drop(daemon);
    let daemon = alice.start();
    daemon.answer(&daemon.await_turn(&turn, "waiting")["approvalId"], true);
    assert_eq!(alice.read("workspace/log.txt"), "once\n");
}

#[test]
fn a_reason_starts_another_step_in_the_same_draft() {
    let alice = Alice::new();
    alice.set("policy", "max_steps = 3");
    let daemon = alice.start();
    let waiting = work(&alice, &daemon, [write("a.txt", "a"), write("b.txt", "wrong")]);
    [write("b.txt", "right"), Reply::text("Mended.")].into_iter().for_each(|reply| alice.model.push(reply));
    let denial = json!({"approve": false, "reason": "b is wrong"});
    daemon.post(&format!("/api/approvals/{}", id(&waiting)), denial).ok();
    let again = daemon.await_approval();
    assert_has(&alice.model.requests()[3].last_user_text, "saying: \"b is wrong\"");
    assert!(!exists(&alice, "a.txt"));
    daemon.answer(&again["id"], true);
    assert_eq!(ended(&daemon, &waiting), "Mended.");
    assert_eq!(alice.read("workspace/a.txt") + &alice.read("workspace/b.txt"), "aright");
}

#[test]
fn a_denied_draft_is_not_offered_again_or_carried_into_the_next() {
    for reason in [None, Some("leave it")] {
        let alice = Alice::new();
        let daemon = alice.start();
        let waiting = work(&alice, &daemon, [bash("rm notes.txt")]);
        daemon
            .post(&format!("/api/approvals/{}", id(&waiting)), json!({"approve": false, "reason": reason}))
            .ok();
        assert_has(ended(&daemon, &waiting), "Nothing was changed.");
        assert_eq!(alice.model.requests().len(), 2 + usize::from(reason.is_some()));
        work(&alice, &daemon, [write("b.txt", "b")]);
        assert_eq!(offered_files(&daemon), ["workspace/b.txt"]);
    }
}

#[test]
fn files_can_be_left_out_and_both_halves_of_a_move_go_together() {
    let alice = Alice::new();
    let daemon = alice.start();
    let waiting = work(&alice, &daemon, [bash("mv notes.txt moved.txt; echo a > a.txt; echo b > b.txt")]);
    let answer = |except: Value| {
        daemon.post(&format!("/api/approvals/{}", id(&waiting)), json!({"approve": true, "except": except}))
    };
    assert_has(answer(json!(["b.txt", "typo.txt"])).json(), "typo.txt");
    assert_eq!(offered_files(&daemon).len(), 3);
    answer(json!(["moved.txt", "/workspace/b.txt"])).ok();
    assert_eq!(
        ["notes.txt", "moved.txt", "a.txt", "b.txt"].map(|path| exists(&alice, path)),
        [true, false, true, false]
    );
    assert_has(ended(&daemon, &waiting), "The owner left out /workspace/b.txt");
    assert_has(told_next(&alice, &daemon), "left out /workspace/b.txt");
}

#[test]
fn a_file_that_a_person_changed_meanwhile_stops_everything_and_she_mends_the_draft() {
    let alice = Alice::new();
    let daemon = alice.start();
    let waiting = work(&alice, &daemon, [write("a.txt", "a"), write("notes.txt", "hers\n")]);
    alice.write("workspace/notes.txt", "mine\n");
    alice.model.push(bash("cat /tmp/conflicts/workspace/notes.txt >> notes.txt"));
    assert_has(&daemon.answer(&waiting["approvalId"], true)["failure"], "notes.txt");
    let again = daemon.await_approval();
    assert_has(&alice.model.requests()[3].last_user_text, "/workspace/notes.txt (your version is in");
    assert!(!exists(&alice, "a.txt") && alice.read("workspace/notes.txt") == "mine\n");
    daemon.answer(&again["id"], true);
    assert_eq!(alice.read("workspace/a.txt") + &alice.read("workspace/notes.txt"), "amine\nhers\n");
}

#[test]
fn stop_and_expiry_shelve_a_draft_and_it_can_be_taken_up_again() {
    for is_expired in [false, true] {
        let alice = Alice::new();
        let timeout = if is_expired { "approval_timeout = \"1ms\"" } else { "approval_timeout = \"2h\"" };
        alice.set("policy", timeout);
        let daemon = alice.start();
        let first = work(&alice, &daemon, [write("a.txt", "a")]);
        let said = if is_expired { ended(&daemon, &first) } else { daemon.chat("/stop")["text"].to_string() };
        assert_has(said, "is shelved, and `/draft ");
        assert_has(told_next(&alice, &daemon), "your tools no longer see it");
        assert_has(&daemon.chat("/drafts")["text"], "change workspace/a.txt");
        assert_eq!(work(&alice, &daemon, [bash("cat a.txt")])["state"], "done");
        assert_has(last_results(&alice), "No such file");

        // Work that was called off is never applied unasked.
        alice.replace("alice.toml", timeout, "");
        alice.replace("alice.toml", "always_ask = true", "always_ask = false");
        alice.replace("alice.toml", "approval = \"ask\"", "approval = \"allow\"");
        daemon.reload();
        let taken = daemon.chat("/draft");
        assert!(!exists(&alice, "a.txt"));
        alice.run(&["approve", id(&taken)]).ok();
        assert_eq!(alice.read("workspace/a.txt"), "a");
        assert_has(&daemon.chat("/drafts")["text"], "No draft");
    }
}

#[test]
fn the_kill_switch_drops_a_draft_whether_it_waits_or_is_being_made() {
    for (is_waiting, addon) in [(true, None), (false, None), (true, Some("files"))] {
        let alice = Alice::new();
        let daemon = alice.start();
        let last = if is_waiting { Reply::text("Done.") } else { Reply::hang() };
        let steps = [write("a.txt", "doomed text"), bash("echo b > b.txt"), last];
        steps.into_iter().for_each(|reply| alice.model.push(reply));
        let turn = daemon.send("default", "Do it");
        wait_until("she has staged it", || alice.model.requests().len() == 3);
        daemon.await_turn(&turn, if is_waiting { "waiting" } else { "running" });
        alice.run(&[Some("kill"), addon].into_iter().flatten().collect::<Vec<_>>()).ok();
        alice.run(&[Some("resume"), addon].into_iter().flatten().collect::<Vec<_>>()).ok();
        assert_has(&daemon.chat("/draft")["text"], "no draft");
        assert_has(told_next(&alice, &daemon), "the kill switch was engaged");
        assert!(!exists(&alice, "a.txt") && !exists(&alice, "b.txt"));
    }
}

#[test]
fn a_failed_turn_keeps_its_draft_for_the_next_and_that_is_never_applied_unasked() {
    let alice = Alice::new();
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice.replace("alice.toml", "approval = \"ask\"", "approval = \"allow\"");
    let daemon = alice.start();
    assert_eq!(work(&alice, &daemon, [write("a.txt", "a"), write("b.txt", "b")])["text"], "Done.");
    assert_eq!(alice.events("effect.applied").len(), 1);

    alice.model.push(write("half.txt", "x"));
    alice.model.respond_with(|_| Reply::status(500, "down"));
    assert_has(
        &daemon.await_turn(&daemon.send("default", "Do it"), "failed")["text"],
        "is kept, and not applied",
    );
    work(&alice, &daemon, [write("rest.txt", "y")]);
    assert_eq!(offered_files(&daemon), ["workspace/half.txt", "workspace/rest.txt"]);
}

fn with_server() -> (Alice, Mirror) {
    let server = Mirror::start();
    let alice = Alice::new();
    alice.set("addons.shell", &format!("grants.http = [\"{}\"]", server.url));
    (alice, server)
}

#[test]
fn the_draft_so_far_is_offered_with_what_cannot_be_undone_and_applied_before_it() {
    let (alice, server) = with_server();
    let daemon = alice.start();
    let post = format!("echo 2 >> a.txt; curl -s -d @a.txt {}/deploy; echo 3 >> a.txt", server.url);
    let waiting = work(&alice, &daemon, [write("a.txt", "1\n"), write("b.txt", "b"), bash(&post)]);
    let approval = daemon.await_approval();
    assert_has(&approval["title"], "change 2 files and folders, and then POST");
    assert_has(&approval["preview"], "+1\\n");
    assert!(server.seen().is_empty() && !exists(&alice, "a.txt"));

    daemon
        .post(&format!("/api/approvals/{}", id(&waiting)), json!({"approve": true, "except": ["b.txt"]}))
        .ok();
    let rest = daemon.await_approval();
    assert_eq!(
        (server.seen(), alice.read("workspace/a.txt")),
        (vec!["POST /deploy - 12".into()], "1\n".into())
    );
    assert_has(last_results(&alice), "applied first. The owner left out /workspace/b.txt");
    assert_eq!(offered_files(&daemon), ["workspace/a.txt"]);
    daemon.answer(&rest["id"], true);
    assert!(alice.read("workspace/a.txt") == "1\n2\n3\n" && !exists(&alice, "b.txt"));
}

#[test]
fn nothing_is_sent_if_the_draft_before_it_is_stale_or_denied() {
    for is_stale in [true, false] {
        let (alice, server) = with_server();
        let daemon = alice.start();
        let post = bash(&format!("curl -sS -d x {}/deploy", server.url));
        let waiting = work(&alice, &daemon, [write("notes.txt", "hers"), post]);
        if is_stale {
            alice.write("workspace/notes.txt", "mine");
        }
        daemon.answer(&waiting["approvalId"], is_stale);
        wait_until("the model is told", || alice.model.requests().len() >= 3);
        assert_has(&alice.model.requests()[2].tool_results[0], "not sent");
        assert!(server.seen().is_empty() && alice.read("workspace/notes.txt") != "hers");
    }
}

#[test]
fn approving_a_held_read_applies_nothing() {
    let (alice, server) = with_server();
    let daemon = alice.start();
    let waiting = work(&alice, &daemon, [write("a.txt", "a"), bash(&format!("curl -s {}/page", server.url))]);
    daemon.answer(&waiting["approvalId"], true);
    assert_eq!(daemon.await_approval()["kind"], "changes");
    assert!(server.seen().len() == 1 && !exists(&alice, "a.txt"));
}

#[test]
fn a_draft_has_a_size_limit_and_a_call_past_it_changes_nothing() {
    let alice = Alice::new();
    alice.set("policy", "max_draft = \"1KiB\"");
    let daemon = alice.start();
    let text = "x".repeat(600);
    work(&alice, &daemon, [write("a.txt", &text), write("b.txt", &text)]);
    assert_has(last_results(&alice), "larger than policy.max_draft");
    assert_eq!(offered_files(&daemon), ["workspace/a.txt"]);
}

#[test]
fn a_stranger_can_take_up_only_their_own_chats_drafts() {
    let lobby = Lobby::open("[chats.lobby]\naddons = [\"files\"]");
    let shelved = |said: &str| said.split("`/draft ").nth(1).unwrap().split('`').next().unwrap().to_owned();
    lobby.tool("first", "write_file", json!({"path": "a.txt", "content": "x"}));
    let firsts = shelved(lobby.say("first", "/stop")["text"].as_str().unwrap());
    lobby.alice.run(&["ask", "/tool write_file {\"path\": \"mine.txt\", \"content\": \"x\"}"]);
    let owners = shelved(&lobby.alice.run(&["ask", "/stop"]).ok());
    for id in [&firsts, &owners] {
        assert_has(&lobby.say("second", &format!("/draft {id}"))["text"], "There is no draft");
        assert_has(&lobby.say("second", &format!("/draft drop {id}"))["text"], "There is no draft");
    }
    assert_has(&lobby.say("second", "/drafts")["text"], "No draft");
    assert_eq!(lobby.say("first", &format!("/draft {firsts}"))["state"], "waiting");
}

#[test]
fn a_tools_store_goes_with_the_changes_that_it_was_written_for() {
    for is_approved in [true, false] {
        let alice = Alice::with_rogue("grants.store = true");
        let daemon = alice.start();
        let both = bash(r#"tool rogue_store_set '{"key": "k", "value": "staged"}'; echo x > a.txt"#);
        let get = || alice.call("rogue_store_get", json!({"key": "k"})).stdout;
        let waiting = work(&alice, &daemon, [both, Reply::call("rogue_store_get", json!({"key": "k"}))]);
        assert!(last_results(&alice).contains("staged") && !get().contains("staged"));
        daemon.answer(&waiting["approvalId"], is_approved);
        assert_eq!(get().contains("staged"), is_approved);
    }
}

#[test]
fn each_workspace_has_its_own_draft_also_in_one_session_and_with_no_daemon() {
    let alice = Alice::new();
    let folders = ["one", "two"].map(|name| alice.folder.path().join(name));
    for folder in &folders {
        std::fs::create_dir(folder).unwrap();
        alice.model.push(write("a.txt", "x"));
        assert_eq!(alice.run(&["ask", "Do it", "--workspace", folder.to_str().unwrap()]).code, Some(3));
    }
    let pending = alice.run(&["approvals", "--json"]).json();
    for (approval, folder) in pending.as_array().unwrap().iter().zip(&folders) {
        assert!(!folder.join("a.txt").exists());
        alice.run(&["approve", approval["id"].as_str().unwrap()]).ok();
    }
    assert!(folders.iter().all(|folder| folder.join("a.txt").exists()));
}

#[test]
fn a_command_whose_draft_is_sent_back_shelves_it_since_no_model_would_mend_it() {
    let alice = Alice::new();
    let daemon = alice.start();
    let waiting = daemon.chat(r#"/tool delete_file {"path": "notes.txt"}"#);
    alice.run(&["deny", id(&waiting), "--reason", "keep it"]).ok();
    assert_has(ended(&daemon, &waiting), "is shelved");
    work(&alice, &daemon, [write("b.txt", "b")]);
    assert_eq!(offered_files(&daemon), ["workspace/b.txt"]);
}
