//! `delegate`: sub-turns with a fresh context, inside their turn's grants, draft and budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::strangers::Lobby;
use crate::support::http::Mirror;
use crate::support::model::Seen;
use crate::support::*;

fn is_task(seen: &Seen) -> bool {
    !seen.tools.contains(&"delegate".into())
}

fn of_tasks(alice: &Alice) -> Vec<Seen> {
    alice.model.requests().into_iter().filter(is_task).collect()
}

fn delegate(tasks: &[&str]) -> Reply {
    Reply::calls(tasks.iter().map(|task| ("delegate", json!({"task": task}))).collect())
}

fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": path}))
}

/// She delegates `tasks` and repeats the reports. `step` gets a task and how many steps it has taken, and the task
/// reports its last result when that gives nothing.
fn delegating(
    alice: &Alice,
    tasks: &'static [&'static str],
    step: impl Fn(&str, usize) -> Option<Reply> + Send + Sync + 'static,
) {
    alice.model.respond_with(move |seen| {
        let (messages, results) = (seen.body["messages"].as_array().unwrap(), seen.tool_results.join("\n"));
        let steps = messages.iter().filter(|message| message["role"] == "assistant").count();
        let reply = match is_task(seen) {
            true => step(messages[1]["content"].as_str().unwrap(), steps),
            false => results.is_empty().then(|| delegate(tasks)),
        };
        reply.unwrap_or_else(|| Reply::text(&format!("Done. {results}")))
    });
}

fn text_when(daemon: &Daemon, turn: &Value, state: &str) -> String {
    daemon.await_turn(turn.as_str().unwrap(), state)["text"].as_str().unwrap().to_owned()
}

#[test]
fn tasks_work_in_the_turns_draft_and_take_one_approval() {
    let alice = Alice::new();
    alice.write("workspace/AGENTS.md", "Use tabs.");
    delegating(&alice, &["a", "b", "c"], |task, steps| match steps {
        0 => Some(Reply::call(
            "bash",
            json!({"command": format!("cp plan.txt {task}.txt; echo {task} >> log.txt")}),
        )),
        1 => Some(Reply::call("send_file", json!({"path": format!("{task}.txt")}))),
        _ => None,
    });
    alice.model.push(write("plan.txt"));
    alice.model.push(delegate(&["a", "b", "c"]));
    let daemon = alice.start();
    let events = daemon.follow("/api/chat/events");
    let waiting = daemon.chat("My private request");
    assert_eq!(waiting["state"], "waiting", "{waiting}");
    assert_has(&waiting["text"], "Staged in your draft");
    assert!(!alice.path("workspace/a.txt").exists());

    daemon.answer(&waiting["approvalId"], true);
    let done = daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
    assert_eq!(done["attachments"].as_array().unwrap().len(), 3);
    assert!(["a", "b", "c"].iter().all(|task| alice.read(&format!("workspace/{task}.txt")) == "plan.txt"));
    assert_eq!(alice.read("workspace/log.txt").lines().count(), 3);
    assert_eq!(alice.events("approval.requested").len(), 1);

    assert_eq!(of_tasks(&alice).len(), 9);
    for seen in of_tasks(&alice) {
        assert_has(&seen.system, "Use tabs.");
        assert!(!seen.body.to_string().contains("My private request"));
    }
    assert!(!alice.model.requests().pop().unwrap().body.to_string().contains("cp plan.txt"));
    let events: Vec<_> = events.take_while(|event| event["state"] != "done").collect();
    assert_has(json!(events), "delegate (b): send_file b.txt");
    alice.run(&["undo"]).ok();
    assert!(!alice.path("workspace/a.txt").exists());
}

#[test]
fn tasks_run_at_once_and_stop_and_the_kill_switch_reach_them() {
    for is_killed in [false, true] {
        let alice = Alice::new();
        delegating(&alice, &["a", "b", "c"], |task, steps| {
            Some(if steps == 0 { write(task) } else { Reply::hang() })
        });
        let daemon = alice.start();
        let turn = daemon.send("default", "go");
        wait_until("all three ask again", || of_tasks(&alice).len() == 6 && alice.model.open_streams() == 3);
        match is_killed {
            true => drop(alice.run(&["kill"]).ok()),
            false => assert_has(&daemon.chat("/stop")["text"], "/draft"),
        }
        daemon.await_turn(&turn, "cancelled");
        wait_until("their requests are dropped", || alice.model.open_streams() == 0);
        assert_eq!(alice.model.requests().len(), 7);
        assert!(!alice.path("workspace/a").exists());
    }
}

