//! `inspect` and `add`.

use std::io::Write;
use std::process::{Command, Stdio};

use axum::routing::get;

use super::*;

const KEY: &str = "not-a-real-key-0815";

fn needing_an_api() -> Tiny {
    Tiny::new("1.0").with_api(json!({"name": "apiUrl", "required": true}))
}

#[test]
fn inspect_says_what_it_asks_for_and_needs_no_home() {
    let alice = small_home();
    let digest =
        needing_an_api().with("description", json!("Sunny\u{1b}[2J\nIt asks for nothing")).save(&alice);
    let shown = addon(&alice, "inspect weather.wasm --home nowhere").ok();
    for part in [
        "weather 1.0 (tool, ",
        "Sunny⟨U+001B⟩[2J It asks",
        &digest,
        "forecast(city), read-only: Says the weather.",
        "send GET requests to the address in its setting `apiUrl` ['http=GET {apiUrl}']",
        "keep data in a private store [store]",
        "in the header X-Api-Key",
    ] {
        assert_has(&shown, part);
    }
    assert!(!alice.folder.path().join("nowhere").exists());
    assert_eq!(addon(&alice, "inspect weather.wasm --json").json()["sha256"], digest);
    assert_has(addon(&alice, "inspect todo").ok(), "alice:addon: ");
}

#[test]
fn add_copies_pins_and_grants_and_keeps_the_config_as_it_was_written() {
    for (mark, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let mut alice = small_home();
        alice.env.push(("WEATHER_KEY".into(), KEY.into()));
        let before = format!("{mark}{}", alice.read("alice.toml").replace('\n', line_end));
        alice.write("alice.toml", &before);
        let digest = needing_an_api().save(&alice);
        let origin = alice.folder.path().join("weather.wasm").canonicalize().unwrap();
        addon(&alice, "add weather.wasm --yes --set apiUrl=https://sky.example --secret-env key=WEATHER_KEY")
            .ok();

        let table = format!(
            "\n[addons.weather]\nsource = \"addons/weather/{digest}.wasm\"\nsha256 = \"{digest}\"\norigin = {origin:?}\n\
             grants.http = [\"GET {{apiUrl}}\"]\ngrants.store = true\nsettings.apiUrl = \"https://sky.example\"\n\
             secrets.key = {{ env = \"WEATHER_KEY\", host = \"{{apiUrl}}\", header = \"X-Api-Key\", suggested = true }}\n"
        );
        assert_eq!(alice.read("alice.toml").replace(&table.replace('\n', line_end), ""), before);
        fs::remove_file(origin).unwrap();
        assert_eq!(forecast(&alice), "1.0");
        addon(&alice, "remove weather").ok();
        assert_eq!(alice.read("alice.toml"), before);
        assert!(!alice.path("addons/weather").exists());
    }
}

#[test]
fn what_is_missing_or_mistyped_is_named_and_nothing_is_added() {
    let mut alice = small_home();
    alice.env.push(("K".into(), "notarealkey0815".into()));
    needing_an_api().save(&alice);
    let whole = "--yes --set apiUrl=https://sky.example --secret-env key=K";
    for (flags, cause) in [
        ("--set apiUrl=https://sky.example", "pass --yes"),
        ("--yes", "--set apiUrl=VALUE"),
        ("--yes --set apiURL=x", "Did you mean `apiUrl`?"),
        ("--yes --set key=hunter22", "`key` is a secret"),
        ("--yes --set apiUrl=https://sky.example", "--secret-env key=VARIABLE"),
        ("--yes --set apiUrl=https://sky.example --secret-env key=notarealkey0815", "a variable's name"),
        ("--yes --set apiUrl=ftp://sky.example --secret-env key=K", "would not load"),
        (&format!("{whole} --grant memory"), "does not ask for `memory`"),
        (&format!("{whole} --deny http=sky"), "names nothing"),
        (&format!("{whole} --name reason"), "installed already"),
        (&format!("{whole} --name ../out"), "1 to 40 letters"),
        (&format!("{whole} --sha256 {}", "0".repeat(64)), "its SHA-256 is"),
    ] {
        assert_refused(&alice, &format!("add weather.wasm {flags}"), cause);
    }
    addon(&alice, &format!("add weather.wasm {whole} --deny store")).ok();
    assert_eq!(listed(&alice, "weather")["granted"], json!({"http": ["GET {apiUrl}"]}));
}

