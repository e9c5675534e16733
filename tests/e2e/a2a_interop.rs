//! Her A2A endpoint with programs that we did not write: the official clients, and nginx.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::a2a::*;
use crate::support::http::Http;
use crate::support::*;

fn run(command: &mut Command) -> String {
    finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()).ok()
}

/// Each client makes its own assertions, in 1.0 and then in 0.3, and names the version that passed.
fn passes(client: &mut Command, alice: &Alice) {
    alice.model.respond_with(|seen| match seen.last_user_text.ends_with("slowly") {
        true => Reply::hang_after("Once upon a time\n"),
        false => Reply::chunks(vec!["Hello, ", "agent."]),
    });
    let daemon = alice.start();
    let caller = Caller::new(alice, &daemon, "official");
    assert_eq!(run(client.arg(&daemon.url).env("A2A_TOKEN", caller.token())), "1.0\n0.3\n");
}

#[test]
fn the_official_python_client() {
    let mut client = Command::new(installed("python/bin/python"));
    passes(client.arg(repository().join("tests/interop/a2a/client.py")), &Alice::new());
}

#[test]
fn the_official_javascript_client() {
    let alice = Alice::new();
    // Node looks for packages beside the script.
    let script = alice.folder.path().join("client.mjs");
    std::fs::copy(repository().join("tests/interop/a2a/client.js"), &script).unwrap();
    std::os::unix::fs::symlink(installed("node_modules"), script.with_file_name("node_modules")).unwrap();
    passes(Command::new("node").arg(script), &alice);
}

/// nginx on loopback, with the `server` block of docs/server.md. The client finds the public name there.
fn tls_proxy(alice: &Alice, daemon: &Daemon, address: SocketAddr) -> (Process, reqwest::Client) {
    let folder = alice.folder.path();
    let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=alice \
        -addext subjectAltName=DNS:alice.example.com -addext basicConstraints=critical,CA:FALSE \
        -keyout privkey.pem -out fullchain.pem";
    run(Command::new("openssl").args(certify.split_whitespace()).current_dir(folder));

    let page = std::fs::read_to_string(repository().join("docs/server.md")).unwrap();
    let mut server = page.split("```nginx").nth(1).unwrap().split("```").next().unwrap().to_owned();
    for (documented, here) in [
        ("listen 443", format!("listen {address}")),
        ("/etc/ssl/alice", folder.display().to_string()),
        ("http://127.0.0.1:3002", daemon.url.clone()),
    ] {
        assert_has(&server, documented);
        server = server.replace(documented, &here);
    }
    let scratch =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path tmp;"));
    // `user` counts only for root, for whom nginx would look for a group that may not exist.
    let config = format!(
        "user root; daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {} {server} }}",
        scratch.concat()
    );
    std::fs::write(folder.join("nginx.conf"), config).unwrap();
    let mut nginx = Command::new(installed("nginx"));
    let nginx =
        Process(nginx.arg("-p").arg(folder).args(["-e", "stderr", "-c", "nginx.conf"]).spawn().unwrap());
    wait_until("nginx listens", || TcpStream::connect(address).is_ok());

    let certificate =
        reqwest::Certificate::from_pem(&std::fs::read(folder.join("fullchain.pem")).unwrap()).unwrap();
    let client = reqwest::Client::builder().tls_certs_only([certificate]).no_proxy();
    (nginx, client.resolve("alice.example.com", address).build().unwrap())
}

#[test]
fn behind_a_tls_proxy_the_card_the_checks_and_streams_follow_the_public_url() {
    let alice = Alice::new();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let public = format!("https://alice.example.com:{}", address.port());
    let bind = if cfg!(target_os = "linux") { "127.0.0.2" } else { "127.0.0.1" };
    alice.configure(&format!("[gateway]\nbind = \"{bind}\""));
    let daemon = alice.start();
    assert_has(&daemon.url, bind);
    let (_nginx, client) = tls_proxy(&alice, &daemon, address);
    let outside = Http::new(&public, None).with_client(client);
    assert_has(outside.get(CARD).text, "set gateway.public_url");

    alice.set("gateway", &format!("public_url = \"{public}\""));
    daemon.reload();
    assert_eq!(outside.get(CARD).ok()["supportedInterfaces"][0]["url"], format!("{public}/a2a"));
    assert_eq!(outside.post("/a2a", json!({})).status, 401);
    let caller = Caller(outside.with_token(Some(Caller::new(&alice, &daemon, "scout").token())));
    assert_eq!(said(&caller.send("c", "@alice hello")), "echo: scout: @alice hello");
    for (header, value, status) in [
        ("origin", &*public, 200),
        ("origin", "https://other.example.com", 403),
        ("host", "other.example.com", 403),
    ] {
        let request = caller.request("ListTasks", json!({})).header(header, value);
        assert_eq!(caller.0.exchange(request).status, status, "{header}: {value}");
    }

    // This reply never ends, so a proxy that buffered it would show nothing.
    alice.model.push(Reply::hang_after("Once upon a time\n"));
    let mut stream = caller.stream("SendStreamingMessage", message("c", "@alice a story"));
    let chunk = stream.find_map(|event| event.get("artifactUpdate").cloned()).unwrap();
    assert_eq!(state(&caller.call("CancelTask", json!({"id": chunk["taskId"]}))), "CANCELED");

    alice.run(&["token", "a2a", "--name", "scout", "--revoke"]).ok();
    assert_eq!(caller.attempt("ListTasks", json!({})).status, 401);
    daemon.stop();
    let (_daemon, link) = Process::serving(alice.command(&["run", "--port", "0"]).stderr(Stdio::null()));
    assert!(link.starts_with(&format!("{public}/#token=")));
}
