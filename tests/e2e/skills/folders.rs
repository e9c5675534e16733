//! Agent Skills folders: how they load, and how much of them the model sees when.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

fn listed(alice: &Alice, name: &str) -> Value {
    let skills = alice.run(&["skills", "--json"]).json();
    let found = skills.as_array().unwrap().iter().find(|skill| skill["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {skills:#}")).clone()
}

#[test]
fn front_matter_loads_as_people_write_it() {
    let alice = Alice::new();
    let long = format!("description: {}", "é".repeat(1500));
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let aliases = format!("a0: &a0 x\n{aliases}description: Plain");
    let cases = [
        ("description: Use when: asked", "Use when: asked"),
        ("description: [beta] Fills forms", "[beta] Fills forms"),
        ("description: \"Quoted\" start", "\"Quoted\" start"),
        ("description: 'It''s quoted' # a comment", "It's quoted"),
        ("description: Closes bug #12 in C#", "Closes bug #12 in C#"),
        ("description: >-\n  Folded over\n  two lines\nlicense: MIT", "Folded over two lines"),
        ("description: |\n  Use when:\n  - asked\nargument-hint: [a] [b]", "Use when: - asked"),
        ("description: Goes on\n  here: and here", "Goes on here: and here"),
        ("description:\n  - One\n  - Two", "- One - Two"),
        ("description: ⚠️ For a 👩\u{200d}🔧", "⚠️ For a 👩\u{200d}🔧"),
        ("description:Tight", "Tight"),
        ("Description:\tCapital", "Capital"),
        (
            "metadata:\n  description: Inner\n  tags: [a]\nallowed-tools:\n  - Bash\ndescription: Outer",
            "Outer",
        ),
        ("version: 1.0\ndescription: 2024", "2024"),
        (&long, &"é".repeat(1024)),
        (&aliases, "Plain"),
    ];
    for (index, (front, _)) in cases.iter().enumerate() {
        let page = format!("---\nname: case-{index}\n{front}\n---\nBody\n");
        alice.write(&format!("skills/case-{index}/SKILL.md"), page);
    }
    let daemon = alice.start();
    for (index, (front, description)) in cases.iter().enumerate() {
        assert_eq!(listed(&alice, &format!("case-{index}"))["description"], *description, "{front}");
    }
    assert_has(&listed(&alice, "case-0")["warnings"], "not valid YAML");
    assert_eq!(listed(&alice, "case-5")["warnings"], json!([]));
    assert_eq!(daemon.get("/health").ok()["status"], "ok");
}

#[test]
fn any_editors_encoding_and_line_ends_give_the_same_skill() {
    let alice = Alice::new();
    let page = "---\ndescription: A café’s menu\n---\n\nAbove\n---\nBelow\n";
    let utf16 = format!("\u{feff}{page}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(&str, Vec<u8>); 6] = [
        ("bom", format!("\u{feff}{page}").into()),
        ("crlf", page.replace('\n', "\r\n").into()),
        ("cr", page.replace('\n', "\r").into()),
        ("padded", format!("\n\n{}", page.replacen("---\n", "--- \n", 2)).into()),
        ("utf16", utf16),
        ("windows", b"---\ndescription: A caf\xe9\x92s menu\n---\n\nAbove\n---\nBelow\n".into()),
    ];
    let _daemon = alice.start();
    for (name, bytes) in forms {
        alice.write(&format!("skills/{name}/SKILL.md"), bytes);
        assert_eq!(listed(&alice, name)["description"], "A café’s menu", "{name}");
        assert_eq!(alice.call("skill_read", json!({"name": name})).ok(), "Above\n---\nBelow\n", "{name}");
    }
}

#[test]
fn skills_are_found_in_collections_behind_links_and_under_loose_names() {
    let alice = Alice::new();
    alice.write(
        "skills/cloned/skills/pdf/skill.md",
        "---\nname: PDF Forms\ndescription: Forms\n---\nFill it.",
    );
    alice.write("../elsewhere/SKILL.md", "---\nname: other\ndescription: Linked\n---\nFar away.");
    symlink("../../elsewhere", alice.path("skills/linked")).unwrap();
    alice.write("skills/README.md", "Not a skill.");
    let daemon = alice.start();
    assert_eq!(alice.call("skill_read", json!({"name": "PDF Forms"})).ok(), "Fill it.\n");
    assert_eq!(alice.call("skill_read", json!({"name": "other"})).ok(), "Far away.\n");
    let shown = alice.run(&["skills"]);
    assert_has(&shown.stderr, "other: its name is not that of its folder");
    assert_has(shown.ok(), "pdf-forms");
    assert_eq!(daemon.get("/health").ok()["status"], "ok");
}

