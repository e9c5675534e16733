//! A server on loopback that records what reaches it.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

type Seen = Arc<Mutex<Vec<String>>>;

pub struct Server {
    pub origin: String,
    seen: Seen,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    /// Answers with the whole request, except for `/to/URL`, which redirects, and `/hang`.
    pub async fn http() -> Self {
        Self::start("http", answer).await
    }

    /// Sends each text frame back.
    pub async fn websocket() -> Self {
        Self::start("ws", async |stream, seen: Seen| {
            seen.lock().push("connected".to_owned());
            let mut socket = tokio_tungstenite::accept_async(stream).await.ok()?;
            loop {
                let frame = socket.next().await?.ok()?;
                seen.lock().push(frame.to_string());
                socket.send(frame).await.ok()?;
            }
        })
        .await
    }

    async fn start<F>(scheme: &str, serve: impl Fn(TcpStream, Seen) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Option<()>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("{scheme}://{}", listener.local_addr().unwrap());
        let seen = Seen::default();
        let shared = seen.clone();
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, shared.clone()));
            }
        });
        Self { origin, seen, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().clone()
    }
}

async fn answer(stream: TcpStream, seen: Seen) -> Option<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request).await.ok()? > 2 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).await.ok()?;
    seen.lock().push(request.clone());

    let path = request.split(' ').nth(1)?;
    if path == "/hang" {
        stream.read_u8().await.ok();
        seen.lock().push("hung up".to_owned());
        return None;
    }
    let head =
        path.strip_prefix("/to/").map_or("200 OK".to_owned(), |url| format!("302 Found\r\nlocation: {url}"));
    let length = request.len();
    let response =
        format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{request}");
    stream.write_all(response.as_bytes()).await.ok()
}
