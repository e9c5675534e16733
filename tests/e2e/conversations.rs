//! The routes behind the console's chat: replies that were cut short, sending again, titles, search and export.

use serde_json::{Value, json};

use crate::support::*;

const CHAT: &str = "connector=web&chat=default";

fn entries(daemon: &Daemon) -> Vec<Value> {
    daemon.get(&format!("/api/conversations/timeline?{CHAT}")).ok()["entries"].as_array().unwrap().clone()
}

fn texts(daemon: &Daemon) -> Vec<String> {
    entries(daemon).iter().map(|entry| entry["text"].as_str().unwrap().to_owned()).collect()
}

fn statuses(daemon: &Daemon) -> Vec<Value> {
    entries(daemon).iter().filter_map(|entry| entry.get("status").cloned()).collect()
}

fn request_to_resend(turn: &Value, text: Option<&str>) -> Value {
    json!({"chat": "default", "turn": turn, "text": text})
}

#[track_caller]
fn resend(daemon: &Daemon, turn: &Value, text: Option<&str>) -> Value {
    let accepted = daemon.post("/api/conversations/resend", request_to_resend(turn, text)).ok();
    daemon.await_turn(accepted["turn"].as_str().unwrap(), "done")["id"].clone()
}

fn last_messages(alice: &Alice) -> String {
    alice.model.requests().pop().unwrap().body["messages"].to_string()
}

fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": "x"}))
}

#[test]
fn a_reply_that_is_stopped_or_breaks_off_is_kept_and_she_is_shown_it() {
    let alice = Alice::new();
    let daemon = alice.start();
    let mut events = daemon.follow(&format!("/api/conversations/events?{CHAT}"));
    alice.model.push(Reply::hang_after("Once upon a time\n"));
    let turn = daemon.send("default", "Tell a story");
    assert!(events.any(|event| event["type"] == "delta"));
    daemon.post("/api/chat/stop", json!({})).ok();
    daemon.await_turn(&turn, "cancelled");
    alice.model.push(Reply::error_after("there was a fox\n", "out of order"));
    daemon.await_turn(&daemon.send("default", "Go on"), "failed");
    drop(events);
    daemon.stop();

    let daemon = alice.start();
    let [_, stopped, _, failed] = &entries(&daemon)[..] else { panic!("{:?}", entries(&daemon)) };
    assert_eq!((&stopped["text"], &stopped["isStopped"]), (&json!("Once upon a time\n"), &json!(true)));
    assert_eq!((&failed["text"], &failed["isStopped"]), (&json!("there was a fox\n"), &json!(false)));
    daemon.chat("And then?");
    let seen = alice.model.requests().pop().unwrap();
    let hers =
        seen.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant");
    assert_has(json!(hers.collect::<Vec<_>>()), "Once upon a time");
    assert_has(seen.last_user_text, "cut short");
}

#[test]
fn an_edit_hides_what_it_replaced_from_the_model_the_page_and_search_but_the_file_only_grows() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.respond_with(|_| Reply::text("Noted."));
    let turns = ["apples", "pears", "plums"].map(|fruit| daemon.chat(fruit)["turn"].clone());
    let before = alice.read("data/sessions/web/default.jsonl");
    let edited = resend(&daemon, &turns[1], Some("quinces"));
    let retried = resend(&daemon, &edited, None);
    assert_eq!(texts(&daemon), ["apples", "Noted.", "quinces", "Noted."]);
    let seen = last_messages(&alice);
    assert_eq!(
        ["apples", "pears", "plums", "quinces"].map(|fruit| seen.matches(fruit).count()),
        [1, 0, 0, 1]
    );
    assert!(alice.read("data/sessions/web/default.jsonl").starts_with(&before));
    assert_eq!(daemon.get("/api/conversations?query=plums").ok(), json!([]));
    assert_eq!(daemon.get("/api/conversations?query=apples").ok()[0]["chat"], "default");

    // No page of any size brings a replaced record back.
    let (mut query, mut paged) = (String::new(), String::new());
    loop {
        let page = daemon.get(&format!("/api/chat/history?limit=1{query}")).ok();
        paged += &page["records"].to_string();
        let Some(before) = page["before"].as_str() else { break };
        query = format!("&before={before}");
    }
    assert!(paged.contains("apples") && !paged.contains("pears") && !paged.contains("plums"), "{paged}");

    daemon.chat("/new");
    resend(&daemon, &retried, Some("figs"));
    assert_has(last_messages(&alice), "apples");
    resend(&daemon, &turns[0], Some("dates"));
    assert_eq!(texts(&daemon), ["dates", "Noted."]);
}