#[test]
fn a_broken_skill_is_named_in_health_until_it_is_mended_and_the_rest_load() {
    let alice = Alice::new();
    let daemon = alice.start();
    let broken = [
        ("bare/SKILL.md", "# No front matter", "skills/bare was not loaded: it must start with a `---` line"),
        (
            "open/SKILL.md",
            "---\ndescription: x\n",
            "skills/open was not loaded: its front matter does not end",
        ),
        ("mute/SKILL.md", "---\nname: mute\n---\n", "skills/mute was not loaded: it has no `description`"),
        ("binary/SKILL.md", "\0\0", "skills/binary was not loaded: `SKILL.md` is not text"),
        ("typo/SKILLS.md", "", "skills/typo was not loaded: it has no SKILL.md"),
        ("copy/SKILL.md", "---\nname: good\ndescription: x\n---\n", "skills/good has the name `good` too"),
    ];
    write_skill(&alice, "good", "Works.");
    broken.iter().for_each(|(path, text, _)| alice.write(&format!("skills/{path}"), text));
    let problems = || daemon.get("/api/status").ok()["problems"].to_string();
    wait_until("all are named", || broken.iter().all(|(_, _, cause)| problems().contains(cause)));
    assert_eq!(daemon.get("/health").ok()["status"], "degraded");
    assert_has(alice.run(&["skills"]).stderr, "skills/mute was not loaded");
    assert_has(alice.call("skill_read", json!({"name": "mute"})).failure(), "it has no `description`");
    assert_has(&daemon.chat("/skills")["text"], "- `good`: Works.");

    for (path, ..) in broken {
        fs::remove_dir_all(alice.path("skills").join(path).parent().unwrap()).unwrap();
    }
    wait_until("she is well", || daemon.get("/health").ok()["status"] == "ok");
}

#[test]
fn the_prompt_has_descriptions_after_the_soul_and_changes_only_with_the_library() {
    let alice = Alice::new();
    write_skill(&alice, "prune-roses", "Prunes roses.");
    alice.write(
        "skills/deploy/SKILL.md",
        "---\ndescription: Deploys\ndisable-model-invocation: true\n---\nGo.",
    );
    let daemon = alice.start();
    let prompt = || {
        daemon.chat("hello");
        last_prompt(&alice)
    };
    let first = prompt();
    assert!(first.starts_with(alice.read("SOUL.md").trim()));
    assert_has(&first, "\n- prune-roses: Prunes roses.\n");
    assert!(!first.contains("The body of") && !first.contains("Deploys"), "{first}");
    assert_eq!(alice.call("skill_read", json!({"name": "deploy"})).ok(), "Go.\n");

    alice.model.push(Reply::call("skill_read", json!({"name": "prune-roses"})));
    assert_has(&daemon.chat("Prune them")["text"], "The body of prune-roses.");
    assert_eq!(prompt(), first);

    write_skill(&alice, "prune-roses", "Prunes vines.");
    assert_eq!(prompt(), first.replace("Prunes roses.", "Prunes vines."));
    fs::remove_dir_all(alice.path("skills/prune-roses")).unwrap();
    assert_eq!(prompt(), first.replace("\n- prune-roses: Prunes roses.", ""));
}

