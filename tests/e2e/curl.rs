//! `curl` in her shell: against the machine's own, and under the network rules. Every server is on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::any;
use serde_json::json;

use crate::support::http::{Mirror, serve};
use crate::support::*;

/// "tea\n", compressed by gzip.
const GZIPPED: &[u8] =
    b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x2b\x49\x4d\xe4\x02\x00\xe4\x52\x36\x17\x04\x00\x00\x00";

/// Answers with the request. A form's boundary is random, so it is replaced.
async fn echo(head: Parts, body: Bytes) -> String {
    let is_own = |name: &str, value: &str| {
        matches!(name, "host" | "expect") || (name == "user-agent" && value.starts_with("curl/"))
    };
    let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
    let mut lines: Vec<_> = headers
        .filter(|(name, value)| !is_own(name, value))
        .map(|(name, value)| format!("{name}: {value}\n"))
        .collect();
    // The length of a form depends on its boundary, and an empty body may go without one.
    let boundary = lines.iter().find_map(|line| Some(line.split_once("boundary=")?.1.trim().to_owned()));
    lines.retain(|line| !line.starts_with("content-length") || (boundary.is_none() && !body.is_empty()));
    lines.sort();
    let text = format!("{} {}\n{}{}\n", head.method, head.uri, lines.concat(), body.escape_ascii());
    boundary.map_or(text.clone(), |boundary| text.replace(&boundary, "BOUNDARY"))
}

fn start_server() -> String {
    let status =
        async |Path(code): Path<u16>| (StatusCode::from_u16(code).unwrap(), format!("status {code}\n"));
    let redirect = async |Path(code): Path<u16>, RawQuery(to): RawQuery| {
        (
            StatusCode::from_u16(code).unwrap(),
            [("location", to.unwrap_or(format!("/redirect/{code}")))],
            "moved\n",
        )
    };
    let attempts = Arc::new(AtomicUsize::new(0));
    let every_second = move || async move {
        if attempts.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
            Err(StatusCode::SERVICE_UNAVAILABLE)
        } else {
            Ok("at last\n")
        }
    };
    let router = Router::new()
        .route("/status/{code}", any(status))
        .route("/redirect/{code}", any(redirect))
        .route("/flaky", any(every_second))
        .route("/hang", any(std::future::pending::<()>))
        .route("/gzip", any(async || ([("content-encoding", "gzip")], GZIPPED)))
        .route("/bytes.bin", any(async || (0..=255).cycle().take(300_000).collect::<Vec<u8>>()));
    serve(router.fallback(echo))
}

/// A server that sends `response` to every request, and hangs up.
fn start_raw(response: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            stream.write_all(&response).unwrap();
        }
    });
    url
}

fn granted(rules: &[&str], more: &str) -> Alice {
    let alice = Alice::new();
    alice.set("addons.shell", &format!("grants.http = {}\n{more}", json!(rules)));
    alice
}

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