#[test]
fn a_resend_that_is_refused_or_repeated_replaces_nothing() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.respond_with(|_| Reply::text("Noted."));
    let turn = daemon.chat("apples")["turn"].clone();
    let status = |body| daemon.post("/api/conversations/resend", body).status;
    assert_eq!(status(request_to_resend(&json!("unknown"), None)), 404);
    assert_eq!(status(request_to_resend(&turn, Some(" "))), 400);
    let anonymous = daemon.with_token(None).post("/api/conversations/resend", request_to_resend(&turn, None));
    assert_eq!(anonymous.status, 401);
    alice.model.push(Reply::hang());
    let running = daemon.send("default", "pears");
    wait_until("the model hangs", || alice.model.open_streams() == 1);
    assert_eq!(status(request_to_resend(&turn, None)), 409);
    alice.run(&["kill"]).ok();
    daemon.await_turn(&running, "cancelled");
    assert_eq!(status(request_to_resend(&turn, None)), 503);
    alice.run(&["resume"]).ok();
    assert_eq!(texts(&daemon), ["apples", "Noted.", "pears", ""]);

    let body = json!({"chat": "default", "turn": turn, "text": "figs", "id": "once"});
    let [first, again] = [(); 2].map(|()| daemon.post("/api/conversations/resend", body.clone()).ok());
    assert_eq!((&again["status"], &again["turn"]), (&json!("duplicate"), &first["turn"]));
    daemon.await_turn(first["turn"].as_str().unwrap(), "done");
    assert_eq!(texts(&daemon), ["figs", "Noted."]);
}

#[test]
fn an_edit_shelves_its_own_waiting_draft_and_leaves_an_earlier_one_waiting() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(write("plan.txt"));
    alice.model.respond_with(|_| Reply::text("Noted."));
    let waiting = daemon.chat("Write the plan");
    resend(&daemon, &daemon.chat("Meanwhile")["turn"], Some("By the way"));
    let approval = daemon.await_approval();

    resend(&daemon, &waiting["turn"], Some("Never mind"));
    assert_eq!(daemon.get("/api/approvals").ok(), json!([]));
    let late = daemon
        .post(&format!("/api/approvals/{}", approval["id"].as_str().unwrap()), json!({"approve": true}));
    assert_eq!(late.status, 409);
    assert!(!alice.path("workspace/plan.txt").exists() && !last_messages(&alice).contains("plan.txt"));
    let shelved = &entries(&daemon)[0];
    assert_eq!(shelved["fate"], "shelved");
    let offered = daemon.chat(&format!("/draft {}", shelved["draft"].as_str().unwrap()));
    daemon.answer(&offered["approvalId"], true);
    assert_eq!(alice.read("workspace/plan.txt"), "x");
}

#[test]
fn a_retry_says_that_an_applied_change_stays() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(write("plan.txt"));
    alice.model.respond_with(|_| Reply::text("Noted."));
    let waiting = daemon.chat("Write the plan");
    assert_eq!(statuses(&daemon), ["staged"]);
    daemon.answer(&waiting["approvalId"], true);
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
    assert_eq!(statuses(&daemon), ["done"]);
    assert_eq!(entries(&daemon).last().unwrap()["written"], json!(["/workspace/plan.txt"]));
    resend(&daemon, &waiting["turn"], None);
    assert_has(&texts(&daemon)[0], "was not undone");
    assert_has(last_messages(&alice), "was not undone");
}

#[test]
fn conversations_have_titles_and_are_searched_renamed_exported_and_forgotten() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.respond_with(|_| Reply::text("Water the tomatoes daily."));
    for (chat, message) in [("a", "Plan the\ngarden"), ("b", "王先生喜欢绿茶"), ("a", "And the Café?")]
    {
        daemon.await_turn(&daemon.send(chat, message), "done");
    }
    assert_eq!(alice.model.requests().len(), 3);
    let titles = |query: &str| {
        let found = daemon.get(&format!("/api/conversations?{query}")).ok();
        found
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["title"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(titles(""), ["Plan the garden", "王先生喜欢绿茶"]);
    assert_eq!(titles("offset=1&limit=1"), titles("query=绿茶"));
    assert_eq!([titles("query=cafe"), titles("query=gard")], [["Plan the garden"]; 2]);
    assert_eq!(
        ["query=daily+toma", "query=daily+leeks", "query=%22*(", "connector=x"]
            .map(|query| titles(query).len()),
        [2, 0, 0, 0]
    );

    let rename = |chat: &str, title: &str| {
        daemon
            .post("/api/conversations/rename", json!({"connector": "web", "chat": chat, "title": title}))
            .status
    };
    assert_eq!(
        [rename("a", "Zucchini"), rename("a", &"x".repeat(201)), rename("none", "X")],
        [200, 400, 404]
    );
    assert_eq!(titles("query=zucc"), ["Zucchini"]);
    let export =
        |format: &str| daemon.get(&format!("/api/conversations/export?connector=web&chat=a&format={format}"));
    let markdown = export("markdown").ok();
    assert!(markdown.as_str().unwrap().starts_with("# Zucchini\n\n## You, "), "{markdown}");
    assert_has(markdown, "And the Café?");
    let whole: Value = serde_json::from_str(export("json").ok().as_str().unwrap()).unwrap();
    assert_eq!(whole["records"].as_array().unwrap().len(), 4);

    daemon.post("/api/forget", json!({"connector": "web", "chat": "a"})).ok();
    assert_eq!(export("json").status, 404);
    assert_eq!(alice.files_holding("Zucchini"), Vec::<std::path::PathBuf>::new());
}
