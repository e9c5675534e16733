//! Secrets on their way out, and on their way back.

use http_body_util::BodyExt;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use wasmtime_wasi_http::Error;

use super::rig::*;
use crate::net::NetMode::Connector;
use crate::net::NetPolicy;
use crate::{Scrubber, Secret};

const TOKEN_IN_QUERY: &str = "4711%3AZq8-tok%2Fen%2Bvalue";

fn pinned(server: &Server, places: serde_json::Value) -> Rig {
    Setup::new(Connector, &[&server.url]).secret(token(&server.url, places)).start()
}

#[tokio::test]
async fn a_secret_replaces_what_the_guest_put_in_its_place() {
    let server = Server::start().await;
    let mut rig = pinned(&server, json!([{"header": "Authorization", "prefix": "Bot "}, {"query": "key"}]));
    let line = format!("GET {}/?key=a&q=b%20c&%6Bey=d&keys=e", server.url);
    let mine = [("authorization", "mine"), ("authorization", "mine too")];
    let (seen, _) = rig.exchange(&server, request(&line, &mine, ""), OK).await;
    assert_eq!(first_line(&seen), format!("GET /?q=b%20c&keys=e&key={TOKEN_IN_QUERY}"));
    assert_eq!(header(&seen, "authorization"), [format!("Bot {TOKEN}")]);
}

#[tokio::test]
async fn a_path_secret_goes_in_once_and_only_at_its_prefix() {
    let server = Server::start().await;
    let mut rig =
        pinned(&server, json!([{"path": "/bot"}, {"path": "/file/bot"}, {"path": "/bot"}, {"path": "/v6/"}]));
    let cases = [
        ("/bot/getMe", "/bot{}/getMe"),
        ("/file/bot/photos/1.jpg", "/file/bot{}/photos/1.jpg"),
        ("/bot/bot/send?text=/bot/", "/bot{}/bot/send?text=/bot/"),
        ("/v6//latest", "/v6/{}/latest"),
        ("/bot99:mine/send", "/bot99:mine/send"),
        ("/echo/bot/x", "/echo/bot/x"),
        ("/bot/../echo", "/echo"),
    ];
    for (asked, sent) in cases {
        let (seen, _) = rig.exchange(&server, get(&format!("{}{asked}", server.url)), OK).await;
        assert_eq!(first_line(&seen), format!("GET {}", sent.replace("{}", TOKEN)));
    }
}

#[tokio::test]
async fn a_secret_goes_only_to_its_pinned_host_and_path() {
    let (server, other) = (Server::start().await, Server::start().await);
    let secret = token(&format!("{}/api", server.url), json!([{"header": "x-key"}, {"path": "/bot"}]));
    let mut rig = Setup::new(Connector, &[&server.url, &other.url]).secret(secret).start();
    for (server, path, copies) in
        [(&server, "/api/bot/x", 2), (&server, "/bot/x", 0), (&other, "/api/bot/x", 0)]
    {
        let (seen, _) = rig.exchange(server, get(&format!("{}{path}", server.url)), OK).await;
        assert_eq!(seen.matches(TOKEN).count(), copies, "{seen}");
    }
}

#[tokio::test]
async fn an_echoed_secret_is_scrubbed_from_headers_and_a_body_sent_byte_by_byte() {
    let server = Server::start().await;
    let mut rig = pinned(&server, json!([{"query": "key"}]));
    let sending = rig.send(get(&server.url));
    let (_, mut stream) = server.accept().await;
    let body = format!("you sent {TOKEN}\nas {TOKEN_IN_QUERY}, 4711");
    let head =
        format!("HTTP/1.1 302 Go\r\nlocation: /?key={TOKEN_IN_QUERY}\r\ntransfer-encoding: chunked\r\n\r\n");
    let chunks: String = body.chars().map(|c| format!("1\r\n{c}\r\n")).collect();
    stream.write_all(format!("{head}{chunks}0\r\nx-late: {TOKEN}\r\n\r\n").as_bytes()).await.unwrap();

    let (head, body) = soon(sending).await.unwrap().unwrap().into_parts();
    assert_eq!(head.headers["location"], "/?key=[redacted]");
    assert!(head.extensions.is_empty());
    let body = soon(body.collect()).await.unwrap();
    assert!(body.trailers().is_none());
    assert_eq!(body.to_bytes(), "you sent [redacted]\nas [redacted], 4711");
}

