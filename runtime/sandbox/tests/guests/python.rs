//! A guest built by componentize-py, under the default limits.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Rig, built, sandbox, says};

#[tokio::test]
#[ignore = "slow, and needs scripts/test-guest-python; `make test-languages` runs it"]
async fn open_os_and_shutil_work_through_the_overlay() {
    let rig = Rig::of(sandbox(), built("python")).await.granting(json!({ "write": ["workspace"] }));
    fs::create_dir_all(rig.path("old/inner")).unwrap();
    for (path, content) in
        [("notes.txt", "first\n"), ("draft.txt", "draft!!"), ("old/inner/a.txt", "a"), (".env", "")]
    {
        fs::write(rig.path(path), content).unwrap();
    }
    let expected = json!({
        "./notes.txt": "first\nsecond\n",
        "./out/deep/copy.txt": "first\nsecond\n",
        "./out/final.txt": "draft",
        "./out/kept/inner/a.txt": "a",
    });

    let invocation = rig.invocation();
    let report = rig.sandbox.call_tool(&rig.addon, invocation.clone(), "tidy", &json!({})).await;
    println!("{:?}", report.usage);
    assert_eq!(serde_json::from_str::<Value>(&report.result.unwrap().text).unwrap(), expected);
    assert!(rig.path("old").exists() && !rig.path("out").exists());

    invocation.overlay.changes().unwrap().apply(&rig.home.path().join("journal")).unwrap();
    for (path, content) in expected.as_object().unwrap() {
        assert_eq!(&fs::read_to_string(rig.path(path)).unwrap(), content);
    }
    assert!(!rig.path("old").exists() && !rig.path("draft.txt").exists());

    let socket = rig.sandbox.call_tool(&rig.addon, rig.invocation(), "open_socket", &json!({})).await;
    says(socket.result.unwrap().text, "PermissionError\ndenied: open a TCP socket");
}
