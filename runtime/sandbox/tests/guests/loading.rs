//! What loading finds out, and what it says about a file that is no good.

use alice_documents::Access;
use alice_sandbox::{CallError, Exports, LoadError, MAX_COMPONENT_BYTES};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Rig, Tiny, built, component, sandbox, says};

async fn refusal(bytes: Vec<u8>) -> LoadError {
    sandbox().load(bytes.into(), None).await.unwrap_err()
}

fn with_manifest(changes: Value) -> Vec<u8> {
    let mut manifest: Value = serde_json::from_str(&Tiny::good_manifest()).unwrap();
    manifest.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    component(&Tiny::manifest(&manifest.to_string()).text())
}

#[tokio::test]
async fn an_addons_kinds_follow_from_its_exports() {
    let (rogue, pack) = (Rig::rogue().await.addon, Rig::pack().await.addon);
    assert_eq!(rogue.exports, Exports { tools: true, ..Exports::default() });
    assert_eq!((&*rogue.manifest.name, &*rogue.manifest.secrets[0].name), ("rogue", "key"));
    assert!(rogue.tools.iter().any(|tool| tool.name == "rogue_echo" && tool.read_only));
    assert!(rogue.imports.contains(&"alice:addon/store@1.1.0".to_owned()));

    let Exports { tools, instructions, sender, streamer, receiver, health, http, program } = pack.exports;
    assert!(tools && instructions && sender && streamer && receiver && health && http && !program);
    assert_eq!(pack.instructions.as_deref(), Some("Do as you are told."));
}

#[tokio::test]
async fn only_the_pinned_bytes_load() {
    let (sandbox, mut bytes) = (sandbox(), built("rogue"));
    let pin = hex::encode(Sha256::digest(&bytes));
    assert_eq!(sandbox.load(bytes.clone().into(), Some(&pin.to_uppercase())).await.unwrap().digest, pin);

    *bytes.last_mut().unwrap() ^= 1;
    let error = sandbox.load(bytes.clone().into(), Some(&pin)).await.unwrap_err();
    assert!(matches!(error, LoadError::WrongDigest { .. }));
    says(&error, &pin);
    says(&error, &hex::encode(Sha256::digest(&bytes)));
}

#[tokio::test]
async fn a_file_that_is_no_component_is_told_apart() {
    for bytes in [&b"<html>404</html>"[..], b"(component)", b"\x7fELF precompiled code"] {
        assert!(matches!(refusal(bytes.to_vec()).await, LoadError::NotWasm));
    }
    assert!(matches!(refusal(wat::parse_str("(module)").unwrap()).await, LoadError::CoreModule));
    assert!(matches!(refusal(vec![0; MAX_COMPONENT_BYTES + 1]).await, LoadError::TooLarge { .. }));
    assert!(matches!(refusal(Vec::new()).await, LoadError::Empty));
    says(refusal(component("")).await, "it has no manifest, and exports no function");
    assert!(matches!(refusal(component(&Tiny::health("{}").text())).await, LoadError::NoManifest));
    for length in [6, 20_000] {
        let error = refusal(built("rogue")[..length].to_vec()).await;
        assert!(matches!(error, LoadError::Truncated { .. }), "{error}");
        says(error, &format!("cut short: it ends after {length} bytes"));
    }
}

#[tokio::test]
async fn features_that_would_escape_the_limits_are_refused() {
    for fields in ["(memory 1 1 shared)", "(type (struct))", "(tag)"] {
        let error = refusal(Tiny { fields, ..Tiny::health("{}") }.addon()).await;
        assert!(matches!(error, LoadError::Invalid(_)), "{fields}: {error}");
    }
    for fields in ["(memory 0)".repeat(4), "(table 0 funcref)".repeat(17)] {
        let error = refusal(Tiny { fields: &fields, ..Tiny::health("{}") }.addon()).await;
        assert!(matches!(error, LoadError::Unsupported(_)), "{fields}: {error}");
    }
}

