//! A server for OpenAI's `/embeddings`, which knows the meaning of a few words. It refuses what the real one refuses.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::alice::{Alice, Daemon, eventually};
use super::service::Server;

pub const KEY: &str = "sk-embed-7c1d90e2b4f6";
const MAX_INPUTS: usize = 2048;
/// The words of each line mean the same.
const MEANINGS: [&str; 6] = [
    "car vehicle skoda voiture 汽车",
    "dog puppy labrador hund",
    "doctor physician clinic",
    "invoice bill payment",
    "holiday vacation trip",
    "garden lawn hedge",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    model: String,
    input: Vec<String>,
    encoding_format: String,
}

pub struct Script {
    /// Every text that has been sent, in order.
    pub texts: Vec<String>,
    pub dimensions: usize,
    /// Every request fails with this status.
    pub failure: Option<u16>,
    /// A request with this in a text is refused.
    pub refuses: Option<&'static str>,
    pub max_inputs: usize,
}

pub struct Shared {
    pub script: Mutex<Script>,
    /// A request with this in a text waits.
    pub holds: watch::Sender<Option<&'static str>>,
}

pub struct FakeEmbeddings {
    server: Server,
    shared: Arc<Shared>,
}

impl std::ops::Deref for FakeEmbeddings {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

/// The sum of a direction that all texts share, a little that is the text's own, and one for each meaning.
fn vector(model: &str, text: &str, dimensions: usize) -> Vec<f32> {
    let lower = text.to_lowercase();
    let meant = MEANINGS.into_iter().filter(|words| words.split(' ').any(|word| lower.contains(word)));
    let mut vector = vec![0.0; dimensions];
    for (seed, weight) in [("all", 3.0), (text, 0.3)].into_iter().chain(meant.map(|words| (words, 1.0))) {
        let mut hasher = DefaultHasher::new();
        (model, seed).hash(&mut hasher);
        for number in &mut vector {
            0_u8.hash(&mut hasher);
            *number += weight * f32::from(hasher.finish() as i16) / 1e5;
        }
    }
    vector
}

async fn embed(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    Json(request): Json<Request>,
) -> (StatusCode, Json<Value>) {
    let error = |status, message: &str| {
        (StatusCode::from_u16(status).unwrap(), Json(json!({"error": {"message": message}})))
    };
    let key = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    if key != format!("Bearer {KEY}") {
        return error(401, &format!("Incorrect API key provided: {key}"));
    }
    let Request { model, input, encoding_format } = request;
    let has = |part: Option<&str>| part.is_some_and(|part| input.iter().any(|text| text.contains(part)));
    shared.script.lock().texts.extend(input.clone());
    drop(shared.holds.subscribe().wait_for(|held| !has(*held)).await);
    let script = shared.script.lock();
    if let Some(status) = script.failure {
        return error(status, "The server is not ready.");
    }
    let is_valid = (1..=script.max_inputs).contains(&input.len())
        && input.iter().all(|text| (1..8192).contains(&text.len()));
    if !is_valid || encoding_format != "float" || has(script.refuses) {
        return error(400, "'$.input' is invalid.");
    }
    // Only the indexes tell the order.
    let item = |(index, text): (usize, &String)| json!({"object": "embedding", "index": index, "embedding": vector(&model, text, script.dimensions)});
    let data: Vec<_> = input.iter().enumerate().rev().map(item).collect();
    (StatusCode::OK, Json(json!({"object": "list", "model": model, "data": data})))
}

impl FakeEmbeddings {
    pub fn start() -> Self {
        let script = Script {
            texts: Vec::new(),
            dimensions: 256,
            failure: None,
            refuses: None,
            max_inputs: MAX_INPUTS,
        };
        let shared = Arc::new(Shared { script: script.into(), holds: watch::Sender::new(None) });
        let server =
            Server::start(|_| Router::new().route("/v1/embeddings", post(embed)).with_state(shared.clone()));
        Self { server, shared }
    }

    /// Makes it the home's embedding model, by the name `first`.
    pub fn serve(&self, alice: &Alice) {
        alice.write("embedding.key", KEY);
        let address = &self.server.address;
        alice.configure(&format!(
            "[search]\nprovider = \"openai\"\nname = \"first\"\nbase_url = \"http://{address}/v1\"\napi_key.file = \"embedding.key\""
        ));
    }

    /// How many of the texts that were sent have `part`.
    pub fn count(&self, part: &str) -> usize {
        self.script.lock().texts.iter().filter(|text| text.contains(part)).count()
    }
}

pub fn search_status(daemon: &Daemon) -> Value {
    daemon.get("/api/status").ok()["search"].clone()
}

/// Waits until every text has its vectors, and returns the status.
#[track_caller]
pub fn await_indexed(daemon: &Daemon) -> Value {
    eventually("every text is indexed", || {
        Some(search_status(daemon)).filter(|status| status["pending"] == 0)
    })
}
