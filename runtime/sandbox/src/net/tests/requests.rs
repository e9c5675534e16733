//! What reaches a server, and what does not.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use wasmtime_wasi_http::{Error, RequestOptions};

use super::rig::*;
use crate::net::NetMode::{Connector, ReadOnly};

#[tokio::test]
async fn a_request_goes_out_only_with_its_grant() {
    let server = Server::start().await;
    let mut without = Setup::new(ReadOnly, &["*"]).start();
    assert!(matches!(without.refused(get(&server.url)).await, Error::HttpRequestDenied));
    let remedy = format!("add \"{}\" to grants.http under [addons.weather] in alice.toml", server.url);
    assert!(without.denial().ends_with(&remedy));
    assert!(server.is_untouched().await);

    let mut with = Setup::new(ReadOnly, &[&server.url]).start();
    let (seen, response) = with.exchange(&server, get(&server.url), OK).await;
    let response = response.unwrap();
    assert_eq!(first_line(&seen), "GET /");
    assert_eq!(response.headers()["content-length"], "2");
    assert_eq!(text(response).await.unwrap(), "ok");
    assert_eq!(with.denials.take(), []);
}

#[tokio::test]
async fn what_is_sent_is_what_was_matched() {
    let server = Server::start().await;
    let mut rig = Setup::new(Connector, &[&format!("{}/v1", server.url)]).start();
    let sly =
        ["host", "x-forwarded-host", "x_original_url", "upgrade", "transfer-encoding", "content-length"];
    let mut headers = sly.map(|name| (name, "other.test")).to_vec();
    headers.extend([("x-mine", "1"), ("x-mine", "2")]);
    let line = format!("POST http://0x7f.1:{}/admin/%2e%2e/v1/./a%2Fb?q=1", server.port);

    let (seen, _) = rig.exchange(&server, request(&line, &headers, ""), OK).await;
    assert_eq!(first_line(&seen), "POST /v1/a%2Fb?q=1");
    assert_eq!(header(&seen, "host"), [format!("127.0.0.1:{}", server.port)]);
    assert_eq!(header(&seen, "x-mine"), ["1", "2"]);
    assert_eq!(header(&seen, "content-length"), ["0"]);
    assert!(!seen.contains("other.test"), "{seen}");

    let error = rig.refused(get(&format!("{}/v1/..%2Fadmin", server.url))).await;
    assert!(matches!(error, Error::HttpRequestUriInvalid));
    assert!(rig.denial().contains("hides a `..` segment"));
    assert!(server.is_untouched().await);
}

#[tokio::test]
async fn a_name_that_resolves_to_a_private_address_needs_its_mark() {
    let server = Server::start().await;
    let url = format!("http://nas.test:{}", server.port);
    let mut unmarked = Setup::new(ReadOnly, &[&url]).start();
    assert!(matches!(unmarked.refused(get(&url)).await, Error::DestinationIpProhibited));
    assert!(unmarked.denial().contains(&format!("add \"{url} as private\" to grants.http")));
    assert!(server.is_untouched().await);

    let mut marked = Setup::new(ReadOnly, &[&format!("{url} as private")]).start();
    let (seen, _) = marked.exchange(&server, get(&url), OK).await;
    assert_eq!(header(&seen, "host"), [format!("nas.test:{}", server.port)]);
    assert_eq!(*marked.lookups.lock(), ["nas.test"]);
}

#[tokio::test]
async fn a_pooled_private_connection_serves_only_the_rule_that_allows_it() {
    let server = Server::start().await;
    let url = format!("http://nas.test:{}", server.port);
    let mut rig = Setup::new(ReadOnly, &[&url, &format!("{url}/open as private")]).start();
    let sending = rig.send(get(&format!("{url}/open")));
    let (_, mut kept_alive) = server.accept().await;
    kept_alive.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
    text(soon(sending).await.unwrap().unwrap()).await.unwrap();

    assert!(matches!(rig.refused(get(&format!("{url}/other"))).await, Error::DestinationIpProhibited));
}

#[tokio::test]
async fn a_name_that_is_not_granted_is_not_looked_up() {
    let server = Server::start().await;
    let mut rig = Setup::new(ReadOnly, &[]).start();
    let error = rig.refused(get(&format!("http://stolen-words.test:{}", server.port))).await;
    assert!(matches!(error, Error::HttpRequestDenied));
    assert!(rig.lookups.lock().is_empty());
}

#[tokio::test]
async fn redirects_are_returned_and_not_followed() {
    let (server, elsewhere) = (Server::start().await, Server::start().await);
    let mut rig = Setup::new(ReadOnly, &[&server.url]).start();
    let redirect = format!("HTTP/1.1 307 Go\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n", elsewhere.url);
    let response = rig.exchange(&server, get(&server.url), &redirect).await.1.unwrap();
    assert_eq!(response.status(), 307);
    assert_eq!(response.headers()["location"], elsewhere.url);
    assert!(elsewhere.is_untouched().await);
}

#[tokio::test]
async fn a_long_poll_works_and_no_wait_is_endless() {
    let server = Server::start().await;
    let mut rig = Setup::new(Connector, &[&server.url]).start();
    let polling = rig.send(get(&server.url));
    let (_, mut stream) = server.accept().await;
    skip_ahead(65).await;
    assert!(server.is_untouched().await); // Also lets a timer that is due fire.
    stream.write_all(OK.as_bytes()).await.unwrap();
    assert_eq!(text(soon(polling).await.unwrap().unwrap()).await.unwrap(), "ok");

    let endless = Some(Duration::MAX);
    let options = RequestOptions {
        first_byte_timeout: endless,
        between_bytes_timeout: endless,
        connect_timeout: endless,
    };
    let waiting = rig.send_with(get(&server.url), options);
    let _silent = server.accept().await;
    skip_ahead(301).await;
    assert!(matches!(soon(waiting).await.unwrap(), Err(Error::HttpResponseTimeout)));
}

#[tokio::test]
async fn a_body_that_stalls_or_is_cut_short_is_an_error() {
    let server = Server::start().await;
    let mut rig = Setup::new(Connector, &[&server.url]).start();
    let partial = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    let cut = rig.exchange(&server, get(&server.url), partial).await.1.unwrap();
    assert!(matches!(text(cut).await, Err(Error::ConnectionTerminated)));

    let options =
        RequestOptions { between_bytes_timeout: Some(Duration::from_millis(30)), ..Default::default() };
    let sending = rig.send_with(get(&server.url), options);
    let (_, mut stream) = server.accept().await;
    stream.write_all(partial.as_bytes()).await.unwrap();
    assert!(matches!(text(soon(sending).await.unwrap().unwrap()).await, Err(Error::ConnectionReadTimeout)));
}
