//! A component that knows nothing of Alice: `tests/guests/ordinary`.

use serde_json::{Value, json};

use crate::support::http::Mirror;
use crate::support::*;

fn kitchen(keys: &str) -> Alice {
    let alice = Alice::new();
    alice.add_test_guest("kitchen", "ordinary", keys);
    alice
}

fn tool(tools: &Value, name: &str) -> Value {
    let found = tools.as_array().unwrap().iter().find(|tool| tool["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {name}")).clone()
}

fn status(daemon: &Daemon) -> Value {
    tool(&daemon.get("/health").ok()["addons"], "kitchen")
}

#[test]
fn its_functions_are_mutating_tools_and_those_with_resources_are_left_out() {
    let alice = kitchen("");
    let daemon = alice.start();
    let status = status(&daemon);
    assert_eq!((&status["state"], &status["version"]), (&json!("ready"), &json!("1.2.0")));
    let mut names: Vec<String> = serde_json::from_value(status["tools"].clone()).unwrap();
    names.sort();
    assert_eq!(
        names.join(" "),
        "crash divide echo fetch kinds_mirror kinds_shift load pots_count repeat save spin"
    );
    assert_has(&status["skipped"], "example:kitchen/pots@1.2.0#weigh: it takes or returns a resource");
    assert_has(&status["skipped"], "#[constructor]pot: it belongs to a resource");

    let tools = alice.run(&["tools", "--json"]).json();
    assert!(names.iter().all(|name| tool(&tools, name)["readOnly"] == false));
    assert_eq!(
        tool(&tools, "echo")["inputSchema"],
        json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"],
               "additionalProperties": false})
    );
    alice.model.push(Reply::call("echo", json!({"text": "tea"})));
    assert_eq!(daemon.chat("go")["text"], "result: tea");
    let logged = alice.events("tool.call").pop().unwrap();
    assert_eq!((&logged["addon"], &logged["tool"]), (&json!("kitchen"), &json!("echo")));
    assert!(logged["fuel"].as_u64().unwrap() > 0);
}

#[test]
fn every_type_of_value_goes_in_and_comes_back() {
    let alice = kitchen("limits.output = \"64KiB\"");
    let _daemon = alice.start();
    let everything = json!({
        "yes": true,
        "signed": [i8::MIN, i16::MIN, i32::MIN, i64::MIN],
        "unsigned": [u8::MAX, u16::MAX, u32::MAX, u64::MAX],
        "floats": [0.1, -2.5e300],
        "letter": "🫖",
        "text": "\"Thé\"\n",
        "bytes": [0, 255],
        "shapes": [
            {"tag": "nothing"},
            {"tag": "circle", "val": 1.5},
            {"tag": "polygon", "val": [{"x": 1, "y": -1, "label": "a"}, {"x": 0, "y": 0, "label": null}]},
        ],
        "heat": "high",
        "extras": ["milk", "lemon"],
        "maybe": [null, {"some": null}, {"some": 7}],
        "outcomes": [{"ok": "fine"}, {"err": "low"}],
        "bare": [{"ok": null}, {"err": null}],
    });
    assert_eq!(alice.call("kinds_mirror", json!({"value": everything})).json(), everything);
    let shifted = alice.call("kinds_shift", json!({"point": {"x": 2.0, "y": 0}})).json();
    assert_eq!(shifted, json!({"x": 3, "y": 0, "label": null}));
    assert_eq!(alice.call("pots_count", json!({})).ok(), "3\n");
    assert_eq!(alice.call("divide", json!({"a": -1, "b": 0})).json(), "-Infinity");

    for (field, wrong, said) in [
        ("bytes", json!([256]), "`value/bytes/0`"),
        ("signed", json!([0, 0, 0, u64::MAX]), "`value/signed/3` must be a whole number that fits an s64"),
        ("signed", json!([0, 0, 0]), "`value/signed`"),
        ("floats", json!([1e300, 0]), "`value/floats/0` must be a number that fits an f32"),
        ("letter", json!("ab"), "`value/letter`"),
        ("shapes", json!([{"tag": "circle"}]), "`value/shapes/0`"),
        ("heat", json!("warm"), "`value/heat`"),
        ("colour", json!(1), "colour"),
    ] {
        let mut value = everything.clone();
        value[field] = wrong;
        assert_has(alice.call("kinds_mirror", json!({"value": value})).failure(), said);
    }
    // The first is refused before its text is made, and the second after.
    for times in [100_000, 20_000] {
        assert_has(alice.call("repeat", json!({"byte": 255, "times": times})).failure(), "limits.output");
    }
}

