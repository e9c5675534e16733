//! Tools that call tools.

use alice_sandbox::CallError;
use serde_json::{Value, json};

use crate::support::{Rig, says};

fn invoke(tool: &str, arguments: Value) -> Value {
    json!({ "name": format!("rogue_{tool}"), "arguments": arguments })
}

async fn caller() -> Rig {
    Rig::rogue().await.granting(json!({ "tools": ["*"], "write": ["workspace"] }))
}

#[tokio::test]
async fn calling_a_tool_needs_a_grant_that_names_it() {
    let rig = Rig::rogue().await;
    let (echo, list) = (invoke("echo", json!({ "text": "hello" })), json!({ "import": "catalog.available" }));
    says(rig.text("invoke", echo.clone()).await, r#"add grants.tools = ["rogue_echo"] under [addons.rogue]"#);
    assert!(rig.host.asked().is_empty());
    assert_eq!(rig.text("use", list.clone()).await, "[]");

    let granted = rig.granting(json!({ "tools": ["rogue_echo"] }));
    assert_eq!(granted.text("invoke", echo).await, "hello");
    assert_eq!(granted.text("use", list).await, r#"["rogue_echo"]"#);
    says(granted.text("invoke", invoke("spin", json!({}))).await, r#"["rogue_echo", "rogue_spin"]"#);
}

#[tokio::test]
async fn a_denial_that_the_guest_hides_is_appended_to_its_result() {
    let report = Rig::pack().await.call("use", json!({ "import": "runtime.alive" })).await;
    assert_eq!(report.result.unwrap().text, format!("null\n{}", report.denials[0]));
}

#[tokio::test]
async fn nested_calls_burn_their_callers_fuel() {
    let rig = caller().await;
    let work = json!({ "rounds": 1_000_000 });
    let once = rig.call("spin", work.clone()).await.usage.fuel;
    let rig = rig.limited(|limits| limits.fuel = once * 7 / 2);
    let times = |times| json!({ "name": "rogue_spin", "arguments": work, "times": times });

    let report = rig.call("invoke", times(3)).await;
    assert!(report.result.is_ok() && report.usage.fuel > 3 * once, "{report:?}");
    assert_eq!(rig.error("invoke", times(4)).await, CallError::OutOfFuel { limit: rig.limits.fuel });
}

#[tokio::test]
async fn nesting_has_a_depth_limit() {
    let rig = caller().await;
    let chain = |depth| {
        (1..depth).fold(invoke("echo", json!({ "text": "bottom" })), |inner, _| invoke("invoke", inner))
    };
    assert_eq!(rig.text("invoke", chain(8)).await, "bottom");
    says(rig.text("invoke", chain(9)).await, "too-deep");
}

#[tokio::test]
async fn a_nested_call_fails_rather_than_waits_for_a_slot() {
    let rig = Rig::with_slots(1, 0, 0).await.granting(json!({ "tools": ["*"] }));
    let report = rig.call("invoke", invoke("echo", json!({ "text": "" }))).await;
    says(report.result.unwrap().text, "busy");
}

#[tokio::test]
async fn a_nested_call_inherits_read_only() {
    let rig = caller().await;
    let write = invoke("write", json!({ "path": "note.txt", "content": "new" }));
    let (report, changes) = rig.stage("invoke_read_only", invoke("invoke", write.clone())).await;
    says(report.result.unwrap().text, "read-only");
    assert!(changes.is_empty());
    assert_eq!(rig.stage("invoke", write).await.1.paths().len(), 1);
}

#[tokio::test]
async fn a_nested_call_that_fails_takes_back_only_its_own_writes() {
    let rig = caller().await;
    let invocation = rig.invocation();
    let kept = rig.start_with(invocation.clone(), "write", json!({ "path": "kept", "content": "a" }));
    kept.await.unwrap().result.unwrap();
    let doomed = invoke("write", json!({ "path": "dropped", "content": "b", "then": "panic" }));
    says(rig.start_with(invocation.clone(), "invoke", doomed).await.unwrap().result.unwrap().text, "trap");

    let paths: Vec<_> =
        invocation.overlay.changes().unwrap().paths().into_iter().map(|path| path.path).collect();
    assert_eq!(paths, [std::path::Path::new("kept")]);
}