#[test]
fn a_tasks_request_is_held_like_her_own_while_the_other_tasks_go_on() {
    let (site, alice) = (Mirror::start(), Alice::new());
    alice.set("addons.web", &format!("grants.http = [\"{}\"]", site.url));
    let url = site.url.clone();
    delegating(&alice, &["yes", "no", "write"], move |task, steps| match (task, steps) {
        ("write", 0..3) => Some(write(&format!("{steps}.txt"))),
        (_, 0) => Some(Reply::call("web_fetch", json!({"url": format!("{url}/{task}")}))),
        _ => None,
    });
    let daemon = alice.start();
    let turn = daemon.chat("go");
    assert_eq!(turn["state"], "waiting", "{turn}");
    let held = eventually("both wait, and the third is done", || {
        let held = alice.run(&["approvals", "--json"]).json().as_array().unwrap().clone();
        (held.len() == 2 && of_tasks(&alice).len() == 6).then_some(held)
    });
    assert!(site.seen().is_empty());
    assert_eq!(alice.events("message.sent").len(), 1, "it asked twice for one approval");
    for approval in held {
        daemon.answer(&approval["id"], approval["preview"].as_str().unwrap().contains("/yes"));
    }
    let offer = eventually("the draft is offered", || {
        Some(daemon.await_approval()).filter(|one| one["kind"] == "changes")
    });
    daemon.answer(&offer["id"], true);
    let text = text_when(&daemon, &turn["turn"], "done");
    assert_has(&text, &format!("1 of its calls failed. The last:\n- web_fetch {}/no", site.url));
    assert_eq!(site.seen(), ["GET /yes -"]);
    assert_eq!((alice.read("workspace/2.txt"), of_tasks(&alice).len()), ("2.txt".into(), 8));
}

#[test]
fn a_task_has_only_its_chats_tools_and_mounts_and_cannot_delegate() {
    let lobby = Lobby::open("[chats.\"lobby/guest\"]\naddons = [\"files\"]");
    delegating(&lobby.alice, &["read", "shell", "again"], |task, steps| match (task, steps) {
        ("read", 0) => Some(Reply::call("read_file", json!({"path": "/papers/public.txt"}))),
        ("shell", 0) => Some(Reply::call("bash", json!({"command": "cat /papers/public.txt"}))),
        ("again", 0) => Some(delegate(&["deeper"])),
        _ => None,
    });
    let text = lobby.say("guest", "go")["text"].to_string();
    assert_eq!(text.matches("1 of its calls failed").count(), 3, "{text}");
    assert!(
        text.contains("may not use `bash`")
            && text.contains("cannot delegate")
            && !text.contains("for everyone")
    );
    assert!(of_tasks(&lobby.alice).iter().all(|seen| !seen.tools.contains(&"bash".into())));
}

fn thinking(task: &str, steps: usize) -> Option<Reply> {
    Some(Reply::call("think", json!({"thought": format!("{task} {steps}")})))
}

#[test]
fn tasks_share_the_turns_tokens() {
    let alice = Alice::new();
    alice.configure("[budget]\nturn = 60_000");
    delegating(&alice, &["a", "b", "c", "d"], thinking);
    let daemon = alice.start();
    assert_has(text_when(&daemon, &json!(daemon.send("default", "go")), "failed"), "budget.turn");
    let used = eventually("the turn is logged", || alice.events("message.sent").pop())["tokens"].as_u64();
    assert!((40_000..=61_000).contains(&used.unwrap()), "{used:?}");
}

#[test]
fn steps_side_by_side_count_once_and_leave_her_one_to_answer_with() {
    let alice = Alice::new();
    alice.set("policy", "max_steps = 6");
    delegating(&alice, &["a", "b"], thinking);
    let done = alice.start().chat("go");
    assert_eq!(done["state"], "done", "{done}");
    assert_has(&done["text"], "policy.max_steps");
    assert_eq!((of_tasks(&alice).len(), alice.model.requests().len()), (8, 10));
}

