//! WebSockets against a server that the test drives frame by frame.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;

use super::rig::*;
use crate::net::NetMode::{Connector, Mutating, ReadOnly};
use crate::net::{Frame, Socket};
use crate::{Failure, Request};

type Peer = WebSocketStream<TcpStream>;

fn url(server: &Server) -> String {
    format!("ws://127.0.0.1:{}", server.port)
}

async fn accept(server: &Server) -> Peer {
    soon(tokio_tungstenite::accept_async(soon(server.listener.accept()).await.unwrap().0)).await.unwrap()
}

async fn open(rig: &Rig, server: &Server) -> (Socket, Peer) {
    let url = url(server);
    let (socket, peer) = tokio::join!(Socket::connect(&rig.network, &url, Vec::new()), accept(server));
    (socket.unwrap(), peer)
}

async fn refused(rig: &Rig, url: &str) -> Failure {
    soon(Socket::connect(&rig.network, url, Vec::new())).await.err().unwrap()
}

async fn heard(peer: &mut Peer) -> Message {
    soon(peer.next()).await.unwrap().unwrap()
}

async fn received(socket: &mut Socket) -> Result<Frame, Failure> {
    socket.receive(Duration::from_secs(20)).await.map(Option::unwrap)
}

#[tokio::test]
async fn a_socket_carries_frames_answers_pings_and_reports_how_it_closed() {
    let server = Server::start().await;
    let rig = Setup::new(Connector, &[&url(&server)]).start();
    let (mut socket, mut peer) = open(&rig, &server).await;
    peer.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(heard(&mut peer).await, Message::Pong("there?".into()));
    assert_eq!(socket.receive(Duration::from_millis(10)).await, Ok(None));

    socket.send(Frame::Binary(vec![0, 255])).await.unwrap();
    assert_eq!(heard(&mut peer).await, Message::binary(vec![0, 255]));
    peer.send(Message::text("hello")).await.unwrap();
    assert_eq!(received(&mut socket).await, Ok(Frame::Text("hello".into())));

    peer.close(Some(CloseFrame { code: 4004.into(), reason: "bad token".into() })).await.unwrap();
    assert_eq!(received(&mut socket).await, Ok(Frame::Close { code: 4004, reason: "bad token".into() }));
    assert!(heard(&mut peer).await.is_close());
    assert_eq!(received(&mut socket).await.unwrap_err().code, "unavailable");
    assert_eq!(socket.send(Frame::Text("late".into())).await.unwrap_err().code, "unavailable");
}

#[tokio::test]
async fn either_side_can_end_a_socket() {
    let server = Server::start().await;
    let rig = Setup::new(Connector, &[&url(&server)]).start();
    let (mut socket, peer) = open(&rig, &server).await;
    drop(peer);
    assert_eq!(received(&mut socket).await, Ok(Frame::Close { code: 1006, reason: String::new() }));

    let (mut socket, mut peer) = open(&rig, &server).await;
    let close = |reason: &str| Frame::Close { code: 4000, reason: reason.into() };
    assert_eq!(socket.send(close(&"x".repeat(124))).await.unwrap_err().code, "invalid");
    socket.send(close("resume")).await.unwrap();
    let expected = CloseFrame { code: 4000.into(), reason: "resume".into() };
    assert_eq!(heard(&mut peer).await, Message::Close(Some(expected)));

    let (socket, mut peer) = open(&rig, &server).await;
    drop(socket);
    assert!(soon(peer.next()).await.unwrap().is_err());
}

#[tokio::test]
async fn a_socket_needs_its_own_grant_and_a_tool_that_may_write() {
    let server = Server::start().await;
    let mut only_http = Setup::new(Connector, &[&server.url]);
    only_http.granted.websocket.clear();
    let rig = only_http.start();
    let failure = refused(&rig, &url(&server)).await;
    assert_eq!((failure.code.as_str(), &failure.message), ("denied", &rig.denial()));
    assert!(failure.message.contains(&format!("add \"{}\" to grants.websocket", url(&server))));

    let named = format!("ws://nas.test:{}", server.port);
    assert!(refused(&Setup::new(Connector, &[&named]).start(), &named).await.message.contains("as private"));

    let rig = Setup::new(ReadOnly, &[&url(&server)]).start();
    assert!(refused(&rig, &url(&server)).await.message.contains("cannot open a WebSocket"));
    assert_eq!(refused(&rig, &server.url).await.code, "invalid");
    let split = vec![("x-a".to_owned(), "1\r\nhost: other.test".to_owned())];
    assert_eq!(Socket::connect(&rig.network, &url(&server), split).await.err().unwrap().code, "invalid");
    assert!(server.is_untouched().await);
}

