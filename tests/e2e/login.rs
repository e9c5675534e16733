//! `alice login` and `alice logout`, against the authorisation server of the official Python SDK.

mod servers;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use url::Url;

use crate::support::chats::{OWNER, Service};
use crate::support::http::Http;
use crate::support::mcp::*;
use crate::support::*;

struct Tracker {
    process: Child,
    http: Http,
    url: String,
}

impl Tracker {
    fn start(flags: &[&str]) -> Self {
        let mut python = Command::new(interop_tool("python/bin/python"));
        python.arg(interop_source("oauth_server.py")).args(flags).env_clear().stdout(Stdio::piped());
        let mut process = python.spawn().unwrap();
        let origin = first_line(&mut process);
        Self { process, http: Http::new(&origin, None), url: format!("{origin}/mcp") }
    }

    fn control(&self, order: Value) -> Value {
        self.http.post("/control", order).ok()
    }

    fn count(&self, what: &str) -> u64 {
        self.control(json!({}))[what].as_u64().unwrap()
    }

    /// A home that has it as `tracker`. `keys` are the rest of its table.
    fn home(&self, keys: &str) -> Alice {
        let alice = Alice::new();
        alice.configure(&format!(
            "[addons.tracker]\nmcp.url = {:?}\nmcp.read_only = [\"whoami\"]\n{keys}",
            self.url
        ));
        alice
    }

