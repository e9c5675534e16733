//! Every import of the agent's, with its grant and without.

use alice_sandbox::Grants;
use serde_json::json;

use crate::support::{Rig, says};

/// An import, its grant, and whether it changes something.
pub const SERVICES: [(&str, &str, bool); 17] = [
    ("store.get", "store", false),
    ("store.keys", "store", false),
    ("store.set", "store", true),
    ("store.delete", "store", true),
    ("store.compare-and-swap", "store", true),
    ("memory.search", "memory", false),
    ("memory.save", "memory", true),
    ("memory.forget", "memory", true),
    ("memory.search-sessions", "sessions", false),
    ("schedule.jobs", "schedule", false),
    ("schedule.add", "schedule", true),
    ("schedule.remove", "schedule", true),
    ("notify.post", "notify", true),
    ("skills.search", "skills", false),
    ("skills.read", "skills", false),
    ("skills.run", "skills", false),
    ("skills.save", "skills", true),
];

#[tokio::test]
async fn each_service_works_with_its_grant_alone() {
    let rig = Rig::rogue().await;
    for (import, grant, _) in SERVICES {
        rig.granting(json!({ grant: true })).text("use", json!({ "import": import })).await;
    }
    assert_eq!(rig.host.asked(), SERVICES.map(|(import, ..)| import));
}

#[tokio::test]
async fn each_service_without_its_grant_names_the_line_to_add() {
    let rig = Rig::rogue().await;
    for (import, grant, _) in SERVICES {
        let mut all_others = json!(rig.requested);
        all_others[grant] = json!(false);
        let line = format!("add grants.{grant} = true under [addons.rogue] in alice.toml");
        rig.granting(all_others).denied("use", json!({ "import": import }), &line).await;
    }
    assert!(rig.host.asked().is_empty());
}

#[tokio::test]
async fn a_grant_that_the_manifest_does_not_request_gives_nothing() {
    let rig = Rig::rogue().await;
    let rig = Rig { granted: rig.requested.clone(), requested: Grants::default(), ..rig };
    for (import, ..) in SERVICES {
        rig.denied("use", json!({ "import": import }), "manifest does not request it").await;
    }
    says(
        rig.text("invoke", json!({ "name": "rogue_echo", "arguments": {} })).await,
        "manifest does not request",
    );
    assert!(rig.host.asked().is_empty());
}

#[tokio::test]
async fn read_only_removes_every_write() {
    let rig = Rig::rogue().await;
    let rig = Rig { granted: rig.requested.clone(), read_only: true, ..rig };
    let mut reads = Vec::new();
    for (import, _, writes) in SERVICES {
        if writes {
            rig.denied("use", json!({ "import": import }), "read-only").await;
        } else {
            rig.text("use", json!({ "import": import })).await;
            reads.push(import);
        }
    }
    assert_eq!(rig.host.asked(), reads);
    says(rig.text("use", json!({ "import": "skills.run" })).await, "read-only: true");
}

#[tokio::test]
async fn the_store_returns_what_was_put_in_it() {
    let rig = Rig::rogue().await.granting(json!({ "store": true }));
    assert_eq!(rig.text("store_get", json!({ "key": "key" })).await, "(none)");
    for (import, answer) in
        [("compare-and-swap", "true"), ("compare-and-swap", "false"), ("keys", r#"["key"]"#)]
    {
        assert_eq!(rig.text("use", json!({ "import": format!("store.{import}") })).await, answer);
    }
    rig.text("store_set", json!({ "key": "key", "value": "other" })).await;
    assert_eq!(rig.text("store_get", json!({ "key": "key" })).await, "other");
}

#[tokio::test]
async fn changes_staged_through_services_are_capped() {
    let rig =
        Rig::rogue().await.granting(json!({ "memory": true })).limited(|limits| limits.staged_bytes = 50_000);
    rig.text("use", json!({ "import": "memory.save", "times": 5 })).await;
    let error = rig.error("use", json!({ "import": "memory.save", "times": 5000 })).await;
    assert_eq!(error.code(), "quota");
    assert!(rig.host.asked().len() < 20);
}

#[tokio::test]
async fn a_service_does_not_hand_a_guest_a_secret() {
    let rig = Rig::rogue().await.granting(json!({ "memory": true }));
    let backwards = rig.text("use", json!({ "import": "memory.search", "then": "reverse" })).await;
    says(backwards.chars().rev().collect::<String>(), r#""text":"[redacted]""#);
}
