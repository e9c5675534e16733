//! A model that answers at once over HTTP, and a home that uses it.
//!
//! It answers a message that holds `<<TAG>>` with that tag, after one call of `read_file` if the message
//! asks about the notes.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::serve::ListenerExt;
use serde_json::json;
use tokio::runtime::Runtime;

use crate::support::alice::Alice;
use crate::support::model::Wire;

pub const NOTES: &str = "What do my notes say?";

/// One thread for the model and the clients, since they share the cores with Alice.
pub static LOAD: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());

/// It answers while something runs on [`LOAD`].
pub fn home() -> Alice {
    let listener = LOAD.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let router = axum::Router::new()
        .fallback(async |body: String| ([("content-type", "text/event-stream")], answer(&body)));
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
    LOAD.spawn(async { axum::serve(listener, router).await });

    let alice = Alice::new();
    alice.replace("alice.toml", &alice.model.base_url(Wire::OpenAi), &url);
    // The budget is still checked, but a day's is gone in seconds at this rate.
    alice.configure("[budget]\nchat = 1_000_000_000_000\nday = 1_000_000_000_000");
    alice
}

/// Searches the request where a provider would parse it, to leave the cores to Alice.
fn answer(request: &str) -> String {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let after_last = |mark| request.rsplit_once(mark).map_or("", |(_, rest)| rest);
    let latest = after_last(r#""role":""#);
    let (delta, end) = if !request.contains(r#""name":"read_file""#) {
        (json!({"content": "A summary: the user asked for the notes many times."}), "stop")
    } else if !latest.contains(NOTES) {
        assert!(
            !latest.starts_with("tool") || latest.contains("flowerpot"),
            "the tool did not read the file"
        );
        let tag = after_last("<<").split_once(">>").unwrap().0;
        (json!({"content": format!("Done with {tag}")}), "stop")
    } else {
        let id = format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed));
        let function = json!({"name": "read_file", "arguments": r#"{"path":"notes.txt"}"#});
        (
            json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
            "tool_calls",
        )
    };
    let chunk = json!({
        "id": "instant",
        "model": "fake",
        "choices": [{"index": 0, "delta": delta, "finish_reason": end}],
        "usage": {"prompt_tokens": request.len() / 4, "completion_tokens": 10, "total_tokens": request.len() / 4 + 10},
    });
    format!("data: {chunk}\n\ndata: [DONE]\n\n")
}