const COMMANDS: &str = r#"curl -s $U/a?b=c
curl -sS --url $U/one $U/two
curl -s ${U#http://}
curl -s -X DELETE -H 'X-One: 1' -H 'X-One: 2' -d a -H 'Content-Type:' -H 'X-Empty;' $U/item
curl -s -A agent -e http://example.com/ -b 'a=1; b=2' -u user:pass $U
curl -s ${U/\/\//\/\/us%40er:pass@}/login
curl -s -d a=1 -d 'b=2 3' $U
curl -s -XPOST $U
curl -s -d @lines.txt --data-raw @raw --data-binary @lines.txt $U
printf '\0\377' | curl -s --data-binary @- -H 'Content-Type: application/octet-stream' $U
curl -s --data-urlencode 'q=a b&c*~é' --data-urlencode text@lines.txt --data-urlencode =x=y $U
curl -s --json '{"a":' --json '1}' -X PUT $U
curl -s -G -d a=1 --data-urlencode 'b=c d' "$U/find?z=0"
curl -s -F name=tea -F file=@lines.txt -F 'other=@data;type=text/csv;filename=x.csv' -F plain=@data -F 'text=<lines.txt' --form-string 'at=@x;y' $U
curl -s -T lines.txt $U/folder/
curl -s -T lines.txt $U/named
curl -s -o out $U/bytes.bin; cksum out
curl -sO $U/bytes.bin; cksum bytes.bin
curl -s --create-dirs -o a/b/c $U/x -o d $U/y; cat a/b/c d
curl -s $U/bytes.bin | cksum
curl -si $U/status/404 | grep -v -e ^date -e ^content-length | sort
curl -sI $U/status/200 | grep -v ^date | sort
curl -s -D head -o /dev/null $U/status/201; head -n 1 head
curl -s -o /dev/null -w '%{http_code} %{size_download} %{content_type} %{num_redirects}\t%header{content-type}\n' $U/status/418
curl -s -w '%{redirect_url}\n' $U/redirect/302?/there
curl -sL -w '%{url_effective} %{num_redirects}\n' -H 'X-Key: k' $U/redirect/301?/there
curl -sL -d a=1 $U/redirect/302?/there
curl -sL -d a=1 $U/redirect/307?/there
curl -sL -T lines.txt $U/redirect/303?/there
curl -sIL $U/redirect/302?/there | grep HTTP
curl -sL --max-redirs 3 $U/redirect/302
curl -s $U/status/500
curl -sf -w '%{http_code} %{exitcode}\n' $U/status/404
curl -sf -o lines.txt $U/status/404; cat lines.txt
curl -s --fail-with-body $U/status/403
curl -s -o empty $U/status/204; wc -c empty
curl -s --compressed $U/gzip
curl -s $U/gzip | cksum
curl -sf --retry 2 --retry-delay 1 $U/flaky
curl -s -m 0.2 -w '%{http_code}\n' $U/hang
curl -s --connect-timeout 5 -m 50 -v $U 2>&1 | grep -c -e '^> GET / HTTP/1.1' -e '^< HTTP/1.1 200 OK'
curl -sg "$U/?a[b]=1"
curl -s "$U/a b"
curl -s -T missing $U
curl -s -o no/such/folder $U
curl -s --nonsense $U
curl -s"#;

#[test]
fn everyday_options_do_what_the_machines_curl_does() {
    let url = start_server();
    let alice = granted(&[&url], "");
    let _daemon = alice.start();
    let mut differences = Vec::new();
    for command in COMMANDS.lines() {
        let script = format!(
            "U={url}; printf 'a\\r\\nb\\n' | tee data > lines.txt; {{ {command}; }} 2>/dev/null; echo \"status $?\""
        );
        let folder = tempfile::tempdir().unwrap();
        let mut real = Command::new("bash");
        real.args(["-c", &script]).current_dir(&folder).env_clear().env("LC_ALL", "C.UTF-8");
        let real = real.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
        let (theirs, ours) =
            (String::from_utf8(real.stdout).unwrap(), bash(&alice, &format!("cd /tmp; {script}")).ok());
        if theirs != ours {
            differences.push(format!("{command}\n  curl: {theirs:?}\n  ours: {ours:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_refusal_names_the_grant_that_then_works() {
    let (alice, server) = (Alice::new(), Mirror::start());
    let command = format!("curl -s {}/a", server.url);
    let complaint = bash(&alice, &command).failure();
    assert_has(&complaint, "to grants.http under [addons.shell] in alice.toml");
    assert_eq!(server.seen(), [""; 0]);
    let rule = complaint.split("add \"").nth(1).unwrap().split('"').next().unwrap();
    alice.set("addons.shell", &format!("grants.http = [\"{rule}\"]"));
    assert_eq!(bash(&alice, &command).ok(), "GET /a -\n");

    for option in [
        "-k",
        "--proxy $U",
        "--resolve a:80:127.0.0.1",
        "-H 'Host: a'",
        "-H 'X-Forwarded-Host: a'",
        "-H Accept:",
        "-c jar",
        "-w %{certs}",
    ] {
        assert_has(
            bash(&alice, &format!("U={}; curl -s {option} $U/a", server.url)).failure(),
            "[Exit status 2",
        );
    }
    alice.write("workspace/.env", "walrus");
    assert_has(bash(&alice, &format!("curl -sG -d @.env {}/a", server.url)).failure(), "allow_credentials");
    assert_eq!(server.seen(), ["GET /a -"]);
}

#[test]
fn a_write_waits_for_the_owner_and_that_wait_is_no_timeout() {
    let server = Mirror::start();
    let alice = granted(&[&server.url], "");
    let daemon = alice.start();
    for (approve, said) in [(false, "The owner denied it"), (true, "POST /orders - two pizzas")] {
        let command =
            format!("curl -sS -m 5 --retry 2 --retry-all-errors -d 'two pizzas' {}/orders", server.url);
        alice.model.push(Reply::call("bash", json!({"command": command})));
        let waiting = daemon.chat("order");
        assert_has(&daemon.await_approval()["preview"], "two pizzas");
        std::thread::sleep(std::time::Duration::from_secs(if approve { 6 } else { 0 }));
        assert_eq!(server.seen(), [""; 0]);
        daemon.answer(&waiting["approvalId"], approve);
        assert_has(&daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"], said);
    }
    assert_eq!(server.seen(), ["POST /orders - two pizzas"]);
}

#[test]
fn a_secret_goes_to_its_host_alone_and_curl_never_sees_it() {
    let (own, other) = (Mirror::start(), Mirror::start());
    let secret = format!("secrets.key = {{ env = \"KEY\", host = \"{}\", header = \"X-Api-Key\" }}", own.url);
    let mut alice = granted(&[&own.url, &other.url], &secret);
    alice.env.push(("KEY".into(), "walrus-walrus".into()));
    let output =
        bash(&alice, &format!("{{ curl -v {} {}; env; }} 2>&1 | tr a-z A-Z", own.url, other.url)).ok();
    assert!(output.contains("GET / ") && !output.contains("WALRUS"), "{output}");
    assert_eq!([own.seen(), other.seen()], [["GET / walrus-walrus"], ["GET / -"]]);
}

#[test]
fn a_redirect_is_checked_and_takes_no_credentials_to_another_host() {
    let (first, second, ungranted) = (start_server(), start_server(), Mirror::start());
    let alice = granted(&[&first, &second], "");
    let follow = |to: &str| {
        bash(&alice, &format!("curl -sL -u a:b -b c=d -H 'X-Api-Key: e' '{first}/redirect/302?{to}/there'"))
    };
    assert_eq!(
        follow(&first).ok(),
        "GET /there\naccept: */*\nauthorization: Basic YTpi\ncookie: c=d\nx-api-key: e\n\n"
    );
    assert_eq!(follow(&second).ok(), "GET /there\naccept: */*\n\n");
    assert_has(follow(&ungranted.url).failure(), "grants.http");
    assert_eq!(ungranted.seen(), [""; 0]);
}

#[test]
fn a_body_that_is_cut_or_too_large_is_an_error() {
    let response = |header: &str, body: &[u8]| {
        start_raw([format!("HTTP/1.1 200 OK\r\n{header}\r\n\r\n").as_bytes(), body].concat())
    };
    let cases = [
        (response("content-length: 10", b"half"), 18),
        (response("transfer-encoding: chunked", b"4\r\nhalf\r\n"), 18),
        (response("content-encoding: gzip", &GZIPPED[..14]), 61),
        (response("content-length: 5000", &[b'x'; 5000]), 63),
        (response("connection: close", &[b'x'; 5000]), 18),
        (start_raw(Vec::new()), 52),
    ];
    let alice = granted(&cases.each_ref().map(|(url, _)| url.as_str()), "limits.http_body = \"4KiB\"");
    let _daemon = alice.start();
    for (url, status) in cases {
        assert_has(
            bash(&alice, &format!("curl -sS --compressed {url}")).failure(),
            &format!("curl: ({status})"),
        );
    }
}