#[tokio::test]
async fn other_addons_secrets_are_scrubbed_too_and_no_stale_length_is_left() {
    let server = Server::start().await;
    let scrubber = Scrubber::new(["Someone-Elses-Key".to_owned()]);
    let mut rig = Setup { scrubber, ..Setup::new(Connector, &[&server.url]) }.start();
    let answer =
        "HTTP/1.1 200 OK\r\nx-Someone-Elses-Key: 1\r\nx-a: 1\r\ncontent-length: 17\r\n\r\nSomeone-Elses-Key";
    let response = rig.exchange(&server, get(&server.url), answer).await.1.unwrap();
    assert_eq!(response.headers().keys().collect::<Vec<_>>(), ["x-a"]);
    assert_eq!(text(response).await.unwrap(), "[redacted]");
}

#[tokio::test]
async fn a_response_streams_by_line_so_that_its_timing_confirms_no_guess() {
    let server = Server::start().await;
    let mut rig = pinned(&server, json!([]));
    for guess in ["471", "999"] {
        let sending = rig.send(get(&server.url));
        let (_, mut stream) = server.accept().await;
        stream.write_all(format!("{UNTIL_CLOSED}data: hi\n\n{guess}").as_bytes()).await.unwrap();
        let mut body = soon(sending).await.unwrap().unwrap().into_body();
        assert_eq!(soon(body.frame()).await.unwrap().unwrap().into_data().unwrap(), "data: hi\n\n");
        assert!(never(body.frame()).await);
        drop(stream);
        assert_eq!(soon(body.collect()).await.unwrap().to_bytes(), guess);
    }
}

#[tokio::test]
async fn compression_and_ranges_cannot_carry_a_secret_past_the_scrubber() {
    let (server, other) = (Server::start().await, Server::start().await);
    let secret = token(&server.url, json!([{"path": "/bot"}]));
    let mut rig = Setup::new(Connector, &[&server.url, &other.url]).secret(secret).start();
    let sly = [("accept-encoding", "gzip"), ("range", "bytes=0-3"), ("accept-charset", "utf-16")];
    let ask = |server: &Server| request(&format!("GET {}/log-of-requests", server.url), &sly, "");

    for head in ["200 OK\r\ncontent-encoding: gzip", "200 OK\r\ntransfer-encoding: gzip", "206 Part"] {
        let (seen, outcome) = rig.exchange(&server, ask(&server), &format!("HTTP/1.1 {head}\r\n\r\n")).await;
        assert_eq!(header(&seen, "accept-encoding"), ["identity"]);
        assert!(!seen.contains("bytes=") && !seen.contains("utf-16"), "{seen}");
        assert!(matches!(outcome, Err(Error::HttpResponseContentCoding(_))), "{head}");
        assert!(rig.denial().contains("cannot be scrubbed"));
    }

    let (seen, outcome) =
        rig.exchange(&other, ask(&other), "HTTP/1.1 206 Part\r\ncontent-encoding: gzip\r\n\r\n").await;
    assert_eq!((header(&seen, "range"), header(&seen, "accept-encoding")), (vec!["bytes=0-3"], vec!["gzip"]));
    assert_eq!(outcome.unwrap().status(), 206);
}

#[tokio::test]
async fn no_error_or_denial_holds_the_url_with_its_token() {
    let server = Server::start().await;
    let secret = token(&server.url, json!([{"path": "/bot"}]));
    let mut rig = Setup::new(Connector, &[&server.url]).secret(secret).start();
    for answer in ["", &format!("{TOKEN}\r\n\r\n"), "HTTP/1.1 200 OK\r\ncontent-length: 99999999999\r\n\r\n"]
    {
        let (seen, outcome) = rig.exchange(&server, get(&format!("{}/bot/getMe", server.url)), answer).await;
        let error = outcome.unwrap_err();
        let told = format!("{error} {error:?} {:?}", rig.denials.take());
        assert!(seen.contains("Zq8") && !told.contains("Zq8"), "{told}");
    }
}

#[test]
fn a_bad_place_is_refused_without_showing_the_value() {
    let cases = [
        (token("*", json!([{"header": "x-key"}])), "every host"),
        (token("", json!([{"header": "x-key"}])), "names no host"),
        (token("api.test", json!([{}])), "exactly one"),
        (token("api.test", json!([{"header": "x-key", "query": "key"}])), "exactly one"),
        (token("api.test", json!([{"header": "Host"}])), "not a header that can carry it"),
        (token("api.test", json!([{"path": "bot"}])), "plain path"),
        (
            Secret { value: format!("{TOKEN}\n"), ..token("api.test", json!([{"header": "x-key"}])) },
            "line break",
        ),
    ];
    for (secret, reason) in cases {
        assert!(!format!("{secret:?}").contains(TOKEN));
        let error =
            NetPolicy::new("weather", &grants(&[]), &grants(&[]), vec![secret]).err().unwrap().to_string();
        assert!(error.contains("`token`") && error.contains(reason) && !error.contains(TOKEN), "{error}");
    }
}
