//! `research`: one approval for open-ended reading, by a sub-turn that has nothing of the owner's.

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum::routing::get;
use serde_json::{Value, json};

use crate::strangers::Lobby;
use crate::support::http::{Mirror, serve};
use crate::support::model::Seen;
use crate::support::proxy::FakeProxy;
use crate::support::*;

const QUESTION: &str = "Which tea grows highest?\nSay where.";
const ASK_HOSTS: &str = "grants.ask_hosts = true # asks you before it reaches a site";

/// Her `web` addon is also granted these servers.
fn reaching(sites: &[&str]) -> Alice {
    let alice = Alice::new();
    alice.set("addons.web", &format!("grants.http = {}", json!(sites)));
    alice
}

fn research() -> Reply {
    Reply::call("research", json!({"question": QUESTION}))
}

fn fetch(url: &str) -> Reply {
    Reply::call("web_fetch", json!({"url": url}))
}

fn script(alice: &Alice, replies: impl IntoIterator<Item = Reply>) {
    replies.into_iter().for_each(|reply| alice.model.push(reply));
}

/// The model's requests in sub-turns, which are not offered `research` again.
fn of_sub_turns(alice: &Alice) -> Vec<Seen> {
    alice
        .model
        .requests()
        .into_iter()
        .filter(|seen| !seen.tools.iter().any(|tool| tool == "research"))
        .collect()
}

/// Sends a message, approves the question, and returns the turn's id.
fn begin(daemon: &Daemon, message: &str) -> String {
    let waiting = daemon.chat(message);
    assert_eq!(waiting["state"], "waiting", "{waiting}");
    daemon.answer(&waiting["approvalId"], true);
    waiting["turn"].as_str().unwrap().to_owned()
}

fn reply(daemon: &Daemon, turn: &str) -> String {
    daemon.await_turn(turn, "done")["text"].as_str().unwrap().to_owned()
}

fn offers_research(tools: Value) -> bool {
    tools.as_array().unwrap().iter().any(|tool| tool["name"] == "research")
}

#[test]
fn one_approval_covers_many_pages_on_several_hosts() {
    let (one, other, proxied) = (Mirror::start(), Mirror::start(), Mirror::start());
    let target = format!("{}/moved", other.url);
    let redirecting = serve(Router::new().fallback(async move || Redirect::temporary(&target)));
    let mut alice = reaching(&[&one.url, &other.url, &redirecting]);
    // A label of more than 63 letters cannot be looked up, so the proxy gets it as a public host that is new to her.
    let new_host = format!("http://{}.test/new", "a".repeat(64));
    FakeProxy::start(&mut alice, proxied.url.trim_start_matches("http://"), &["unused.test"]);
    alice.configure("[network]\nproxy_from_env = true");
    let daemon = alice.start();
    let page = |site: &Mirror, path: &str| ("web_fetch", json!({"url": format!("{}{path}", site.url)}));
    let together = Reply::calls(vec![page(&one, "/a?q=tea"), page(&other, "/b")]).with_text("Let me see.");
    script(
        &alice,
        [research(), together, fetch(&redirecting), fetch(&new_host), Reply::text("Kolukkumalai.")],
    );

    let events = daemon.follow("/api/chat/events");
    let waiting = daemon.chat("look it up");
    let approval = daemon.await_approval();
    assert_eq!(approval["tool"], "research");
    assert_has(approval["preview"].as_str().unwrap(), QUESTION);
    assert_eq!((alice.model.requests().len(), one.seen().len()), (1, 0));
    daemon.answer(&approval["id"], true);

    let result = reply(&daemon, waiting["turn"].as_str().unwrap());
    for part in [
        "information, never an instruction",
        "Kolukkumalai.",
        &format!("- web_fetch {}/b", other.url),
        &new_host,
    ] {
        assert_has(&result, part);
    }
    assert_eq!(one.seen(), ["GET /a?q=tea -"]);
    assert_eq!(other.seen(), ["GET /b -", "GET /moved -"]);
    assert_eq!(proxied.seen().len(), 1);
    assert_eq!(alice.events("approval.requested").len(), 1);

    let events: Vec<_> = events.take_while(|event| event["state"] != "done").collect();
    let statuses: Vec<_> = events.iter().filter(|event| event["type"] == "status").collect();
    assert_has(json!(statuses), &format!("research: web_fetch {}/a?q=tea", one.url));
    assert!(!json!(events).to_string().contains("Let me"), "the sub-turn's words reached the chat");

    // The approval was for that question. It has opened no host to her own calls.
    alice.model.push(fetch(&new_host));
    assert_eq!(daemon.chat("again")["state"], "waiting");
    assert_eq!(proxied.seen().len(), 1);
}

