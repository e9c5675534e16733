//! Generated chains of addons, rules and effects, through the real binary.

use serde_json::{Value, json};

use crate::support::http::Mirror;
use crate::support::mcp_http::FakeMcp;
use crate::support::*;

/// From the most lenient. There is an addon of each name, which has that rule.
const RULES: [&str; 3] = ["allow", "ask", "deny"];
const EFFECTS: [&str; 6] = ["file", "http", "mcp", "memory.save", "notify.post", "schedule.add"];

/// Every chain of one to three addons, as places in `RULES`.
fn chains() -> impl Iterator<Item = Vec<usize>> {
    (1..=3).flat_map(|length| {
        (0..3_usize.pow(length))
            .map(move |number| (0..length).map(|at| number / 3_usize.pow(at) % 3).collect())
    })
}

/// A call that goes through the chain and ends in the effect.
fn call(chain: &[usize], effect: &str, id: usize, mirror: &Mirror) -> Value {
    let (tool, mut arguments) = match effect {
        "file" => ("rogue_write", json!({"path": format!("{id}.txt"), "content": "x"})),
        "http" => ("rogue_request", json!({"method": "POST", "url": format!("{}/{id}", mirror.url)})),
        "mcp" => ("rogue_invoke", json!({"name": "far__send", "arguments": {}})),
        import => ("rogue_use", json!({"import": import})),
    };
    let (last, callers) = chain.split_last().unwrap();
    let mut tool = format!("{}__{tool}", RULES[*last]);
    for caller in callers.iter().rev() {
        arguments = json!({"name": tool, "arguments": arguments});
        tool = format!("{}__rogue_invoke", RULES[*caller]);
    }
    json!({"tool": tool, "arguments": arguments})
}

#[test]
fn the_strictest_rule_of_a_chain_counts_for_every_kind_of_effect() {
    let (alice, mirror, server) = (Alice::new(), Mirror::start(), FakeMcp::start());
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice.add_mcp(&format!("{}/mcp/", server.origin));
    alice.set("addons.far", "approval = \"allow\"");
    for rule in RULES {
        let keys = format!(
            r#"approval = "{rule}"
            prefixed = ["rogue_write", "rogue_request", "rogue_invoke", "rogue_use"]
            limits.requests_per_minute = 1000
            grants = {{ tools = ["*"], write = ["workspace"], http = ["{} as trusted"], memory = true, notify = true, schedule = true }}"#,
            mirror.url
        );
        alice.add_test_guest(rule, "rogue", &keys);
    }
    let daemon = alice.start();
    let cases = chains().flat_map(|chain| EFFECTS.map(|effect| (chain.clone(), effect)));
    let mut expected = [0; RULES.len()];
    for (id, (chain, effect)) in cases.enumerate() {
        let state = daemon.post("/api/calls", call(&chain, effect, id, &mirror)).ok();
        let decided = if state["state"] == "waiting" {
            daemon.answer(&state["approval"]["id"], false);
            "ask"
        } else if state["outcome"]["text"].as_str().unwrap().contains("`deny` has approval = \"deny\"") {
            "deny"
        } else {
            "allow"
        };
        let strictest = *chain.iter().max().unwrap();
        assert_eq!(decided, RULES[strictest], "{chain:?} {effect}: {state}");
        expected[strictest] += 1;
        // Saving a note that she has already would be no effect.
        for note in daemon.get("/api/memory/notes").ok()["notes"].as_array().unwrap() {
            daemon.post("/api/memory/forget", json!({"id": note["id"]})).ok();
        }
    }

    let [allowed, asked, denied] = expected;
    let count = |kind| alice.events(kind).len();
    wait_until("every refusal is logged", || count("effect.refused") == denied);
    assert_eq!(
        [count("effect.applied") + count("effect.sent"), count("approval.requested")],
        [allowed, asked]
    );
    let files = files_under(&alice.path("workspace"));
    let written = files.iter().filter(|file| file.to_string_lossy().starts_with(char::is_numeric)).count();
    let jobs = daemon.get("/api/jobs").ok().as_array().unwrap().len();
    assert_eq!([written, mirror.seen().len(), server.take_calls().len(), jobs], [allowed / EFFECTS.len(); 4]);
}

#[test]
fn a_change_that_a_rule_denies_is_logged_as_refused() {
    let alice = Alice::new();
    alice.replace("alice.toml", "approval = \"ask\"", "approval = \"deny\"");
    alice.call("write_file", json!({"path": "a.txt", "content": "x"})).failure();
    let (call, refusal) = (&alice.events("tool.call")[0], &alice.events("effect.refused")[0]);
    assert_eq!((&call["error"], &call["effects"]), (&json!("denied"), &json!([])));
    assert_eq!((&refusal["call"], &refusal["effects"]), (&call["call"], &json!(["change workspace/a.txt"])));
    assert_has(&refusal["cause"], "`files` has approval");
}
