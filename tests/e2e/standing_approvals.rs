//! Where `approval = "allow"` and a job's scope count: in a plain home, and not in a stranger's chat.

use serde_json::json;

use crate::support::simulation::*;
use crate::support::*;

fn allow_files(alice: &Alice) {
    alice.replace("alice.toml", "bundled:files\"\napproval = \"ask", "bundled:files\"\napproval = \"allow");
}

#[test]
fn a_plain_home_asks_at_first_and_allow_takes_effect() {
    for made_by_init in [true, false] {
        let alice = Alice::without_home();
        if made_by_init {
            alice.run(&["init"]).ok();
        } else {
            alice.start().stop();
        }
        alice.configure(&format!("[sandbox]\ncache_dir = {:?}", test_cache().join("compiled")));
        let write = || alice.run(&["call", "write_file", r#"{"path": "a.txt", "content": "x"}"#]);
        assert_has(write().failure(), "+x");
        assert!(!alice.path("workspace/a.txt").exists());
        allow_files(&alice);
        write().ok();
        assert_eq!(alice.read("workspace/a.txt"), "x");
    }
}

#[test]
fn the_doctor_names_an_allow_that_always_ask_overrides() {
    let alice = Alice::new();
    let found = || alice.run(&["doctor"]).stdout;
    assert!(!found().contains("always_ask"));
    allow_files(&alice);
    let overridden = found();
    assert_has(&overridden, "files has approval = \"allow\", which always_ask overrides");
    assert_has(&overridden, "Remove `always_ask = true` under [policy]");
    alice.replace("alice.toml", "always_ask = true", "#");
    assert!(!found().contains("always_ask"));
}

fn write() -> Reply {
    Reply::call("write_file", json!({"path": "log.txt", "content": "x\n"}))
}

#[test]
fn allow_reaches_a_strangers_chat_only_if_its_table_says_so() {
    let she = Simulation::start(&format!(
        "{FILES}approval = \"allow\"\n[addons.telegram]\nsource = \"bundled:web-chat\"\nenabled = false\n\
         [strangers]\naddons = [\"files\"]\n[chats.\"telegram/other\"]\naddons = [\"files\"]\nstanding_approvals = true"
    ));
    for (chat, asks) in [("telegram/42", false), ("telegram/other", false), ("telegram/group", true)] {
        she.alice.model.push(write());
        assert_eq!(she.say(chat, "write it").contains("Waiting for the owner's approval"), asks, "{chat}");
    }
    assert!(she.alice.path("data/workspaces/telegram/other/log.txt").exists());
    assert!(!she.alice.path("data/workspaces/telegram/group/log.txt").exists());
}

#[test]
fn a_strangers_job_has_its_scope_only_if_that_chats_table_says_so() {
    let she = Simulation::start(&format!("{FILES}{SCHEDULE}[strangers]\naddons = [\"files\", \"schedule\"]"));
    let propose = |path: &str| {
        she.say(
            "telegram/group",
            &format!("/tool cron_add {}", json!({"prompt": "p", "every": "1h", "write": [path]})),
        )
    };
    assert_has(propose(she.alice.path("workspace").to_str().unwrap()), "outside every mount");
    propose("log.txt");
    assert_has(she.answer(true), "set `standing_approvals = true` under [chats.\"telegram/group\"]");
    let log = she.alice.path("data/workspaces/telegram/group/log.txt");
    she.alice.model.push(write());
    she.advance("1h");
    she.answer(false);
    assert!(!log.exists());

    she.reconfigure("[strangers]", "[strangers]\nstanding_approvals = true");
    she.alice.model.push(write());
    she.advance("1h");
    assert!(log.exists() && !she.alice.path("workspace/log.txt").exists());
}