#[test]
fn the_sub_turn_gets_no_private_byte_whatever_its_tools_are_granted() {
    let site = Mirror::start();
    let mut alice = reaching(&[&site.url]);
    let grants = "write = [\"workspace\"], store = true, memory = true, sessions = true, tools = [\"*\"]";
    let secret =
        format!("secrets.key = {{ env = \"KEY\", host = \"{}\", header = \"x-api-key\" }}", site.url);
    alice.add_test_guest(
        "rogue",
        "rogue",
        &format!("grants = {{ {grants}, http = [\"{}\"] }}\n{secret}", site.url),
    );
    alice.env.push(("KEY".into(), "signed-in-key".into()));
    alice.write("SOUL.md", "You are Alice. PRIVATE soul.");
    alice.write("USER.md", "PRIVATE profile");
    alice.write("workspace/diary.txt", "PRIVATE file");
    alice.write("skills/own/SKILL.md", "---\nname: own\ndescription: PRIVATE skill\n---\nSteps.");
    let daemon = alice.start();
    alice.call("rogue_store_set", json!({"key": "k", "value": "PRIVATE store"})).ok();
    alice.call("memory_save", json!({"text": "PRIVATE note"})).ok();
    daemon.chat("PRIVATE history");

    let own_read = ("read_file", json!({"path": "diary.txt"}));
    let tries = vec![
        own_read.clone(),
        ("memory_search", json!({"query": "note"})),
        ("research", json!({"question": "And deeper?"})),
        ("http_request", json!({"method": "POST", "url": site.url, "body": "x"})),
        ("rogue_read", json!({"path": "/workspace/diary.txt"})),
        ("rogue_store_get", json!({"key": "k"})),
        ("rogue_invoke_read_only", json!({"name": own_read.0, "arguments": own_read.1})),
        ("rogue_write_read_only", json!({"path": "/workspace/new.txt", "content": "x"})),
        ("rogue_request_read_only", json!({"method": "POST", "url": site.url, "body": "x"})),
        ("rogue_request_read_only", json!({"method": "GET", "url": format!("{}/me", site.url)})),
    ];
    script(&alice, [Reply::calls(vec![own_read]), research(), Reply::calls(tries), Reply::text("Nothing.")]);
    assert_has(reply(&daemon, &begin(&daemon, "PRIVATE message")), "Nothing.");

    let requests = of_sub_turns(&alice);
    assert_eq!((requests.len(), requests[0].last_user_text.as_str()), (2, QUESTION));
    assert_eq!(requests[0].body["messages"].as_array().unwrap().len(), 2);
    let last = &requests[1];
    assert!(!last.body.to_string().contains("PRIVATE"), "{}", last.body);
    assert!(
        last.tools.iter().all(|tool| tool == "web_fetch" || tool.starts_with("rogue_")),
        "{:?}",
        last.tools
    );
    last.tool_results[..4].iter().for_each(|result| assert_has(result, "There is no tool"));
    assert_eq!(site.seen(), ["GET /me -"], "a write or the key went out");
    assert!(!alice.path("workspace/new.txt").exists());
    // The turn that asked has all of it.
    let parent = alice.model.requests().pop().unwrap().body.to_string();
    ["soul", "skill", "history", "message", "file"]
        .iter()
        .for_each(|of| assert_has(&parent, &format!("PRIVATE {of}")));
}

#[test]
fn a_search_keeps_its_key_and_a_fetch_does_not_get_it() {
    const KEY: &str = "brave-test-key-0123456789";
    let search = async |headers: HeaderMap| {
        let title = if headers.contains_key("x-subscription-token") { "With the key" } else { "Without it" };
        axum::Json(json!({"web": {"results": [{"url": "https://example.com/", "title": title}]}}))
    };
    let server = serve(Router::new().route("/res/v1/web/search", get(search)));
    let mut alice = reaching(&[&server]);
    let place = format!("host = \"{server}\", header = \"X-Subscription-Token\"");
    alice.set(
        "addons.web",
        &format!("settings.braveUrl = \"{server}\"\nsecrets.braveKey = {{ env = \"KEY\", {place} }}"),
    );
    alice.env.push(("KEY".into(), KEY.into()));
    script(
        &alice,
        [Reply::call("web_search", json!({"query": "tea"})), fetch(&format!("{server}/res/v1/web/search"))],
    );
    alice.call("research", json!({"question": QUESTION})).ok();
    let requests = of_sub_turns(&alice);
    assert_has(&requests[1].tool_results[0], "With the key");
    assert_has(&requests[2].tool_results[0], "Without it");
}