#[tokio::test]
async fn a_missing_import_is_named() {
    let error =
        refusal(component(r#"(import "acme:gpu/shader@1.0.0" (instance (export "run" (func))))"#)).await;
    assert!(matches!(error, LoadError::MissingImport(_)));
    says(error, "it imports `run` from `acme:gpu/shader@1.0.0`, which Alice does not provide");
    says(refusal(component(r#"(import "beep" (func))"#)).await, "it imports `beep`, which");
    let odd = r#"(import "wasi:random/random@0.2.0" (instance (export "get-random-u64" (func))))"#;
    says(refusal(component(odd)).await, "a kind of `get-random-u64` from `wasi:random/random@0.2.0`");
}

#[tokio::test]
async fn exports_match_by_track_and_must_fit() {
    let health = |interface| Tiny { interface, ..Tiny::health("{}") }.addon();
    for (interface, found) in [("health@1.7.0", true), ("health@2.0.0", false)] {
        assert_eq!(Rig::of(sandbox(), health(interface)).await.addon.exports.health, found);
    }
    says(
        refusal(health("sender@1.0.0")).await,
        "sender@1.0.0#send` does not fit the WIT (the function is missing",
    );
    let wrong_type = Tiny { interface: "sender@1.0.0", function: "send", ..Tiny::default() };
    assert!(matches!(refusal(wrong_type.addon()).await, LoadError::BadExport { .. }));
}

#[tokio::test]
async fn a_bad_manifest_says_what_is_wrong() {
    says(refusal(component(&Tiny::manifest("name: tiny").text())).await, "not JSON");
    let cases = [
        (json!({ "manifestVersion": 2 }), "`manifestVersion` is 2"),
        (json!({ "manifestVersion": null }), "manifestVersion"),
        (json!({ "name": "../up\u{1b}" }), "letters, digits"),
        (json!({ "settings": [{}] }), "missing field `name`"),
        (json!({ "capabilities": { "gpu": true } }), "capability that Alice lacks: unknown field `gpu`"),
        (json!({ "connector": { "capabilities": { "root": true } } }), "unknown field `root`"),
    ];
    for (changes, cause) in cases {
        let error = refusal(with_manifest(changes)).await;
        assert!(matches!(error, LoadError::BadManifest(_)), "{error}");
        says(error, cause);
    }
}

#[tokio::test]
async fn a_manifest_from_a_later_version_loads_on_the_safe_side() {
    let later = with_manifest(json!({
        "icon": "cat.png",
        "secrets": [{ "name": "key", "places": [{ "host": "a.example", "cookie": "id" }] }],
        "connector": { "routes": [{ "path": "/a", "access": "friends" }] },
    }));
    let manifest = Rig::of(sandbox(), later).await.addon.manifest.clone();
    assert!(manifest.secrets[0].places.is_empty());
    assert_eq!(manifest.connector.unwrap().routes[0].access, Access::Owner);
}

#[tokio::test]
async fn a_manifest_that_never_returns_is_stopped() {
    let spins = Tiny { code: "(loop (br 0))", ..Tiny::manifest("") };
    let error = refusal(component(&spins.text())).await;
    assert!(matches!(
        error,
        LoadError::Describe { cause: CallError::OutOfFuel { .. } | CallError::Timeout { .. }, .. }
    ));
    says(&error, "its manifest never returned");
    assert!(!error.to_string().contains("raise"), "no limit in the config applies: {error}");

    let clocks = r#"
        (import "wasi:io/poll@0.2.0" (instance $poll
          (export "pollable" (type $pollable (sub resource)))
          (export "[method]pollable.block" (func (param "self" (borrow $pollable))))))
        (alias export $poll "pollable" (type $pollable))
        (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
          (export "pollable" (type $same (eq $pollable)))
          (export "subscribe-duration" (func (param "when" u64) (result (own $same))))))
        (core func $block (canon lower (func $poll "[method]pollable.block")))
        (core func $timer (canon lower (func $clock "subscribe-duration")))"#;
    let sleeps = Tiny {
        fields: r#"(import "" "block" (func $block (param i32)))
                   (import "" "timer" (func $timer (param i64) (result i32)))"#,
        code: "(call $block (call $timer (i64.const -1)))",
        with: r#"(with "" (instance (export "block" (func $block)) (export "timer" (func $timer))))"#,
        ..Tiny::manifest("")
    };
    let error = refusal(component(&format!("{clocks} {}", sleeps.text()))).await;
    assert!(matches!(error, LoadError::Describe { cause: CallError::Timeout { .. }, .. }), "{error}");
}
