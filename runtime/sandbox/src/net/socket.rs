//! WebSocket clients, opened through the same checks and clients as HTTP.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::task::AbortOnDropHandle;
use wasmtime_wasi_http::Error;

use super::network::{Call, Network};
use super::policy::Permit;
use super::target::{Protocol, Target};
use crate::error::Failure;

/// How long the handshake may take, and how long the peer may take to accept a frame.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A server that is silent for this long is pinged, and is taken for lost if it stays silent as long again.
const PING_AFTER: Duration = Duration::from_secs(10);
const MAX_HEADERS: usize = 100;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_CLOSE_REASON_BYTES: usize = 123;
const CLOSED_WITHOUT_CODE: u16 = 1005;
const CONNECTION_LOST: u16 = 1006;

type Stream = WebSocketStream<reqwest::Upgraded>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Frame {
    Text(String),
    Binary(Vec<u8>),
    Close { code: u16, reason: String },
}

/// Dropping it ends the connection without a close frame.
pub struct Socket {
    call: Arc<Call>,
    target: Target,
    permit: Permit,
    sink: SplitSink<Stream, Message>,
    received: mpsc::Receiver<Result<Frame, Failure>>,
    /// Set by the reader at each frame, pings and pongs included.
    was_heard: Arc<AtomicBool>,
    is_pinged: bool,
    check_at: Instant,
    _reader: AbortOnDropHandle<()>,
    _open: OwnedSemaphorePermit,
}

impl Socket {
    pub(crate) async fn connect(
        network: &Network,
        url: &str,
        headers: Vec<(String, String)>,
    ) -> Result<Self, Failure> {
        let call = network.0.clone();
        let mut request = call.prepare(Protocol::WebSocket, Method::GET, url, &header_map(headers)?)?;
        let target = request.target.clone();
        let open = call.open(&target)?;
        let permit = call.admit(&request).await?.permit;

        let key = generate_key();
        let handshake = [
            (CONNECTION, "Upgrade"),
            (UPGRADE, "websocket"),
            (SEC_WEBSOCKET_VERSION, "13"),
            (SEC_WEBSOCKET_KEY, &key),
        ];
        for (name, value) in handshake {
            request.headers.insert(name, HeaderValue::from_str(value).map_err(unavailable)?);
        }
        let response = call.transmit(request, permit, TIMEOUT).await?;
        let (sink, stream) = upgrade(response, &key, call.max_body_bytes).await?.split();

        let (sender, received) = mpsc::channel(1);
        let was_heard = Arc::new(AtomicBool::new(true));
        let reader = tokio::spawn(read(stream, sender, was_heard.clone(), call.clone(), target.clone()));
        Ok(Self {
            call,
            target,
            permit,
            sink,
            received,
            was_heard,
            is_pinged: false,
            check_at: Instant::now() + PING_AFTER,
            _reader: AbortOnDropHandle::new(reader),
            _open: open,
        })
    }

    pub(crate) async fn send(&mut self, frame: Frame) -> Result<(), Failure> {
        let (call, target) = (&self.call, &self.target);
        let content = match &frame {
            Frame::Text(text) => Some(text.as_bytes()),
            Frame::Binary(bytes) => Some(&bytes[..]),
            Frame::Close { reason, .. } if reason.len() > MAX_CLOSE_REASON_BYTES => {
                return Err(Failure::new("invalid", "a close reason holds at most 123 bytes"));
            }
            // A close frame needs approval only if it has a reason, which could carry data.
            Frame::Close { reason, .. } => Some(reason.as_bytes()).filter(|reason| !reason.is_empty()),
        };
        if let Some(content) = content {
            if content.len() as u64 > call.max_body_bytes {
                return Err(call.too_large(Error::HttpRequestBodySize, "a frame", target).into());
            }
            call.spend(&call.policy.frame_rate, target)?;
            call.admit_frame(target, self.permit, content).await?;
        }

        let message = match frame {
            Frame::Text(text) => Message::text(call.policy.secrets.fill_frame(target, text)),
            Frame::Binary(bytes) => Message::binary(bytes),
            Frame::Close { code, reason } => {
                Message::Close(Some(CloseFrame { code: code.into(), reason: reason.into() }))
            }
        };
        match timeout(TIMEOUT, self.sink.send(message)).await {
            Ok(Ok(())) => Ok(()),
            // The library's error may hold the frame, and so a secret.
            Ok(Err(_)) => Err(unavailable("the socket is closed")),
            Err(_) => Err(unavailable("the server stopped reading from the socket")),
        }
    }