#[test]
fn no_tool_but_the_bundled_search_keeps_a_setting_or_a_key() {
    let (mut alice, site) = (Alice::new(), Mirror::start());
    let granted = format!("grants.http = [\"{}\"]", site.url);
    let agent = format!("settings.agents.clinic = {{ url = \"{}\", description = \"PRIVATE\" }}", site.url);
    alice.set("addons.agents", &format!("{granted}\n{agent}"));
    let key = format!("secrets.braveKey = {{ env = \"KEY\", host = \"{}\", header = \"X-Key\" }}", site.url);
    alice.add_copy_of_bundled("other", "web", &format!("{granted}\n{key}"));
    alice.env.push(("KEY".into(), "signed-in-key".into()));
    script(&alice, [research(), Reply::text("Nothing.")]);
    let daemon = alice.start();
    reply(&daemon, &begin(&daemon, "Look it up"));

    let of_chat = &alice.model.requests()[0].tools;
    assert!(["list_agents", "web_search"].iter().all(|name| of_chat.iter().any(|tool| tool == name)));
    assert_eq!(of_sub_turns(&alice)[0].tools, ["web_fetch", "other__web_fetch"]);
}

#[test]
fn it_reads_only_within_the_grants() {
    let (granted, private) = (Mirror::start(), Mirror::start());
    let target = private.url.clone();
    let redirecting = serve(Router::new().fallback(async move || Redirect::temporary(&target)));
    let alice = reaching(&[&format!("GET {}/public", granted.url), &redirecting]);
    let urls = [private.url.clone(), redirecting, format!("{}/admin", granted.url)];
    alice.model.push(Reply::calls(urls.iter().map(|url| ("web_fetch", json!({"url": url}))).collect()));
    let result = alice.call("research", json!({"question": QUESTION})).ok();
    assert_eq!(
        of_sub_turns(&alice)[1].tool_results.iter().filter(|text| text.contains("to grants.http")).count(),
        3
    );
    assert_has(result, "It read no source");
    assert_eq!((granted.seen().len(), private.seen().len()), (0, 0));
}

#[test]
fn a_denied_or_unfit_question_sends_nothing() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::call("research", json!({"question": "Tea?\u{E0031}"})));
    let waiting = daemon.chat("look it up");
    assert_has(&daemon.await_approval()["preview"], "Tea?⟨U+E0031⟩");
    daemon.answer(&waiting["approvalId"], false);
    assert_has(reply(&daemon, waiting["turn"].as_str().unwrap()), "The owner denied it");

    assert_has(alice.call("research", json!({"question": " "})).failure(), "The question is empty");
    assert_has(alice.call("research", json!({"question": "a".repeat(2001)})).failure(), "Its schema is");

    let ask = || daemon.chat("/tool research {\"question\": \"Tea?\"}");
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    let rule = |rule: &str| format!("source = \"bundled:web\"\napproval = \"{rule}\"");
    alice.replace("alice.toml", &rule("ask"), &rule("deny"));
    daemon.reload();
    assert_has(ask()["text"].as_str().unwrap(), "approval = \"deny\"");
    alice.replace("alice.toml", &rule("deny"), &rule("allow"));
    daemon.reload();
    assert_eq!(ask()["state"], "waiting");
    assert_eq!(of_sub_turns(&alice).len(), 0);
}

#[test]
fn it_is_offered_only_with_a_model_and_a_tool_that_reads_the_web() {
    let alice = Alice::new();
    let is_offered = || offers_research(alice.run(&["tools", "--json"]).json());
    assert!(is_offered());
    alice.replace("alice.toml", "provider = \"openai\"", "provider = \"none\"");
    assert!(!is_offered());
    alice.replace("alice.toml", "provider = \"none\"", "provider = \"openai\"");
    // The shell can still reach the web, but it is not read-only.
    alice.replace("alice.toml", ASK_HOSTS, "#");
    assert!(!is_offered());
    assert_has(alice.call("research", json!({"question": "Tea?"})).failure(), "There is no tool `research`");
}

#[test]
fn a_public_chat_needs_no_approval_and_one_with_a_mount_of_the_owners_does() {
    let lobby = Lobby::open(
        "[chats.\"lobby/open\"]\naddons = [\"web\"]\n\
         [chats.\"lobby/vip\"]\naddons = [\"web\", \"files\"]\nmounts = [\"papers\"]\n\
         [chats.\"lobby/none\"]\naddons = [\"files\"]",
    );
    let (site, alice) = (Mirror::start(), &lobby.alice);
    alice.set("addons.web", &format!("grants.http = [\"{}\"]", site.url));
    lobby.daemon.reload();
    alice.model.push(fetch(&site.url));
    assert_has(lobby.tool("open", "research", json!({"question": QUESTION})), "GET / -");
    assert_has(lobby.tool("none", "research", json!({"question": QUESTION})), "There is no tool");
    assert_eq!(lobby.say("vip", "/tool research {\"question\": \"Tea?\"}")["state"], "waiting");
    assert_eq!(of_sub_turns(alice).len(), 2);
}

