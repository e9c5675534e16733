//! A stranger's WASI command as an addon: what it can do, and the twin of each power that it is refused.

use std::fs;
use std::net::TcpListener;

use serde_json::json;
use wasi_preview1_component_adapter_provider as adapter;

use crate::skills::let_strangers_use;
use crate::support::rooms::*;
use crate::support::*;

fn stranger() -> String {
    repository().join("target/test-guests/stranger.wasm").display().to_string()
}

/// A home in which the stranger's program is `up`.
fn with_up(flags: &[&str]) -> Alice {
    let alice = Alice::new();
    alice.run(&[&["addon", "add", &stranger(), "--name", "up", "--yes"], flags].concat()).ok();
    alice
}

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

fn limit_shell(alice: &Alice, limits: &str) {
    let usual = "limits.fuel = 100_000_000_000\nlimits.timeout = \"60s\"\nlimits.memory = \"512MiB\"";
    alice.replace("alice.toml", usual, limits);
}

#[test]
fn a_command_of_either_preview_is_added_and_works_in_a_pipeline() {
    let alice = Alice::new();
    let component =
        wit_component::ComponentEncoder::default().module(&fs::read(stranger()).unwrap()).unwrap();
    let (name, code) =
        (adapter::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, adapter::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER);
    fs::write(alice.folder.path().join("up2.wasm"), component.adapter(name, code).unwrap().encode().unwrap())
        .unwrap();
    fs::copy(stranger(), alice.folder.path().join("up.wasm")).unwrap();
    let _daemon = alice.start();
    for name in ["up", "up2"] {
        let added = alice.run(&["addon", "add", &format!("{name}.wasm"), "--yes"]);
        assert_has(&added.stderr, &format!("It is the command `{name}` in her shell."));
        assert_has(added.ok(), "(program, ");
        for (command, output) in [
            ("echo tea | UP", "TEA\n"),
            (r"printf 'a\0\377\n' | UP | od -An -tx1", " 41 00 ff 0a\n"),
            ("yes tea | head -c 5000000 | UP | uniq -c", "1250000 TEA\n"),
            ("UP flood | head -c 1; echo ${PIPESTATUS[0]}", "\n141\n"),
            ("UP exit 1; echo $?", "1\n"),
            (
                "echo a > /tmp/a; echo /tmp/a | xargs UP read; find /tmp -name a -exec UP read {} ';'",
                "a\na\n",
            ),
            ("A=1; export B=2; C=3 UP variables | grep '^[ABC]=' | sort", "B=2\nC=3\n"),
            ("printf '1\\n2\\n' | while read n; do UP exit 0; echo $n; done", "1\n2\n"),
        ] {
            assert_eq!(bash(&alice, &command.replace("UP", name)).ok(), output, "{name}: {command}");
        }
    }
    assert_eq!(bash(&alice, "up exit 200; echo $?").ok(), "200\n");
}

#[test]
fn it_is_pinned_and_can_be_turned_off_and_removed() {
    let alice = Alice::new();
    alice.replace("alice.toml", "grants.programs = [\"*\"]", "");
    alice.run(&["addon", "add", &stranger(), "--name", "up", "--yes"]).ok();
    assert_has(alice.read("alice.toml"), "grants.programs = [\"up\"]");
    assert_eq!(bash(&alice, "echo tea | up").ok(), "TEA\n");

    alice.replace("alice.toml", "grants.programs = [\"up\"]", "grants.programs = [\"other\"]");
    assert_has(
        bash(&alice, "echo tea | up").failure(),
        r#"set grants.programs = ["other", "up"] under [addons.shell]"#,
    );
    alice.replace("alice.toml", "\"other\"", "\"up\"");

    alice.run(&["addon", "disable", "up"]).ok();
    assert_has(bash(&alice, "up").failure(), "command not found");
    alice.run(&["addon", "enable", "up"]).ok();
    let file =
        files_under(&alice.path("addons")).into_iter().find(|file| file.extension() == Some("wasm".as_ref()));
    let file = alice.path("addons").join(file.unwrap());
    fs::remove_file(&file).unwrap();
    fs::write(file, [fs::read(stranger()).unwrap(), b"\0\x02\x01x".to_vec()].concat()).unwrap();
    assert_has(bash(&alice, "up").failure(), "command not found");
    assert_has(alice.run(&["addon", "list"]).stdout, "but the config pins");

    alice.run(&["addon", "remove", "up"]).ok();
    assert!(!alice.read("alice.toml").contains("\"up\""));
    let refused = alice.run(&["addon", "add", &stranger(), "--name", "echo", "--yes"]).failure();
    assert_has(refused, "her shell has a `echo` of its own");
}

