//! The defaults that a program gets which takes the sandbox alone.

use std::sync::Arc;

use alice_sandbox::{Grants, LoadError, Mount, NoServices, Sandbox, SandboxOptions};
use serde_json::{Value, json};

use crate::support::{Server, built, options, says};

#[tokio::test]
async fn nothing_is_given_but_what_is_granted_and_served() {
    let sandbox = Sandbox::new(SandboxOptions::new(options().cache_dir)).unwrap();
    let addon = sandbox.load(built("rogue").into(), None).await.unwrap();
    let (folder, server) = (tempfile::tempdir().unwrap(), Server::http().await);
    for file in ["notes.txt", ".env", ".git"] {
        std::fs::write(folder.path().join(file), "private").unwrap();
    }
    let call = async |grants: Value, tool: &str, arguments: Value| {
        let grants: Grants = serde_json::from_value(grants).unwrap();
        let mut invocation = addon.invocation(&grants).unwrap();
        invocation.mounts.push(Mount::new("workspace", folder.path()).unwrap());
        sandbox.call_tool(&addon, invocation, Arc::new(NoServices), tool, &arguments).await.result
    };
    let read = |path: &str| json!({"path": format!("/workspace/{path}")});
    let granted = json!({"read": ["workspace"], "store": true, "http": [server.origin]});

    says(call(granted.clone(), "rogue_read", read("notes.txt")).await.unwrap().text, "private");
    says(call(json!({}), "rogue_read", read("notes.txt")).await.unwrap_err(), "grants.read");
    for hidden in [".env", ".git"] {
        says(call(granted.clone(), "rogue_read", read(hidden)).await.unwrap_err(), "excluded");
    }
    let request = json!({"method": "GET", "url": server.url("/")});
    for (tool, arguments) in [("rogue_store_get", json!({"key": "k"})), ("rogue_request", request)] {
        says(call(granted.clone(), tool, arguments).await.unwrap_err(), "this host offers no");
    }
    assert!(server.seen().is_empty());
    assert!(Mount::new("workspace", folder.path().join("missing")).is_err());
}

#[tokio::test]
async fn without_a_compiler_process_a_component_still_compiles_or_is_refused() {
    let cache = tempfile::tempdir().unwrap();
    let sandbox = Sandbox::new(SandboxOptions::new(cache.path())).unwrap();
    let module = |body: &str| {
        wat::parse_str(format!("(module (memory (export \"memory\") 1) (func (export \"_start\") {body}))"))
    };
    assert!(sandbox.load(module("").unwrap().into(), None).await.unwrap().exports.program);
    let refused = sandbox.load(module("i32.add").unwrap().into(), None).await;
    assert!(matches!(refused, Err(LoadError::Invalid(_))), "{refused:?}");
}
