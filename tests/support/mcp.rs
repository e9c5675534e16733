//! A bare MCP client over stdio or HTTP, and the outside programs of `tests/interop/mcp`.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use super::http::{Answer, Http};
use super::{Alice, Daemon, repository, test_cache};

pub fn interop_source(name: &str) -> PathBuf {
    repository().join("tests/interop/mcp").join(name)
}

/// Something that `scripts/setup-mcp-interop` has installed.
pub fn interop_tool(path: &str) -> PathBuf {
    let path = test_cache().join("mcp").join(path);
    assert!(path.exists(), "{} is missing; run scripts/setup-mcp-interop", path.display());
    path
}

/// The text of a tool's result, which must not be an error.
#[track_caller]
pub fn said(result: Value) -> String {
    assert_eq!(result["isError"], false, "{result}");
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

/// The text of a tool's result, which must be an error.
#[track_caller]
pub fn refused(result: Value) -> String {
    assert_eq!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

/// The approval that a tool's result waits for.
#[track_caller]
pub fn awaited(result: &Value) -> String {
    assert_eq!(result["structuredContent"]["state"], "waiting", "{result}");
    result["structuredContent"]["approvalId"].as_str().unwrap().to_owned()
}

pub trait McpClient {
    /// The `result` of a request.
    fn request(&mut self, method: &str, params: Value) -> Value;

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    fn collect(&mut self, approval: &str) -> Value {
        self.call("collect_outcome", json!({"approvalId": approval}))
    }

    fn tool(&mut self, name: &str) -> Option<Value> {
        let listed = self.request("tools/list", json!({}));
        listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).cloned()
    }
}

/// `alice mcp`, in the 2025 era. Dropping it is `kill -9`.
pub struct StdioClient {
    pub child: Child,
    messages: Receiver<Value>,
    notices: Vec<Value>,
    requests: u64,
}

impl StdioClient {
    pub fn start(alice: &Alice, flags: &[&str]) -> Self {
        let mut command = alice.command(&[&["mcp"], flags].concat());
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut lines = output.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(serde_json::from_str::<Value>(&line).unwrap()))
        });
        let mut client = Self { child, messages, notices: Vec::new(), requests: 0 };
        let info = json!({"name": "test", "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}),
        );
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, message: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn receive(&self) -> Value {
        self.messages.recv_timeout(Duration::from_secs(60)).expect("`alice mcp` went silent")
    }

    pub fn next_notice(&mut self) -> Value {
        self.notices.pop().unwrap_or_else(|| self.receive())
    }

    /// Closes its input, and expects a clean exit.
    pub fn close(mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success());
    }
}

impl McpClient for StdioClient {
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}));
        loop {
            let message = self.receive();
            if message["id"] == self.requests {
                return message.get("result").unwrap_or_else(|| panic!("{message}")).clone();
            }
            self.notices.push(message);
        }
    }
}

impl Drop for StdioClient {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// One of the HTTP servers, in the 2026 era.
pub struct HttpClient {
    pub http: Http,
    pub path: String,
}

impl HttpClient {
    /// With the token of that surface and name.
    pub fn new(daemon: &Daemon, surface: &str, name: &str) -> Self {
        let made = daemon.post("/api/tokens", json!({"surface": surface, "name": name})).ok();
        Self { http: daemon.with_token(made["token"].as_str()), path: format!("/{surface}") }
    }

    pub fn exchange(&self, method: &str, mut params: Value) -> Answer {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let mut request = self
            .http
            .request("POST", &self.path)
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", method);
        if let Some(name) = params["name"].as_str() {
            request = request.header("mcp-name", name);
        }
        self.http
            .exchange(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})))
    }

    /// The HTTP status of a request for the tools.
    pub fn status(&self) -> u16 {
        self.exchange("tools/list", json!({})).status
    }
}

impl McpClient for HttpClient {
    fn request(&mut self, method: &str, params: Value) -> Value {
        let answer = self.exchange(method, params);
        let lines = answer.text.lines().map(|line| line.trim_start_matches("data:"));
        let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.find_map(|message| message.get("result").cloned()).unwrap_or_else(|| panic!("{answer:?}"))
    }
}
