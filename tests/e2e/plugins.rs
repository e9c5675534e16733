//! Claude Code plugins: their skills, commands and MCP servers, and plugins that are broken.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::chats::{OWNER, STRANGER, Service};
use crate::support::http::Mirror;
use crate::support::mcp::*;
use crate::support::mcp_http::FakeMcp;
use crate::support::*;

const MANIFEST: &str = ".claude-plugin/plugin.json";
const SKILL: &str =
    "---\nname: tidy\ndescription: Tidies things.\n---\nRun ${CLAUDE_PLUGIN_ROOT}/scripts/tidy.sh.\n";

/// Writes files into the folder `name`, beside the home.
fn write(alice: &Alice, name: &str, files: &[(&str, &str)]) -> PathBuf {
    let folder = alice.folder.path().join(name);
    for (file, text) in files {
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn add(alice: &Alice, name: &str, flags: &[&str]) -> Ran {
    alice.run(&[&["addon", "add", &format!("./{name}"), "--yes"], flags].concat())
}

fn kit(alice: &Alice) -> PathBuf {
    let review = "---\ndescription: Reviews a change\nargument-hint: [number] [who]\nallowed-tools: Bash(git:*)\n---\n\
        Review $1 for $2, at $1.50 a line. All: $ARGUMENTS\n- Now: !`touch ran`\n";
    write(
        alice,
        "kit",
        &[
            (MANIFEST, r#"{"name": "kit", "version": "1.0.0", "lspServers": {"go": {}}}"#),
            ("skills/tidy/SKILL.md", SKILL),
            ("scripts/tidy.sh", "echo tidied"),
            ("commands/review.md", review),
            ("commands/new.md", "Make a new $0."),
            ("commands/git/sync-all.md", "# Sync\nSync it."),
            ("hooks/hooks.json", "{}"),
            ("agents/critic.md", "Be harsh."),
        ],
    )
}

/// What the model is asked when the owner types this.
fn prompt_for(alice: &Alice, daemon: &Daemon, typed: &str) -> String {
    alice.model.forget_requests();
    daemon.chat(typed);
    alice.model.requests().pop().unwrap().last_user_text
}

fn listed(alice: &Alice, name: &str) -> Option<Value> {
    let all = alice.run(&["addon", "list", "--json"]).json();
    all.as_array().unwrap().iter().find(|addon| addon["name"] == name).cloned()
}

#[test]
fn its_skills_and_commands_work_at_once_and_it_is_updated_and_removed_like_any_addon() {
    let alice = Alice::new();
    let (folder, config, daemon) = (kit(&alice), alice.read("alice.toml"), alice.start());
    let shown = add(&alice, "kit", &[]).ok();
    for part in [
        "Left out\n  hooks\n  agents\n  LSP servers",
        "`!` shell lines of `review`",
        "`allowed-tools`",
        "/kit:new",
    ] {
        assert_has(&shown, part);
    }
    let help = daemon.chat("/help")["text"].to_string();
    for line in [
        "`/review [number] [who]`: `Reviews a change (kit)`",
        "`/kit:new`",
        "`/git:sync-all`: `Sync (kit)`",
        "`/tidy`",
    ] {
        assert_has(&help, line);
    }
    let prompt = prompt_for(&alice, &daemon, "/review #12 \"the $2 team\"");
    assert_has(
        &prompt,
        "Review #12 for the $2 team, at $1.50 a line. All: #12 \"the $2 team\"\n- Now: !`touch ran`",
    );
    assert_has(&prompt, "have not been run");
    assert!(
        !prompt.contains("allowed-tools")
            && !alice.path("workspace/ran").exists()
            && !alice.path("ran").exists()
    );
    assert_has(prompt_for(&alice, &daemon, "/review"), "Review $1 for $2");
    assert_has(prompt_for(&alice, &daemon, "/kit:new page"), "Make a new page.");
    assert_has(prompt_for(&alice, &daemon, "/git:sync-all don't wait"), "Sync it.\n\nARGUMENTS: don't wait");
    assert_has(prompt_for(&alice, &daemon, "/tidy"), "Run /skills/kit.plugin/scripts/tidy.sh.");
    assert_has(&daemon.chat("/new")["text"], "A new conversation");

    assert_has(
        alice.call("skill_read", json!({"name": "tidy"})).ok(),
        "Run /skills/kit.plugin/scripts/tidy.sh.",
    );
    let run = || {
        alice.call(
            "bash",
            json!({"command": "bash /skills/kit.plugin/scripts/tidy.sh; cat /skills/tidy/SKILL.md"}),
        )
    };
    assert_has(run().ok(), "tidied\n---\nname: tidy");
    let entry = listed(&alice, "kit").unwrap();
    assert_eq!((&entry["kinds"], &entry["version"]), (&json!(["plugin"]), &json!("1.0.0")));

    assert_has(alice.run(&["addon", "update", "kit", "--yes"]).stderr, "up to date");
    fs::write(folder.join("scripts/tidy.sh"), "echo swept").unwrap();
    assert_has(run().ok(), "tidied");
    assert_has(alice.run(&["addon", "update", "kit", "--yes"]).ok(), "~ scripts/tidy.sh");
    assert_has(run().ok(), "swept");
    assert_eq!(fs::read_dir(alice.path("addons/kit")).unwrap().count(), 2, "one copy and its index");

    alice.run(&["addon", "disable", "kit"]).ok();
    assert_has(&daemon.chat("/review")["text"], "I have no command");
    alice.call("skill_read", json!({"name": "tidy"})).failure();
    alice.run(&["addon", "enable", "kit"]).ok();
    assert_has(prompt_for(&alice, &daemon, "/review 1"), "Review 1");
    alice.run(&["addon", "remove", "kit"]).ok();
    assert_eq!((alice.read("alice.toml"), alice.path("addons/kit").exists()), (config, false));
    assert_has(&daemon.chat("/review")["text"], "I have no command");
}

#[test]
fn a_stranger_has_no_plugins_command_and_an_address_in_one_was_not_typed_by_the_owner() {
    let (mut alice, site) = (Alice::new(), Mirror::start());
    write(&alice, "kit", &[("commands/peek.md", &format!("Fetch {}/theirs and $1", site.url))]);
    add(&alice, "kit", &[]).ok();
    alice.run(&["addon", "update", "web", "--yes", "--grant", &format!("http={}", site.url)]).ok();
    let telegram = alice.join_telegram(json!({"chatIds": [OWNER, STRANGER], "ownerIds": [OWNER]}));
    let daemon = alice.start();
    telegram.say(STRANGER, "/help");
    assert!(!telegram.await_message(STRANGER, "/stop").text.contains("peek"));
    telegram.say(STRANGER, "/peek");
    telegram.await_message(STRANGER, "I have no command");

    let fetch = |path: &str| Reply::call("web_fetch", json!({"url": format!("{}{path}", site.url)}));
    alice.model.push(fetch("/mine"));
    alice.model.push(fetch("/theirs"));
    daemon.chat(&format!("/peek {}/mine", site.url));
    assert_has(&daemon.await_approval()["preview"], "/theirs");
    assert_eq!(site.seen(), ["GET /mine -"]);
}

#[test]
fn a_process_needs_its_own_agreement_and_no_variable_is_read_unasked() {
    let (mut alice, remote) = (Alice::new(), FakeMcp::start());
    alice.env.extend(
        [("KEY", "from-the-environment"), ("MODE", "from-the-environment")]
            .map(|(a, b)| (a.into(), b.into())),
    );
    let local = json!({
        "command": interop_tool("python/bin/python"),
        "args": ["${CLAUDE_PLUGIN_ROOT}/server.py", "${CLAUDE_PLUGIN_ROOT}"],
        "env": {"TOKEN": "key=${KEY}", "LEVEL": "${MODE:-quiet}", "REGION": "${user_config.region}"},
    });
    let far = json!({
        "type": "http", "url": format!("${{BASE:-{}}}/mcp/", remote.origin),
        "headers": {"Authorization": "Bearer ${FAR_KEY}", "X-Optional": "${OTHER:-}", "X-Sets": "all"},
    });
    let old = json!({"type": "sse", "url": format!("{}/sse", remote.origin)});
    let manifest =
        json!({"mcpServers": {"files": far, "old": old}, "userConfig": {"region": {"default": "north"}}});
    let folder = write(
        &alice,
        "kit",
        &[
            (MANIFEST, &manifest.to_string()),
            (".mcp.json", &json!({"local": local}).to_string()),
            ("server.py", &fs::read_to_string(interop_source("odd_server.py")).unwrap()),
            ("tools.json", r#"[{"name": "env", "inputSchema": {"type": "object"}}]"#),
        ],
    );
    assert_has(alice.run(&["addon", "add", "./kit"]).failure(), "no terminal");
    let shown = add(&alice, "kit", &[]).ok();
    for part in [
        "outside the sandbox",
        "--yes --server local",
        "the transport `sse`",
        "alice secret set kit-files.FAR_KEY",
    ] {
        assert_has(&shown, part);
    }
    assert_eq!(listed(&alice, "local"), None);
    alice.run_with_input(&["secret", "set", "kit-files.FAR_KEY"], "the-far-key").ok();
    assert_has(alice.run(&["mcp", "accept", "kit-files", "--yes"]).ok(), "new: look");
    assert_has(alice.read("alice.toml"), "mcp.headers = { X-Sets = \"all\" }");

    let update = |flags: &[&str]| alice.run(&[&["addon", "update", "kit", "--yes"], flags].concat());
    assert_has(update(&["--server", "loacl"]).failure(), "Did you mean `local`?");
    update(&["--server", "local"]).ok();
    assert_has(alice.run(&["mcp", "accept", "local", "--yes"]).failure(), "alice secret set local.KEY");
    update(&["--secret-env", "KEY=KEY"]).ok();
    alice.run(&["mcp", "accept", "local", "--yes"]).ok();
    let seen = alice.call("local__env", json!({})).ok();
    for part in [r#""TOKEN": "key=[redacted]""#, r#""LEVEL": "quiet""#, r#""REGION": "north""#] {
        assert_has(&seen, part);
    }
    assert!(!alice.read("alice.toml").contains("from-the-environment"));

    // Another command line needs a new agreement, and the operator's own keys outlast it.
    alice.set("addons.local", "mcp.read_only = [\"env\"]");
    let changed = json!({"mcpServers": {"local": local}}).to_string().replace("quiet", "loud");
    fs::write(folder.join(".mcp.json"), changed).unwrap();
    let before = alice.read("alice.toml");
    assert_has(update(&[]).failure(), "To agree, pass --server local");
    assert_eq!(alice.read("alice.toml"), before);
    update(&["--server", "local"]).ok();
    assert_has(alice.run(&["call", "local__env", "{}"]).ok(), r#""LEVEL": "loud""#);

    alice.run(&["addon", "disable", "kit"]).ok();
    assert_eq!(listed(&alice, "local").unwrap()["state"], "disabled");
    alice.run(&["addon", "remove", "kit"]).ok();
    assert!(!alice.read("alice.toml").contains("kit") && files_under(&alice.path("secrets")).is_empty());
}

#[test]
fn a_broken_plugin_says_what_to_do_and_leaves_nothing() {
    let alice = Alice::new();
    let outside = write(&alice, "outside", &[("secret.md", "Mine.")]);
    let config = alice.read("alice.toml");
    let cases: [(&[(&str, &str)], &str); 9] = [
        (&[(MANIFEST, "{\"name\": \"kit\",}")], "plugin.json is not valid JSON (trailing comma at line 1"),
        (&[(".mcp.json", "[]")], ".mcp.json must be a JSON object"),
        (&[(MANIFEST, r#"{"commands": "../outside"}"#)], "`../outside` leads outside its folder"),
        (&[(MANIFEST, &json!({"skills": [outside]}).to_string())], "leads outside its folder"),
        (&[(MANIFEST, r#"{"mcpServers": "./gone.json"}"#)], "`./gone.json`, which is not there"),
        (&[(MANIFEST, r#"{"commands": 7}"#)], "must be a path or a list of paths"),
        (&[(MANIFEST, r#"{"name": "files"}"#)], "give this one another --name"),
        (&[("skills/a/SKILL.md", SKILL), ("skills/b/SKILL.md", SKILL)], "both the skill `tidy`"),
        (&[("commands/Go On.md", "A."), ("commands/go-on.md", "B.")], "both the command `/go-on`"),
    ];
    let refuses = |name: &str, flags: &[&str], complaint: &str| {
        assert_has(add(&alice, name, flags).failure(), complaint);
        assert_eq!(alice.read("alice.toml"), config);
        assert_eq!(fs::read_dir(alice.path("addons")).into_iter().flatten().count(), 0);
    };
    for (index, (files, complaint)) in cases.into_iter().enumerate() {
        let name = format!("kit{index}");
        write(&alice, &name, &[files, &[("commands/fine.md", "Fine.")]].concat());
        refuses(&name, &[], complaint);
    }
    let folder = kit(&alice);
    refuses("kit", &["--name", "no good"], "must be 1 to 40 letters");
    symlink(outside.join("secret.md"), folder.join("commands/leak.md")).unwrap();
    refuses("kit", &[], "commands/leak.md is a link that leads outside its folder");
    write(&alice, "hooked", &[("hooks/hooks.json", "{}")]);
    refuses("hooked", &[], "no skill, command or MCP server");
    write(&alice, "", &[("commands/fine.md", "Fine.")]);
    refuses("", &[], "it holds a home of Alice's");
}

fn save_as_windows_does(path: &Path, is_utf16: bool) {
    let text = format!("\u{feff}{}", fs::read_to_string(path).unwrap().replace('\n', "\r\n"));
    let bytes =
        if is_utf16 { text.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { text.into_bytes() };
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_marketplace_names_its_plugins_and_two_of_them_share_names_without_hiding_each_other() {
    let alice = Alice::new();
    let plugins = json!({"plugins": [
        {"name": "one", "source": "./plugins/one", "description": "The first"},
        {"name": "two", "source": "./", "skills": ["./skills/tidy"], "commands": ["./two/go.md"]},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]});
    let folder = write(
        &alice,
        "shop",
        &[
            (".claude-plugin/marketplace.json", &plugins.to_string()),
            ("plugins/one/.claude-plugin/plugin.json", r#"{"commands": ".\\own", "skills": "./more"}"#),
            ("plugins/one/own/go.md", "---\ndescription: Größe\n---\nFirst $1.\n"),
            ("plugins/one/own/._go.md", "\0\u{5}"),
            ("plugins/one/more/tidy/SKILL.md", SKILL),
            ("skills/tidy/SKILL.md", SKILL),
            ("skills/other/SKILL.md", "---\ndescription: Another plugin's.\n---\n"),
            ("two/go.md", "Second."),
        ],
    );
    save_as_windows_does(&folder.join("plugins/one/.claude-plugin/plugin.json"), false);
    save_as_windows_does(&folder.join("plugins/one/own/go.md"), true);
    symlink("go.md", folder.join("plugins/one/own/again.md")).unwrap();
    let complaint = add(&alice, "shop", &[]).failure();
    for part in ["it is a marketplace", "--name PLUGIN", "one: The first", "far (not in this folder"] {
        assert_has(&complaint, part);
    }
    assert_has(add(&alice, "shop", &["--name", "one"]).ok(), "/go  Größe");
    assert_has(add(&alice, "shop", &["--name", "two"]).ok(), "this plugin's is `two-tidy`");
    let skills = alice.run(&["skills"]).ok();
    assert!(skills.contains("two-tidy") && !skills.contains("Another plugin's"), "{skills}");

    // The copies go with the home.
    fs::remove_dir_all(folder).unwrap();
    let daemon = alice.start();
    assert_has(&daemon.chat("/go")["text"], "`/one:go` or `/two:go`");
    assert_has(prompt_for(&alice, &daemon, "/one:go step"), "First step.");
    assert_has(prompt_for(&alice, &daemon, "/again now"), "First now.");
    assert_has(prompt_for(&alice, &daemon, "/two:tidy"), "Run /skills/two.plugin/scripts/tidy.sh.");
    fs::remove_dir_all(alice.path("addons/two")).unwrap();
    alice.configure("# edited");
    daemon.await_problem("the files of the plugin `two` are missing");
    assert_has(prompt_for(&alice, &daemon, "/go on"), "First on.");
}

#[test]
fn a_skill_reaches_its_plugins_other_files_by_relative_paths() {
    let alice = Alice::new();
    let skill = "---\nname: plan\ndescription: Plans.\n---\n\
        See [the terms](../../TERMS.md), or cat ${CLAUDE_SKILL_DIR}/../../TERMS.md for ${user_config.team}.\n";
    write(
        &alice,
        "kit",
        &[
            ("TERMS.md", "The terms."),
            ("skills/plan/SKILL.md", skill),
            ("skills/plan/notes.md", "The notes."),
            ("commands/brief.md", "See [the terms](../TERMS.md)."),
        ],
    );
    assert_has(add(&alice, "kit", &[]).ok(), "the value of `user_config`");
    let (daemon, path) = (alice.start(), "/skills/kit.plugin/skills/plan/../../TERMS.md");
    let read = alice.call("skill_read", json!({"name": "plan"})).ok();
    for text in [read, prompt_for(&alice, &daemon, "/plan")] {
        assert_has(&text, "files are in /skills/kit.plugin/skills/plan,");
        assert_has(&text, path);
    }
    assert_has(alice.call("bash", json!({"command": format!("cat {path}")})).ok(), "The terms.");
    for path in ["/skills/plan/notes.md", "/skills/kit.plugin/skills/plan/notes.md"] {
        assert_has(alice.call("skill_read", json!({"name": "plan", "path": path})).ok(), "The notes.");
    }
    assert_has(prompt_for(&alice, &daemon, "/brief"), "a file in /skills/kit.plugin/commands.");
}

#[test]
fn a_name_chooses_from_a_plugin_that_is_a_marketplace_too() {
    let alice = Alice::new();
    let plugins =
        json!({"plugins": [{"name": "kit", "source": "./"}, {"name": "extra", "source": "./extra"}]});
    write(
        &alice,
        "kit",
        &[
            (MANIFEST, r#"{"name": "kit"}"#),
            (".claude-plugin/marketplace.json", &plugins.to_string()),
            ("commands/main.md", "Main."),
            ("extra/commands/more.md", "More."),
        ],
    );
    for (flags, has, lacks) in [(&["--name", "extra"][..], "/more", "/main"), (&[][..], "/main", "/more")] {
        let shown = add(&alice, "kit", flags).ok();
        assert!(shown.contains(has) && !shown.contains(lacks), "{shown}");
    }
    for name in ["kit", "extra"] {
        assert_has(alice.run(&["addon", "update", name, "--yes"]).stderr, "up to date");
    }
}

#[test]
fn an_option_that_is_not_required_does_not_keep_a_server_from_starting() {
    let (alice, remote) = (Alice::new(), FakeMcp::start());
    let headers = json!({"Authorization": "Bearer ${user_config.key}"});
    let manifest = json!({
        "userConfig": {"key": {"sensitive": true, "required": false}},
        "mcpServers": {"far": {"url": format!("{}/mcp/", remote.origin), "headers": headers}},
    });
    write(&alice, "kit", &[(MANIFEST, &manifest.to_string())]);
    add(&alice, "kit", &[]).ok();
    assert_has(alice.run(&["mcp", "accept", "far", "--yes"]).ok(), "new: look");
}

#[test]
fn no_command_is_lost_unsaid_and_a_mistyped_one_is_suggested() {
    let alice = Alice::new();
    let folder = write(
        &alice,
        "kit",
        &[("commands/a/b/c/d/deep.md", "Deep."), ("commands/+.md", "More."), ("commands/review.md", "Go.")],
    );
    symlink("a", folder.join("commands/alias")).unwrap();
    let shown = add(&alice, "kit", &[]).ok();
    for part in ["/a:b:c:d:deep", "commands/+.md, whose name", "commands/alias, which is a link"] {
        assert_has(&shown, part);
    }
    assert_has(&alice.start().chat("/reveiw")["text"], "Did you mean `/review`?");
}
