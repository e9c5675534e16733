//! Tool calls over MCP's stdio, against other sandboxes in the same run.

use std::fmt::Display;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::figures::{Target, in_turns, report};
use crate::support::alice::{Alice, eventually, repository, test_cache};

struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Server {
    fn start(mut command: Command) -> Self {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut process = started.unwrap_or_else(|error| panic!("{command:?}: {error}; run `make bench`"));
        let mut server =
            Self { output: BufReader::new(process.stdout.take().unwrap()), process, requests: 0 };
        let client = json!({"name": "bench", "version": "1"});
        server.ask(
            "initialize",
            &json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    fn send(&mut self, message: impl Display) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn ask(&mut self, method: &str, params: &Value) -> Value {
        self.requests += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}));
        let mut messages =
            (&mut self.output).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        messages.find(|message: &Value| message["id"] == self.requests).unwrap()["result"].take()
    }

    /// One call of the tool whose name ends in `suffix`, checked for `expected`.
    fn caller(mut self, suffix: &str, arguments: Value, expected: &'static str) -> impl FnMut() + use<> {
        let name = eventually("the server lists the tool", || {
            let listed = self.ask("tools/list", &json!({}));
            let mut names = listed["tools"].as_array()?.iter().filter_map(|tool| tool["name"].as_str());
            names.find(|name| name.ends_with(suffix)).map(str::to_owned)
        });
        let params = json!({"name": name, "arguments": arguments});
        let result = self.ask("tools/call", &params);
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        assert!(text.contains(expected) && result["isError"] != true, "{result}");
        // The timed calls are checked as text, since the client's own parsing would count for each server.
        let (params, content) = (params.to_string(), format!(r#""text":{}"#, json!(text)));
        move || {
            self.requests += 1;
            let id = format!(r#""id":{},"#, self.requests);
            self.send(format_args!(r#"{{"jsonrpc":"2.0",{id}"method":"tools/call","params":{params}}}"#));
            let mut lines = (&mut self.output).lines().map(Result::unwrap);
            let answer = lines.find(|line| line.contains(&id)).unwrap();
            assert!(answer.contains(&content) && !answer.contains(r#""isError":true"#), "{answer}");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn against_wassette() {
    let [alone, served] = [(); 2].map(|()| {
        let alice = Alice::new();
        alice.add_test_guest("ordinary", "ordinary", "");
        alice
    });
    let components = alone.folder.path().join("wassette");
    fs::create_dir(&components).unwrap();
    fs::copy(repository().join("target/test-guests/ordinary.wasm"), components.join("ordinary.wasm"))
        .unwrap();
    let mut wassette = Command::new(test_cache().join("wassette/run"));
    wassette.args(["run", "--disable-builtin-tools", "--component-dir"]).arg(components);
    wassette.env_clear().env("HOME", alone.folder.path());
    let _daemon = served.start();

    let [mut theirs, mut ours, mut relayed] = [wassette, alone.command(&["mcp"]), served.command(&["mcp"])]
        .map(|command| Server::start(command).caller("echo", json!({"text": "hello"}), "hello"));
    let [theirs, ours, relayed] =
        in_turns(30, 200, [&mut theirs, &mut ours, &mut relayed]).map(|all| all.median() * 1e3);
    for (measure, ours) in [
        ("tools/call over stdio, Wassette's time over ours", ours),
        ("The same, relayed to a running daemon", relayed),
    ] {
        report(
            measure,
            theirs / ours,
            "times",
            Target::None,
            &format!("{ours:.0} µs against {theirs:.0} µs"),
        );
    }
}

/// The same calls in two homes, of which one records nothing.
pub fn against_no_recording() {
    let pipeline = "cat notes.txt | sort | uniq -c | sort -rn | grep flowerpot";
    for (what, tool, arguments, expected, each) in [
        ("An echo", "echo", json!({"text": "hello"}), "hello", 200),
        ("Reading a file", "read_file", json!({"path": "notes.txt"}), "flowerpot", 100),
        ("A pipeline", "bash", json!({"command": pipeline}), "flowerpot", 20),
        ("grep in 2,000 files", "bash", json!({"command": "grep -r sage garden"}), "sage", 1),
    ] {
        let homes = [true, false].map(|enabled| {
            let alice = Alice::new();
            alice.add_test_guest("ordinary", "ordinary", "");
            alice.configure(&format!("[recordings]\nenabled = {enabled}"));
            for file in 0..2000 {
                let herbs = if file == 0 { "sage\n".into() } else { "basil and mint\n".repeat(300) };
                alice.write(&format!("workspace/garden/{}/{file}.txt", file / 50), herbs);
            }
            alice
        });
        let [mut on, mut off] = homes
            .each_ref()
            .map(|alice| Server::start(alice.command(&["mcp"])).caller(tool, arguments.clone(), expected));
        let [on, off] = in_turns(30, each, [&mut on, &mut off]).map(|all| all.median());
        assert!(homes[0].path("data/recordings").exists() && !homes[1].path("data/recordings").exists());
        let (measure, detail) =
            (format!("{what}, recorded over not"), format!("{on:.3} ms against {off:.3} ms"));
        report(&measure, on / off, "times", Target::AtMost(1.1), &detail);
    }
}

pub fn against_bubblewrap() {
    let pipeline = "cat words.txt | sort | uniq -c | sort -rn | head -n 1 | awk '{print $2 \"=\" $1}'";
    race_bubblewrap("A bash pipeline", pipeline, &["bash", "-c", pipeline], "basil=3", 1.0);
    let python = ["/usr/bin/python3", "-c", "1"];
    race_bubblewrap("Starting Python", "python3 -c 1", &python, "", 3.0);
}

fn race_bubblewrap(what: &str, command: &str, native: &[&str], expected: &'static str, target: f64) {
    let alice = Alice::new();
    alice.write("workspace/words.txt", "basil\nmint\nbasil\nsage\nmint\nbasil\nthyme\n");
    let mut ours =
        Server::start(alice.command(&["mcp"])).caller("bash", json!({"command": command}), expected);

    let mut bubblewrap = Command::new("bwrap");
    bubblewrap.args(["--unshare-all", "--ro-bind", "/", "/", "--chdir"]).arg(alice.path("workspace"));
    bubblewrap.args(native).env("LC_ALL", "C");
    let mut theirs = || {
        let output = bubblewrap.output().expect("install bubblewrap");
        assert!(output.status.success() && output.stdout.trim_ascii() == expected.as_bytes(), "{output:?}");
    };
    let [theirs, ours] = in_turns(20, 25, [&mut theirs, &mut ours]).map(|all| all.median());
    let (measure, detail) =
        (format!("{what}, bubblewrap's time over ours"), format!("{ours:.2} ms against {theirs:.2} ms"));
    report(&measure, theirs / ours, "times", Target::AtLeast(target), &detail);
}
