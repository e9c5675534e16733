//! Skills as people publish them for other agents: with scripts, placeholders, long texts and requirements.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::strangers::Lobby;

const TIDY: &str = r#"#!/usr/bin/env bash
set -euo pipefail
here="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
main() { cat "$here/../assets/header.txt"; sort "$1"; }
if [[ "${BASH_SOURCE[0]}" == "$0" ]]; then main "$@"; fi
"#;
const FILL: &str = r#"import sys
from pathlib import Path
from names import polite
print((Path(__file__).parent / "letter.txt").read_text().format(polite(sys.argv[1])))
"#;

/// The skill `letters`, in a folder that has another name.
fn write_letters(alice: &Alice, folder: &str) {
    let page = "---\nname: letters\ndescription: Writes letters.\n---\n\
                Run `bash scripts/tidy.sh FILE`, then `python {baseDir}/scripts/fill.py NAME`.\n";
    for (path, text) in [
        ("SKILL.md", page),
        ("assets/header.txt", "# Sorted\n"),
        ("scripts/tidy.sh", TIDY),
        ("scripts/fill.py", FILL),
        ("scripts/names.py", "def polite(name):\n    return name.title()\n"),
        ("scripts/letter.txt", "Dear {},"),
    ] {
        alice.write(&format!("{folder}/{path}"), text);
    }
    alice.write("workspace/list.txt", "pear\napple\n");
}

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({ "command": command }))
}

fn read(alice: &Alice, name: &str) -> String {
    alice.call("skill_read", json!({ "name": name })).ok()
}

#[test]
fn she_reads_a_skill_and_its_scripts_open_the_files_beside_them() {
    let alice = Alice::new();
    write_letters(&alice, "skills/cloned/office");
    alice.model.push(Reply::call("skill_read", json!({"name": "letters"})));
    let command =
        "bash /skills/letters/scripts/tidy.sh list.txt && python /skills/letters/scripts/fill.py ada";
    alice.model.push(Reply::call("bash", json!({ "command": command })));
    assert_eq!(alice.run(&["ask", "Write to Ada"]).ok(), "result: # Sorted\napple\npear\nDear Ada,\n");
    let told = &alice.model.requests()[1].tool_results[0];
    assert_has(told, "files are in /skills/letters,");
    assert_has(told, "`python /skills/letters/scripts/fill.py NAME`");
    assert_eq!(bash(&alice, "cd /skills/letters && python scripts/fill.py bo").ok(), "Dear Bo,\n");
}

#[test]
fn skill_run_starts_the_real_file_in_its_interpreter() {
    let alice = Alice::new();
    write_letters(&alice, "skills/letters");
    alice.write("skills/letters/scripts/run.py", FILL);
    alice.write("skills/letters/count.js", "console.log(6 * 7)");
    alice.write("skills/letters/bare", "#!/usr/bin/env python3\nprint(__file__)");
    alice.write("skills/letters/strict.sh", "#!/bin/sh -e\nfalse\necho went on");
    alice.write("skills/letters/windows.sh", "cat \"$(dirname \"$0\")/assets/header.txt\"\r\n");
    alice.write("skills/letters/gem.rb", "#!/usr/bin/ruby\nputs 1");
    let _daemon = alice.start();
    let script = |script: &str, argument: &str| {
        alice.call("skill_run", json!({"name": "letters", "script": script, "arguments": [argument]}))
    };
    assert_eq!(script("scripts/tidy.sh", "list.txt").ok(), "# Sorted\napple\npear\n");
    assert_eq!(script("/skills/letters/scripts/fill.py", "ada").ok(), "Dear Ada,\n");
    assert_eq!(script("count.js", "").ok(), "42\n");
    assert_eq!(script("bare", "").ok(), "/skills/letters/bare\n");
    assert_eq!(script("windows.sh", "").ok(), "# Sorted\n");
    assert_eq!(run(&alice, "letters", &["bo"]).ok(), "Dear Bo,\n");
    for (path, cause) in [
        ("strict.sh", "Exit status 1"),
        ("gem.rb", "ruby: command not found"),
        ("assets/header.txt", "is no script"),
        ("scripts/gone.py", "has no file"),
        ("../summarise-table/scripts/run.sh", "outside the skill's folder"),
    ] {
        assert_has(script(path, "").failure(), cause);
    }
}

