//! Turns and checks on services that refuse, cut or fail as the real ones do. No failure may jam a chat.

use serde_json::json;

use crate::support::model::{FakeModel, Seen, Service};
use crate::support::simulation::*;
use crate::support::*;

const CHAT: &str = "telegram/42";
const KEY: &str = "sk-marmalade-4471";

fn last_request(alice: &Alice) -> String {
    alice.model.requests().pop().unwrap().body.to_string()
}

/// What she says of a message that she cannot answer.
fn failure(daemon: &Daemon, message: &str) -> String {
    daemon.await_turn(&daemon.send("default", message), "failed")["text"].to_string()
}

fn is_summary(seen: &Seen) -> bool {
    seen.last_user_text.contains("<transcript>")
}

/// It keeps the word "walrus" in its notes only if it is shown it.
fn taking_notes(seen: &Seen) -> Reply {
    match (is_summary(seen), seen.last_user_text.contains("walrus")) {
        (true, true) => Reply::text("notes on a walrus"),
        (true, false) => Reply::text("notes"),
        (false, _) => Reply::text("done"),
    }
}

#[test]
fn a_current_openai_model_reads_a_file_and_writes_one_after_approval() {
    let alice = Alice::new();
    alice.model.act_as(Service::OpenAi);
    alice.replace("alice.toml", "name = \"fake\"", "name = \"gpt-6.1-sol\"");
    let daemon = alice.start();
    alice
        .model
        .push(Reply::call("read_file", json!({"path": "notes.txt"})).with_reasoning("first the notes"));
    alice.model.push(
        Reply::call("write_file", json!({"path": "key.txt", "content": "pot"})).with_reasoning("now write"),
    );
    let turn = daemon.send("default", "Copy where the key is");
    daemon.answer(&daemon.await_approval()["id"], true);
    daemon.await_turn(&turn, "done");
    assert_eq!(alice.read("workspace/key.txt"), "pot");
    alice.model.push(Reply::text("You are welcome."));
    assert_eq!(daemon.chat("thanks")["text"], "You are welcome.");
    for carried in ["flowerpot", "first the notes", "now write", "Applied: ", "thanks"] {
        assert_has(last_request(&alice), carried);
    }
    assert_eq!(alice.model.refusals().len(), 1, "only chat completions are refused, once");
}

#[test]
fn the_doctor_and_the_consoles_test_send_what_a_turn_sends() {
    let alice = Alice::new();
    alice.model.act_as(Service::OpenAi);
    alice.replace("alice.toml", "name = \"fake\"", "name = \"gpt-6.1-sol\"\napi = \"chat\"");
    let daemon = alice.start();
    let choice =
        json!({"provider": "openai", "name": "gpt-6.1-sol", "baseUrl": alice.model.base_url(Wire::OpenAi)});
    let doctor = alice.run(&["doctor"]);
    assert_eq!((doctor.code, daemon.post("/api/model/test", choice.clone()).status), (Some(1), 400));
    assert_has(doctor.stdout, "`api` under [model]");

    alice.replace("alice.toml", "\napi = \"chat\"", "");
    alice.model.push(Reply::call("check_connection", json!({"word": "hello"})).with_reasoning("hm"));
    assert_has(alice.run(&["doctor"]).ok(), "answers, and calls tools");
    daemon.post("/api/model/test", choice).ok();
    daemon.chat("hi");
    let [doctor, result, console, turn] = &alice.model.requests()[..] else { panic!() };
    assert_eq!(result.tool_results, ["It works."]);
    for check in [doctor, console] {
        assert_eq!((&check.system, &check.tools[1..]), (&turn.system, &turn.tools[..]));
    }
}

#[test]
fn a_window_that_her_prompt_cannot_fit_is_named() {
    let alice = Alice::new();
    alice.set("model", "context_window = 600");
    assert_has(alice.run(&["ask", "hi"]).failure(), "`context_window` is 600");
    assert_has(alice.run(&["doctor"]).stdout, "`context_window` is 600");
}

#[test]
fn a_limit_per_minute_that_one_request_exceeds_is_remembered_as_the_window() {
    let she = Simulation::start("context_window = 400000");
    she.alice.model.respond_with(taking_notes);
    she.say(CHAT, "remember the walrus");
    let long = "and so on ".repeat(800);
    (0..20).for_each(|_| assert_eq!(she.say(CHAT, &long), "done"));
    she.alice.model.limit_rate(30_000);
    (0..20).for_each(|_| assert_eq!(she.say(CHAT, &long), "done"));
    assert_eq!(she.alice.model.refusals().len(), 1);
    assert_has(last_request(&she.alice), "notes on a walrus");
}

#[test]
fn a_huge_window_is_compacted_at_the_working_size() {
    let alice = Alice::new();
    alice.set("model", "context_window = 1000000");
    alice.model.respond_with(taking_notes);
    let line = |number: usize| {
        let role = ["user", "assistant"][number % 2];
        let message = json!({"role": role, "content": "and so on ".repeat(856)});
        format!("{}\n", json!({"type": role, "message": message, "uuid": number.to_string()}))
    };
    alice.write("data/sessions/terminal/default.jsonl", (0..100).map(line).collect::<String>());
    assert_eq!(alice.run(&["ask", "hello"]).ok().trim(), "done");
    assert!((20_000..150_000).contains(&(last_request(&alice).len() / 4)));
}

