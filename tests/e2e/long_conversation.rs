//! Compaction, and sessions that other programs wrote.

use serde_json::{Value, json};

use crate::support::model::{SIGNATURE, Seen};
use crate::support::simulation::*;
use crate::support::*;

const CHAT: &str = "telegram/42";
const SESSION: &str = "sessions/telegram/42.jsonl";

fn is_summary(seen: &Seen) -> bool {
    seen.last_user_text.contains("<transcript>")
}

/// It reads a file when told to, and keeps the word "walrus" in its notes only if it is shown it.
fn scripted(seen: &Seen) -> Reply {
    match seen.last_user_text.rsplit('\n').next().unwrap().split_once(' ') {
        _ if is_summary(seen) && seen.last_user_text.contains("walrus") => Reply::text("notes on a walrus"),
        _ if is_summary(seen) => Reply::text("notes"),
        Some(("read", path)) if seen.tool_results.is_empty() => {
            Reply::call("read_file", json!({"path": path}))
        }
        _ => Reply::text("done"),
    }
}

fn reading(wire: Wire, window: usize) -> Simulation {
    let she =
        Simulation::start_at("2026-03-02T12:00:00Z", wire, &format!("context_window = {window}\n{FILES}"));
    she.alice.write("workspace/page.txt", "A line of the page.\n".repeat(60));
    she.alice.write("workspace/book.txt", "A line of the book.\n".repeat(2000));
    she.alice.model.limit_context(window);
    she.alice.model.respond_with(scripted);
    she
}

fn last_request(she: &Simulation) -> String {
    she.alice.model.requests().pop().unwrap().body.to_string()
}

#[test]
fn two_thousand_turns_meet_no_refusal() {
    let mut she = reading(Wire::OpenAi, 3200);
    assert_eq!(she.say(CHAT, "remember the walrus"), "done");
    for turn in 1..2000 {
        let text = match turn {
            _ if turn % 250 == 0 => "read book.txt".into(),
            _ if turn % 10 == 0 => "read page.txt".into(),
            _ => format!("this is turn {turn} {}", "and so on ".repeat(15 + turn % 30)),
        };
        assert_eq!(she.say(CHAT, &text), "done", "turn {turn}");
        if turn % 700 == 0 {
            she.restart_after("1h");
        }
    }
    assert_eq!(she.alice.model.refusals(), [""; 0]);
    assert_has(last_request(&she), "notes on a walrus");
    let session = she.alice.lines(SESSION);
    let count = |is: fn(&Value) -> bool| session.iter().filter(|line| is(line)).count();
    assert_eq!(count(|line| line["type"] == "user" && line["message"]["content"].is_string()), 2000);
    assert_eq!(count(|line| line["message"]["content"][0]["type"] == "tool_result"), 199);
    assert_eq!(count(|line| line["message"].to_string().contains("Cut to save room")), 0);
    assert!((20..1000).contains(&count(|line| line["subtype"] == "compact_boundary")));
}

#[test]
fn old_tool_output_goes_first_and_the_prompt_then_only_grows() {
    let she = reading(Wire::OpenAi, 8000);
    let turns = (0..20).take_while(|_| {
        she.say(CHAT, "read page.txt") == "done" && !last_request(&she).contains("Cut to save")
    });
    assert!((3..20).contains(&turns.count()));
    she.say(CHAT, "hello");
    she.say(CHAT, "hello again");
    let requests = she.alice.model.requests();
    assert!(!requests.iter().any(is_summary));
    let [.., before, after] = requests.as_slice() else { unreachable!() };
    let messages = |seen: &Seen| seen.body["messages"].as_array().unwrap().clone();
    assert!(messages(after).starts_with(&messages(before)));
}

#[test]
fn a_provider_with_a_smaller_window_than_the_config_says_still_answers() {
    let she = reading(Wire::Anthropic, 200_000);
    she.alice.model.limit_context(4000);
    for turn in 0..40 {
        let text = if turn % 4 == 0 { "read page.txt".into() } else { "and so on ".repeat(50) };
        assert_eq!(she.say(CHAT, &text), "done", "turn {turn}");
    }
    let refusals = she.alice.model.refusals();
    assert!(
        !refusals.is_empty() && refusals.iter().all(|refusal| refusal.contains("too long")),
        "{refusals:?}"
    );
    assert_has(last_request(&she), "cache_control");

    she.alice.model.limit_context(10);
    she.say(CHAT, "/new");
    assert_has(she.say(CHAT, "hello"), "too long for the model");
    assert_eq!(she.alice.model.refusals().len(), refusals.len() + 1);
}

