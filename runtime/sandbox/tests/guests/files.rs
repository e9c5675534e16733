//! Mounts, as a real guest meets them.

use std::fs;

use alice_sandbox::{Grants, Invocation};
use serde_json::{Value, json};

use crate::support::{Rig, says};

fn note() -> Value {
    json!({ "path": "note.txt", "content": "new\n" })
}

async fn writer() -> Rig {
    Rig::rogue().await.granting(json!({ "write": ["workspace"] }))
}

#[tokio::test]
async fn reading_needs_the_grant() {
    let rig = Rig::rogue().await;
    fs::write(rig.path("note.txt"), "old\n").unwrap();
    let read = json!({ "path": "note.txt" });
    assert_eq!(rig.granting(json!({ "read": ["workspace"] })).text("read", read.clone()).await, "old\n");
    rig.denied("read", read.clone(), r#"add grants.read = ["workspace"] under [addons.rogue] in alice.toml"#)
        .await;
    let other = rig.granting(json!({ "read": ["docs"] }));
    other.denied("read", read.clone(), r#"set grants.read = ["docs", "workspace"] under"#).await;

    let unasked = Rig { requested: Grants::default(), ..rig.granting(json!({ "read": ["*"] })) };
    unasked.denied("read", read, "manifest does not request it").await;
}

#[tokio::test]
async fn writing_needs_the_grant_and_is_only_staged() {
    let rig = writer().await;
    let (report, changes) = rig.stage("write", note()).await;
    assert!(report.result.is_ok() && !rig.path("note.txt").exists(), "{report:?}");
    says(changes.diff(), "+new");
    changes.apply(&rig.home.path().join("journal")).unwrap();
    assert_eq!(fs::read_to_string(rig.path("note.txt")).unwrap(), "new\n");

    let reader = rig.granting(json!({ "read": ["workspace"] }));
    reader
        .denied("write", note(), r#"add grants.write = ["workspace"] under [addons.rogue] in alice.toml"#)
        .await;
}

#[tokio::test]
async fn a_tool_labelled_read_only_cannot_write() {
    let rig = writer().await;
    rig.denied("write_read_only", note(), "read-only").await;
    Rig { read_only: true, ..rig.clone() }.denied("write", note(), "read-only").await;
    assert!(rig.stage("write_read_only", note()).await.1.is_empty());
}

#[tokio::test]
async fn a_grant_reaches_no_further_than_the_chat() {
    let rig = writer().await;
    let mut invocation = rig.invocation();
    invocation.mounts[0].writable = false;
    let report = rig.start_with(invocation, "write", note()).await.unwrap();
    says(report.result.unwrap_err(), "this chat may only read");

    let invocation = Invocation { mounts: Vec::new(), ..rig.invocation() };
    let report = rig.start_with(invocation, "climb", json!({ "path": "note.txt" })).await.unwrap();
    says(report.result.unwrap_err(), "no mount");
}

#[tokio::test]
async fn the_context_lists_the_mounts_that_the_call_can_use() {
    let rig = Rig { settings: json!({ "city": "Oslo" }), ..writer().await };
    let seen = rig.call("context", json!({})).await.result.unwrap().data.unwrap();
    assert_eq!(seen["settings"], json!({ "city": "Oslo" }));
    assert_eq!(seen["context"]["mounts"], json!([{ "name": "workspace", "writable": false }]));

    let seen = rig.granting(json!({})).text("context", json!({})).await;
    assert!(!seen.contains("workspace"), "{seen}");
}

#[tokio::test]
async fn a_guest_cannot_climb_out_of_a_mount() {
    let rig = writer().await;
    let outside = rig.home.path().join("outside.txt");
    fs::write(&outside, "private").unwrap();
    fs::write(rig.path(".env"), "private").unwrap();
    fs::write(rig.path("inside.txt"), "public").unwrap();
    fs::create_dir(rig.path("folder")).unwrap();
    for (link, target) in [("up", "../outside.txt".as_ref()), ("far", &*outside), ("env", ".env".as_ref())] {
        std::os::unix::fs::symlink(target, rig.path(link)).unwrap();
    }

    assert_eq!(rig.text("climb", json!({ "path": "folder/../inside.txt" })).await, "public");
    for path in
        ["../outside.txt", "folder/../../outside.txt", outside.to_str().unwrap(), "up", "far", ".env", "env"]
    {
        assert_eq!(rig.error("climb", json!({ "path": path })).await.code(), "failed", "{path}");
    }
    assert_eq!(
        rig.error("link", json!({ "path": "mine", "target": "../outside.txt" })).await.code(),
        "failed"
    );
}

#[tokio::test]
async fn a_guest_cannot_fill_the_disk() {
    let rig = writer().await.limited(|limits| (limits.staged_bytes, limits.staged_files) = (100_000, 10));
    rig.denied("fill", json!({ "files": 3, "bytes": 40_000 }), "limits.staged_bytes").await;
    rig.denied("fill", json!({ "files": 11, "bytes": 1 }), "limits.staged_files").await;
    assert_eq!(rig.text("fill", json!({ "files": 9, "bytes": 10_000 })).await, "filled");
    assert_eq!(fs::read_dir(rig.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_call_that_does_not_succeed_leaves_nothing_staged() {
    let rig = writer().await.limited(|limits| limits.fuel = 50_000_000);
    for (then, code) in [("fail", "failed"), ("panic", "trap"), ("spin", "out-of-fuel")] {
        let (report, changes) =
            rig.stage("write", json!({ "path": "a", "content": "b", "then": then })).await;
        assert_eq!(report.result.unwrap_err().code(), code);
        assert!(changes.is_empty(), "{then}");
    }
}
