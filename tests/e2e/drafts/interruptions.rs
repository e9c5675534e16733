//! What happens to a draft when the disk, the owner or an addon does something else meanwhile.

use std::sync::mpsc;

use super::*;
use crate::support::mcp::{HttpClient, McpClient, said};

fn allow(alice: &Alice) {
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice.replace("alice.toml", "approval = \"ask\"", "approval = \"allow\"");
}

#[test]
fn a_draft_that_was_denied_with_a_request_is_not_then_applied_by_a_standing_approval() {
    let (untrusted, trusted, alice) = (Mirror::start(), Mirror::start(), Alice::new());
    let rules = json!([untrusted.url, format!("{} as trusted", trusted.url)]);
    alice.set("addons.shell", &format!("grants.http = {rules}"));
    allow(&alice);
    let daemon = alice.start();
    let posts = format!("curl -d x {}; curl -d x {}; echo b > b.txt", untrusted.url, trusted.url);
    work(&alice, &daemon, [write("a.txt", "a"), bash(&posts)]);
    for server in [&untrusted, &trusted] {
        let approval = daemon.await_approval();
        assert_has(&approval["title"], &format!("a.txt, and then POST {}", server.url));
        daemon.answer(&approval["id"], false);
    }
    assert_eq!(daemon.await_approval()["kind"], "changes");
    assert!(!exists(&alice, "a.txt") && !exists(&alice, "b.txt") && trusted.seen().is_empty());
}

#[test]
fn a_file_that_was_left_out_is_not_applied_unasked_when_the_rest_was_stale() {
    let (alice, server) = with_server();
    allow(&alice);
    let daemon = alice.start();
    let post = bash(&format!("curl -d x {}", server.url));
    let waiting = work(&alice, &daemon, [write("notes.txt", "hers"), write("unwanted.txt", "x"), post]);
    alice.write("workspace/notes.txt", "mine");
    let answer = json!({"approve": true, "except": ["unwanted.txt"]});
    daemon.post(&format!("/api/approvals/{}", id(&waiting)), answer).ok();
    assert_eq!(daemon.await_approval()["kind"], "changes");
    assert!(!exists(&alice, "unwanted.txt"));
}

#[test]
fn a_turn_that_only_reads_offers_the_draft_whose_approval_its_read_withdrew() {
    let alice = Alice::new();
    let daemon = alice.start();
    work(&alice, &daemon, [write("a.txt", "a"), write("notes.txt", "hers")]);
    alice.write("workspace/notes.txt", "mine");
    assert_eq!(work(&alice, &daemon, [bash("cat a.txt")])["state"], "waiting");
    assert_eq!(offered_files(&daemon), ["workspace/a.txt"]);
}

#[test]
fn her_version_is_kept_when_nothing_else_is_left_of_the_draft() {
    let alice = Alice::new();
    let daemon = alice.start();
    let waiting = work(&alice, &daemon, [write("notes.txt", "hers\n")]);
    alice.write("workspace/notes.txt", "mine\n");
    daemon.answer(&waiting["approvalId"], true);
    assert_has(ended(&daemon, &waiting), "The draft (changes that must be redone) is shelved");
    assert_has(&daemon.chat("/draft")["text"], "Write to let me redo it");
    let redone = work(&alice, &daemon, [bash("cat /tmp/conflicts/workspace/notes.txt >> notes.txt")]);
    daemon.answer(&redone["approvalId"], true);
    assert_eq!(alice.read("workspace/notes.txt"), "mine\nhers\n");
}

#[test]
fn the_rest_is_offered_again_each_time_that_a_person_has_made_one_of_her_changes() {
    let alice = Alice::new();
    let daemon = alice.start();
    work(&alice, &daemon, [bash("for name in a b c d; do echo same > $name; done")]);
    for name in ["a", "b", "c"] {
        let approval = daemon.await_approval();
        alice.write(&format!("workspace/{name}"), "same\n");
        daemon.answer(&approval["id"], true);
    }
    daemon.await_approval();
    assert_eq!(offered_files(&daemon), ["workspace/d"]);
}

#[test]
fn a_running_turn_is_told_that_the_draft_which_it_goes_on_in_was_denied() {
    let alice = Alice::new();
    let daemon = alice.start();
    let waiting = work(&alice, &daemon, [write("a.txt", "a")]);
    let ((is_asked, asked), (is_denied, denied)) = (mpsc::channel(), mpsc::channel::<()>());
    let denied = std::sync::Mutex::new(denied);
    alice.model.respond_with(move |seen| {
        if !seen.tool_results.is_empty() {
            return Reply::text("I see.");
        }
        is_asked.send(()).unwrap();
        denied.lock().unwrap().recv().unwrap();
        bash("ls")
    });
    let next = daemon.send("default", "Go on");
    asked.recv().unwrap();
    daemon.answer(&waiting["approvalId"], false);
    is_denied.send(()).unwrap();
    daemon.await_turn(&next, "done");
    assert_has(alice.model.requests().pop().unwrap().body.to_string(), "[Your draft is dropped.");
    assert_eq!(alice.model.refusals(), [""; 0]);
}

#[test]
fn an_addon_that_keeps_crashing_shelves_the_draft_that_it_has_a_part_in() {
    let alice = Alice::with_rogue("grants = { read = [\"*\"], write = [\"*\"] }");
    let daemon = alice.start();
    let own = Reply::call("rogue_write", json!({"path": "b.txt", "content": "b"}));
    let crashes = (0..5).map(|n| Reply::call("rogue_panic", json!({"message": n.to_string()})));
    work(&alice, &daemon, [write("a.txt", "a"), own].into_iter().chain(crashes));
    alice.run(&["resume", "rogue"]).ok();
    daemon.answer(&daemon.chat("/draft")["approvalId"], true);
    assert_eq!(alice.read("workspace/a.txt") + &alice.read("workspace/b.txt"), "ab");
}

#[test]
fn a_token_for_mcp_ask_reaches_no_draft_of_another_surface() {
    let alice = Alice::new();
    let daemon = alice.start();
    work(&alice, &daemon, [write("a.txt", "a")]);
    let stopped = daemon.chat("/stop")["text"].to_string();
    let owners = stopped.split("`/draft ").nth(1).unwrap().split('`').next().unwrap();
    let mut client = HttpClient::new(&daemon, "mcp-ask", "a");
    let mut ask =
        |message: &str| said(client.call("askWithSession", json!({"message": message, "sessionId": "s"})));
    assert_has(ask("/drafts"), "No draft");
    assert_has(ask(&format!("/draft {owners}")), "There is no draft");
    assert_has(ask(&format!("/draft drop {owners}")), "There is no draft");
    ask(r#"/tool write_file {"path": "own.txt", "content": "x"}"#);
    ask("/stop");
    assert_has(ask("/drafts"), "own.txt");
    assert_has(&daemon.chat(&format!("/draft drop {owners}"))["text"], "Dropped, unapplied");
}