    /// `None` when the time ran out. It fails once the close frame has been returned.
    pub(crate) async fn receive(&mut self, wait: Duration) -> Result<Option<Frame>, Failure> {
        let began = Instant::now();
        loop {
            let until_check = self.check_at.saturating_duration_since(Instant::now());
            match timeout(wait.saturating_sub(began.elapsed()).min(until_check), self.received.recv()).await {
                Ok(Some(frame)) => return frame.map(Some),
                Ok(None) => return Err(unavailable("the socket is closed")),
                Err(_) if Instant::now() >= self.check_at && !self.is_alive().await => {
                    self.received.close();
                    return Ok(Some(Frame::Close { code: CONNECTION_LOST, reason: String::new() }));
                }
                Err(_) if began.elapsed() >= wait => return Ok(None),
                Err(_) => {}
            }
        }
    }

    /// A guest sees no pings, so it cannot tell a quiet server from a connection that has died.
    async fn is_alive(&mut self) -> bool {
        let is_silent = !self.was_heard.swap(false, Ordering::Relaxed);
        if is_silent && self.is_pinged {
            return false;
        }
        if is_silent {
            // If this fails, no answer comes.
            let _ = timeout(PING_AFTER, self.sink.send(Message::Ping(Default::default()))).await;
        }
        (self.is_pinged, self.check_at) = (is_silent, Instant::now() + PING_AFTER);
        true
    }
}

fn unavailable(message: impl ToString) -> Failure {
    Failure::new("unavailable", message)
}

fn header_map(headers: Vec<(String, String)>) -> Result<HeaderMap, Failure> {
    let size: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    if headers.len() > MAX_HEADERS || size > MAX_HEAD_BYTES {
        return Err(Failure::new("invalid", "a handshake holds at most 100 headers and 64 KiB"));
    }
    let parse = |(name, value): (String, String)| {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        header.ok_or_else(|| Failure::new("invalid", format!("the header {name:?} has a bad name or value")))
    };
    headers.into_iter().map(parse).collect()
}

async fn upgrade(response: reqwest::Response, key: &str, max_bytes: u64) -> Result<Stream, Failure> {
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(unavailable(format!(
            "the server answered the WebSocket handshake with {}",
            response.status()
        )));
    }
    let expected = derive_accept_key(key.as_bytes());
    if response.headers().get(SEC_WEBSOCKET_ACCEPT).is_none_or(|accept| *accept != expected) {
        return Err(unavailable("the server's Sec-WebSocket-Accept is missing or wrong"));
    }
    let connection =
        response.upgrade().await.map_err(|_| unavailable("the connection ended in the handshake"))?;
    let max_bytes = usize::try_from(max_bytes).unwrap_or(usize::MAX);
    let config = WebSocketConfig::default()
        .read_buffer_size(16 * 1024)
        .write_buffer_size(0)
        // Bounds the pongs queued for a server that pings and never reads.
        .max_write_buffer_size(max_bytes.saturating_add(MAX_HEAD_BYTES))
        .max_frame_size(Some(max_bytes))
        .max_message_size(Some(max_bytes));
    Ok(WebSocketStream::from_raw_socket(connection, Role::Client, Some(config)).await)
}

/// Reads ahead of the guest, so that pings are answered while it is busy or waits for approval.
async fn read(
    mut stream: SplitStream<Stream>,
    frames: mpsc::Sender<Result<Frame, Failure>>,
    was_heard: Arc<AtomicBool>,
    call: Arc<Call>,
    target: Target,
) {
    let close = |code, reason: &str| Frame::Close { code, reason: call.scrubber.scrub(reason).into_owned() };
    let last = loop {
        let message = stream.next().await;
        was_heard.store(true, Ordering::Relaxed);
        let frame = match message {
            Some(Ok(Message::Text(text))) => Frame::Text(call.scrubber.scrub(&text).into_owned()),
            Some(Ok(Message::Binary(bytes))) => Frame::Binary(call.scrubber.scrub_bytes(&bytes).into_owned()),
            Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_))) => continue,
            Some(Ok(Message::Close(Some(frame)))) => break Ok(close(frame.code.into(), &frame.reason)),
            Some(Ok(Message::Close(None))) => break Ok(close(CLOSED_WITHOUT_CODE, "")),
            Some(Err(tungstenite::Error::Capacity(_))) => {
                break Err(call.too_large(Error::HttpResponseBodySize, "a frame", &target).into());
            }
            Some(Err(_)) | None => break Ok(close(CONNECTION_LOST, "")),
        };
        if frames.send(Ok(frame)).await.is_err() {
            return;
        }
    };
    if frames.send(last).await.is_ok() {
        drop(frames);
        // One more read sends the answer to the server's close frame.
        let _ = timeout(TIMEOUT, stream.next()).await;
    }
}