#[test]
fn an_installed_skills_script_is_still_executable() {
    let alice = Alice::new();
    write_letters(&alice, "../download");
    fs::set_permissions(alice.path("../download/scripts/tidy.sh"), fs::Permissions::from_mode(0o755))
        .unwrap();
    alice.run(&["addon", "add", "download", "--yes"]).ok();
    assert_eq!(bash(&alice, "/skills/letters/scripts/tidy.sh list.txt").ok(), "# Sorted\napple\npear\n");
}

#[test]
fn each_agents_name_for_the_folder_becomes_its_path() {
    let alice = Alice::new();
    let spellings = "{baseDir}/a ${CLAUDE_SKILL_DIR}/a ${HERMES_SKILL_DIR}/a <path-to-skill>/a \
                     $CODEX_HOME/skills/pdf/a ~/.claude/skills/pdf/a ${CLAUDE_PLUGIN_ROOT}/skills/pdf/a";
    alice.write("skills/pdf/SKILL.md", format!("---\ndescription: x\n---\n{spellings} `${{baseDir}}`"));
    assert_eq!(read(&alice, "pdf"), format!("{}`${{baseDir}}`\n", "/skills/pdf/a ".repeat(7)));
}

#[test]
fn the_mount_is_read_only_and_has_nothing_hidden_switched_off_or_outside() {
    let alice = Alice::new();
    write_letters(&alice, "skills/letters");
    write_skill(&alice, ".disabled/off", "Is off.");
    for file in
        ["skills/letters/.token", "skills/letters/server.pem", "skills/letters/key.txt", "skills/loose.txt"]
    {
        alice.write(file, "hunter2-hunter2");
    }
    alice.set("model", "api_key = { file = \"skills/letters/key.txt\" }");
    symlink("../../alice.toml", alice.path("skills/letters/out")).unwrap();
    let _daemon = alice.start();
    assert_eq!(bash(&alice, "ls -A /skills").ok(), "letters\nsummarise-table\n");
    for path in [".token", "server.pem", "key.txt", "out", "../loose.txt", "../../alice.toml"] {
        bash(&alice, &format!("wc -c /skills/letters/{path}")).failure();
    }
    for command in ["echo x >> /skills/letters/SKILL.md", "mkdir /skills/new", "rm /skills/letters/SKILL.md"]
    {
        assert_has(bash(&alice, command).failure(), "Read-only");
    }
}

#[test]
fn a_stranger_finds_only_the_skills_that_the_chat_may_use() {
    let table = |chat| format!("[chats.\"lobby/{chat}\"]\naddons = [\"skills\", \"shell\"]\n");
    let lobby = Lobby::open(&["one", "two"].map(table).concat());
    let waiting = lobby.say("one", &format!("/tool skill_save {}", times(2)));
    lobby.daemon.answer(&waiting["approvalId"], true);
    let list = json!({"command": "echo has $(ls -A /skills)"});
    assert_has(lobby.tool("one", "bash", list.clone()), "has summarise-table times\n");
    assert_has(lobby.tool("two", "bash", list.clone()), "has summarise-table\n");
    assert_has(lobby.tool("unlisted", "bash", list.clone()), "has\n");
    assert_eq!(lobby.alice.call("bash", list).ok(), "has summarise-table\n");
}

#[test]
fn with_an_operators_mount_of_that_name_no_path_is_told_and_bash_scripts_still_run() {
    let alice = Alice::new();
    write_letters(&alice, "skills/letters");
    write_script(&alice, "greet", "echo \"hello $1\"");
    alice.set("mounts", "skills = \"crafts\"");
    alice.write("crafts/greet/scripts/run.sh", "echo another script");
    assert!(!read(&alice, "letters").contains("/skills/"));
    assert_eq!(run(&alice, "greet", &["you"]).ok(), "hello you\n");
    let python = alice.call("skill_run", json!({"name": "letters", "script": "scripts/fill.py"}));
    assert_has(python.failure(), "the shell has no skills at /skills");
}

#[test]
fn a_long_text_comes_whole_in_pages() {
    let alice = Alice::new();
    let body: String = (0..3700).map(|line| format!("Step {line:04}: größer.\n")).collect();
    assert_eq!(body.len(), 77_700);
    alice.write("skills/long/SKILL.md", format!("---\ndescription: Long\n---\n{body}"));
    let daemon = alice.start();
    let mut whole = String::new();
    for page in 1..=3 {
        alice.model.push(Reply::call("skill_read", json!({"name": "long", "page": page})));
        daemon.await_turn(&daemon.send(&format!("chat-{page}"), "Read"), "done");
        let text = alice.model.requests().pop().unwrap().tool_results.remove(0);
        let note = format!("\n[Page {page} of 3. Read on with page={}.]", page + 1);
        whole += if page < 3 { text.strip_suffix(&note).unwrap() } else { &text };
    }
    assert!(whole == body);
    assert_has(alice.call("skill_read", json!({"name": "long", "page": 4})).failure(), "The last page is 3");
}