#[test]
fn a_summary_that_is_refused_does_not_block_the_chat() {
    let she = reading(Wire::OpenAi, 4000);
    she.alice
        .model
        .respond_with(|seen| if is_summary(seen) { Reply::status(400, "no") } else { scripted(seen) });
    (0..15).for_each(|_| assert_eq!(she.say(CHAT, &"and so on ".repeat(80)), "done"));
    assert!(!she.alice.events("session.compacted").is_empty());
}

#[test]
fn reasoning_is_replayed_until_its_prompt_changes() {
    let she = reading(Wire::Anthropic, 5000);
    let think = |text: &str| {
        she.alice.model.push(Reply::text("done").with_reasoning("hmm"));
        she.say(CHAT, text);
    };
    let signatures = || {
        she.say(CHAT, "hello");
        last_request(&she).matches(SIGNATURE).count()
    };
    think("one");
    think("two");
    assert_eq!(signatures(), 2);
    she.reconfigure("[addons.files]", &format!("{SCHEDULE}[addons.files]"));
    assert_eq!(signatures(), 0);
    think("three");
    assert_eq!(signatures(), 1);
    // The trimming changes what came before it, although "three" itself is kept.
    she.say(CHAT, "read book.txt");
    assert!(
        she.alice
            .model
            .requests()
            .iter()
            .rfind(|seen| !is_summary(seen))
            .is_some_and(|seen| !seen.body.to_string().contains(SIGNATURE))
    );
    assert_eq!(she.alice.model.refusals(), [""; 0]);
}

/// The file is no model, so this sees only the compaction that comes before the request.
#[test]
fn the_starter_model_keeps_room_for_history_and_is_not_asked_to_summarise() {
    let alice = Alice::new();
    alice.write("starter.gguf", "not a model");
    alice.write("workspace/AGENTS.md", "One more rule.\n".repeat(500));
    let config = alice.read("alice.toml");
    let hosted = format!(
        "provider = \"openai\"\nname = \"fake\"\nbase_url = \"{}\"",
        alice.model.base_url(Wire::OpenAi)
    );
    assert_has(&config, &hosted);
    alice.write("alice.toml", config.replace(&hosted, "provider = \"embedded\"\nfile = \"starter.gguf\""));
    let line = |number: usize| {
        let role = ["user", "assistant"][number % 2];
        let message = json!({"role": role, "content": format!("line {number} {}", "and so on ".repeat(20))});
        format!("{}\n", json!({"type": role, "message": message, "uuid": number.to_string()}))
    };
    alice.write("data/sessions/terminal/default.jsonl", (0..200).map(line).collect::<String>());
    assert_has(alice.run(&["ask", "hello"]).failure(), "embedded model");
    let after = alice.events("session.compacted")[0]["after"].as_u64().unwrap();
    // With every tool counted against its window, a few hundred tokens would be left.
    assert!((1000..2000).contains(&after), "{after}");
}

#[test]
fn a_session_from_openalice_opens_and_continues() {
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let alice = Alice::speaking(wire);
        let imported = include_str!("../fixtures/openalice-session.jsonl");
        alice.write("data/sessions/terminal/default.jsonl", imported);
        alice.run(&["ask", "And now?"]).ok();
        assert_eq!(alice.model.refusals(), [""; 0]);
        let sent = alice.model.requests().pop().unwrap().body.to_string();
        for kept in [
            "And now?",
            "We were comparing seed prices",
            "tomato 2.10",
            "bean 1.35",
            "iVBORw0KGgo",
            "Frost tonight",
            "it was interrupted",
        ] {
            assert_has(&sent, kept);
        }
        for left_out in ["before the boundary", "orphaned", "private thought", "functions.read:0"] {
            assert!(!sent.contains(left_out), "{left_out} in {sent}");
        }
        assert!(alice.events("tool.call").is_empty(), "a call that OpenAlice left open was run");
        let continued = alice.read("data/sessions/terminal/default.jsonl");
        let added = continued.strip_prefix(imported).unwrap().trim().lines().next().unwrap();
        assert_eq!(serde_json::from_str::<Value>(added).unwrap()["parentUuid"], "u13");
    }
}