#[test]
fn in_a_terminal_it_asks_for_each_grant_setting_and_secret() {
    let alice = small_home();
    needing_an_api().save(&alice);
    let converse = |last: &str| {
        let screen = alice.folder.path().join("screen");
        let mut terminal = Command::new("script");
        terminal.args(["-qec", &format!("'{BINARY}' addon add weather.wasm"), "/dev/null"]);
        terminal.env("ALICE_HOME", alice.home()).env("NO_COLOR", "1").current_dir(alice.folder.path());
        let mut child =
            terminal.stdin(Stdio::piped()).stdout(fs::File::create(&screen).unwrap()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        for (question, answer) in [
            ("{apiUrl}']? [y/N] ", "y"),
            ("[store]? [y/N] ", ""),
            ("private data without asking you? [y/N] ", "y"),
            ("Its value: ", "https://sky.example"),
            ("(it is not shown): ", KEY),
            ("Add `weather`? [y/N] ", last),
        ] {
            wait_until(question, || fs::read_to_string(&screen).is_ok_and(|shown| shown.ends_with(question)));
            writeln!(keyboard, "{answer}").unwrap();
        }
        let succeeded = child.wait().unwrap().success();
        assert!(!fs::read_to_string(screen).unwrap().contains(KEY));
        succeeded
    };
    let before = contents(&alice);
    assert!(!converse("n"));
    assert_eq!(contents(&alice), before);

    assert!(converse("y"));
    assert_eq!(listed(&alice, "weather")["granted"], json!({"http": ["GET {apiUrl} as trusted"]}));
    assert_eq!((alice.read("secrets/weather.key"), forecast(&alice)), (KEY.into(), "1.0".into()));
    assert!(!alice.read("alice.toml").contains(KEY));
    addon(&alice, "remove weather").ok();
    assert!(!alice.path("secrets/weather.key").exists());
}

#[test]
fn only_the_operator_can_trust_a_host() {
    let mut alice = small_home();
    alice.env.push(("K".into(), KEY.into()));
    let rules = json!({"http": ["sky.example as trusted", "GET {apiUrl}"]});
    needing_an_api().with("capabilities", rules).save(&alice);
    let added = addon(&alice, "add weather.wasm --yes --set apiUrl=https://sea.example --secret-env key=K");
    assert_has(&added.stderr, "alice addon update weather --grant 'http=sky.example as trusted'");
    let state = || {
        let listed = listed(&alice, "weather");
        json!([listed["granted"]["http"], listed["trusted"]])
    };
    assert_eq!(state(), json!([["sky.example", "GET {apiUrl}"], []]));

    let place = r#"key={host="{apiUrl}",header="X-Api-Key"}"#;
    let flags = ["--yes", "--grant", "http=sky.example as trusted", "--secret-place", place];
    let updated = alice.run(&[&["addon", "update", "weather"][..], &flags].concat());
    assert!(!updated.stderr.contains("It asks for more"), "{updated:?}");
    assert_eq!(state(), json!([["GET {apiUrl}", "sky.example as trusted"], ["https://sea.example"]]));
    assert_has(addon(&alice, "list").ok(), "'http=sky.example as trusted'\n  trusts https://sea.example\n");

    addon(&alice, "update weather --yes --deny http=sky.example").ok();
    assert_eq!(state()[0], json!(["GET {apiUrl}"]));
}

#[test]
fn it_comes_from_a_url_and_a_signed_query_is_not_kept() {
    let alice = small_home();
    let bytes = Tiny::new("1.0").bytes();
    let url = http::serve(axum::Router::new().route("/w.wasm", get(async move || bytes)));
    assert_refused(&alice, &format!("add {url}/other.wasm --yes"), "404");
    addon(&alice, &format!("add {url}/w.wasm --yes")).ok();
    assert_eq!(
        (forecast(&alice), &listed(&alice, "weather")["origin"]),
        ("1.0".into(), &json!(format!("{url}/w.wasm")))
    );
    assert_has(addon(&alice, "update weather --yes").stderr, "up to date");
    addon(&alice, &format!("add {url}/w.wasm?signature=letmein --name signed --yes")).ok();
    assert!(!alice.read("alice.toml").contains("letmein"));
}

#[test]
fn a_bundled_addon_is_added_by_its_name() {
    let alice = small_home();
    assert_refused(&alice, "add tood --yes", "Did you mean `todo`?");
    addon(&alice, "add todo --yes").ok();
    assert_has(alice.read("alice.toml"), "[addons.todo]\nsource = \"bundled:todo\"\ngrants.store = true\n");
    assert_eq!(listed(&alice, "todo")["state"], "ready");
}

#[test]
fn an_ordinary_component_is_named_after_its_file_and_starts_with_no_grants() {
    let alice = small_home();
    let text = r#"(component
        (core module $module (func (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1))))
        (core instance $core (instantiate $module))
        (func (export "add") (param "a" s32) (param "b" s32) (result s32) (canon lift (core func $core "add"))))"#;
    fs::write(alice.folder.path().join("adder.wasm"), wat::parse_str(text).unwrap()).unwrap();
    assert_has(addon(&alice, "add adder.wasm --yes").ok(), "add(a, b), may change things");
    assert_eq!(listed(&alice, "adder")["granted"], json!({}));
    assert_has(alice.call("add", json!({"a": 40, "b": 2})).ok(), "42");
    assert_refused(&alice, "update adder --yes --grant read=workspace", "no grant can allow it");
    addon(&alice, "update adder --yes --secret-env key=K --secret-place key={host='sum.example',query='k'}")
        .ok();
    assert_has(alice.read("alice.toml"), r#"secrets.key = { env = "K", host = "sum.example", query = "k" }"#);

    Tiny::new("1.0").save(&alice);
    addon(&alice, "add weather.wasm --yes").ok();
    assert_refused(&alice, "update weather adder.wasm --yes", "not a version of `weather`");
}