#[test]
fn skills_load_from_hidden_collections_and_from_inside_other_skills() {
    let alice = Alice::new();
    let loaded = [
        ".curated/a",
        ".claude/skills/b",
        "repo/skills/.experimental/c",
        "repo/.agents/skills/d",
        "outer",
        "outer/skills/inner",
        "outer/.claude/skills/deep",
    ];
    let unloaded = [".disabled/skills", ".previous/e", ".versions/skills/1", ".old/f", "repo/.git/skills/g"];
    let write = |folder: &str, text: &str| {
        alice.write(&format!("skills/{folder}/SKILL.md"), format!("---\ndescription: x\n---\n{text}"));
    };
    loaded.iter().chain(&unloaded).for_each(|folder| write(folder, folder));
    write("repo/.claude/skills/outer", "a copy for another agent");
    alice.write("skills/outer/assets/template/SKILL.md", "{{ front matter }}");
    let daemon = alice.start();
    let found = bash(&alice, "echo $(ls /skills); tail -n 1 /skills/b/SKILL.md").ok();
    assert_eq!(found, "a b c d deep inner outer summarise-table\n.claude/skills/b\n");
    assert_eq!(read(&alice, "inner"), "outer/skills/inner\n");
    assert!(!read(&alice, "outer").contains("a copy"));
    let warnings = alice.run(&["skills"]).stderr;
    assert_has(&warnings, "outer: skills/repo/.claude/skills/outer was not loaded");
    assert_has(warnings, "outer: skills/outer/assets/template was not loaded");
    assert_eq!(daemon.get("/health").ok()["status"], "ok");
}

#[test]
fn a_skill_that_needs_what_she_lacks_is_named_with_the_reason_and_not_offered() {
    let alice = Alice::new();
    let cases = [
        (r#"metadata: {"openclaw": {"requires": {"bins": ["grep", "ffmpeg"]}}}"#, Some("it needs `ffmpeg`,")),
        (
            "metadata:\n  {\n    \"clawdbot\":\n      { \"os\": [\"darwin\"], },\n  }",
            Some("it is for `darwin`,"),
        ),
        (
            "metadata: {\n\"openclaw\": {\"requires\": {\"anyBins\": [\"npm\", \"bun\"]}}\n}",
            Some("`npm` or `bun`"),
        ),
        (
            "metadata:\n  openclaw:\n    requires:\n      bins:\n      - gh\nhint: not: YAML",
            Some("it needs `gh`,"),
        ),
        ("platforms: [macos, windows]", Some("it is for `macos` or `windows`,")),
        ("prerequisites:\n  commands: [memo]", Some("it needs `memo`,")),
        (r#"metadata: {openclaw: '{"requires": {"bins": ["uv"]}}'}"#, Some("it needs `uv`,")),
        ("platforms:\n- macos\n- Linux", None),
        ("platforms: [claude, cursor]", None),
        ("metadata: {openclaw: {requires: {bins: [bash, cd, sort], anyBins: [gsed, sed]}}}", None),
        ("metadata: {openclaw: {install: [{kind: brew, bins: [gh], os: [darwin]}]}}", None),
    ];
    for (index, (keys, _)) in cases.iter().enumerate() {
        alice.write(
            &format!("skills/case-{index:02}/SKILL.md"),
            format!("---\n{keys}\ndescription: Walrus\n---\nGo."),
        );
    }
    let daemon = alice.start();
    daemon.chat("hello");
    let (shown, found) =
        (alice.run(&["skills"]).ok(), alice.call("skill_search", json!({"query": "walrus"})).ok());
    for (index, (keys, cause)) in cases.into_iter().enumerate() {
        let name = format!("case-{index:02}");
        assert_has(shown.lines().find(|line| line.starts_with(&name)).unwrap(), cause.unwrap_or("Walrus"));
        assert_eq!(
            [last_prompt(&alice).contains(&name), found.contains(&name)],
            [cause.is_none(); 2],
            "{keys}"
        );
    }
    assert_has(read(&alice, "case-00"), "[This skill may not work: it needs `ffmpeg`");
    assert_has(&daemon.chat("/skills")["text"], "`case-04` is not offered");
}
