//! Recorded calls, and `alice addon replay`.

mod keeping;
mod nested;
mod saving;
mod updating;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::http::{Mirror, serve};
use crate::support::*;

/// A server that gives another answer each time.
pub struct Weather {
    pub url: String,
    requests: Arc<AtomicU32>,
}

impl Weather {
    pub fn start() -> Self {
        let requests = Arc::<AtomicU32>::default();
        let count = requests.clone();
        let answer = move || async move { format!("forecast {}", count.fetch_add(1, Ordering::SeqCst) + 1) };
        Self { url: serve(axum::Router::new().fallback(answer)), requests }
    }

    pub fn requests(&self) -> u32 {
        self.requests.load(Ordering::SeqCst)
    }

    pub fn grants(&self) -> String {
        format!("grants = {{ write = [\"workspace\"], http = [\"{} as trusted\"], store = true }}", self.url)
    }
}

/// A home with `tests/guests/diary.rs`.
struct Diary {
    alice: Alice,
    weather: Weather,
    /// It is not granted.
    elsewhere: Mirror,
}

impl Diary {
    fn new() -> Self {
        let (alice, weather) = (Alice::new(), Weather::start());
        alice.add_test_guest("diary", "diary", &weather.grants());
        Self { alice, weather, elsewhere: Mirror::start() }
    }

    fn with_one_entry() -> Self {
        let diary = Self::new();
        diary.write("rain");
        diary
    }

    fn arguments(&self) -> Value {
        json!({"url": self.weather.url, "elsewhere": self.elsewhere.url})
    }

    fn write(&self, notes: &str) -> String {
        self.alice.write("workspace/notes.txt", notes);
        self.alice.call("diary_entry", self.arguments()).ok()
    }

    /// Saves the component with each `old` in it replaced, in the folder where commands run.
    fn patched(&self, old: &str, new: &str) -> &'static str {
        let mut bytes = fs::read(repository().join("target/test-guests/diary.wasm")).unwrap();
        let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes())).collect();
        assert!(!places.is_empty(), "the component has no {old:?}");
        places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
        fs::write(self.alice.folder.path().join("next.wasm"), bytes).unwrap();
        "next.wasm"
    }

    fn version(&self, name: &str) -> &'static str {
        self.patched("version=original        ", &format!("version={name:<16}"))
    }

    /// What the replay of a version says. It must differ, and must fetch and change nothing.
    #[track_caller]
    fn caught(&self, source: &str) -> String {
        let (requests, files) = (self.weather.requests(), files_under(&self.alice.path("workspace")));
        let ran = self.alice.run(&["addon", "replay", "diary", source]);
        assert_eq!(ran.code, Some(1), "{ran:?}");
        assert_eq!((self.weather.requests(), self.elsewhere.seen().len()), (requests, 0));
        assert_eq!(files_under(&self.alice.path("workspace")), files);
        assert_has(&ran.stdout, "0 the same, 1 different");
        ran.stdout
    }
}

/// The report of a replay that must find no difference.
#[track_caller]
pub fn replay_json(alice: &Alice, addon: &str) -> Value {
    alice.run(&["addon", "replay", addon, "--json"]).json()
}

