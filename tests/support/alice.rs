//! The real binary in a temporary home: alpha-Alice, with a fake model.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::http::Http;
use super::model::{FakeModel, Wire};

pub const BINARY: &str = env!("CARGO_BIN_EXE_alice");

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Where tests keep what is slow to make. Compiled components are shared between homes.
pub fn test_cache() -> PathBuf {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let user_cache =
        || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    variable("ALICE_TEST_CACHE").unwrap_or_else(|| user_cache().join("alice"))
}

/// The files in a folder, relative to it, without what linters and interpreters leave behind.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_file() {
            files.push(name.into());
        } else if entry.path().is_dir()
            && !name.starts_with('.')
            && !["__pycache__", "node_modules"].contains(&&*name)
        {
            files.extend(files_under(&entry.path()).into_iter().map(|file| Path::new(&name).join(file)));
        }
    }
    files
}

/// Polls until `check` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(what, || check().then_some(()));
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Compares with a file in the repository. `make golden` rewrites those files.
#[track_caller]
pub fn assert_golden(file: &str, actual: &str) {
    let path = repository().join(file);
    if std::env::var_os("ALICE_REWRITE_GOLDEN").is_some() {
        fs::write(&path, actual).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == actual,
        "{file} is stale; `make golden` rewrites it to:\n{actual}"
    );
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The complaint of a command that must have failed, without a panic.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

pub struct Alice {
    pub folder: tempfile::TempDir,
    pub model: FakeModel,
    pub env: Vec<(String, String)>,
    /// This build, or the one that `ALICE_TEST_BINARY` names.
    pub binary: PathBuf,
}

impl Alice {
    pub fn new() -> Self {
        Self::speaking(Wire::OpenAi)
    }

    pub fn without_home() -> Self {
        let binary = std::env::var_os("ALICE_TEST_BINARY").unwrap_or(BINARY.into()).into();
        Self { folder: tempfile::tempdir().unwrap(), model: FakeModel::start(), env: Vec::new(), binary }
    }

    pub fn speaking(wire: Wire) -> Self {
        let alice = Self::without_home();
        alice.run(&["init", "--alpha"]).ok();
        let provider = if wire == Wire::Anthropic { "anthropic" } else { "openai" };
        let api = if wire == Wire::Responses { "\napi = \"responses\"" } else { "" };
        let model = format!(
            "provider = \"{provider}\"\nname = \"fake\"\nbase_url = \"{}\"\nretries = 0{api}",
            alice.model.base_url(wire)
        );
        alice.replace("alice.toml", "provider = \"embedded\"", &model);
        alice.configure(&format!("[sandbox]\ncache_dir = {:?}", test_cache().join("compiled")));
        alice
    }

    /// The home, for an agent inside the test's own process. That has the machine's environment, so search is left to
    /// words unless the test has chosen a model.
    pub fn offline_home(&self) -> alice_agent::Home {
        if !self.read("alice.toml").contains("\n[search]") {
            self.configure("[search]\nprovider = \"none\"");
        }
        alice_agent::Home::new(&self.home())
    }

    /// Lets her download real models.
    pub fn allow_downloads(&mut self) {
        let is_passed_on = |name: &str| name.starts_with("SSL_CERT_") || name == "RAYON_NUM_THREADS";
        self.env.extend(std::env::vars().filter(|(name, _)| is_passed_on(name)));
        self.env.push(("HF_HUB_OFFLINE".into(), "0".into()));
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    /// Paths are relative to the home.
    pub fn path(&self, file: &str) -> PathBuf {
        self.home().join(file)
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// Replaces the file whole, as an editor does.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let (path, draft) = (self.path(file), self.folder.path().join("draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Replaces the first `old`.
    #[track_caller]
    pub fn replace(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert_has(&text, old);
        self.write(file, text.replacen(old, new, 1));
    }

    /// Adds tables to `alice.toml`.
    pub fn configure(&self, toml: &str) {
        self.write("alice.toml", format!("{}\n{toml}\n", self.read("alice.toml")));
    }

    /// Adds keys to a table that `alice.toml` has already.
    pub fn set(&self, table: &str, keys: &str) {
        let text = self.read("alice.toml");
        let heading = text.lines().find(|line| line.starts_with(&format!("[{table}]"))).unwrap();
        self.replace("alice.toml", &format!("\n{heading}\n"), &format!("\n{heading}\n{keys}\n"));
    }

    /// Sets one entry of `connectors.json`.
    pub fn set_connector(&self, name: &str, entry: Value) {
        let mut connectors: Value = serde_json::from_str(&self.read("connectors.json")).unwrap();
        connectors[name] = entry;
        self.write("connectors.json", format!("{connectors:#}"));
    }

    /// Pins a component of `tests/guests` as the addon `name`. `keys` are the rest of its table.
    pub fn add_test_guest(&self, name: &str, component: &str, keys: &str) {
        let path = repository().join(format!("target/test-guests/{component}.wasm"));
        self.add_component(name, &fs::read(&path).expect("run scripts/test-guests first"), keys);
    }

    /// Installs a bundled component from a file, as if it were anybody's.
    pub fn add_copy_of_bundled(&self, name: &str, component: &str, keys: &str) {
        let path = repository().join(format!("guests/bundled/{component}.wasm"));
        self.add_component(name, &fs::read(path).unwrap(), keys);
    }

    fn add_component(&self, name: &str, bytes: &[u8], keys: &str) {
        self.write(&format!("addons/{name}.wasm"), bytes);
        let digest = alice_agent::text::sha256(bytes);
        self.configure(&format!(
            "[addons.{name}]\nsource = \"addons/{name}.wasm\"\nsha256 = \"{digest}\"\n{keys}"
        ));
    }

    /// The misbehaving guest as the addon `rogue`, with these grants.
    pub fn with_rogue(keys: &str) -> Self {
        let alice = Self::new();
        alice.add_test_guest("rogue", "rogue", keys);
        alice
    }

    /// The binary, with none of the machine's environment. It downloads no model.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .args(args)
            .env_clear()
            .env("ALICE_HOME", self.home())
            .env("TZ", "UTC")
            .env("HF_HUB_OFFLINE", "1")
            .envs(self.env.iter().cloned());
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.run_with_input(args, "")
    }

    pub fn run_with_input(&self, args: &[&str], input: &str) -> Ran {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        // The command may exit without reading it.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        finish(child)
    }

    /// `alice call`, with its effects approved.
    pub fn call(&self, tool: &str, arguments: Value) -> Ran {
        self.run_with_input(&["call", tool, "-", "--yes"], &arguments.to_string())
    }

    pub fn start(&self) -> Daemon {
        self.start_with(&[])
    }

    pub fn start_with(&self, flags: &[&str]) -> Daemon {
        self.start_as(self.command(&[&["run", "--port", "0"], flags].concat()))
    }

    /// `command` runs the daemon, in its own process.
    pub fn start_as(&self, mut command: Command) -> Daemon {
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.folder.path().join("daemon.log"))
            .unwrap();
        let mut child = command.stderr(log).spawn().unwrap();
        let mut link = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut link).unwrap();
        let (_, token) = link
            .trim()
            .split_once("/#token=")
            .unwrap_or_else(|| panic!("she did not start:\n{}", self.log()));
        let log = self.log();
        let address = log.rsplit("is listening on ").next().unwrap().split(',').next().unwrap();
        let daemon = Daemon { child, http: Http::new(&format!("http://{address}"), Some(token)) };
        daemon.get("/api/status?settled=true").ok();
        daemon
    }

    /// What the daemons of this home have logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("daemon.log")).unwrap_or_default()
    }

    /// The lines of a JSONL file under `data/`.
    pub fn lines(&self, file: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path("data").join(file)).unwrap_or_default();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The payloads of the logged events of one type.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.lines("event-log/events.jsonl").into_iter().filter(|event| event["type"] == kind);
        events.map(|event| event["payload"].clone()).collect()
    }

    /// The files under `data/`, and the log, that hold `needle`.
    pub fn files_holding(&self, needle: &str) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut paths = vec![self.path("data"), self.folder.path().join("daemon.log")];
        while let Some(path) = paths.pop() {
            paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
            if fs::read(&path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(needle)) {
                found.push(path);
            }
        }
        found
    }
}

