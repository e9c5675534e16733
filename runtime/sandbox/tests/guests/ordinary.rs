//! Ordinary components of the kinds that no compiler would produce. `tests/e2e/ordinary.rs` has a real one.

use alice_sandbox::{CallError, LoadError};
use serde_json::json;

use crate::support::{Rig, component, sandbox, says};

/// `$ping` does nothing, and `$boil` traps some calls deep.
const FUNCTIONS: &str = r#"
    (core module $module
      (func (export "ping"))
      (func $abort unreachable)
      (func $_ZN6kettle4boil17h0123456789abcdefE (param i32)
        (if (local.get 0) (then (call 2 (i32.sub (local.get 0) (i32.const 1))))) (call $abort))
      (func $"tea[0123456789abcdef]::make<[u8]> hunter2-correct-horse" (export "boil") (call 2 (i32.const 2)))
      (memory (export "memory") 1)
      (func (export "take") (param i32))
      (func (export "realloc") (param i32 i32 i32 i32) (result i32) unreachable))
    (core instance $core (instantiate $module))
    (func $ping (canon lift (core func $core "ping")))
    (func $boil (canon lift (core func $core "boil")))
    (instance $pings (export "ping" (func $ping)))"#;

async fn rig(exports: &str) -> Rig {
    Rig::of(sandbox(), component(&format!("{FUNCTIONS} {exports}"))).await
}

fn tools_and_skipped(rig: &Rig) -> (Vec<&str>, String) {
    let tools = rig.addon.tools.iter().map(|tool| &*tool.name).collect();
    (tools, rig.addon.ordinary.as_ref().unwrap().skipped.join("\n"))
}

#[tokio::test]
async fn interfaces_of_one_name_do_not_hide_each_other() {
    let rig = rig(&format!(
        r#"(export "a:b/net@1.0.0" (instance $pings)) (export "c:d/net" (instance $pings))
           (export "{}" (func $ping)) (@custom "package-docs" "\01not JSON") (@custom "version" "7.1")"#,
        "a".repeat(65)
    ))
    .await;
    let (tools, skipped) = tools_and_skipped(&rig);
    assert_eq!(tools, ["net_ping", "c_d_net_ping"]);
    says(skipped, "1 to 64");
    assert_eq!(rig.addon.manifest.version, "7.1");
    assert_eq!(
        (rig.addon.grantable(), &rig.addon.manifest.capabilities),
        (&Default::default(), &Default::default())
    );
    let report = rig
        .sandbox
        .call_tool(&rig.addon, rig.invocation(), rig.host.clone(), "c_d_net_ping", &json!({}))
        .await;
    assert_eq!(report.result.unwrap().text, "Done.");
}

#[tokio::test]
async fn a_type_that_is_huge_when_written_out_is_left_out() {
    let doubling: String = (1..=16).map(|n| format!("(type $t{n} (tuple $t{0} $t{0}))", n - 1)).collect();
    let rig = rig(&format!(
        r#"(type $t0 u8) {doubling} (export "ping" (func $ping))
           (func (export "take") (param "all" $t16) (canon lift (core func $core "take")
             (memory (core memory $core "memory")) (realloc (core func $core "realloc"))))"#
    ))
    .await;
    assert_eq!(
        tools_and_skipped(&rig),
        (vec!["ping"], "take: the component's types are too large to describe".into())
    );
}

#[tokio::test]
async fn one_with_nothing_to_offer_says_why() {
    let program =
        component(&format!(r#"{FUNCTIONS} (export "wasi:keyvalue/watcher@0.2.0" (instance $pings))"#));
    let error = sandbox().load(program.into(), None).await.unwrap_err();
    assert!(matches!(error, LoadError::NothingToOffer { .. }));
    says(error, "wasi:keyvalue/watcher@0.2.0#ping: it is WASI's way to start a program");
}

#[tokio::test]
async fn a_backtrace_is_demangled_folded_and_scrubbed() {
    let rig = rig(r#"(export "boil" (func $boil))"#).await;
    let report =
        rig.sandbox.call_tool(&rig.addon, rig.invocation(), rig.host.clone(), "boil", &json!({})).await;
    let error = report.result.unwrap_err();
    assert!(matches!(error, CallError::Trap { .. }));
    says(&error, "executed\nwasm backtrace:\n    at kettle::boil (3 times)\n    at tea::make<[u8]> ");
    assert!(!error.to_string().contains("hunter2"), "{error}");
}