#[test]
fn doc_comments_that_it_carries_describe_its_tools() {
    let mut wit = wit_parser::Resolve::new();
    let package = wit.push_file(repository().join("tests/guests/ordinary/world.wit")).unwrap();
    let docs = wit_parser::PackageMetadata::extract(&wit, package).encode().unwrap();
    let docs: String = docs.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let section = wat::parse_str(format!("(component (@custom \"package-docs\" \"{docs}\"))")).unwrap();

    let alice = kitchen("");
    let bare = std::fs::read(alice.path("addons/kitchen.wasm")).unwrap();
    let documented = [&bare, &section[8..]].concat();
    alice.write("addons/kitchen.wasm", &documented);
    alice.replace("alice.toml", &alice_agent::text::sha256(bare), &alice_agent::text::sha256(documented));
    assert_eq!(status(&alice.start())["description"], "Odds and ends for the kitchen.");

    let tools = alice.run(&["tools", "--json"]).json();
    assert_eq!(tool(&tools, "echo")["description"], "Returns the text.");
    assert_eq!(tool(&tools, "divide")["description"], "Calls the function `divide`.");
    let point = &tool(&tools, "kinds_shift")["inputSchema"]["properties"]["point"];
    assert_eq!(point["description"], "A place on the table.");
    assert_eq!(point["properties"]["x"]["description"], "From the left edge.");
    let mirror = tool(&tools, "kinds_mirror");
    assert_eq!(mirror["description"], "Returns what it is given.");
    assert_has(&mirror["inputSchema"], "low: For a simmer.");
    assert_has(&mirror["inputSchema"], "No shape at all.");
}

#[test]
fn it_starts_with_no_grants_and_each_refusal_names_the_one_to_add() {
    let (alice, server) = (kitchen(""), Mirror::start());
    let _daemon = alice.start();
    let said = alice.call("load", json!({"path": "notes.txt"})).failure();
    assert_has(said, "add grants.read = [\"workspace\"] under [addons.kitchen]");
    let said = alice.call("fetch", json!({"authority": server.url.trim_start_matches("http://")})).failure();
    assert_has(said, "to grants.http under [addons.kitchen]");
    assert!(server.seen().is_empty());
}

#[test]
fn it_uses_what_the_operator_grants_and_its_writes_are_staged() {
    let server = Mirror::start();
    let mut alice = kitchen(&format!(
        "grants = {{ write = [\"workspace\"], http = [\"{0}\"] }}\n\
         secrets.key = {{ env = \"KEY\", host = \"{0}\", header = \"X-Api-Key\" }}",
        server.url
    ));
    alice.env.push(("KEY".into(), "open-sesame-1234".into()));
    let daemon = alice.start();
    assert_has(alice.call("load", json!({"path": "notes.txt"})).ok(), "flowerpot");
    let fetched = alice.call("fetch", json!({"authority": server.url.trim_start_matches("http://")}));
    assert_eq!(fetched.ok(), "200\n");
    assert_has(format!("{:?}", server.seen()), "open-sesame-1234");
    alice.write("workspace/key.txt", "it is open-sesame-1234");
    assert!(!alice.call("load", json!({"path": "key.txt"})).ok().contains("sesame"));

    let failed = alice.call("save", json!({"path": "new.txt", "content": "tea", "then-fail": true}));
    assert_has(failed.failure(), "the ink ran");
    let call = json!({"tool": "save", "arguments": {"path": "new.txt", "content": "tea\n"}});
    let state = daemon.post("/api/calls", call).ok();
    assert_has(&state["approval"]["preview"], "+tea");
    assert!(!alice.path("workspace/new.txt").exists());
    daemon.answer(&state["approval"]["id"], true);
    wait_until("it is applied", || alice.path("workspace/new.txt").exists());
}

#[test]
fn it_traps_runs_out_of_fuel_and_is_killed_like_any_other() {
    let alice = kitchen("limits.fuel = 1_000_000");
    let daemon = alice.start();
    let said = alice.call("crash", json!({})).failure();
    assert_has(&said, "the pan is on fire");
    assert_has(&said, "wasm backtrace");
    assert_has(alice.call("spin", json!({})).failure(), "out-of-fuel");

    alice.replace("alice.toml", "limits.fuel = 1_000_000", "limits.fuel = 1_000_000_000_000");
    daemon.reload();
    let spinning = alice.command(&["call", "spin", "{}"]).spawn().unwrap();
    wait_until("it runs", || daemon.get("/health").ok()["runningGuests"] == 1);
    assert_eq!(daemon.post("/api/kill", json!({})).ok()["stopped"], json!(["kitchen: spin"]));
    assert_has(finish(spinning).failure(), "kill switch");
}
