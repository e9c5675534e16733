//! What her prompt says of the day, her folders, her commands and the project.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::strangers::Lobby;
use crate::support::*;

const RULES: &str = "Prices are in £.\nRun the tests with make check.";

fn system(alice: &Alice, daemon: &Daemon) -> String {
    daemon.chat("hello");
    alice.model.requests().pop().unwrap().system
}

#[test]
fn the_prompt_has_the_day_the_folders_and_the_commands_with_what_changes_last() {
    let alice = Alice::new();
    alice.set("mounts", "papers = { path = \"papers\", read_only = true }\nhidden = \"hidden\"");
    alice.replace("alice.toml", "grants.read = [\"workspace\"]", "grants.read = [\"workspace\", \"papers\"]");
    for file in ["papers/a.txt", "hidden/a.txt", "workspace/AGENTS.md"] {
        alice.write(file, RULES);
    }
    let mut command = alice.command(&["run", "--port", "0"]);
    command.env("TZ", "Pacific/Kiritimati");
    let daemon = alice.start_as(command);
    let today = || jiff::Timestamp::now().in_tz("Pacific/Kiritimati").unwrap().strftime("%A, %F").to_string();
    let (before, first, after) = (today(), system(&alice, &daemon), today());

    let ends_with =
        |day| first.ends_with(&format!("Today is {day}. The time zone is Pacific/Kiritimati, UTC+14:00."));
    assert!(ends_with(before) || ends_with(after), "{first}");
    assert_has(&first, "Your folders: /workspace (your working folder), /papers (read-only).");
    assert!([" python3 ", " git ", " jq "].iter().all(|name| first.contains(name)), "{first}");
    assert!(!first.contains(alice.home().to_str().unwrap()));

    alice.write("workspace/AGENTS.md", "Use tabs.");
    let second = system(&alice, &daemon);
    assert_has(&second, "Use tabs.");
    assert!(second.starts_with(first.split_once(RULES).unwrap().0));
}

#[test]
fn with_everything_bundled_the_prompt_is_under_20_kb() {
    let alice = Alice::new();
    let config = alice.read("alice.toml").replace("enabled = false", "enabled = true");
    alice.write("alice.toml", config);
    alice.write("USER.md", "I take my tea without milk. ".repeat(70));
    alice.start().chat("hello");
    let seen = alice.model.requests().pop().unwrap();
    assert!(["bash", "web_fetch", "delegate"].iter().all(|name| seen.tools.contains(&name.to_string())));
    let bytes = seen.body.to_string().len();
    println!("{bytes} bytes, {} tools", seen.tools.len());
    assert!(bytes < 20_000, "{bytes} bytes");
}

#[test]
fn agents_md_is_read_however_it_was_saved_and_a_cut_is_said() {
    let alice = Alice::new();
    let daemon = alice.start();
    assert!(!system(&alice, &daemon).contains("AGENTS.md"));
    let crlf = RULES.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = RULES.chars().map(|c| c as u8).collect();
    for bytes in [format!("\u{feff}{crlf}").into_bytes(), utf16, latin1] {
        alice.write("workspace/AGENTS.md", bytes);
        assert_has(system(&alice, &daemon), &format!("<AGENTS.md>\n{RULES}\n</AGENTS.md>"));
    }

    alice.write("workspace/AGENTS.md", "One more rule.\n".repeat(20_000));
    let cut = system(&alice, &daemon);
    assert_has(&cut, "One more rule.\n</AGENTS.md>\nThat is only its start");
    assert!(cut.len() < 24_000, "{}", cut.len());
    for (bytes, cause) in [(vec![b'a'; 2 << 20], "larger than 1 MiB"), (b"PK\0\0".to_vec(), "not text")] {
        alice.write("workspace/AGENTS.md", bytes);
        assert_has(system(&alice, &daemon), cause);
    }
}

#[test]
fn agents_md_may_be_a_link_only_to_what_her_tools_could_read() {
    let alice = Alice::new();
    alice.write("workspace/CLAUDE.md", RULES);
    alice.write("workspace/.env", "PASSWORD=swordfish");
    alice.write("outside.txt", "swordfish");
    let (daemon, path) = (alice.start(), alice.path("workspace/AGENTS.md"));
    symlink("CLAUDE.md", &path).unwrap();
    assert_has(system(&alice, &daemon), RULES);

    let links: [&dyn Fn() -> std::io::Result<()>; 4] = [
        &|| symlink(".env", &path),
        &|| symlink("../outside.txt", &path),
        &|| symlink(alice.path("outside.txt"), &path),
        &|| fs::hard_link(alice.path("workspace/.env"), &path),
    ];
    for link in links {
        fs::remove_file(&path).unwrap();
        link().unwrap();
        let prompt = system(&alice, &daemon);
        assert_has(&prompt, "AGENTS.md that is not shown here");
        assert!(!prompt.contains("swordfish"));
    }
}

#[test]
fn a_stranger_gets_no_agents_md_even_with_the_workspace() {
    let lobby = Lobby::open("[chats.\"lobby/vip\"]\naddons = [\"files\"]\nmounts = [\"workspace\"]");
    lobby.alice.write("workspace/AGENTS.md", RULES);
    lobby.alice.model.push(Reply::call("delegate", json!({"task": "Look around."})));
    lobby.say("vip", "hello");
    lobby.say("guest", "hello");
    let requests = lobby.alice.model.requests();
    assert_eq!(requests.len(), 4);
    for seen in requests {
        assert_has(&seen.system, "Today is");
        assert!(!seen.body.to_string().contains("make check"));
    }
}