    fn signed_in_home(&self) -> Alice {
        let alice = self.home("");
        sign_in(&alice).ok();
        alice.run(&["mcp", "accept", "tracker", "--yes"]).ok();
        alice
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn first_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line.trim().to_owned()
}

/// Starts `alice login tracker`, and returns the address that it prints.
fn begin(alice: &Alice, flags: &[&str]) -> (Child, String) {
    let mut login =
        alice.command(&[&["login", "tracker"], flags].concat()).stdin(Stdio::piped()).spawn().unwrap();
    let address = first_line(&mut login);
    assert!(address.starts_with("http"), "{:?}", finish(login));
    (login, address)
}

/// The address that the authorisation server sends a browser on to.
fn consent(address: &str) -> String {
    let browser = Http::new(address, None);
    let client =
        reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
    let answer = browser.with_client(client.build().unwrap()).get("");
    answer.headers.get("location").unwrap_or_else(|| panic!("{}", answer.text)).to_str().unwrap().to_owned()
}

fn sign_in(alice: &Alice) -> Ran {
    let (login, address) = begin(alice, &[]);
    assert_has(Http::new(&consent(&address), None).get("").text, "Close this page");
    finish(login)
}

fn paste(mut login: Child, text: &str) -> Ran {
    writeln!(login.stdin.take().unwrap(), "{text}").unwrap();
    finish(login)
}

fn whoami(alice: &Alice) -> Ran {
    alice.call("tracker__whoami", json!({}))
}

fn stored(alice: &Alice) -> String {
    files_under(&alice.path("secrets"))
        .iter()
        .map(|file| alice.read(&format!("secrets/{}", file.display())))
        .collect()
}

#[test]
fn a_running_daemon_takes_up_a_sign_in_renews_it_once_and_never_shows_a_token() {
    let (tracker, alice) = (Tracker::start(&[]), Alice::new());
    let daemon = alice.start();
    let added = alice.run(&["addon", "add", &tracker.url, "--name", "tracker", "--yes"]);
    assert_has(&added.stderr, "It needs a sign-in: run `alice login tracker");
    added.ok();
    alice.replace("alice.toml", "[addons.tracker]", "[addons.tracker]\nmcp.read_only = [\"whoami\"]");
    daemon.await_problem("it needs a sign-in; run `alice login tracker");
    assert_has(alice.run(&["mcp", "accept", "tracker", "--yes"]).failure(), "alice login tracker");

    assert_has(sign_in(&alice).stderr, "alice mcp accept tracker");
    alice.run(&["mcp", "accept", "tracker", "--yes"]).ok();
    assert_has(whoami(&alice).ok(), "scopes issues; tokens [redacted] [redacted]");

    // Four calls meet a 401 at once, and the refresh token works only once.
    tracker.control(json!({"forget": ["access"]}));
    alice.model.push(Reply::calls(vec![("tracker__whoami", json!({})); 4]));
    daemon.chat("who am I?");
    let seen = alice.model.requests().pop().unwrap();
    assert_eq!(seen.tool_results.len(), 4);
    seen.tool_results
        .iter()
        .for_each(|result| assert_has(result, &format!("tokens{}", " [redacted]".repeat(4))));
    assert_eq!(tracker.count("refreshes"), 1);

    for token in tracker.control(json!({}))["issued"].as_array().unwrap() {
        assert!(alice.files_holding(token.as_str().unwrap()).is_empty());
    }

    // The rotated token outlives a crash.
    drop(daemon);
    tracker.control(json!({"forget": ["access"]}));
    let daemon = alice.start();
    assert_has(whoami(&alice).ok(), "scopes issues");
    assert_eq!(tracker.count("refreshes"), 2);
    let issued = tracker.control(json!({}))["issued"].as_array().unwrap().clone();
    assert_has(stored(&alice), issued[5].as_str().unwrap());
    // The earlier ones no longer work, and the server has repeated them to a daemon that never had them.
    for token in &issued[4..] {
        assert_eq!(alice.files_holding(token.as_str().unwrap()), [""; 0].map(std::path::PathBuf::from));
    }

    assert_has(alice.run(&["logout", "tracker"]).stderr, "deleted and revoked");
    assert_eq!((tracker.count("live"), stored(&alice)), (0, String::new()));
    assert_has(whoami(&alice).failure(), "it needs a sign-in; run `alice login tracker");
    daemon.await_problem("alice login tracker");
}

#[test]
fn a_token_is_renewed_before_it_expires_and_an_ended_sign_in_is_told_everywhere() {
    let tracker = Tracker::start(&[]);
    // The server goes on taking these tokens, so only their stated life can cause a refresh.
    tracker.control(json!({"expires_in": 1}));
    let mut alice = tracker.signed_in_home();
    tracker.control(json!({"expires_in": 3600}));
    let before = tracker.count("refreshes");
    std::thread::sleep(std::time::Duration::from_secs(1));
    whoami(&alice).ok();
    whoami(&alice).ok();
    assert_eq!(tracker.count("refreshes"), before + 1);

    let telegram = alice.join_telegram(json!({}));
    let daemon = alice.start();
    telegram.say(OWNER, "/help");
    telegram.await_message(OWNER, "/stop");
    tracker.control(json!({"forget": ["access", "refresh"]}));
    let advice = "its sign-in has expired or was revoked; run `alice login tracker";
    alice.model.push(Reply::call("tracker__whoami", json!({})));
    telegram.say(OWNER, "who am I?");
    let has_result = |seen: &model::Seen| !seen.tool_results.is_empty();
    assert_has(
        &eventually("the model is told", || alice.model.requests().into_iter().find(has_result)).tool_results
            [0],
        advice,
    );
    telegram.await_message(OWNER, "cannot be used: its sign-in has expired or was revoked");
    daemon.await_problem(advice);
    alice.call("time_now", json!({})).ok();
    daemon.stop();
    assert_has(alice.run(&["status"]).stdout, advice);
    assert_has(alice.run(&["doctor"]).stdout, advice);

    sign_in(&alice).ok();
    whoami(&alice).ok();
}

#[test]
fn a_pasted_address_signs_in_and_each_failed_sign_in_says_what_to_do() {
    let tracker = Tracker::start(&[]);
    let alice = tracker.home("");
    let failed = |ran: Ran, cause: &str| {
        let complaint = ran.failure();
        assert_has(&complaint, cause);
        assert_has(&complaint, "To try again, run `alice login tracker");
        assert!(!alice.path("secrets").exists() || stored(&alice).is_empty());
    };
    failed(alice.run(&["login", "tracker", "--timeout", "1"]), "timed out");
    let (login, address) = begin(&alice, &[]);
    failed(paste(login, &consent(&address).replace("state=", "state=x")), "wrong `state`");
    let (login, address) = begin(&alice, &[]);
    failed(paste(login, &format!("{}&iss=https://other.example", consent(&address))), "other.example");
    tracker.control(json!({"consent": false}));
    failed(sign_in(&alice), "access was refused");
    assert_eq!(tracker.control(json!({"consent": true}))["issued"], json!([]));
    assert_has(alice.run(&["doctor"]).stdout, "it needs a sign-in; run `alice login tracker");
    assert_has(alice.run(&["login", "files"]).failure(), "not an MCP server");
    assert_has(alice.run(&["login", "trakcer"]).failure(), "Did you mean `tracker`?");

    let (login, address) = begin(&alice, &["--scope", "wiki"]);
    let asked: Vec<_> = Url::parse(&address).unwrap().query_pairs().into_owned().collect();
    for (key, value) in
        [("code_challenge_method", "S256"), ("resource", tracker.url.as_str()), ("scope", "issues wiki")]
    {
        assert!(asked.contains(&(key.into(), value.into())), "{address}");
    }
    let done = paste(login, &format!("what?\r\n \"{}\" \r", consent(&address)));
    assert_has(&done.stderr, "Paste the whole address");
    done.ok();
    alice.run(&["mcp", "accept", "tracker", "--yes"]).ok();
    assert_has(whoami(&alice).ok(), "scopes issues wiki");

    // The token stays with the address that it was got for, even on the same host.
    let elsewhere = servers::Site::start();
    alice.replace("alice.toml", &tracker.url, &format!("{}/mcp", elsewhere.origin));
    whoami(&alice).failure();
    let seen = elsewhere.seen().to_lowercase();
    assert!(!seen.is_empty() && !seen.contains("bearer"), "{seen}");
    assert_has(alice.run(&["addon", "remove", "tracker"]).stderr, "deleted and revoked");
    assert_eq!((tracker.count("live"), stored(&alice)), (0, String::new()));
}

#[test]
fn a_server_that_registers_no_clients_takes_one_from_the_config() {
    let tracker = Tracker::start(&["--no-registration"]);
    assert_has(tracker.home("").run(&["login", "tracker"]).failure(), "mcp.oauth.client_id");
    for method in ["client_secret_basic", "client_secret_post"] {
        // With port 0 any free one is used, which the test then registers.
        let oauth = "mcp.oauth = { client_id = \"mine\", redirect_uri = \"http://127.0.0.1:0/back\" }";
        let alice = tracker.home(&format!("{oauth}\nsecrets.client_secret = {{}}"));
        assert_has(alice.run(&["login", "tracker"]).failure(), "alice secret set tracker.client_secret");
        alice.run_with_input(&["secret", "set", "tracker.client_secret"], "a secret+/:%").ok();
        let (login, address) = begin(&alice, &[]);
        let url = Url::parse(&address).unwrap();
        let (_, redirect) = url.query_pairs().find(|(key, _)| key == "redirect_uri").unwrap();
        assert!(redirect.ends_with("/back"), "{redirect}");
        tracker.control(json!({"client": {
            "client_id": "mine", "client_secret": "a secret+/:%", "redirect_uris": [redirect],
            "scope": "issues", "token_endpoint_auth_method": method,
        }}));
        paste(login, &consent(&address)).ok();
        tracker.control(json!({"forget": ["access"]}));
        alice.run(&["mcp", "accept", "tracker", "--yes"]).ok();
    }
    assert_eq!(tracker.count("refreshes"), 2);
}
