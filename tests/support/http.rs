//! A blocking HTTP client for tests, and a way to run fake servers.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// Serves on a free loopback port for the rest of the test run, and returns `http://127.0.0.1:PORT`.
pub fn serve(router: axum::Router) -> String {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(async { axum::serve(listener, router).await });
    url
}

/// A server that keeps each request as `METHOD TARGET KEY BODY`, and answers with just that.
/// `KEY` is its `x-api-key` header.
pub struct Mirror {
    pub url: String,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    pub fn start() -> Self {
        let seen = Arc::<Mutex<Vec<String>>>::default();
        let kept = seen.clone();
        let reflect = move |head: axum::http::request::Parts, body: String| async move {
            let key = head.headers.get("x-api-key").map_or("-", |key| key.to_str().unwrap());
            let line = format!("{} {} {key} {body}", head.method, head.uri).trim_end().to_owned();
            kept.lock().push(line.clone());
            line
        };
        Self { url: serve(axum::Router::new().fallback(reflect)), seen }
    }

    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().clone()
    }
}

#[derive(Clone)]
pub struct Http {
    pub url: String,
    pub token: Option<String>,
    client: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.text);
        self.json()
    }
}

impl Http {
    pub fn new(url: &str, token: Option<&str>) -> Self {
        #[allow(deprecated, reason = "ring is our one TLS provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(Duration::from_secs(600));
        Self { url: url.to_owned(), token: token.map(str::to_owned), client: client.build().unwrap() }
    }

    pub fn with_client(self, client: reqwest::Client) -> Self {
        Self { client, ..self }
    }

    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned), ..self.clone() }
    }

    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        self.token.iter().fold(request, |request, token| request.bearer_auth(token))
    }

    pub fn exchange(&self, request: reqwest::RequestBuilder) -> Answer {
        RUNTIME.block_on(async {
            let response = request.send().await.unwrap();
            Answer {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                text: response.text().await.unwrap(),
            }
        })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.exchange(self.request("GET", path))
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.exchange(self.request("POST", path).json(&body))
    }

    /// The JSON of each server-sent event.
    pub fn follow(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        self.events(self.request("GET", path))
    }

    pub fn events(&self, request: reqwest::RequestBuilder) -> impl Iterator<Item = Value> + use<> {
        let request = request.timeout(Duration::from_secs(30));
        let mut response =
            RUNTIME.block_on(async { request.send().await }).unwrap().error_for_status().unwrap();
        let mut unread = Vec::new();
        std::iter::from_fn(move || {
            loop {
                while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                    let line: Vec<u8> = unread.drain(..=end).collect();
                    if let Some(data) = line.strip_prefix(b"data:") {
                        return Some(serde_json::from_slice(data).unwrap());
                    }
                }
                unread.extend(RUNTIME.block_on(response.chunk()).ok()??);
            }
        })
    }
}
