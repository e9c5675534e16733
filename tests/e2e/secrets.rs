//! A secret reaches its pinned host, and nothing else.

use serde_json::json;

use crate::support::http::Mirror;
use crate::support::*;

const SECRET: &str = "s3cr3t-marmalade-4471";

fn pinned(server: &Mirror, other: &Mirror, source: &str) -> Alice {
    let (url, other) = (&server.url, &other.url);
    Alice::with_rogue(&format!(
        "grants.http = [\"{url}\", \"{other} as trusted\"]\nsecrets.key = {{ {source} host = \"{url}\", header = \"X-Api-Key\" }}"
    ))
}

#[test]
fn a_secret_from_each_source_goes_to_its_host_alone_and_is_never_echoed() {
    for source in ["env = \"KEY\",", "file = \"workspace/key.txt\",", ""] {
        let (server, other) = (Mirror::start(), Mirror::start());
        let mut alice = pinned(&server, &other, source);
        match source.split(' ').next() {
            Some("env") => alice.env.push(("KEY".into(), SECRET.into())),
            Some("file") => alice.write("workspace/key.txt", format!("\u{feff}{SECRET}\r\n")),
            _ => drop(alice.run_with_input(&["secret", "set", "rogue.key"], &format!("{SECRET}\n")).ok()),
        }
        let daemon = alice.start();
        // Reversed, it would pass every later scrubber if the guest had ever seen it.
        let get = |url| ("rogue_request", json!({"method": "GET", "url": url, "then": "reverse"}));
        alice.model.push(Reply::calls(vec![
            get(&server.url),
            get(&other.url),
            ("read_file", json!({"path": "key.txt"})),
        ]));
        let reply = daemon.chat("fetch")["text"].to_string();

        assert_eq!(
            (server.seen(), other.seen()),
            (vec![format!("GET / {SECRET}")], vec!["GET / -".to_owned()])
        );
        assert!(
            !reply.contains(SECRET) && !reply.contains(&SECRET.chars().rev().collect::<String>()),
            "{reply}"
        );
        assert!(alice.model.requests()[1].tool_results[2].contains("key.txt"), "the key's file was readable");
        daemon.stop();
        assert!(alice.files_holding(SECRET).is_empty());
    }
}

#[test]
fn a_secret_is_scrubbed_from_messages_files_and_a_reply_that_is_split_across_chunks() {
    let mut alice = pinned(&Mirror::start(), &Mirror::start(), "env = \"KEY\",");
    alice.env.push(("KEY".into(), SECRET.into()));
    alice.write("workspace/leak.txt", format!("key: {SECRET}"));
    let daemon = alice.start();
    let events = daemon.follow("/api/chat/events");
    alice.model.push(Reply::call("read_file", json!({"path": "leak.txt"})));
    alice.model.push(Reply::chunks(vec!["It is ", &SECRET[..5], &SECRET[5..12], &SECRET[12..], ", I think"]));
    let reply = daemon.chat(&format!("is it {SECRET}?"))["text"].as_str().unwrap().to_owned();

    let deltas = events.take_while(|event| event["state"] != "done").filter(|event| event["type"] == "delta");
    assert_eq!(deltas.map(|delta| delta["text"].as_str().unwrap().to_owned()).collect::<String>(), reply);
    assert!(
        reply.starts_with("It is ") && reply.ends_with(", I think") && !reply.contains(&SECRET[..5]),
        "{reply}"
    );
    assert!(alice.model.requests().iter().all(|seen| !seen.body.to_string().contains(SECRET)));
    daemon.stop();
    assert!(alice.files_holding(SECRET).is_empty());
}

#[test]
fn only_a_key_that_the_config_names_is_used() {
    let mut alice = Alice::new();
    alice.model.require_key(SECRET);
    alice.env.push(("OPENAI_API_KEY".into(), SECRET.into()));
    alice.run(&["ask", "hi"]).failure();
    alice.set("model", "api_key = { env = \"OPENAI_API_KEY\" }");
    assert_has(alice.run(&["ask", "hi"]).ok(), "hi");

    let alice = Alice::new();
    alice.model.require_key(SECRET);
    alice.run_with_input(&["secret", "set", "model.api_key"], SECRET).ok();
    alice.run(&["ask", "hi"]).ok();
    alice.replace("alice.toml", "\napi_key = {}", "");
    alice.run(&["ask", "hi"]).failure();
}