#[test]
fn any_edit_to_a_library_that_has_long_been_at_rest_counts_at_once() {
    type Edit = fn(&Alice);
    let edits: [(Edit, &str, &str); 6] = [
        (|alice| write_skill(alice, "old", "Second"), "old", r#""description":"Second""#),
        (|alice| alice.write("skills/old/scripts/run.sh", "true"), "old", r#""runnable":true"#),
        (|alice| write_skill(alice, "new", "Fresh"), "new", "Fresh"),
        (|alice| alice.write("skills/set/b/SKILL.md", "---\ndescription: Inner\n---\n"), "b", "Inner"),
        (|alice| alice.write("skills/set/empty/SKILL.md", "---\ndescription: Late\n---\n"), "empty", "Late"),
        (|alice| alice.write("elsewhere/SKILL.md", "---\ndescription: Moved\n---\n"), "linked", "Moved"),
    ];
    let homes = edits.map(|_| {
        let alice = Alice::new();
        write_skill(&alice, "old", "Firsts");
        for folder in ["skills/set/a", "elsewhere"] {
            alice.write(&format!("{folder}/SKILL.md"), "---\ndescription: Plain\n---\n");
        }
        for file in ["skills/old/scripts/other.sh", "skills/set/empty/notes.txt"] {
            alice.write(file, "");
        }
        symlink(alice.path("elsewhere"), alice.path("skills/linked")).unwrap();
        (alice.start(), alice)
    });
    // Only a library that has not changed for some seconds is remembered.
    std::thread::sleep(std::time::Duration::from_secs(3));
    for ((_daemon, alice), (edit, name, expected)) in homes.iter().zip(edits) {
        assert_eq!(listed(alice, "old")["description"], "Firsts");
        edit(alice);
        assert_has(listed(alice, name), expected);
    }
}

#[test]
fn a_large_library_is_searched_by_rank_instead_of_listed() {
    let alice = Alice::new();
    (0..200).for_each(|n| write_skill(&alice, &format!("filler-{n}"), &format!("Converts format {n}.")));
    write_skill(&alice, "receipts", "Converts scanned invoices to a ledger.");
    write_skill(&alice, "tenki", "明日の天気を調べる");
    let daemon = alice.start();
    daemon.chat("hello");
    assert_has(last_prompt(&alice), "too many to list");
    assert!(!last_prompt(&alice).contains("filler"));
    assert_has(&daemon.chat("/skills")["text"], "more. `alice skills` lists all.");

    let search = |query: &str| alice.call("skill_search", json!({"query": query})).ok();
    let found = search("converting an \"invoice");
    assert_eq!(
        found.lines().next(),
        Some("receipts (use skill_read): Converts scanned invoices to a ledger.")
    );
    assert_eq!(found.lines().count(), 8);
    assert_has(search("天気"), "tenki");
    assert_eq!(search("walrus"), "No skill matches.\n");
}

#[test]
fn other_files_are_read_on_demand_and_only_from_within_the_folder() {
    let alice = Alice::new();
    write_skill(&alice, "guide", "Guides.");
    alice.write("skills/guide/references/größe.md", "Details");
    alice.write("skills/guide/.env", "private");
    alice.write("skills/guide/logo.png", b"\x89PNG\0");
    alice.write("skills/guide/huge.txt", "x".repeat(2 << 20));
    for (link, target) in
        [("out", "../../SOUL.md"), ("up", "../.."), ("env", ".env"), ("in", "references/größe.md")]
    {
        symlink(target, alice.path("skills/guide").join(link)).unwrap();
    }
    let _daemon = alice.start();
    let read = |path: &str| alice.call("skill_read", json!({"name": "guide", "path": path}));
    let files = "huge.txt, in, logo.png, references/größe.md";
    assert_has(read("").ok(), &format!("]\n\nThe body of guide.\n\nFiles of this skill: {files}\n"));
    for path in ["references/größe.md", "/skills/guide/references/größe.md", "./references\\größe.md", "in"]
    {
        assert_eq!(read(path).ok(), "Details\n");
    }
    let soul = alice.path("SOUL.md");
    for path in [
        "../../SOUL.md",
        "references/../../../SOUL.md",
        soul.to_str().unwrap(),
        "out",
        "up/SOUL.md",
        ".env",
        "env",
    ] {
        assert_has(read(path).failure(), "outside the skill's folder");
    }
    assert_has(read("missing.md").failure(), &format!("It has: {files}"));
    assert_has(read("logo.png").failure(), "is not text");
    assert_has(read("huge.txt").failure(), "larger than 1 MiB");
    assert_has(alice.call("skill_read", json!({"name": "giude"})).failure(), "Did you mean `guide`?");
}