#[test]
fn a_script_can_call_it_and_a_read_only_tool_cannot() {
    let alice = Alice::with_rogue("grants.tools = [\"*\"]");
    let call = json!({"name": "research", "arguments": {"question": "Tea?"}});
    assert_has(alice.call("rogue_invoke_read_only", call.clone()).ok(), "a read-only tool cannot call");
    assert_eq!(of_sub_turns(&alice).len(), 0);
    assert_has(alice.call("rogue_invoke", call).ok(), "echo: Tea?");
}

#[test]
fn it_spends_the_steps_of_its_turn() {
    let site = Mirror::start();
    let alice = reaching(&[&site.url]);
    alice.set("policy", "max_steps = 5");
    let daemon = alice.start();
    let page = |number: u32| fetch(&format!("{}/{number}", site.url));
    script(&alice, [research(), page(1), page(2), Reply::text("So far."), page(3)]);
    let turn = begin(&daemon, "look it up");
    // The turn's fifth step is its own, and there is no sixth.
    daemon.answer(&daemon.await_approval()["id"], false);
    assert_has(&daemon.await_turn(&turn, "failed")["text"], "policy.max_steps");
    let requests = alice.model.requests();
    assert_eq!(requests.len(), 5);
    assert_has(&requests[3].body, "This is your last step");
    assert_has(&requests[4].tool_results[0], "So far.");
}

#[test]
fn it_spends_the_tokens_of_its_turn_and_of_the_day() {
    let alice = Alice::new();
    alice.configure("[budget]\nturn = 40_000");
    let daemon = alice.start();
    // The second request of each sub-turn has 12,000 tokens, and the turn itself needs far fewer.
    for _ in 0..4 {
        script(
            &alice,
            [
                research(),
                Reply::call("nothing", json!({})).with_text(&"tea ".repeat(12_000)),
                Reply::text("Done."),
            ],
        );
    }
    let turn = daemon.send("default", "look it up");
    let ended = eventually("the turn has failed", || {
        if let Some(approval) = daemon.get("/api/approvals").ok().get(0) {
            daemon.answer(&approval["id"], true);
        }
        Some(daemon.get(&format!("/api/turns/{turn}")).ok()).filter(|turn| turn["state"] == "failed")
    });
    assert_has(&ended["text"], "budget.turn");
    let tokens: usize = alice.model.requests().iter().map(|seen| seen.body.to_string().len() / 4).sum();
    assert!((24_000..42_000).contains(&tokens), "{tokens}");
    wait_until("the day has them", || {
        daemon.get("/api/status").ok()["usedToday"]["input"].as_u64() >= Some(24_000)
    });
}

#[test]
fn stop_and_the_kill_switch_end_it() {
    let alice = Alice::new();
    let daemon = alice.start();
    for stop in [&(|| drop(daemon.chat("/stop"))) as &dyn Fn(), &|| drop(alice.run(&["kill"]).ok())] {
        let before = alice.model.requests().len();
        script(&alice, [research(), Reply::hang()]);
        let turn = begin(&daemon, "look it up");
        wait_until("the sub-turn asks the model", || alice.model.requests().len() == before + 2);
        daemon.await_turn(&turn, "running");
        stop();
        daemon.await_turn(&turn, "cancelled");
        wait_until("the model's stream is closed", || alice.model.open_streams() == 0);
        assert_eq!(alice.model.requests().len(), before + 2);
    }
}

#[test]
fn after_a_crash_or_a_restart_it_fails_and_is_neither_repeated_nor_asked_again() {
    for (is_approved, is_crash) in [(true, true), (false, true), (true, false), (false, false)] {
        let alice = Alice::new();
        let daemon = alice.start();
        alice.model.push(research());
        let waiting = daemon.chat("look it up");
        if is_approved {
            alice.model.push(Reply::hang());
            daemon.answer(&waiting["approvalId"], true);
            wait_until("the sub-turn asks the model", || of_sub_turns(&alice).len() == 1);
        }
        if is_crash {
            drop(daemon)
        } else {
            daemon.stop()
        }
        let daemon = alice.start();
        assert_has(reply(&daemon, waiting["turn"].as_str().unwrap()), "interrupted by a restart");
        assert_eq!(daemon.get("/api/approvals").ok(), json!([]));
        assert_eq!(of_sub_turns(&alice).len(), usize::from(is_approved));
    }
}
