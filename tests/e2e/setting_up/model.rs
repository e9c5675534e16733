//! Choosing a model.

use std::time::Duration;

use serde_json::{Value, json};

use super::assert_refused;
use crate::support::http::RUNTIME;
use crate::support::model::FakeModel;
use crate::support::*;

const KEY: &str = "the-first-key-0123";
const TUNED: &str = "retries = 0
api_key = {} # stored
# The server was started with this.
context_window = 64000 # tokens
price = { input = 3, output = 15 } # from the invoice";

fn tuned() -> Alice {
    let alice = Alice::new();
    alice.replace("alice.toml", "retries = 0", TUNED);
    alice.run_with_input(&["secret", "set", "model.api_key"], KEY).ok();
    alice
}

fn choice(model: &FakeModel, name: &str) -> Value {
    json!({"provider": "openai", "name": name, "baseUrl": model.base_url(Wire::OpenAi), "test": true})
}

fn table(alice: &Alice) -> Value {
    json!(alice.read("alice.toml").parse::<toml::Table>().unwrap()["model"])
}

fn has_seen(model: &FakeModel, key: &str) -> bool {
    model.requests().iter().any(|seen| format!("{:?}", seen.headers).contains(key))
}

#[test]
fn another_name_keeps_the_window_and_the_key_but_not_the_price() {
    let alice = tuned();
    alice.model.require_key(KEY);
    let daemon = alice.start();
    let url = alice.model.base_url(Wire::OpenAi);
    let preview = daemon.get(&format!("/api/model/preview?provider=openai&name=other&baseUrl={url}")).ok();
    assert_has(&preview["notes"][0], "count for nothing: price");
    assert_has(&preview["notes"][1], "suit this model: context_window");

    assert_eq!(daemon.post("/api/model", choice(&alice.model, "other")).ok()["notes"], preview["notes"]);
    assert_eq!((&table(&alice)["context_window"], &table(&alice)["price"]), (&json!(64000), &Value::Null));
    assert_has(alice.read("alice.toml"), "with this.\ncontext_window = 64000 # tokens\n");
    assert_has(alice.read("alice.toml"), "\n# price = { input = 3, output = 15 } # from the invoice\n");

    let mut priced = choice(&alice.model, "third");
    priced["price"] = json!({"input": 1, "output": 2.5});
    daemon.post("/api/model", priced).ok();
    assert_eq!(table(&alice)["price"], json!({"input": 1.0, "output": 2.5}));
}

#[test]
fn a_key_outlasts_the_starter_model_and_goes_to_no_server_but_its_own() {
    let (alice, other) = (tuned(), FakeModel::start());
    let daemon = alice.start();
    assert_has(&daemon.post("/api/model", json!({"provider": "embedded"})).ok()["notes"], "stays stored");
    assert_eq!(table(&alice), json!({"provider": "embedded", "retries": 0}));
    for line in TUNED.lines() {
        assert_has(alice.read("alice.toml"), line);
    }

    daemon.post("/api/model", choice(&other, "other")).ok();
    daemon.chat("hi");
    assert!(other.requests().len() == 2 && !has_seen(&other, KEY));

    alice.model.require_key(KEY);
    daemon.post("/api/model", choice(&alice.model, "fake")).ok();
    alice.model.push(Reply::text("Back again."));
    assert_eq!(daemon.chat("hi")["text"], "Back again.");

    let mut keyed = choice(&other, "other");
    keyed["apiKey"] = json!("the-second-key-0123");
    assert_has(&daemon.post("/api/model", keyed).ok()["notes"], "replaces the one that is stored");
    assert_eq!(daemon.post("/api/model", choice(&alice.model, "fake")).status, 400);
    assert!(!has_seen(&alice.model, "the-second-key") && !has_seen(&other, KEY));
    assert!(!daemon.get("/api/model").text.contains("-key-"));
}

#[test]
fn a_model_in_an_inline_table_or_with_a_table_for_its_price_is_changed_too() {
    for model in [
        "model = { provider = \"none\", context_window = 9000 }",
        "model.provider = \"none\"\nmodel.context_window = 9000\nmodel.price.input = 1\nmodel.price.output = 1",
        "[model]\nprovider = \"none\"\ncontext_window = 9000\n[model.price]\ninput = 1\noutput = 1",
    ] {
        let alice = Alice::new();
        let config = alice.read("alice.toml");
        let [identity, sandbox] =
            ["[identity]", "[sandbox]"].map(|table| &config[config.find(table).unwrap()..]);
        alice.write("alice.toml", format!("{model}\n{}\n{sandbox}", identity.split("\n\n").next().unwrap()));
        alice.write("connectors.json", "{}");
        alice.start().post("/api/model", json!({"provider": "embedded"})).ok();
        assert_eq!(table(&alice), json!({"provider": "embedded"}), "{model}");
        assert_has(alice.read("alice.toml"), "# context_window = 9000");
    }
}

#[test]
fn a_slow_test_that_is_left_replaced_or_killed_is_cancelled_and_saves_nothing() {
    let (alice, slow) = (Alice::new(), FakeModel::start());
    slow.respond_with(|_| Reply::endless("hm ", Duration::from_millis(50)));
    let daemon = alice.start();
    let begin = || {
        let request = daemon.request("POST", "/api/model").json(&choice(&slow, "slow"));
        let sent = RUNTIME.spawn(async { request.send().await });
        wait_until("the test begins", || slow.open_streams() == 1);
        sent
    };
    let await_cancel = || wait_until("the test is cancelled", || slow.open_streams() == 0);

    begin().abort();
    await_cancel();
    assert_eq!(table(&alice)["name"], "fake");

    let replaced = begin();
    daemon.post("/api/model", choice(&alice.model, "second")).ok();
    assert_eq!(RUNTIME.block_on(replaced).unwrap().unwrap().status(), 409);
    await_cancel();

    let killed = begin();
    daemon.post("/api/kill", json!({})).ok();
    assert_eq!(RUNTIME.block_on(killed).unwrap().unwrap().status(), 503);
    await_cancel();
    assert_eq!(table(&alice)["name"], "second");
}

#[test]
fn a_choice_does_not_overwrite_an_edit_that_the_owner_has_not_seen() {
    let alice = Alice::new();
    let daemon = alice.start();
    let starter = json!({"provider": "embedded", "version": daemon.get("/api/model").ok()["version"]});
    alice.replace("alice.toml", "name = \"fake\"", "name = \"edited\"");
    assert_refused(daemon.post("/api/model", starter.clone()), 409, "edited meanwhile");
    assert_eq!(table(&alice)["name"], "edited");

    alice.replace("alice.toml", "name = \"edited\"", "name = \"fake\"");
    alice.configure("# An edit elsewhere in the file.");
    daemon.post("/api/model", starter).ok();
    assert_has(alice.read("alice.toml"), "# An edit elsewhere in the file.");
}