#[test]
fn a_module_that_is_no_command_or_wants_more_than_wasi_is_refused() {
    let alice = Alice::new();
    for (text, cause) in [
        ("(module)", "no `_start`"),
        (r#"(module (import "env" "system" (func)) (func (export "_start")))"#, "env::system"),
    ] {
        fs::write(alice.folder.path().join("odd.wasm"), wat::parse_str(text).unwrap()).unwrap();
        assert_has(alice.run(&["addon", "add", "odd.wasm", "--yes"]).failure(), cause);
    }
}

#[test]
fn addresses_outside_its_memory_are_an_error_to_it_and_no_more() {
    let alice = Alice::new();
    let module = r#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "\f0\ff\ff\ff\20\00\00\00")
        (func (export "_start") (call $exit (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;
    fs::write(alice.folder.path().join("wild.wasm"), wat::parse_str(module).unwrap()).unwrap();
    alice.run(&["addon", "add", "wild.wasm", "--yes"]).ok();
    assert_eq!(bash(&alice, "wild; echo $?").ok(), "21\n");
}

#[test]
fn with_a_grant_it_uses_relative_paths_and_sees_what_the_shell_has_staged() {
    let alice = with_up(&["--grant", "write=workspace"]);
    alice.write("workspace/sub/a.txt", "abcde\n");
    for (command, output) in [
        (
            "cd sub; up read a.txt; up read ./a.txt; up read ../sub/a.txt; up read $PWD/a.txt",
            "abcde\n".repeat(4),
        ),
        ("cd sub; echo new > b.txt; up read b.txt; up move b.txt ../c.txt; up list .", "new\na.txt\n".into()),
        ("up edit sub/a.txt", "ab-de!end\n".into()),
        ("mkdir /tmp/d; cd /tmp/d; touch $(seq 600); up list . | sort -u | wc -l", "600\n".into()),
    ] {
        assert_eq!(bash(&alice, command).ok(), output, "{command}");
    }
    assert_eq!([alice.read("workspace/c.txt"), alice.read("workspace/sub/a.txt")], ["new\n", "ab-de!end\n"]);
}

#[test]
fn it_has_its_own_grants_and_not_the_shells() {
    let alice = with_up(&[]);
    assert_has(
        bash(&alice, "up read notes.txt").failure(),
        r#"add grants.read = ["workspace"] under [addons.up]"#,
    );
    assert_has(bash(&alice, "up < notes.txt").ok(), "SHED KEY");

    alice.run(&["addon", "update", "up", "--grant", "read=workspace", "--yes"]).ok();
    assert_has(bash(&alice, "up read notes.txt").ok(), "shed key");
    assert_has(
        bash(&alice, "up write made").failure(),
        r#"add grants.write = ["workspace"] under [addons.up]"#,
    );
    assert!(!alice.path("workspace/made").exists());
}

#[test]
fn it_cannot_leave_a_mount_read_an_excluded_file_reach_a_host_or_see_a_secret() {
    let mut alice = with_up(&["--grant", "write=workspace"]);
    alice.env.push(("SHELL_KEY".into(), "hunter2-hunter2".into()));
    alice.set(
        "addons.shell",
        r#"secrets.key = { env = "SHELL_KEY", host = "api.example.com", header = "X-Key" }"#,
    );
    alice.write("workspace/.env", "PASSWORD=swordfish");
    std::os::unix::fs::symlink(alice.path("alice.toml"), alice.path("workspace/out")).unwrap();
    let _daemon = alice.start();

    let config = alice.path("alice.toml").display().to_string();
    for path in
        ["../alice.toml", "../../../etc/passwd", "/etc/passwd", &config, "out", ".env", "/proc/self/environ"]
    {
        let said = bash(&alice, &format!("up read {path}")).failure();
        assert!(
            said.contains("stranger: ") && !said.contains("swordfish") && !said.contains("[identity]"),
            "{said}"
        );
    }
    assert_has(bash(&alice, "up read .env").failure(), "it is excluded");
    bash(&alice, "up write ../planted").failure();
    assert!(!alice.path("planted").exists());

    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    bash(&alice, &format!("up connect {}", server.local_addr().unwrap())).failure();
    assert!(server.accept().is_err());

    // In capitals, a secret would get past the scrubber.
    let variables = bash(&alice, "up variables | up").ok();
    assert!(variables.contains("HOME=") && !variables.contains("HUNTER2"), "{variables}");
}

#[test]
fn its_writes_wait_for_approval_under_its_own_rule() {
    let alice = with_up(&["--grant", "write=workspace"]);
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice.replace(
        "alice.toml",
        "bundled:shell\"\napproval = \"ask\"",
        "bundled:shell\"\napproval = \"allow\"",
    );
    let daemon = alice.start();
    let call = |command: &str| {
        daemon.post("/api/calls", json!({"tool": "bash", "arguments": {"command": command}})).ok()
    };

    assert_eq!(call("echo a > by-the-shell")["state"], "done");
    let held = call("up write made");
    assert_has(&held["approval"]["preview"], "+from a stranger");
    assert!(!alice.path("workspace/made").exists());
    daemon.answer(&held["approval"]["id"], true);
    assert_eq!(alice.read("workspace/made"), "from a stranger\n");
}

#[test]
fn a_strangers_chat_has_it_only_if_it_is_listed() {
    let alice = with_up(&[]);
    let_strangers_use(&alice, &["shell"]);
    let shout = json!({"command": "echo tea | up || true"});
    assert_has(Rooms::open(&alice).ok("one", "bash", shout.clone()), "command not found");
    alice.replace("alice.toml", r#"addons = ["shell"]"#, r#"addons = ["shell", "up"]"#);
    assert_has(Rooms::open(&alice).ok("one", "bash", shout), "TEA");
}

#[test]
fn neither_switch_is_outlived() {
    let alice = with_up(&["--grant", "write=workspace"]);
    alice.set("addons.up", "limits = { fuel = 9_000_000_000_000_000, timeout = \"10m\" }");
    limit_shell(&alice, "limits = { fuel = 9_000_000_000_000_000, timeout = \"10m\" }");
    let daemon = alice.start();
    bash(&alice, "up exit 0").ok();
    for switch in [&["up"][..], &["shell"], &[]] {
        let call = json!({"command": "up write made spin & up sleep; wait"}).to_string();
        let running = alice.command(&["call", "bash", &call, "--yes"]).spawn().unwrap();
        wait_until("the tool, bash and both programs run", || {
            daemon.get("/health").ok()["runningGuests"] == 4
        });
        alice.run(&[&["kill"], switch].concat()).ok();
        assert_has(finish(running).failure(), "kill switch");
        alice.run(&[&["resume"], switch].concat()).ok();
        wait_until("all are gone", || daemon.get("/health").ok()["runningGuests"] == 0);
        assert!(!alice.path("workspace/made").exists());
    }
}

#[test]
fn each_excess_meets_a_named_limit_and_changes_nothing_and_the_next_call_works() {
    let alice = with_up(&["--grant", "write=workspace"]);
    limit_shell(
        &alice,
        "limits = { fuel = 1_000_000_000, timeout = \"5m\", memory = \"64MiB\", tmp_bytes = \"4MiB\" }",
    );
    let _daemon = alice.start();
    for (command, limit) in [
        ("up spin", "`limits.fuel`"),
        ("up spin | up spin | up spin", "`limits.fuel`"),
        ("up hog | cat", "`limits.memory`"),
        ("for n in 1 2 3 4 5 6; do up hold 50 & done; wait", "programs together wanted more than"),
        ("echo 'echo | xargs bash /tmp/s' > /tmp/s; bash /tmp/s", "more than 32 programs"),
        ("up flood > /tmp/full; true", "limits.tmp_bytes"),
        ("up write half crash; true", "no such trick"),
    ] {
        let failure = bash(&alice, &format!("echo a > made; {command}")).failure();
        assert_has(&failure, limit);
        assert_has(&failure, "No file was changed.");
        assert!(
            !alice.path("workspace/made").exists() && !alice.path("workspace/half").exists(),
            "{command}"
        );
        assert_eq!(bash(&alice, "echo tea | up").ok(), "TEA\n", "{command}");
    }
}

#[test]
fn a_fork_bomb_meets_the_limit_on_jobs() {
    let alice = Alice::new();
    assert_has(bash(&alice, ":(){ :|:& };:; wait").failure(), "maximum number of jobs");
}

#[test]
fn a_flood_of_output_ends_at_the_timeout_and_is_not_kept() {
    let alice = with_up(&[]);
    alice.set("addons.up", r#"limits.timeout = "1s""#);
    let failure = bash(&alice, "up flood").failure();
    assert_has(&failure, "`limits.timeout`");
    assert!(failure.len() < 20_000);
}

#[test]
fn a_program_that_keeps_crashing_does_not_stop_the_shell() {
    let alice = with_up(&[]);
    let _daemon = alice.start();
    for _ in 0..6 {
        assert_has(bash(&alice, "up crash").failure(), "`up` was stopped: the addon crashed");
    }
    bash(&alice, "true").ok();
}

#[test]
fn a_failed_tool_takes_back_nothing_that_the_script_wrote_beside_it() {
    let alice = Alice::new();
    let failing = r#"tool edit_file '{"path": "missing", "old_text": "a", "new_text": "b"}'"#;
    bash(&alice, &format!("for n in $(seq 20); do {failing} 2>> log & echo $n >> count; done; wait")).ok();
    assert_eq!(alice.read("workspace/count").lines().count(), 20);
}

#[test]
fn a_tool_that_is_cut_off_or_fails_halfway_fails_the_script_that_called_it() {
    let alice = Alice::with_rogue("grants.write = [\"workspace\"]");
    let _daemon = alice.start();
    let write =
        |then: &str| format!("tool rogue_write '{}'", json!({"path": "half", "content": "x", "then": then}));
    for command in
        [format!("{} & until [ -e half ]; do sleep 0.01; done; kill $!", write("sleep")), write("panic")]
    {
        let failure = bash(&alice, &format!("echo a > made; {command}; true")).failure();
        assert_has(failure, "`rogue_write` was stopped");
        assert!(!alice.path("workspace/half").exists() && !alice.path("workspace/made").exists());
    }
    let skill =
        json!({"name": "a", "description": "b", "instructions": "c", "script": "echo 1", "check": "true"});
    assert_has(bash(&alice, &format!("tool skill_save '{skill}'")).failure(), "A script cannot save a skill");
}

#[test]
fn the_model_is_told_of_it() {
    let alice = with_up(&[]);
    alice.start().chat("hi");
    assert_has(&alice.model.requests()[0].body, "Your shell also has these commands: up");
}

/// The lines of each bundled program's stamp that start with `key`, without it.
fn stamped(key: &str) -> Vec<String> {
    let folder = repository().join("guests/bundled/programs");
    let stamps = files_under(&folder).into_iter().filter(|file| file.extension() == Some("stamp".as_ref()));
    let stamps: String = stamps.map(|file| fs::read_to_string(folder.join(file)).unwrap()).collect();
    stamps.lines().filter_map(|line| line.strip_prefix(key)).map(str::to_owned).collect()
}

#[test]
fn every_bundled_command_starts_and_has_one_program() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let commands = stamped("commands ").join(" ");
    let names = std::collections::BTreeSet::from_iter(commands.split(' '));
    assert!(names.len() > 100 && names.len() == commands.split(' ').count(), "{commands}");
    // A command that is missing gives 127, and one that crashes fails the call.
    let script = format!(
        "for name in {commands}; do env $name --version &> /dev/null; [ $? != 127 ] || echo $name; done"
    );
    assert_eq!(bash(&alice, &format!("{script}; echo checked")).ok(), "checked\n");
}

#[test]
fn an_idle_daemon_loads_no_program_and_the_licences_are_in_the_binary() {
    let alice = Alice::new();
    let digests = stamped("program ");
    let daemon = alice.start();
    daemon.chat("hi");
    let mapped = || fs::read_to_string(format!("/proc/{}/maps", daemon.child.id())).unwrap();
    let loaded = || digests.iter().filter(|digest| mapped().contains(*digest)).count();
    assert_eq!(loaded(), 0);
    bash(&alice, "echo hi").ok();
    assert_eq!(loaded(), 1);

    let licences = alice.run(&["licences"]).ok();
    for part in
        ["uu_sort", "ripgrep", "bashkit", "Python Software Foundation", "Permission is hereby granted"]
    {
        assert_has(&licences, part);
    }
}
