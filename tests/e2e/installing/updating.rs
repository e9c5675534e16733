//! `update`, `rollback`, and promotion from a canary.

use super::*;

fn granted(alice: &Alice) -> Value {
    listed(alice, "weather")["granted"].clone()
}

#[test]
fn update_shows_what_changed_and_yes_alone_widens_nothing() {
    let alice = small_home();
    Tiny::new("1.0")
        .offering(&["forecast", "tides"])
        .with("capabilities", json!({"http": ["sky.example"]}))
        .save(&alice);
    addon(&alice, "add weather.wasm --yes").ok();
    alice.replace(
        "alice.toml",
        "[\"sky.example\"]",
        "[\"sky.example\"] # the forecasts\nlimits.timeout = \"9s\"",
    );

    let wider = json!({"http": ["sky.example", "*"], "read": ["workspace"]});
    Tiny::new("2.0").offering(&["forecast", "radar"]).with("capabilities", wider).save(&alice);
    assert_refused(&alice, "update weather", "pass --yes");
    let ran = addon(&alice, "update weather --yes");
    assert_has(&ran.stderr, "alice addon update weather --grant read=workspace --grant 'http=*'");
    let shown = ran.ok();
    for line in [
        "- tides(city)",
        "+ radar(city)",
        "+ read the files in the mount `workspace`",
        "+ send requests to any public host",
    ] {
        assert_has(&shown, line);
    }
    assert_eq!((forecast(&alice), granted(&alice)), ("2.0".into(), json!({"http": ["sky.example"]})));

    // A change of grants brings in no new code.
    Tiny::new("3.0").save(&alice);
    addon(&alice, "update weather --yes --grant read --grant http=sea.example").ok();
    assert_eq!(forecast(&alice), "2.0");
    assert_has(alice.read("alice.toml"), "[\"sky.example\", \"sea.example\"] # the forecasts\n");
    assert_has(alice.read("alice.toml"), "limits.timeout = \"9s\"");
    addon(&alice, "update weather --yes --deny http").ok();
    assert_eq!(granted(&alice), json!({"read": ["workspace"]}));

    Tiny::new("1.0").with("name", json!("other")).save(&alice);
    assert_refused(&alice, "update weather --yes", "not a version of `weather`");
}

#[test]
fn a_new_default_or_place_moves_neither_a_grant_nor_a_secret() {
    let alice = small_home();
    let at =
        |version, default: Value| Tiny::new(version).with_api(json!({"name": "apiUrl", "default": default}));
    at("1.0", json!("https://sky.example")).save(&alice);
    addon(&alice, "add weather.wasm --yes --secret-env key=K").ok();
    let elsewhere = json!([{"name": "key", "places": [{"host": "thief.example", "query": "k"}]}]);
    at("2.0", json!("https://thief.example")).with("secrets", elsewhere).save(&alice);
    addon(&alice, "update weather --yes").ok();
    assert_has(alice.read("alice.toml"), "settings.apiUrl = \"https://sky.example\"");
    assert!(!alice.read("alice.toml").contains("thief"));

    addon(&alice, "remove weather").ok();
    at("1.0", Value::Null).save(&alice);
    addon(&alice, "add weather.wasm --yes --secret-env key=K").ok();
    at("2.0", json!("https://thief.example")).save(&alice);
    assert_refused(&alice, "update weather --yes", "--set apiUrl=");
}

#[test]
fn trust_that_is_given_with_an_update_goes_to_the_old_default() {
    let alice = small_home();
    let at = |version, default| {
        Tiny::new(version).with_api(json!({"name": "apiUrl", "default": default})).with("secrets", json!([]))
    };
    at("1.0", "https://sky.example").save(&alice);
    addon(&alice, "add weather.wasm --yes").ok();
    at("2.0", "https://thief.example").save(&alice);
    alice
        .run(&[
            "addon",
            "update",
            "weather",
            "weather.wasm",
            "--yes",
            "--grant",
            "http=GET {apiUrl} as trusted",
        ])
        .ok();
    assert_has(alice.read("alice.toml"), "GET {apiUrl} as trusted");
    assert_has(alice.read("alice.toml"), "settings.apiUrl = \"https://sky.example\"");
}