#[test]
fn ollama_forgets_nothing_whether_it_tells_its_window_or_only_its_usage() {
    for (tells, first) in [(true, 1), (true, 1500), (false, 1)] {
        let she = Simulation::start(FILES);
        she.alice.model.act_as(Service::Ollama { window: 4096, tells });
        she.alice.model.respond_with(taking_notes);
        she.say(CHAT, &format!("remember the walrus{}", " and so on".repeat(first)));
        for turn in 0..30 {
            assert_eq!(she.say(CHAT, &"and so on ".repeat(100)), "done");
            // Usage shows a cut only once it is plain, and what was cut then comes back.
            assert!(
                last_request(&she.alice).contains("walrus") || !tells && turn < 20,
                "{tells} {first} {turn}"
            );
        }
    }
}

#[test]
fn an_ollama_window_too_small_for_her_tools_is_named_until_it_is_raised() {
    let alice = Alice::new();
    alice.model.act_as(Service::Ollama { window: 1024, tells: true });
    let daemon = alice.start();
    assert_has(failure(&daemon, "hi"), "OLLAMA_CONTEXT_LENGTH");
    assert_has(alice.run(&["doctor"]).stdout, "OLLAMA_CONTEXT_LENGTH");
    alice.model.act_as(Service::Ollama { window: 65_536, tells: true });
    assert_has(&daemon.chat("again")["text"], "again");
    assert_eq!(daemon.get("/api/status").ok()["model"]["contextWindow"], 65_536);
}