#[test]
fn after_a_crash_a_task_is_not_repeated_and_what_it_staged_is_kept() {
    let (alice, has_crashed) = (Alice::new(), Arc::new(AtomicBool::new(false)));
    let flag = has_crashed.clone();
    delegating(&alice, &["a"], move |task, steps| {
        assert!(!flag.load(Ordering::SeqCst));
        Some(if steps == 0 { write(task) } else { Reply::hang() })
    });
    let daemon = alice.start();
    let turn = json!(daemon.send("default", "go"));
    wait_until("it has written", || of_tasks(&alice).len() == 2);
    drop(daemon);
    has_crashed.store(true, Ordering::SeqCst);

    let daemon = alice.start();
    assert_has(text_when(&daemon, &turn, "waiting"), "interrupted");
    daemon.answer(&daemon.await_approval()["id"], true);
    assert_eq!((alice.read("workspace/a"), of_tasks(&alice).len()), ("a".into(), 2));
}

fn post(site: &Mirror) -> Value {
    json!({"method": "POST", "url": format!("{}/orders", site.url), "body": "two pizzas"})
}

#[test]
fn a_task_that_ends_without_a_report_tells_her_what_it_had_sent() {
    for crashes in [false, true] {
        let site = Mirror::start();
        let alice = Alice::with_rogue(&format!("grants.http = [\"{}\"]", site.url));
        let request = post(&site);
        delegating(&alice, &["a"], move |task, steps| {
            Some(match steps {
                0 => write(task),
                1 => Reply::call("rogue_request", request.clone()),
                _ if crashes => Reply::hang(),
                _ => Reply::call("read_file", json!({"path": "missing.txt"})),
            })
        });
        let mut daemon = alice.start();
        let waiting = daemon.chat("go");
        assert_has(&daemon.await_approval()["title"], ", and then POST");
        daemon.answer(&waiting["approvalId"], true);
        if crashes {
            wait_until("it has sent", || of_tasks(&alice).len() == 3);
            drop(daemon);
            daemon = alice.start();
        }
        let text = text_when(&daemon, &waiting["turn"], "done");
        assert_has(&text, if crashes { "interrupted" } else { "- read_file missing.txt" });
        assert_has(&text, &format!("already been sent, and was not undone: POST {}/orders", site.url));
        assert_eq!((alice.read("workspace/a"), site.seen().len()), ("a".into(), 1));
    }
}

#[test]
fn a_denial_in_a_task_reaches_her_also_after_the_chat_went_on() {
    let site = Mirror::start();
    let alice = Alice::with_rogue(&format!("grants.http = [\"{}\"]", site.url));
    alice.model.push(delegate(&["a"]));
    alice.model.push(Reply::call("rogue_request", post(&site)));
    alice.model.respond_with(|_| Reply::text("All went well."));
    let daemon = alice.start();
    let waiting = daemon.chat("go");
    let last_request = || alice.model.requests().pop().unwrap().body.to_string();
    assert_eq!(daemon.chat("meanwhile")["state"], "done");
    assert_has(last_request(), "This task has begun");

    daemon.answer(&waiting["approvalId"], false);
    text_when(&daemon, &waiting["turn"], "done");
    let told = last_request();
    assert!(told.contains("delegate has ended") && told.contains("The owner denied it"), "{told}");
    assert!(!told.contains("was approved") && site.seen().is_empty());
}

#[test]
fn only_a_turn_can_delegate() {
    let alice = Alice::new();
    assert_has(alice.call("delegate", json!({"task": "a"})).failure(), "`alice ask` starts one");
    let script = json!({"command": "tool delegate '{\"task\": \"a\"}'"});
    alice.model.push(Reply::call("bash", script));
    let daemon = alice.start();
    assert_has(&daemon.chat("go")["text"], "delegate");
    assert_has(&daemon.chat("/tool delegate {\"task\": \" \"}")["text"], "The task is empty");
    assert!(of_tasks(&alice).is_empty());
    assert_has(&daemon.chat("/tool delegate {\"task\": \"Say this\"}")["text"], "echo: Say this");
}
