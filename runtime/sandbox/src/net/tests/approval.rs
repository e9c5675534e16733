//! The three modes, and what waits at the gate.

use bytes::Bytes;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use wasmtime_wasi_http::Error;

use super::rig::*;
use crate::Failure;
use crate::net::NetMode::{Connector, Mutating, ReadOnly};

type Shape = (&'static str, &'static str, &'static [(&'static str, &'static str)], &'static str);

const READS: [Shape; 3] = [("GET", "/", &[], ""), ("HEAD", "/", &[], ""), ("POST", "/search", &[], "q")];
const WRITES: [Shape; 8] = [
    ("POST", "/", &[], ""),
    ("DELETE", "/search", &[], ""),
    ("OPTIONS", "/", &[], ""),
    ("GET", "/", &[], "a body"),
    ("GET", "/", &[("x-http-method-override", "DELETE")], ""),
    ("GET", "/", &[("x_http_method", "DELETE")], ""),
    ("GET", "/?_method=DELETE", &[], ""),
    ("POST", "/search", &[("x-method-override", "DELETE")], ""),
];

fn shaped(
    server: &Server,
    (method, path, headers, body): Shape,
) -> http::Request<wasmtime_wasi_http::WasiBody> {
    request(&format!("{method} {}{path}", server.url), headers, body)
}

fn with_search(mode: crate::net::NetMode, server: &Server) -> Rig {
    Setup::new(mode, &[&server.url, &format!("POST {}/search as read", server.url)]).start()
}

#[tokio::test]
async fn reads_and_a_connectors_writes_do_not_reach_the_gate_as_writes() {
    let server = Server::start().await;
    for (mode, shapes) in [(ReadOnly, &READS[..]), (Mutating, &READS), (Connector, &WRITES)] {
        let mut rig = with_search(mode, &server);
        for &shape in shapes {
            let (seen, response) = rig.exchange(&server, shaped(&server, shape), OK).await;
            assert!(seen.starts_with(shape.0) && seen.ends_with(shape.3) && response.is_ok(), "{shape:?}");
        }
        assert!(rig.held.is_empty());
    }
}

#[tokio::test]
async fn a_read_only_tool_cannot_write() {
    let server = Server::start().await;
    let mut rig = with_search(ReadOnly, &server);
    for shape in WRITES {
        assert!(matches!(rig.refused(shaped(&server, shape)).await, Error::HttpRequestDenied), "{shape:?}");
        assert!(rig.denial().contains("the tool is read-only"));
    }
    rig.refused(request(&format!("POST {}/graphql", server.url), &[], "{}")).await;
    assert!(rig.denial().contains(&format!("add \"POST {}/graphql as read\" to grants.http", server.url)));
    assert!(rig.held.is_empty() && server.is_untouched().await);
}

#[tokio::test]
async fn a_write_that_is_turned_down_is_never_sent() {
    let server = Server::start().await;
    let mut rig = with_search(Mutating, &server);
    for shape in WRITES {
        let sending = rig.send(shaped(&server, shape));
        rig.next_held().await.1.send(Err(Failure::new("rejected", "the owner said no"))).unwrap();
        assert!(matches!(soon(sending).await.unwrap(), Err(Error::HttpRequestDenied)), "{shape:?}");
        assert!(rig.denial().ends_with("the owner said no"));
    }
    assert!(server.is_untouched().await);
}

