//! OpenAI's `POST /v1/audio/transcriptions`, as its reference describes it.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::service::{Server, Upload, read_form};

pub const KEY: &str = "sk-voice-5f0c1d7e9a3b";
const EXTENSIONS: [&str; 9] = ["flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm"];

struct World {
    words: Mutex<String>,
    requests: Mutex<Vec<(Value, Upload)>>,
    /// The requests from this number on are not answered until it is raised.
    held_from: watch::Sender<usize>,
}

pub struct FakeTranscriptions {
    world: Arc<World>,
    server: Server,
}

impl FakeTranscriptions {
    pub fn hearing(words: &str) -> Self {
        let (words, held_from) = (Mutex::new(words.into()), watch::Sender::new(usize::MAX));
        let world = Arc::new(World { words, requests: Mutex::default(), held_from });
        let routes =
            Router::new().route("/v1/audio/transcriptions", post(transcribe)).with_state(world.clone());
        Self { world, server: Server::start(|_| routes) }
    }

    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.server.address)
    }

    pub fn hear(&self, words: &str) {
        *self.world.words.lock() = words.into();
    }

    pub fn hold_from(&self, request: usize) {
        self.world.held_from.send_replace(request);
    }

    /// The fields and the file of each request that was not refused.
    pub fn requests(&self) -> Vec<(Value, Upload)> {
        self.world.requests.lock().clone()
    }
}

async fn transcribe(
    State(world): State<Arc<World>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let refuse = |status, message: &str| (status, Json(json!({"error": {"message": message}})));
    let bearer = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    if bearer.strip_prefix("Bearer ") != Some(KEY) {
        return refuse(StatusCode::UNAUTHORIZED, &format!("Incorrect API key provided: {bearer}"));
    }
    let Some((fields, Some(file))) =
        read_form(&headers, &body, |text| Some(String::from_utf8_lossy(text).into()))
    else {
        return refuse(StatusCode::BAD_REQUEST, "Could not parse multipart form");
    };
    let extension = file.name.rsplit('.').next().unwrap_or_default();
    if !fields["model"].is_string() || file.field != "file" || !EXTENSIONS.contains(&extension) {
        return refuse(StatusCode::BAD_REQUEST, "Invalid file format, or no model");
    }
    let number = {
        let mut requests = world.requests.lock();
        requests.push((fields, file));
        requests.len() - 1
    };
    drop(world.held_from.subscribe().wait_for(|from| number < *from).await);
    (StatusCode::OK, Json(json!({"text": *world.words.lock()})))
}