pub fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A running `alice run`, and a client with the owner's token. Dropping it is `kill -9`.
pub struct Daemon {
    pub child: Child,
    pub http: Http,
}

impl std::ops::Deref for Daemon {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

impl Daemon {
    /// One message in the web chat, answered when the turn ends or waits.
    #[track_caller]
    pub fn chat(&self, message: &str) -> Value {
        self.post("/api/chat", json!({"message": message})).ok()
    }

    /// Stores a file through the web chat, and returns its attachment.
    #[track_caller]
    pub fn upload(&self, name: &str, content: &str) -> Value {
        self.exchange(self.request("POST", &format!("/api/chat/media?name={name}")).body(content.to_owned()))
            .ok()
    }

    /// Sends without waiting, and returns the turn's id.
    pub fn send(&self, channel: &str, message: &str) -> String {
        let accepted =
            self.post("/api/chat", json!({"message": message, "channelId": channel, "wait": false})).ok();
        accepted["turn"].as_str().unwrap().to_owned()
    }

    /// Waits until a turn is in a state, and returns it.
    #[track_caller]
    pub fn await_turn(&self, turn: &str, state: &str) -> Value {
        eventually(&format!("the turn is {state}"), || {
            Some(self.get(&format!("/api/turns/{turn}")).ok()).filter(|turn| turn["state"] == state)
        })
    }

    #[track_caller]
    pub fn await_approval(&self) -> Value {
        eventually("an approval is pending", || self.get("/api/approvals").ok().get(0).cloned())
    }

    #[track_caller]
    pub fn answer(&self, id: &Value, approve: bool) -> Value {
        self.post(&format!("/api/approvals/{}", id.as_str().unwrap()), json!({"approve": approve})).ok()
    }

    /// Takes up edits to the config now, and waits for the addons.
    #[track_caller]
    pub fn reload(&self) -> Value {
        self.post("/api/reload", json!({})).ok();
        self.get("/api/status?settled=true").ok()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// SIGTERM, and a clean exit.
    pub fn stop(mut self) {
        self.signal(rustix::process::Signal::TERM);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