#[tokio::test]
async fn a_write_is_held_whole_and_gets_its_secret_only_afterwards() {
    let server = Server::start().await;
    let origin = format!("http://api.test:{}", server.port);
    let secret = token(&origin, json!([{"header": "X-Key"}, {"query": "key"}, {"path": "/bot"}]));
    let mut rig = Setup::new(Mutating, &[&format!("{origin} as private")]).secret(secret).start();
    let trailers = http::HeaderMap::from_iter([(http::header::FROM, "unseen".try_into().unwrap())]);
    let frames =
        [Frame::data(Bytes::from("one ")), Frame::data(Bytes::from("two")), Frame::trailers(trailers)];
    let body = StreamBody::new(futures_util::stream::iter(frames.map(Ok))).boxed_unsync();
    let sending = rig.send(request(&format!("PUT {origin}/bot/./x"), &[("x-mine", "1")], "").map(|_| body));

    let (held, verdict) = rig.next_held().await;
    let headers =
        [("x-mine", "1"), ("accept-encoding", "identity")].map(|(name, value)| (name.into(), value.into()));
    assert_eq!((held.method.as_str(), held.url.to_string()), ("PUT", format!("{origin}/bot/x")));
    assert_eq!((held.headers, held.body), (headers.into(), b"one two".into()));
    assert!(server.is_untouched().await && rig.lookups.lock().is_empty());

    verdict.send(Ok(())).unwrap();
    let seen = server.answer(OK).await;
    assert_eq!(header(&seen, "x-key"), [TOKEN]);
    assert!(seen.ends_with("\r\n\r\none two"), "{seen}");
    assert_eq!(soon(sending).await.unwrap().unwrap().status(), 200);
}

#[tokio::test]
async fn an_abandoned_body_is_neither_held_nor_sent() {
    let server = Server::start().await;
    let mut rig = with_search(Mutating, &server);
    let frames = [Ok(Frame::data(Bytes::from("half"))), Err(Error::HttpProtocolError)];
    let body = StreamBody::new(futures_util::stream::iter(frames)).boxed_unsync();
    let error = rig.refused(shaped(&server, WRITES[0]).map(|_| body)).await;
    assert!(matches!(error, Error::HttpProtocolError));
    assert!(rig.held.is_empty() && server.is_untouched().await);
}

#[tokio::test]
async fn a_write_is_not_retried_when_a_reused_connection_drops() {
    let server = Server::start().await;
    let mut rig = with_search(Mutating, &server);
    let reading = rig.send(get(&server.url));
    let (_, mut stream) = server.accept().await;
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
    text(soon(reading).await.unwrap().unwrap()).await.unwrap();
    assert!(server.is_untouched().await); // Also lets the connection return to the pool.

    let writing = rig.send(request(&format!("PUT {}/once", server.url), &[], "x"));
    rig.next_held().await.1.send(Ok(())).unwrap();
    assert_eq!(first_line(&read_request(&mut stream).await), "PUT /once");
    drop(stream);
    assert!(matches!(soon(writing).await.unwrap(), Err(Error::ConnectionTerminated)));
    assert!(server.is_untouched().await);
}

#[tokio::test]
async fn a_new_host_waits_at_the_gate_and_approval_opens_no_private_address() {
    let server = Server::start().await;
    let origin = format!("http://new.test:{}", server.port);
    let asking = |mode| {
        let mut setup = Setup::new(mode, &[]);
        setup.granted.ask_hosts = true;
        setup.start()
    };
    let mut rig = asking(ReadOnly);
    let turned_down = rig.send(get(&origin));
    rig.next_held().await.1.send(Err(Failure::new("rejected", "no"))).unwrap();
    assert!(matches!(soon(turned_down).await.unwrap(), Err(Error::HttpRequestDenied)));

    let sending = rig.send(get(&format!("{origin}/a?q")));
    let (held, verdict) = rig.next_held().await;
    assert!(held.is_new_host && held.url.as_str() == format!("{origin}/a?q"));
    assert!(rig.lookups.lock().is_empty());
    verdict.send(Ok(())).unwrap();
    // Past the gate, the stub resolver answers with loopback.
    assert!(matches!(soon(sending).await.unwrap(), Err(Error::DestinationIpProhibited)));

    assert!(matches!(rig.refused(get(&server.url)).await, Error::HttpRequestDenied));
    assert!(matches!(asking(Connector).refused(get(&origin)).await, Error::HttpRequestDenied));
    assert!(rig.held.is_empty() && server.is_untouched().await);
}