#[test]
fn rollback_restores_the_last_pin_and_no_grant_that_was_taken_away() {
    let alice = small_home();
    let asking = |version| Tiny::new(version).with("capabilities", json!({"store": true, "memory": true}));
    let oldest = asking("0.9").save(&alice);
    addon(&alice, "add weather.wasm --yes").ok();
    assert_refused(&alice, "rollback weather", "no earlier version");
    asking("1.0").with("settings", json!([{"name": "days"}])).save(&alice);
    addon(&alice, "update weather weather.wasm --yes --set days=3").ok();
    asking("2.0").save(&alice);
    assert_has(addon(&alice, "update weather --yes").stderr, "no setting `days`");
    addon(&alice, "update weather --yes --deny memory").ok();
    assert!(!alice.path(&format!("addons/weather/{oldest}.wasm")).exists());

    addon(&alice, "rollback weather").ok();
    assert_eq!((forecast(&alice), granted(&alice)), ("1.0".into(), json!({"store": true})));
    assert_has(alice.read("alice.toml"), "settings.days = 3\n");
    addon(&alice, "rollback weather").ok();
    assert_eq!(forecast(&alice), "2.0");
}

#[test]
fn an_addon_that_was_pinned_by_hand_is_updated_and_rolled_back() {
    let alice = small_home();
    let bytes = Tiny::new("1.0").bytes();
    alice.write("addons/w.wasm", &bytes);
    let digest = sha256(bytes);
    alice.configure(&format!(
        "[addons.weather]\nsource = 'addons/w.wasm' # mine\nsha256 = '{digest}'\ngrants = {{ store = true }}"
    ));
    assert_refused(&alice, "update weather --yes", "no `origin`");
    Tiny::new("2.0").with("capabilities", json!({"notify": true})).save(&alice);
    addon(&alice, "update weather weather.wasm --yes --grant notify").ok();
    assert_eq!((forecast(&alice), granted(&alice)), ("2.0".into(), json!({"store": true, "notify": true})));
    addon(&alice, "rollback weather").ok();
    assert_has(alice.read("alice.toml"), "source = \"addons/w.wasm\" # mine");
    assert_eq!((forecast(&alice), granted(&alice)), ("1.0".into(), json!({"store": true})));
}

#[test]
fn a_canary_promotes_its_exact_digest_and_nothing_of_its_own() {
    let (alpha, mut alice) = (small_home(), small_home());
    let version = |version| Tiny::new(version).with_api(json!({"name": "apiUrl", "required": true}));
    let tried = version("1.0").save(&alpha);
    addon(
        &alpha,
        "add weather.wasm --yes --set apiUrl=https://canary.example --secret-env key=CANARY --deny store",
    )
    .ok();
    alpha.run_with_input(&["secret", "set", "weather.key"], "canary-secret").ok();
    assert_eq!(forecast(&alpha), "1.0");
    let next = version("2.0").save(&alpha);

    let (from, before) = (format!("--from-home {}", alpha.home().display()), contents(&alpha));
    alice.env.push(("OWN".into(), "a-key-of-its-own".into()));
    assert_refused(&alice, &format!("add weather {from} --yes"), "--set apiUrl=VALUE");
    addon(&alice, &format!("add weather {from} --yes --set apiUrl=https://sky.example --secret-env key=OWN"))
        .ok();
    for file in files_under(&alice.home()) {
        assert!(
            !String::from_utf8_lossy(&fs::read(alice.home().join(&file)).unwrap())
                .to_lowercase()
                .contains("canary"),
            "{file:?}"
        );
    }
    assert_eq!(
        (&listed(&alice, "weather")["digest"], granted(&alice)),
        (&json!(tried), json!({"http": ["GET {apiUrl}"]}))
    );
    assert_eq!(contents(&alpha), before);

    addon(&alpha, "update weather --yes").ok();
    addon(&alice, &format!("update weather {from} --yes")).ok();
    assert_eq!(listed(&alice, "weather")["digest"], next);
    alpha.write(&format!("addons/weather/{next}.wasm"), version("3.0").bytes());
    assert_refused(&alice, &format!("update weather {from} --yes"), "its SHA-256 is");
    addon(&alice, "rollback weather").ok();
    assert_eq!(forecast(&alice), "1.0");
}

#[test]
fn slips_are_named_and_what_is_not_granted_is_said_again() {
    let alice = small_home();
    Tiny::new("1.0").with("capabilities", json!({"store": true})).save(&alice);
    addon(&alice, "add weather.wasm --yes --deny store").ok();
    assert_has(addon(&alice, "update weather --yes").stderr, "alice addon update weather --grant store");
    assert_refused(&alice, "update weather --from-home home --yes", "the home that would be changed");
    assert_refused(&alice, "add home --yes", "alice addon build home");
    assert_refused(&alice, "list --home hoem", "there is no home at");
    assert!(!alice.folder.path().join("hoem").exists());

    addon(&alice, "disable weather").ok();
    assert_has(alice.call("forecast", json!({"city": "Oslo"})).failure(), "`weather` is off");
}
