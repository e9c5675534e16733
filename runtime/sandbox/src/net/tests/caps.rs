//! Limits on bodies, rate and open requests.

use wasmtime_wasi_http::Error;

use super::rig::*;
use crate::net::NetMode::Connector;
use crate::net::rate::Rate;

#[tokio::test]
async fn bodies_are_capped_both_ways() {
    let server = Server::start().await;
    let mut rig = Setup::new(Connector, &[&server.url]).limit(|limits| limits.http_body = 5).start();
    let post = |body| request(&format!("POST {}", server.url), &[], body);
    let remedy = "raise limits.http_body under [addons.weather] in alice.toml";

    assert!(matches!(rig.refused(post("123456")).await, Error::HttpRequestBodySize(_)));
    assert!(rig.denial().ends_with(remedy) && server.is_untouched().await);

    let declared = rig.exchange(&server, post(""), "HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\n").await.1;
    assert!(matches!(declared, Err(Error::HttpResponseBodySize(_))));
    assert!(rig.denial().ends_with(remedy));

    let undeclared = rig.exchange(&server, post(""), &format!("{UNTIL_CLOSED}123456")).await.1.unwrap();
    assert!(matches!(text(undeclared).await, Err(Error::HttpResponseBodySize(_))));
    assert!(rig.denial().ends_with(remedy));

    let (seen, fits) = rig.exchange(&server, post("12345"), &format!("{UNTIL_CLOSED}54321")).await;
    assert!(seen.ends_with("12345"));
    assert_eq!(text(fits.unwrap()).await.unwrap(), "54321");

    let head = request(&format!("HEAD {}", server.url), &[], "");
    let large_file = rig.exchange(&server, head, "HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n").await.1;
    assert_eq!(large_file.unwrap().headers()["content-length"], "999");
}

#[tokio::test]
async fn response_headers_are_capped() {
    let server = Server::start().await;
    let mut rig = Setup::new(Connector, &[&server.url]).start();
    let answer = format!("HTTP/1.1 204 OK\r\nx-big: {}\r\n\r\n", "a".repeat(70_000));
    let outcome = rig.exchange(&server, get(&server.url), &answer).await.1;
    assert!(matches!(outcome, Err(Error::HttpResponseHeaderSectionSize(_))));
}

#[tokio::test]
async fn a_request_is_open_until_its_response_is_read_or_dropped() {
    let server = Server::start().await;
    let mut rig = Setup::new(Connector, &[&server.url]).limit(|limits| limits.open_requests = 1).start();
    let unread = rig.exchange(&server, get(&server.url), OK).await.1.unwrap();
    assert!(matches!(rig.refused(get(&server.url)).await, Error::ConnectionLimitReached));
    assert!(rig.denial().contains("raise limits.open_requests"));
    drop(unread);

    let mut kept = rig.exchange(&server, get(&server.url), OK).await.1.unwrap().into_body();
    while soon(http_body_util::BodyExt::frame(&mut kept)).await.is_some() {}
    assert!(rig.exchange(&server, get(&server.url), OK).await.1.is_ok());
}

#[tokio::test]
async fn requests_past_the_rate_are_refused() {
    let server = Server::start().await;
    let mut rig =
        Setup::new(Connector, &[&server.url]).limit(|limits| limits.requests_per_minute = 1).start();
    assert!(rig.exchange(&server, get(&server.url), OK).await.1.is_ok());
    assert!(matches!(rig.refused(get(&server.url)).await, Error::ConnectionLimitReached));
    assert!(rig.denial().contains("raise limits.requests_per_minute") && server.is_untouched().await);
}

#[tokio::test(start_paused = true)]
async fn the_allowance_refills_evenly_and_never_past_a_minutes_worth() {
    let rate = Rate::default();
    for (seconds, allowed) in [(0, 6), (5, 0), (16, 2), (3600, 6)] {
        tokio::time::advance(std::time::Duration::from_secs(seconds)).await;
        assert_eq!((0..100).filter(|_| rate.take(6)).count(), allowed, "after {seconds} s");
    }
}
