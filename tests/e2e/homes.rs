//! Which commands make a home, and advice that must name one.

use std::process::Command;

use serde_json::json;

use crate::support::*;

/// Runs a line in a shell that has no `ALICE_HOME`, and whose usual home would be in `user/`.
fn typed(alice: &Alice, line: &str) -> Ran {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).env_clear().env("HF_HUB_OFFLINE", "1").current_dir(alice.folder.path());
    shell.env("PATH", alice.binary.parent().unwrap()).env("HOME", alice.folder.path().join("user"));
    let output = shell.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// The first quoted command that begins so.
#[track_caller]
fn advice(said: &str, start: &str) -> String {
    let command = said.split('`').find(|part| part.starts_with(start));
    command.unwrap_or_else(|| panic!("no `{start}` in:\n{said}")).to_owned()
}

#[test]
fn advice_works_as_printed() {
    let alice = Alice::new();
    std::fs::rename(alice.home(), alice.folder.path().join("Ada's home")).unwrap();
    let said = |line: &str| {
        let ran = typed(&alice, &format!("alice --home \"Ada's home\" {line}"));
        ran.stdout + &ran.stderr
    };
    let content = "Start her with `alice run`.";
    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": content})));
    let asked = said("ask write");
    assert_has(&asked, content);
    assert_has(typed(&alice, &advice(&said("approve nothing"), "alice approvals")).ok(), "a.txt");
    typed(&alice, &advice(&asked, "alice approve")).ok();
    assert!(alice.folder.path().join("Ada's home/workspace/a.txt").exists());

    assert_has(typed(&alice, &advice(&said("kill files"), "alice resume")).ok(), "is released");
    let update = advice(&said("addon add bundled:reason --yes"), "alice addon update");
    assert_has(typed(&alice, &format!("{update} --yes")).stderr, "up to date");
    assert_has(advice(&said("cron list"), "alice cron add"), "--home");
    assert!(!alice.folder.path().join("user").exists());
}

#[test]
fn a_daemon_names_its_home_to_a_command_that_needs_it_and_to_no_chat_or_model() {
    let alice = Alice::new();
    let daemon = alice.start();
    let flag = format!(" --home '{}'`", alice.home().canonicalize().unwrap().display());
    alice.run(&["kill", "shell"]).ok();
    for line in ["status", "doctor", "addon list", "call bash '{\"command\": \"true\"}'"] {
        let ran = typed(&alice, &format!("alice --home home {line}"));
        assert_has(ran.stdout + &ran.stderr, &flag);
    }
    alice.model.push(Reply::call("bash", json!({"command": "true"})));
    typed(&alice, "alice --home home ask go").ok();
    let told_model = alice.model.requests().pop().unwrap().body.to_string();
    for text in [told_model, daemon.chat("/status").to_string(), daemon.get("/api/status").text] {
        assert!(text.contains("`alice resume shell`") && !text.contains("--home"), "{text}");
    }
}

#[test]
fn only_init_and_run_make_a_home_that_was_named() {
    let alice = Alice::without_home();
    let lines = "doctor; status; ask hello; call time_now {}; approve 7; approvals; tools; events; mcp; cron list; \
                 token owner; secret set model.api_key; addon list; addon add todo --yes; kill; resume";
    for is_empty_folder in [false, true] {
        if is_empty_folder {
            std::fs::create_dir(alice.home()).unwrap();
        }
        for line in lines.split("; ") {
            for ran in [
                typed(&alice, &format!("alice --home home {line}")),
                typed(&alice, &format!("ALICE_HOME=home alice {line}")),
            ] {
                assert_eq!(ran.code, Some(1), "{line}");
                assert_has(ran.stdout + &ran.stderr, "there is no ");
            }
            assert_eq!(
                alice.home().read_dir().ok().map(Iterator::count),
                is_empty_folder.then_some(0),
                "{line}"
            );
        }
    }
    assert_has(typed(&alice, "alice approve 7").failure(), "there is no home");
    assert!(!alice.folder.path().join("user").exists());

    typed(&alice, &advice(&typed(&alice, "alice --home home doctor").stdout, "alice init")).ok();
    assert!(alice.path("alice.toml").exists());
    // Without a name, the first command still makes the usual one.
    assert_has(typed(&alice, "alice secret remove none").stderr, "Wrote a new home");
}
