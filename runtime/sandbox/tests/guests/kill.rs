//! The kill switch, and the other ways to stop a guest.

use std::time::{Duration, Instant};

use alice_sandbox::{CallError, Sandbox, SandboxOptions, Stopped};
use serde_json::json;

use crate::support::{Rig, Server, Tiny, options, soon, until};

#[tokio::test]
async fn the_switch_ends_32_spinning_and_32_blocked_guests_with_no_effect() {
    let rig = Rig::rogue().await.granting(json!({ "write": ["workspace"] }));
    let rig = rig.limited(|limits| (limits.fuel, limits.timeout) = (u64::MAX, Duration::from_secs(120)));
    let (mut calls, mut overlays) = (Vec::new(), Vec::new());
    for then in ["sleep", "spin"].repeat(32) {
        let invocation = rig.invocation();
        overlays.push(invocation.overlay.clone());
        calls.push(rig.start_with(invocation, "write", json!({ "path": "a", "content": "b", "then": then })));
    }
    until(|| overlays.iter().all(|overlay| overlay.changes().unwrap().diff().contains("+b"))).await;

    // This test has one thread, as a stand-in for the gateway, and the owner has the reserve.
    soon(Rig { owner: true, ..rig.clone() }.still_works()).await;

    let (switch, began) = (rig.sandbox.kill_switch(), Instant::now());
    assert_eq!(switch.engage(None).len(), 64);
    soon(switch.stopped(None)).await;
    println!("64 guests were gone in {:?}", began.elapsed());
    assert!(began.elapsed() < Duration::from_secs(2));

    for (call, overlay) in calls.into_iter().zip(overlays) {
        assert_eq!(call.await.unwrap().result, Err(CallError::Killed));
        assert!(overlay.changes().unwrap().is_empty());
    }
    assert!(!rig.path("a").exists());
    assert_eq!(rig.call("echo", json!({ "text": "" })).await.result, Err(CallError::Killed));
    switch.release(None);
    rig.still_works().await;
}

#[tokio::test]
async fn one_addons_switch_leaves_the_others_running() {
    let rig = Rig::rogue().await;
    let other = Rig { name: "other", ..rig.clone() };
    let (doomed, spared) = (rig.occupy("spin").await, other.occupy("sleep").await);

    let switch = rig.sandbox.kill_switch();
    assert_eq!(switch.engage(Some("rogue")), [Stopped { addon: "rogue".into(), what: "rogue_use".into() }]);
    soon(switch.stopped(Some("rogue"))).await;
    assert_eq!(doomed.await.unwrap().result, Err(CallError::Killed));
    other.still_works().await;
    assert!(!spared.is_finished());
    assert_eq!(
        [None, Some("rogue"), Some("other")].map(|addon| switch.is_engaged(addon)),
        [false, true, false]
    );

    switch.release(None);
    assert_eq!(rig.call("echo", json!({ "text": "" })).await.result, Err(CallError::Killed));
    switch.release(Some("rogue"));
    rig.still_works().await;
}

#[tokio::test]
async fn the_switch_drops_open_requests_and_nested_calls() {
    let server = Server::http().await;
    let rig = Rig::rogue().await.granting(json!({ "http": [server.origin], "tools": ["*"] }));
    let request = json!({ "method": "GET", "url": server.url("/hang") });
    let call = rig.start("invoke", json!({ "name": "rogue_request", "arguments": request }));
    until(|| server.seen().len() == 1).await;
    assert_eq!(rig.sandbox.kill_switch().engage(None).len(), 2);
    assert_eq!(soon(call).await.unwrap().result, Err(CallError::Killed));
    until(|| server.seen().last().unwrap() == "hung up").await;
}

#[tokio::test]
async fn addons_still_load_while_the_switch_is_engaged() {
    let folder = tempfile::tempdir().unwrap();
    let options = SandboxOptions { cache_dir: folder.path().into(), ..options() };
    let sandbox = Sandbox::new(options).unwrap();
    sandbox.kill_switch().engage(None);
    assert!(sandbox.load(Tiny::health("{}").addon().into(), None).await.unwrap().exports.health);
}

#[tokio::test]
async fn cancelling_or_dropping_a_call_stops_its_guest() {
    let rig = Rig::rogue().await.granting(json!({ "store": true })).limited(|limits| limits.fuel = u64::MAX);
    let invocation = rig.invocation();
    let cancel = invocation.cancel.clone();
    let call = rig.start_with(invocation, "use", json!({ "import": "store.get", "then": "spin" }));
    until(|| !rig.host.asked().is_empty()).await;
    cancel.cancel();
    assert_eq!(soon(call).await.unwrap().result, Err(CallError::Cancelled));

    for then in ["spin", "sleep"] {
        rig.occupy(then).await.abort();
        soon(rig.sandbox.kill_switch().stopped(None)).await;
    }
    rig.still_works().await;
}
