//! The same tool in every language, `tests/languages/conformance/`. Until it is to run out of fuel,
//! it has the default limits.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::project::Project;
use crate::git::on_the_machine;
use crate::support::http::Mirror;
use crate::support::*;

/// It takes escapes, and characters of every length, to cross in JSON.
const TEXT: &str = "\"Thé\" \\ 茶\t🫖\nis ready\n";

rows! {
    rust: conforms("rust"),
    python: conforms("python"),
    js: conforms("js"),
    ts: conforms("ts"),
    c: conforms("c"),
}

fn conforms(lang: &'static str) {
    let (alice, granted) = (Alice::new(), Mirror::start());
    let project = Project::new(&alice, lang, "tool", "probe");
    project.overlay(&format!("tests/languages/conformance/{lang}"));
    let component = std::fs::read(project.build()).unwrap();
    alice.write("addons/probe.wasm", &component);
    alice.configure(&format!(
        "[addons.probe]\nsource = \"addons/probe.wasm\"\nsha256 = \"{}\"\n\
         grants = {{ read = [\"workspace\"], write = [\"workspace\"], http = [\"{}\"] }}",
        alice_agent::text::sha256(&component),
        granted.url
    ));
    let daemon = alice.start();

    it_reads_a_file(&alice);
    its_write_is_staged(&alice, &daemon);
    it_fetches_from_the_granted_server_alone(&alice, &granted);
    its_trap_shows_its_message_and_backtrace(&alice);
    // C has only the generated bindings for these.
    if lang != "c" {
        it_runs_programs(&alice);
        it_reads_a_repository(&alice);
        its_change_of_a_mode_is_staged(&alice, &daemon);
    }
    it_is_killed(&alice, &daemon);
    it_runs_out_of_fuel(&alice, &daemon);
    it_reads_a_file(&alice);
}

fn it_reads_a_file(alice: &Alice) {
    alice.write("workspace/pot/tea.txt", TEXT);
    for path in ["pot/tea.txt", "./pot/tea.txt", "/workspace/pot/tea.txt"] {
        assert_eq!(alice.call("probe_read", json!({"path": path})).ok(), TEXT, "{path}");
    }
    for path in ["missing.txt", "../alice.toml"] {
        let said = alice.call("probe_read", json!({"path": path})).failure();
        assert!(said.contains(path) && !said.contains("crashed"), "{said}");
    }
}

fn its_write_is_staged(alice: &Alice, daemon: &Daemon) {
    let call = json!({"tool": "probe_write", "arguments": {"path": "new.txt", "content": TEXT}});
    let state = daemon.post("/api/calls", call).ok();
    assert_eq!(state["state"], "waiting", "{state}");
    assert_has(&state["approval"]["preview"], "+is ready");
    assert!(!alice.path("workspace/new.txt").exists());
    daemon.answer(&state["approval"]["id"], true);
    wait_until("it is applied", || alice.path("workspace/new.txt").exists());
    assert_eq!(alice.read("workspace/new.txt"), TEXT);
}

fn it_fetches_from_the_granted_server_alone(alice: &Alice, granted: &Mirror) {
    let fetch =
        |server: &Mirror| alice.call("probe_fetch", json!({"url": format!("{}/tea?cups=2", server.url)}));
    assert_eq!(fetch(granted).ok(), "GET /tea?cups=2 -\n");
    let other = Mirror::start();
    assert_has(fetch(&other).failure(), &format!("denied: GET {}", other.url));
    assert_eq!((granted.seen().len(), other.seen().len()), (1, 0));
}

fn it_runs_programs(alice: &Alice) {
    let run = |name: &str, words: &[&str], input: &str| {
        alice.call("probe_run", json!({"name": name, "words": words, "input": input}))
    };
    assert_eq!(run("cat", &["-", "tea.txt"], TEXT).ok(), format!("{TEXT}{TEXT}||0\n"));
    assert_has(run("bash", &["-c", "echo $TEA; echo cold >&2; exit 3"], "").failure(), "green\n|cold\n|3");
    assert_has(run("absent", &[], "").failure(), "there is no program \"absent\"");
    assert_eq!(alice.call("probe_pipe", json!({})).json(), json!([true, 141]));
}

fn it_reads_a_repository(alice: &Alice) {
    let head = on_the_machine(
        alice,
        "cd pot; git init -q -b main; echo KEY=walrus > .env; git add -A; git commit -qm First
         git checkout -qb side; git checkout -q main; echo jam > tea.txt; git add -A; git rev-parse HEAD",
    );
    let entries = json!([[".env", true], ["tea.txt", false]]);
    assert_eq!(
        alice.call("probe_git", json!({"path": "tea.txt"})).json(),
        json!({
            "root": "/workspace/pot", "ids": [head.trim()], "checkout": "main", "tree": entries, "index": entries,
            "commit": on_the_machine(alice, "git -C pot cat-file commit HEAD"),
            "committed": TEXT, "indexed": "jam\n", "isFolder": false,
        })
    );
    let said = alice.call("probe_git", json!({"path": ".env"})).failure();
    assert!(said.contains("denied") && !said.contains("walrus") && !said.contains("crashed"), "{said}");
}

fn its_change_of_a_mode_is_staged(alice: &Alice, daemon: &Daemon) {
    let mode = || alice.path("workspace/pot/tea.txt").metadata().unwrap().permissions().mode() & 0o777;
    let before = mode();
    let call = json!({"tool": "probe_mode", "arguments": {"path": "pot/tea.txt", "mode": 0o700}});
    let state = daemon.post("/api/calls", call).ok();
    assert_eq!((&state["state"], mode()), (&json!("waiting"), before), "{state}");
    daemon.answer(&state["approval"]["id"], true);
    wait_until("it is applied", || mode() == 0o700);
    let unchanged = alice.call("probe_mode", json!({"path": "pot/tea.txt", "mode": 0o700})).json();
    assert_eq!(unchanged, json!([0o700, 0o700, [".env", ".git"]]));
    assert_has(
        alice.call("probe_mode", json!({"path": "pot/tea.txt", "mode": 0o4700})).failure(),
        "permitted",
    );
}

fn its_trap_shows_its_message_and_backtrace(alice: &Alice) {
    let shown = alice.call("probe_trap", json!({})).failure();
    assert_has(&shown, "the kettle is empty");
    assert_has(&shown, "boil");
}

fn it_is_killed(alice: &Alice, daemon: &Daemon) {
    let spinning = alice.command(&["call", "probe_spin", "{}"]).spawn().unwrap();
    wait_until("it runs", || daemon.get("/health").ok()["runningGuests"] == 1);
    assert_eq!(daemon.post("/api/kill", json!({})).ok()["stopped"], json!(["probe: probe_spin"]));
    assert_has(finish(spinning).failure(), "kill switch");
    alice.run(&["resume"]).ok();
}

/// On a busy machine, the default fuel would outlast the default timeout.
fn it_runs_out_of_fuel(alice: &Alice, daemon: &Daemon) {
    alice.set("addons.probe", "limits = { fuel = 300_000_000 }");
    daemon.reload();
    assert_has(alice.call("probe_spin", json!({})).failure(), "out-of-fuel");
}