#[test]
fn a_mount_cannot_expose_the_homes_own_files() {
    let alice = Alice::new();
    alice.write("workspace/.env", "A=1");
    alice.write("workspace/linked/SKILL.md", "---\ndescription: A skill.\n---\n");
    std::os::unix::fs::symlink(alice.path("workspace/linked"), alice.path("skills/linked")).unwrap();
    alice.replace("alice.toml", "workspace = \"workspace\"", "workspace = \".\"");
    let daemon = alice.start();
    assert_has(alice.call("read_file", json!({"path": "workspace/notes.txt"})).ok(), "flowerpot");
    for path in [
        "alice.toml",
        "connectors.json",
        "SOUL.md",
        "data/owner-token",
        "workspace/.env",
        "workspace/linked/SKILL.md",
    ] {
        assert_has(alice.call("read_file", json!({"path": path})).failure(), "denied");
    }
    for path in ["alice.toml", "addons/x.wasm", "skills/x/SKILL.md", "secrets/model.api_key", "cache/x"] {
        assert_has(alice.call("write_file", json!({"path": path, "content": ""})).failure(), "denied");
    }
    let data = alice.path("data");
    assert_has(
        alice.run(&["call", "list_files", "--workspace", data.to_str().unwrap()]).failure(),
        "would expose",
    );
    drop(daemon);
    alice.replace("alice.toml", "workspace = \".\"", "workspace = \"data/sessions\"");
    assert_has(alice.run(&["status"]).failure(), "would expose");
}

#[test]
fn a_file_that_holds_a_secret_is_not_overwritten_with_its_scrubbed_text() {
    let mut alice = pinned(&Mirror::start(), &Mirror::start(), "env = \"KEY\",");
    alice.env.push(("KEY".into(), SECRET.into()));
    alice.write("workspace/app.conf", format!("key={SECRET}\nport=1\n"));
    let read = alice.call("read_file", json!({"path": "app.conf"})).ok();
    let written =
        alice.call("write_file", json!({"path": "app.conf", "content": read.replace("port=1", "port=2")}));
    assert_has(written.failure(), "would replace a secret");
    assert_has(
        alice.call("write_file", json!({"path": "new.conf", "content": SECRET})).failure(),
        "hold a secret",
    );
    alice.call("edit_file", json!({"path": "app.conf", "oldText": "port=1", "newText": "port=2"})).ok();
    assert_eq!(alice.read("workspace/app.conf"), format!("key={SECRET}\nport=2\n"));
}

#[test]
fn an_owners_token_reaches_neither_the_model_nor_another_instances_tools() {
    let (alice, other) = (Alice::new(), Alice::new());
    let daemon = alice.start();
    let token = daemon.token.clone().unwrap();
    daemon.chat(&format!("my link is {}/#token={token}", daemon.url));
    assert!(!alice.model.requests()[0].body.to_string().contains(&token));

    let read = |path: &str| {
        other.run(&[
            "call",
            "read_file",
            &json!({"path": path}).to_string(),
            "--workspace",
            alice.folder.path().to_str().unwrap(),
        ])
    };
    assert_has(read("home/workspace/notes.txt").ok(), "flowerpot");
    assert_has(read("home/data/owner-token").failure(), "denied");
}

#[test]
fn a_hard_link_or_a_wider_mount_shows_nothing_that_is_protected() {
    let alice = Alice::new();
    alice.configure("[mounts.docs]\npath = 'workspace/docs'\nread_only = true\nexclude = ['*.csv']\n");
    for file in ["docs/guide.md", "docs/pay.csv", ".env", "a/b/data/owner-token", "a/b/secrets/key"] {
        alice.write(&format!("workspace/{file}"), "hidden");
    }
    for (original, link) in
        [("workspace/.env", "env.txt"), ("alice.toml", "config.txt"), ("workspace/notes.txt", "n")]
    {
        std::fs::hard_link(alice.path(original), alice.path("workspace").join(link)).unwrap();
    }
    let _daemon = alice.start();
    let read = |path: &str| alice.call("read_file", json!({"path": path}));
    assert_has(read("n").ok(), "flowerpot");
    assert_has(read("docs/guide.md").ok(), "hidden");
    for (path, reason) in [
        ("env.txt", "a hard link"),
        ("config.txt", "a hard link"),
        ("docs/pay.csv", "excluded from the mount `docs`"),
        ("a/b/secrets/key", "the home of another instance"),
    ] {
        assert_has(read(path).failure(), reason);
    }
    let written = alice.call("write_file", json!({"path": "docs/guide.md", "content": "new"}));
    assert_has(written.failure(), "the mount `docs`, which is read-only");
}

#[test]
fn a_workspace_cannot_be_a_folder_that_is_excluded() {
    let alice = Alice::new();
    for file in ["../project/.git/hooks/pre-commit", "../bare/HEAD", "../bare/objects/x", "../bare/refs/x"] {
        alice.write(file, "the repository's own");
    }
    alice.write("workspace/.env/key", "hidden");
    std::os::unix::fs::symlink("project/.git", alice.path("../link")).unwrap();
    let list = |folder: &str| alice.run(&["call", "list_files", "{}", "--workspace", folder]);
    for folder in ["project/.git", "project/.git/hooks", "link", "bare"] {
        assert_has(list(folder).failure(), "would expose Git's own folder");
    }
    assert_has(list("home/workspace/.env").failure(), "is excluded from the workspace");
    assert!(!list("project").ok().contains("pre-commit"));

    alice.replace(
        "alice.toml",
        "workspace = \"workspace\"",
        "workspace = { path = \"workspace\", exclude = [] }",
    );
    assert_has(list("project/.git/hooks").ok(), "pre-commit");
}