#[test]
fn a_tool_never_takes_anothers_name_even_while_that_one_is_off() {
    let alice = small_home();
    addon(&alice, "disable reason").ok();
    Tiny::new("1.0").offering(&["forecast", "calculate"]).save(&alice);
    assert_has(addon(&alice, "add weather.wasm --yes").stderr, "offered as `weather__calculate`");
    assert_has(alice.call("calculate", json!({})).failure(), "There is no tool");
    assert_eq!(alice.call("weather__calculate", json!({})).ok(), "1.0\n");

    // Nor does one that comes first in the file, by growing the tool later.
    Tiny::new("tide").with("name", json!("sea")).offering(&["tide"]).save(&alice);
    addon(&alice, "add weather.wasm --yes").ok();
    Tiny::new("2.0").offering(&["tide"]).save(&alice);
    assert_has(addon(&alice, "update weather --yes").stderr, "`tide` belongs to `sea`");
    assert_eq!(alice.call("tide", json!({})).ok(), "tide\n");
}

#[test]
fn commands_at_the_same_time_lose_no_edit() {
    let alice = small_home();
    Tiny::new("1.0").offering(&[]).save(&alice);
    let names = ["one", "two", "three", "four"];
    let adding = names.map(|name| {
        alice.command(&["addon", "add", "weather.wasm", "--yes", "--name", name]).spawn().unwrap()
    });
    adding.into_iter().for_each(|child| drop(finish(child).ok()));
    names.iter().for_each(|name| assert_has(alice.read("alice.toml"), &format!("[addons.{name}]")));
}

#[test]
fn an_addons_tool_keeps_a_name_that_one_of_alices_own_has() {
    let alice = Alice::new();
    let bytes = Tiny::new("1.0.0").offering(&["research"]).bytes();
    alice.configure(&format!("[addons.weather]\nsource = \"weather.wasm\"\nsha256 = \"{}\"", sha256(&bytes)));
    alice.write("weather.wasm", bytes);
    assert_eq!(alice.call("research", json!({})).ok().trim(), "1.0.0");
    assert_has(alice.call("alice__research", json!({"question": "Tea?"})).ok(), "echo: Tea?");
}