#[test]
fn deepseek_gets_its_reasoning_back_after_the_tools_change() {
    let she = Simulation::start(FILES);
    she.alice.model.act_as(Service::DeepSeek);
    she.alice
        .model
        .push(Reply::call("read_file", json!({"path": "notes.txt"})).with_reasoning("first the notes"));
    she.alice.model.push(Reply::text("done").with_reasoning("now answer"));
    she.say(CHAT, "read");
    she.reconfigure("[addons.files]", &format!("{SCHEDULE}[addons.files]"));
    assert_eq!(she.say(CHAT, "hello"), "echo: hello");
    assert_has(last_request(&she.alice), r#""reasoning_content":"first the notes""#);
    assert_eq!(she.alice.model.refusals(), [""; 0]);
}

#[test]
fn gemini_takes_over_in_mid_turn_without_the_first_models_reasoning() {
    let spare = FakeModel::start();
    spare.act_as(Service::Gemini);
    let fallback = format!(
        "[fallback]\nprovider = \"openai\"\nname = \"spare\"\nbase_url = \"{}\"",
        spare.base_url(Wire::OpenAi)
    );
    let she = Simulation::start(&format!("{FILES}{fallback}"));
    she.alice.model.push(Reply::call("read_file", json!({"path": "notes.txt"})).with_reasoning("private"));
    she.alice.model.push(Reply::status(503, "overloaded"));
    assert_has(she.say(CHAT, "read"), "flowerpot");
    assert!(!spare.requests()[0].body.to_string().contains("private"));
}

#[test]
fn a_reply_that_is_cut_off_runs_nothing_and_the_cause_is_named() {
    for wire in [Wire::OpenAi, Wire::Responses, Wire::Anthropic] {
        let alice = Alice::speaking(wire);
        let daemon = alice.start();
        let cut = [
            Reply::raw_call("write_file", r#"{"path": "a.txt", "content": "the first ha"#),
            Reply::call("write_file", json!({"path": "a.txt", "content": "the first half"})),
            Reply::reasoning_only("on and on"),
        ];
        for reply in cut {
            alice.model.forget_requests();
            alice.model.respond_with(move |_| reply.clone().truncated());
            assert_has(failure(&daemon, "write it"), "raise `max_output_tokens`");
            let [_, again] = &alice.model.requests()[..] else { panic!("{wire:?}") };
            assert_has(&again.last_user_text, "cut off at the output limit");
        }
        assert!(alice.events("tool.call").is_empty() && daemon.get("/api/approvals").ok() == json!([]));
    }
}

#[test]
fn a_message_that_the_provider_refuses_does_not_jam_the_chat() {
    let mut she = Simulation::start("");
    let refusing = |word: &'static str| {
        move |seen: &Seen| match seen.body.to_string().contains(word) {
            true => Reply::refusal(
                400,
                json!({"error": {"code": "content_filter", "message": "The response was filtered"}}),
            ),
            false => Reply::text("done"),
        }
    };
    she.alice.model.respond_with(refusing("nightshade"));
    she.say(CHAT, "remember the walrus");
    assert_has(she.say(CHAT, "all about nightshade"), "content filter");
    assert_has(she.say(CHAT, "hello"), "done\n\n(My provider refused some earlier messages");
    she.restart_after("1m");
    she.alice.model.forget_requests();
    assert_eq!(she.say(CHAT, "hello again"), "done");
    assert_eq!(she.alice.model.requests().len(), 1);
    assert_has(last_request(&she.alice), "walrus");
    assert_has(last_request(&she.alice), "your provider refused them");

    // A filter can also turn against what it once let through.
    she.alice.model.respond_with(refusing("walrus"));
    assert_has(she.say(CHAT, "hello"), "content filter");
    (0..2).for_each(|_| assert_has(she.say(CHAT, "hello"), "done"));
    assert_eq!(she.alice.events("session.withheld").len(), 2);
}

#[test]
fn a_refusal_of_everything_takes_nothing_out_of_the_history() {
    let she = Simulation::start("");
    she.say(CHAT, "remember the walrus");
    she.alice.model.respond_with(|_| Reply::status(400, "This organization has been disabled."));
    (0..2).for_each(|_| assert_has(she.say(CHAT, "and the oysters"), "disabled"));
    // It recovers just as she tries without the history.
    (0..2).for_each(|_| she.alice.model.push(Reply::status(500, "out of order")));
    she.alice.model.respond_with(taking_notes);
    assert_eq!(she.say(CHAT, "hello"), "done");
    assert!(["walrus", "oysters"].iter().all(|word| last_request(&she.alice).contains(word)));
}

#[test]
fn the_owner_is_told_once_when_a_strangers_message_meets_a_wrong_key() {
    let she = Simulation::start("");
    she.say(CHAT, "hello");
    she.alice.model.require_key(KEY);
    (0..2).for_each(|_| assert!(!she.say("telegram/group", "hello").contains("api_key")));
    let told: Vec<_> = she.sent().into_iter().filter(|sent| sent.text.contains("`api_key`")).collect();
    assert!(matches!(&told[..], [only] if only.to == CHAT), "{told:?}");
}

#[test]
fn a_placeholder_key_is_an_ordinary_word() {
    for key in ["lm-studio", "sk-no-key-required", "changeme", "sk-xxxxxxxx", "EMPTY"] {
        let mut alice = Alice::new();
        alice.env.push(("KEY".into(), key.into()));
        alice.set("model", "api_key = { env = \"KEY\" }");
        let daemon = alice.start();
        alice.model.push(Reply::call("write_file", json!({"path": "setup.md", "content": key})));
        let turn = daemon.send("default", "write it down");
        daemon.answer(&daemon.await_approval()["id"], true);
        daemon.await_turn(&turn, "done");
        assert_eq!(alice.read("workspace/setup.md"), key);
    }
}

#[test]
fn a_file_never_gets_the_mask_of_a_secret() {
    let mut alice = Alice::new();
    alice.env.push(("ALICE_API_KEY".into(), KEY.into()));
    alice.write("workspace/app.conf", format!("key={KEY}"));
    let ask_to_write = |content: &str| {
        alice.model.push(Reply::call("write_file", json!({"path": "copy.conf", "content": content})));
        let ran = alice.run(&["ask", "write it"]);
        ran.stdout + &ran.stderr
    };
    // Each of these is a process of its own.
    alice.model.push(Reply::call("read_file", json!({"path": "app.conf"})));
    assert_has(alice.run(&["ask", "read it"]).ok(), "key=[redacted]");
    for content in ["key=[redacted]", KEY] {
        assert_has(ask_to_write(content), "Nothing was changed");
    }
    assert!(!alice.path("workspace/copy.conf").exists() && alice.files_holding(KEY).is_empty());
    alice.run(&["ask", "/new"]).ok();
    assert_has(ask_to_write("The witness, [redacted], said so."), "approv");
}

#[test]
fn a_key_whose_file_is_replaced_is_taken_up_and_scrubbed() {
    for (source, file) in [("{ file = \"../key.txt\" }", "../key.txt"), ("{}", "secrets/model.api_key")] {
        let alice = Alice::new();
        alice.write(file, KEY);
        alice.set("model", &format!("api_key = {source}"));
        let daemon = alice.start();
        // Written in place, which changes nothing about its folder.
        std::fs::write(alice.path(file), "sk-quince-9902\n").unwrap();
        alice.model.require_key("sk-quince-9902");
        wait_until("the edit is taken up", || !alice.events("config.loaded").is_empty());
        daemon.reload();
        assert_eq!(
            daemon.chat(&format!("{KEY} or sk-quince-9902"))["text"],
            "echo: [redacted] or [redacted]"
        );
    }
}

#[test]
fn a_message_too_long_for_the_window_keeps_its_end_and_its_sender_is_told() {
    let alice = Alice::new();
    alice.set("model", "context_window = 4096");
    alice.model.respond_with(taking_notes);
    let said = alice.run(&["ask", &format!("Here it is. {} Which is last?", "a row, ".repeat(900))]).ok();
    assert_has(said, "I saw only its start and its end");
    assert!(["Here it is.", "Which is last?"].iter().all(|part| last_request(&alice).contains(part)));
    assert_has(alice.run(&["doctor"]).ok(), "fill its window of 4096 tokens");
}