pub fn results(report: &Value) -> Vec<&str> {
    report["calls"].as_array().unwrap().iter().map(|call| call["result"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_all_same(alice: &Alice, addon: &str, count: usize) {
    let report = replay_json(alice, addon);
    assert_eq!(results(&report), vec!["same"; count], "{report:#}");
}

fn recordings(alice: &Alice, addon: &str) -> Vec<PathBuf> {
    let folder = alice.path("data/recordings").join(addon);
    let mut files = if folder.exists() { files_under(&folder) } else { Vec::new() };
    files.sort();
    files.into_iter().map(|file| folder.join(file)).collect()
}

#[test]
fn the_same_bytes_replay_identically_with_no_file_server_or_store_behind_them() {
    let diary = Diary::new();
    let (alice, entries) = (&diary.alice, [diary.write("rain"), diary.write("sun")]);
    assert_has(&entries[1], "2. sun\nforecast 3, then forecast 4\n");
    let dice = entries.each_ref().map(|entry| entry.lines().find(|line| line.starts_with("dice")).unwrap());
    assert_ne!(dice[0], dice[1]);

    fs::remove_dir_all(alice.path("workspace")).unwrap();
    assert_all_same(alice, "diary", 2);
    assert_eq!(diary.weather.requests(), 4);
    assert!(!alice.path("workspace").exists());
    assert_has(diary.write("snow"), "3. snow");
}

#[test]
fn a_version_that_asks_in_another_order_and_once_more_differs_only_in_fuel() {
    let diary = Diary::with_one_entry();
    let said = diary.alice.run(&["addon", "replay", "diary", diary.version("reordered")]).ok();
    assert_has(&said, "1 the same, 0 different");
    assert_has(&said, "; fuel ");
}

#[test]
fn a_version_that_changes_an_output_is_caught() {
    let diary = Diary::with_one_entry();
    let said = diary.caught(diary.version("reworded"));
    assert_has(&said, "    -Written:\n    +Noted:\n");
    assert!(!said.contains("staged effects"), "{said}");

    let ran = diary.alice.run(&["addon", "replay", "diary", "next.wasm", "--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, &report["different"]), (Some(1), &json!(1)));
    assert_eq!(report["calls"][0]["differences"][0]["aspect"], "output");
}

#[test]
fn a_version_that_writes_one_more_file_or_key_is_caught() {
    let diary = Diary::with_one_entry();
    let said = diary.caught(diary.version("one-more-file"));
    assert_has(&said, "the file \"/workspace/copy.txt\" was left alone, and is now created");
    assert_has(&said, "+a copy");
    assert!(!said.contains("output:") && !said.contains("not recorded"), "{said}");
    assert_has(diary.caught(diary.version("one-more-key")), "the store's key \"spare\"");
}

#[test]
fn a_version_that_tries_a_new_host_is_caught_even_if_that_has_been_granted_since() {
    let diary = Diary::with_one_entry();
    let url = &diary.elsewhere.url;
    diary.alice.replace("alice.toml", " as trusted\"], store", &format!(" as trusted\", \"{url}\"], store"));
    let said = diary.caught(diary.version("new-host"));
    assert_has(&said, &format!("  requests:\n    +GET {url}/\n"));
    assert_has(&said, &format!("  denials:\n    +denied: GET {url}"));
}

#[test]
fn what_was_not_recorded_is_named_and_neither_fetched_nor_read() {
    let diary = Diary::new();
    diary.alice.write("workspace/private.txt", "walrus");
    diary.write("rain");
    let said = diary.caught(diary.version("new-page"));
    assert_has(&said, &format!("+the response to GET {}/archive", diary.weather.url));
    assert_has(&said, "this is a replay, and the response to GET");

    let said = diary.caught(diary.version("reads-more"));
    assert_has(&said, "+the path /workspace/private.txt");
    assert!(!said.contains("walrus"), "{said}");
}

#[test]
fn a_missing_tool_and_refused_arguments_are_differences() {
    let diary = Diary::with_one_entry();
    assert_has(diary.caught("bundled:reason"), "+This version has no tool `diary_entry`.");
    assert_has(
        diary.caught(diary.patched("elsewhere", "somewhere")),
        "+The arguments of `diary_entry` are wrong",
    );
}

#[test]
fn a_call_is_recorded_with_the_draft_that_it_saw_and_a_daemon_need_not_stop() {
    let diary = Diary::new();
    let (alice, daemon) = (&diary.alice, diary.alice.start());
    alice.write("workspace/notes.txt", "on the disk");
    alice.model.push(Reply::call("write_file", json!({"path": "notes.txt", "content": "in the draft"})));
    for _ in 0..2 {
        alice.model.push(Reply::call("diary_entry", diary.arguments()));
    }
    alice.model.push(Reply::text("Done."));
    daemon.chat("Write my diary twice.");
    assert_has(alice.model.requests()[3].tool_results.last().unwrap(), "2. in the draft");

    assert_all_same(alice, "diary", 2);
    assert_all_same(alice, "files", 1);
    assert_eq!(alice.read("workspace/notes.txt"), "on the disk");
}

#[test]
fn refusals_failures_and_every_service_replay_as_they_were() {
    let server = Mirror::start();
    let alice = Alice::with_rogue(&format!(
        "grants = {{ write = [\"workspace\"], http = [\"{}\"], store = true, memory = true, sessions = true, \
         schedule = true, notify = true, skills = true }}",
        server.url
    ));
    alice.write("workspace/.env", "walrus");
    let _daemon = alice.start();
    let imports = "store.keys store.compare-and-swap store.delete memory.save memory.search memory.forget \
        memory.search-sessions schedule.add schedule.jobs notify.post skills.search skills.read catalog.available";
    let mut calls: Vec<_> =
        imports.split(' ').map(|import| ("rogue_use", json!({"import": import}))).collect();
    calls.extend([
        ("rogue_context", json!({})),
        ("rogue_read", json!({"path": ".env"})),
        ("rogue_read", json!({"path": "missing.txt"})),
        ("rogue_write", json!({"path": "a.txt", "content": "a", "then": "fail"})),
        ("rogue_panic", json!({"message": "the kettle is empty"})),
        ("rogue_attach", json!({"text": "tea"})),
        ("rogue_request", json!({"method": "POST", "url": server.url, "body": "tea"})),
    ]);
    for (tool, arguments) in &calls {
        alice.call(tool, arguments.clone());
    }
    assert_all_same(&alice, "rogue", calls.len());
    assert_eq!(server.seen(), ["POST / - tea"]);
    assert!(alice.files_holding("walrus").is_empty());
}

#[test]
fn bad_names_and_the_lack_of_recordings_are_said_plainly() {
    let alice = Alice::new();
    let replay = |arguments: &[&str]| alice.run(&[&["addon", "replay"], arguments].concat());
    assert_has(
        replay(&["files"]).ok(),
        "There are no recorded calls of `files`, so nothing was replayed or proved.",
    );
    assert_has(replay(&["files", "--json"]).stderr, "nothing was replayed or proved");
    assert_has(replay(&["fils"]).failure(), "Did you mean `files`?");
    assert_has(replay(&["files", "missing.wasm"]).failure(), "missing.wasm cannot be read");
    assert_has(replay(&["telegram"]).stderr, "as a connector is not recorded");

    let homeless = Alice::without_home();
    assert_has(homeless.run(&["addon", "replay", "files"]).failure(), "there is no home");
    assert!(!homeless.home().exists());
}
