//! `grants.ask_hosts`. An answer never opens a private address, so a server on loopback can show that
//! an approved request passes the question, but must never receive it.

use std::io::ErrorKind;
use std::net::{IpAddr, TcpListener};

use serde_json::{Value, json};

use crate::support::*;

/// A listener on loopback, under a name that does not give that away and needs no DNS.
pub fn listen_under_a_plain_name() -> (TcpListener, String) {
    let hosts = std::fs::read_to_string("/etc/hosts").unwrap();
    let found = hosts.lines().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok().filter(IpAddr::is_loopback)?;
        let name = words.find(|name| name.rsplit('.').next() != Some("localhost"))?;
        Some((TcpListener::bind((address, 0)).ok()?, name.to_lowercase()))
    });
    let (listener, name) = found.expect("/etc/hosts must have a name for loopback other than localhost");
    listener.set_nonblocking(true).unwrap();
    let origin = format!("http://{name}:{}", listener.local_addr().unwrap().port());
    (listener, origin)
}

#[test]
fn the_owner_is_asked_about_a_new_host_and_an_answer_opens_no_private_address() {
    let (listener, origin) = listen_under_a_plain_name();
    let alice = Alice::new();
    let daemon = alice.start();
    let fetch = |url: &str| {
        alice.model.push(Reply::call("web_fetch", json!({"url": url})));
        daemon.chat(&format!("fetch {url}"))
    };
    let answer = |waiting: Value, approve: bool| {
        daemon.answer(&waiting["approvalId"], approve);
        daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"].to_string()
    };
    let page = format!("{origin}/page?q=tea");

    let waiting = fetch(&page);
    let preview = format!("Let `web` reach {origin} during this call. Its first request is to:\n{page}\n");
    assert_eq!(daemon.await_approval()["preview"], preview);
    assert_has(answer(waiting, false), "The owner denied it");
    assert_has(answer(fetch(&page), true), "has only private addresses");

    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    daemon.reload();
    let waiting = fetch(&page);
    assert_has(&daemon.await_approval()["preview"], "from now on");
    answer(waiting, true);
    assert_has(&fetch(&format!("{origin}/another"))["text"], "has only private addresses");

    let by_address = fetch(&format!("http://{}/", listener.local_addr().unwrap()));
    assert_has(&by_address["text"], "to grants.http under [addons.web]");

    alice.replace("alice.toml", "grants.ask_hosts = true # asks", "# asks");
    daemon.reload();
    assert!(!fetch(&page)["text"].to_string().contains("private addresses"), "the answer outlived its grant");
    assert_eq!(daemon.get("/api/approvals").ok(), json!([]));
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
