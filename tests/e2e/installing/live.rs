//! Each command has taken effect in a running Alice by the time that it ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

#[test]
fn add_update_disable_enable_and_remove_need_no_restart() {
    let alice = small_home();
    alice.replace("alice.toml", "\"reason\"]", "\"reason\", \"weather\"]");
    let daemon = alice.start();
    let is_offered = || daemon.get("/api/tools").text.contains("\"forecast\"");
    Tiny::new("1.0").save(&alice);
    assert_has(addon(&alice, "add weather.wasm --yes").stderr, "Strangers can use it");
    assert!(is_offered());
    Tiny::new("2.0").save(&alice);
    addon(&alice, "update weather --yes").ok();
    assert_eq!(forecast(&alice), "2.0");

    addon(&alice, "disable weather").ok();
    assert!(!is_offered());
    assert_has(
        addon(&alice, "list").ok().lines().find(|line| line.starts_with("weather")).unwrap(),
        "disabled",
    );
    addon(&alice, "enable weather").ok();
    assert!(is_offered());

    alice.replace(
        "alice.toml",
        "[addons.weather]",
        "# about the one above\n\n# about this one\n[addons.weather]",
    );
    addon(&alice, "remove weather").ok();
    let config = alice.read("alice.toml");
    assert!(!is_offered() && !config.contains("weather") && !config.contains("about this one"), "{config}");
    assert_has(config, "# about the one above\n");
    assert_eq!(daemon.get("/health").ok()["status"], "ok");
    for (line, cause) in
        [("remove web-chat", "always on"), ("disable web-chat", "always on"), ("enable raeson", "`reason`?")]
    {
        assert_has(addon(&alice, line).failure(), cause);
    }
}

#[test]
fn a_call_in_flight_finishes_on_the_old_version() {
    let (arrived, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(tokio::sync::Semaphore::new(0)));
    let (count, wait) = (arrived.clone(), gate.clone());
    let url = http::serve(axum::Router::new().fallback(async move || {
        count.fetch_add(1, Ordering::SeqCst);
        wait.acquire().await.unwrap().forget();
        "let through"
    }));
    let alice = small_home();
    alice.add_test_guest("rogue", "rogue", &format!("grants.http = [\"{url}\"]\nlimits.timeout = \"5m\""));
    let old = fs::read(alice.path("addons/rogue.wasm")).unwrap();
    // An empty custom section makes it another version.
    let new = [&old[..], b"\0\x02\x01x"].concat();
    fs::write(alice.folder.path().join("new.wasm"), &new).unwrap();
    let _daemon = alice.start();

    let request = json!({"method": "GET", "url": url}).to_string();
    for (round, (line, running)) in
        [("update rogue new.wasm --yes --grant store", &old), ("disable rogue", &new), ("remove rogue", &new)]
            .into_iter()
            .enumerate()
    {
        addon(&alice, "enable rogue").ok();
        let call = alice.command(&["call", "rogue_request_read_only", &request]).spawn().unwrap();
        wait_until("it is in flight", || arrived.load(Ordering::SeqCst) > round);
        addon(&alice, line).ok();
        gate.add_permits(1);
        assert_eq!(finish(call).ok(), "200 let through\n", "{line}");
        assert_eq!(
            eventually("it is logged", || alice.events("tool.call").get(round).cloned())["digest"],
            sha256(running)
        );
    }
}

#[test]
fn a_connector_is_off_until_it_is_enabled_and_takes_no_others_entry() {
    let alice = small_home();
    let file = repository().join("guests/bundled/telegram.wasm");
    let add = format!(
        "add {} --yes --secret-env botToken=BOT --set apiUrl={}",
        file.display(),
        http::Mirror::start().url
    );
    alice.set_connector("telegram", json!({"enabled": false, "botToken": "anothers-token"}));
    assert_refused(&alice, &add, "has an entry `telegram` already");
    assert_refused(&alice, &format!("{add} --name web"), "--name");

    assert_has(addon(&alice, &format!("{add} --name bot")).stderr, "alice addon enable bot");
    assert_eq!(listed(&alice, "bot")["state"], "disabled");
    addon(&alice, "enable bot").ok();
    assert_has(&listed(&alice, "bot")["cause"], "set BOT");
    alice.configure("[chats.\"bot/42\"]\naddons = [\"reason\"]");
    addon(&alice, "remove bot").ok();
    assert_eq!(listed(&alice, "bot"), Value::Null);
}