#[tokio::test]
async fn a_handshake_gets_its_secret_and_no_compression_and_must_be_answered_properly() {
    let server = Server::start().await;
    let secret = token(&url(&server), json!([{"path": "/bot"}]));
    let rig = Setup::new(Connector, &[&url(&server)]).secret(secret).start();
    let address = format!("{}/bot?v=10", url(&server));
    let wrong = "101 Go\r\nupgrade: websocket\r\nconnection: upgrade\r\nsec-websocket-accept: wrong";
    for (head, reason) in [("401 No", "401"), (wrong, "Sec-WebSocket-Accept")] {
        let headers =
            [("sec-websocket-extensions", "permessage-deflate"), ("sec-websocket-protocol", "chat")];
        let connecting =
            Socket::connect(&rig.network, &address, headers.map(|(a, b)| (a.into(), b.into())).into());
        let (outcome, seen) = tokio::join!(connecting, async {
            let (seen, mut stream) = server.accept().await;
            stream.write_all(format!("HTTP/1.1 {head}\r\n\r\n").as_bytes()).await.unwrap();
            seen
        });
        assert_eq!(first_line(&seen), format!("GET /bot{TOKEN}?v=10"));
        assert!(seen.contains("protocol: chat") && !seen.contains("deflate"), "{seen}");
        let failure = outcome.err().unwrap();
        assert!(failure.message.contains(reason) && !failure.message.contains("Zq8"), "{failure}");
    }
}

#[tokio::test]
async fn a_frame_gets_the_secret_in_its_pinned_field_only_and_echoes_are_scrubbed() {
    let (server, other) = (Server::start().await, Server::start().await);
    let secret = token(&url(&server), json!([{"json": "d.token"}]));
    let rig = Setup::new(Connector, &[&url(&server), &url(&other)]).secret(secret).start();
    let (mut socket, mut peer) = open(&rig, &server).await;
    let identify = r#"{"op":2,"d":{"token":"","name":"","token":null}}"#;
    socket.send(Frame::Text(identify.into())).await.unwrap();
    assert_eq!(
        heard(&mut peer).await,
        Message::text(json!({"op": 2, "d": {"token": TOKEN, "name": ""}}).to_string())
    );
    for untouched in
        [r#"{"op": 1, "d": 7}"#, r#"{"token":"","d":{"d":{"token":""}},"d.token":""}"#, "not JSON"]
    {
        socket.send(Frame::Text(untouched.into())).await.unwrap();
        assert_eq!(heard(&mut peer).await, Message::text(untouched));
    }

    peer.send(Message::text(TOKEN)).await.unwrap();
    peer.send(Message::binary(TOKEN)).await.unwrap();
    peer.close(Some(CloseFrame { code: 4004.into(), reason: TOKEN.into() })).await.unwrap();
    let marker = "[redacted]";
    let close = Frame::Close { code: 4004, reason: marker.into() };
    for expected in [Frame::Text(marker.into()), Frame::Binary(marker.into()), close] {
        assert_eq!(received(&mut socket).await, Ok(expected));
    }

    let (mut socket, mut peer) = open(&rig, &other).await;
    socket.send(Frame::Text(identify.into())).await.unwrap();
    assert_eq!(heard(&mut peer).await, Message::text(identify));
}

#[tokio::test]
async fn a_tools_handshake_and_every_frame_wait_at_the_gate() {
    let server = Server::start().await;
    let secret = token(&url(&server), json!([{"json": "token"}]));
    let Rig { network, mut held, .. } = Setup::new(Mutating, &[&url(&server)]).secret(secret).start();
    let mut next = async |expected: (&str, &str)| {
        let (held, verdict) = soon(held.recv()).await.unwrap();
        let Request { method, body, .. } = held;
        assert_eq!((method.as_str(), str::from_utf8(&body).unwrap()), expected);
        verdict
    };
    let address = url(&server);
    let (socket, mut peer) = tokio::join!(Socket::connect(&network, &address, Vec::new()), async {
        let verdict = next(("CONNECT", "")).await;
        assert!(server.is_untouched().await);
        verdict.send(Ok(())).unwrap();
        accept(&server).await
    });
    let mut socket = socket.unwrap();

    let close = Frame::Close { code: 1000, reason: "no".into() };
    for frame in [Frame::Text("no".into()), Frame::Binary("no".into()), close] {
        let (sent, ()) = tokio::join!(socket.send(frame), async {
            next(("SEND", "no")).await.send(Err(Failure::new("rejected", "no"))).unwrap();
        });
        assert_eq!(sent.unwrap_err().code, "denied");
    }
    let frame = r#"{"token":""}"#;
    let (sent, ()) = tokio::join!(socket.send(Frame::Text(frame.into())), async {
        let verdict = next(("SEND", frame)).await;
        assert!(never(peer.next()).await);
        verdict.send(Ok(())).unwrap();
    });
    sent.unwrap();
    assert_eq!(heard(&mut peer).await, Message::text(json!({"token": TOKEN}).to_string()));
}

#[tokio::test]
async fn frames_are_capped_in_size_and_rate_and_a_socket_counts_as_open() {
    let server = Server::start().await;
    let setup = Setup::new(Connector, &[&url(&server)]);
    let rig = setup.limit(|to| (to.http_body, to.requests_per_minute, to.open_requests) = (5, 1, 1)).start();
    let (mut socket, mut peer) = open(&rig, &server).await;
    let names = |failure: Failure, limit: &str| {
        assert_eq!((failure.code.as_str(), &failure.message), ("quota", &rig.denial()));
        assert!(failure.message.contains(&format!("raise limits.{limit}")), "{failure}");
    };
    names(refused(&rig, &url(&server)).await, "open_requests");
    names(socket.send(Frame::Text("123456".into())).await.unwrap_err(), "http_body");
    socket.send(Frame::Text("12345".into())).await.unwrap();
    names(socket.send(Frame::Text("again".into())).await.unwrap_err(), "requests_per_minute");
    peer.send(Message::text("123456")).await.unwrap();
    names(received(&mut socket).await.unwrap_err(), "http_body");
}
