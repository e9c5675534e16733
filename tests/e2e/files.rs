//! The file tools, through the real sandbox.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::*;

const GUESS: &str = "The encoding is a guess: windows-1252. If that is wrong, set encoding.]\n";

/// A running Alice whose workspace holds only these files.
fn with_files(files: &[(&str, &[u8])]) -> (Alice, Daemon) {
    let alice = Alice::new();
    fs::remove_dir_all(alice.path("workspace")).unwrap();
    fs::create_dir(alice.path("workspace")).unwrap();
    files.iter().for_each(|(name, content)| alice.write(&format!("workspace/{name}"), content));
    let daemon = alice.start();
    (alice, daemon)
}

fn stored(alice: &Alice, name: &str) -> Vec<u8> {
    fs::read(alice.path("workspace").join(name)).unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "oldText": old, "newText": new})
}

#[test]
fn an_outside_folder_is_searched_edited_after_approval_and_read_again() {
    let (alice, project) = (Alice::new(), tempfile::tempdir().unwrap());
    let script = project.path().join("bin/Grüße 日本.sh");
    fs::create_dir(project.path().join("bin")).unwrap();
    fs::write(&script, "#!/bin/sh\necho helo\n").unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    let daemon = alice.start_with(&["--workspace", project.path().to_str().unwrap()]);
    let turn = |tool, arguments| {
        alice.model.push(Reply::call(tool, arguments));
        daemon.chat("Mend the greeting")
    };

    let path = "bin/Grüße 日本.sh";
    assert_has(&turn("find_files", json!({"pattern": "*.sh"}))["text"], path);
    assert_has(&turn("grep", json!({"pattern": "helo"}))["text"], &format!("{path}:2:echo helo"));
    let waiting = turn("edit_file", edit(path, "helo", "hello"));
    let preview = daemon.await_approval()["preview"].as_str().unwrap().to_owned();
    assert_has(&preview, "-echo helo\n+echo hello\n");
    let folder = project.path().file_name().unwrap().display();
    assert_has(preview.lines().next().unwrap(), &format!("/{folder} (mounted as workspace)"));
    assert_eq!(fs::read_to_string(&script).unwrap(), "#!/bin/sh\necho helo\n");

    daemon.answer(&waiting["approvalId"], true);
    assert_has(&daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"], "at line 2");
    assert_has(&turn("read_file", json!({"path": path}))["text"], "echo hello");
    assert_eq!(fs::metadata(&script).unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn ranges_count_from_either_end() {
    let wide = utf16("\u{feff}one\n\u{a41}\u{100}\nthree\n", u16::to_le_bytes);
    let (alice, _daemon) = with_files(&[("a", b"1\n2\n3\n4"), ("empty", b""), ("wide", &wide)]);
    let read =
        |path, start, end| alice.call("read_file", json!({"path": path, "startLine": start, "endLine": end}));
    for (start, end, expected) in [
        (2, 3, "2\n3\n"),
        (0, 1, "1\n"),
        (4, 99, "4\n"),
        (-2, -1, "3\n4\n"),
        (-3, -2, "2\n3\n"),
        (-9, -4, "1\n"),
    ] {
        assert_eq!(read("a", start, end).ok(), expected, "{start} to {end}");
    }
    // Across its two characters, the second line holds the bytes of a line feed.
    assert_eq!(read("wide", -2, -1).ok(), "\u{a41}\u{100}\nthree\n");
    assert_has(read("a", 5, 9).failure(), "has only 4 lines");
    assert_has(read("a", 3, 2).failure(), "endLine must not be before startLine");
    assert_eq!(read("empty", -5, -1).ok(), "(The file is empty.)\n");
}

#[test]
fn following_the_notes_of_a_cut_file_gives_all_of_it() {
    let lines: String = (0..3000).map(|line| format!("line {line}\n")).collect();
    let whole = format!("{lines}{}\nend\n", "日本語".repeat(4000));
    let (alice, _daemon) = with_files(&[("long", whole.as_bytes())]);
    let (mut arguments, mut joined) = (json!({"path": "long"}), String::new());
    loop {
        let page = alice.call("read_file", arguments).ok();
        assert!(page.len() < 16_200);
        let Some((text, note)) = page.split_once("\n[Cut inside").or(page.split_once("[Cut.")) else {
            break joined += &page;
        };
        joined += text;
        arguments = json!({"path": "long"});
        for (name, value) in note.split([' ', ',', '.']).filter_map(|word| word.split_once('=')) {
            arguments[name] = value.parse::<u64>().unwrap().into();
        }
    }
    assert_eq!(joined, whole);
}

#[test]
fn every_encoding_is_read_searched_and_kept_by_a_change() {
    type Store = fn(&str) -> Vec<u8>;
    let formats: [(&str, Store); 6] = [
        ("plain", |text| text.into()),
        ("crlf", |text| text.replace('\n', "\r\n").into()),
        ("marked", |text| format!("\u{feff}{text}").into()),
        ("little", |text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes)),
        ("big", |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("latin", |text| text.chars().map(|character| character as u8).collect()),
    ];
    let text = "Le café est déjà prêt\nà côté\nfin\n";
    let (alice, _daemon) = with_files(&[]);
    for (name, store) in formats {
        alice.write(&format!("workspace/{name}"), store(text));
        let read = alice.call("read_file", json!({"path": name})).ok().replace('\r', "");
        let note = |start: &str| if name == "latin" { format!("{start}{GUESS}") } else { String::new() };
        assert_eq!(read, text.to_owned() + &note("\n["), "{name}");
        let found = alice.call("grep", json!({"pattern": "^à côté$|^Le", "path": name})).ok();
        assert_eq!(found, format!("{name}:1:Le café est déjà prêt\n{name}:2:à côté\n") + &note("[latin: "));

        alice.call("edit_file", edit(name, "prêt\nà côté", "servi\nlà\nprès")).ok();
        alice.call("write_file", json!({"path": name, "content": "été\n", "append": true})).ok();
        assert_eq!(stored(&alice, name), store("Le café est déjà servi\nlà\nprès\nfin\nété\n"), "{name}");
        alice.call("write_file", json!({"path": name, "content": text})).ok();
        assert_eq!(stored(&alice, name), store(text), "{name}");
    }
    assert_has(alice.call("edit_file", edit("latin", "fin", "終")).failure(), "lacks a character");
    assert_has(alice.call("write_file", json!({"path": "latin", "content": "終"})).ok(), "now UTF-8");
}

#[test]
fn a_pound_sign_and_a_late_accent_are_read_found_and_kept() {
    let late = ["plain line\n".repeat(20_000).as_bytes(), b"caf\xe9"].concat();
    let (alice, _daemon) =
        with_files(&[("bill", b"item,price\ntea,\xa33.50\nTotal \xa3 12\n"), ("late", &late)]);
    let read = alice.call("read_file", json!({"path": "bill"})).ok();
    assert_eq!(read, format!("item,price\ntea,£3.50\nTotal £ 12\n\n[{GUESS}"));
    assert_eq!(
        alice.call("read_file", json!({"path": "late", "startLine": -1})).ok(),
        format!("café\n[{GUESS}")
    );
    let found = alice.call("grep", json!({"pattern": "café"})).ok();
    assert_eq!(found, format!("late:20001:café\n[bill and 1 more: {GUESS}"));

    let append = |encoding| json!({"path": "late", "content": " £é", "append": true, "encoding": encoding});
    assert_has(alice.call("write_file", append("utf-8")).failure(), "would mix encodings");
    assert_has(alice.call("write_file", append("")).ok(), GUESS);
    assert_eq!(stored(&alice, "late"), [&late[..], b" \xa3\xe9"].concat());
}

#[test]
fn utf8_with_a_damaged_character_is_still_utf8_and_gets_no_second_encoding() {
    let damaged = ["Zoë’s café\nna".as_bytes(), b"\xc3\n"].concat();
    let (alice, _daemon) = with_files(&[("log", &damaged)]);
    let read = alice.call("read_file", json!({"path": "log"})).ok();
    assert_has(read, "Zoë’s café\nna\u{fffd}\n\n[Some bytes are not valid UTF-8");
    assert_has(alice.call("edit_file", edit("log", "Zo", "Zé")).failure(), "not valid UTF-8");
    let append = json!({"path": "log", "content": "é", "append": true});
    assert_has(alice.call("write_file", append).failure(), "would mix encodings");
    assert_eq!(stored(&alice, "log"), damaged);
}

#[test]
fn an_argument_overrides_the_encoding() {
    let unmarked = utf16("Łódź\n", u16::to_le_bytes);
    let (alice, _daemon) = with_files(&[("polish", b"\xa3\xf3d\x9f\n"), ("wide", &unmarked)]);
    let added = json!({"path": "wide", "content": "x", "append": true});
    assert_has(alice.call("write_file", added).failure(), "set encoding to utf-16le");
    assert_has(alice.call("grep", json!({"pattern": "absent"})).ok(), "Skipped 1 binary file, such as wide");
    for (path, encoding) in [("polish", "windows-1250"), ("wide", "utf-16le")] {
        let call = |tool, mut arguments: Value| {
            (arguments["path"], arguments["encoding"]) = (path.into(), encoding.into());
            alice.call(tool, arguments).ok()
        };
        assert_eq!(call("grep", json!({"pattern": "Łó"})), format!("{path}:1:Łódź\n"));
        call("edit_file", edit(path, "dź", "dką"));
        call("write_file", json!({"content": "żal\n", "append": true}));
        assert_eq!(call("read_file", json!({})), "Łódką\nżal\n");
    }
    assert_eq!(stored(&alice, "polish"), b"\xa3\xf3dk\xb9\n\xbfal\n");
    let read = |encoding| alice.call("read_file", json!({"path": "polish", "encoding": encoding}));
    assert_has(read("utf-8").ok(), "Some bytes are not valid UTF-8");
    assert_has(read("klingon").failure(), "`klingon` is not a known encoding");
}

#[test]
fn a_name_is_found_as_it_is_typed() {
    let (page, decomposed) = ("app/[id]/page.tsx", "cafe\u{301}.txt");
    let (alice, _daemon) =
        with_files(&[(page, b"x"), ("app/[[...all]]/a.ts", b"x"), ("{draft.md", b"x"), (decomposed, b"1")]);
    for (pattern, found) in [
        (page, page),
        ("app/[id]/*.tsx", page),
        ("**/[[...all]]/*", "app/[[...all]]/a.ts"),
        ("{draft", "{draft.md"),
        ("[o-q]age.*", page),
        ("CAF\u{c9}*", decomposed),
    ] {
        assert_eq!(
            alice.call("find_files", json!({"pattern": pattern})).ok(),
            format!("{found}\n"),
            "{pattern}"
        );
    }
    assert_eq!(alice.call("grep", json!({"pattern": "x", "glob": page})).ok(), format!("{page}:1:x\n"));
    alice.call("write_file", json!({"path": "caf\u{e9}.txt", "content": "2", "append": true})).ok();
    assert_eq!(stored(&alice, decomposed), b"12");
}

#[test]
fn an_unplugged_workspace_is_named_and_not_made_anew() {
    let (alice, _daemon) = with_files(&[("a", b"1")]);
    fs::rename(alice.path("workspace"), alice.path("away")).unwrap();
    for (tool, arguments) in [
        ("list_files", json!({})),
        ("grep", json!({"pattern": "1"})),
        ("write_file", json!({"path": "b", "content": "2"})),
        ("bash", json!({"command": "echo 2 > b"})),
    ] {
        assert_has(alice.call(tool, arguments).failure(), "workspace is missing; if its disk is unplugged");
    }
    assert!(!alice.path("workspace").exists());
    fs::rename(alice.path("away"), alice.path("workspace")).unwrap();
    assert_eq!(alice.call("read_file", json!({"path": "a"})).ok(), "1\n");
}

#[test]
fn an_edit_changes_only_what_it_names_or_says_why_not() {
    let mixed = ["é ü ö\r\n".as_bytes(), b"\xff\nx = 1\r\nx = 1\n\tlast"].concat();
    let (alice, _daemon) = with_files(&[("a", &mixed)]);
    for (old, advice) in [
        ("x = 1", "2 times, first at lines 3, 4"),
        ("    last", "its first line is, at line 5"),
        ("absent", "Read the file"),
        ("", "use write_file"),
        ("new", "nothing to change"),
    ] {
        assert_has(alice.call("edit_file", edit("a", old, "new")).failure(), advice);
    }
    assert_eq!(stored(&alice, "a"), mixed);

    let all = json!({"path": "a", "oldText": "x = 1", "newText": "y\nz", "replaceAll": true});
    assert_has(alice.call("edit_file", all).ok(), "Edited a in 2 places.\n");
    assert_eq!(stored(&alice, "a"), ["é ü ö\r\n".as_bytes(), b"\xff\ny\r\nz\r\ny\nz\n\tlast"].concat());
}

#[test]
fn a_binary_file_is_not_shown_as_text_but_can_be_sent() {
    let (alice, daemon) = with_files(&[("dot.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")]);
    assert_has(alice.call("read_file", json!({"path": "dot.png"})).failure(), "(image/png, 16 bytes)");
    assert_has(alice.call("edit_file", edit("dot.png", "PNG", "GIF")).failure(), "binary");
    assert_has(alice.call("grep", json!({"pattern": "PNG", "path": "dot.png"})).failure(), "binary");
    assert_has(alice.call("grep", json!({"pattern": "PNG"})).ok(), "No line matches");

    alice.write("workspace/large.bin", vec![7; 10_000_000]);
    for (name, kind, size) in
        [("dot.png", "image/png", 16), ("large.bin", "application/octet-stream", 10_000_000)]
    {
        alice.model.push(Reply::call("send_file", json!({"path": name})));
        let reply = daemon.chat("Send it");
        let file = &reply["attachments"][0];
        assert_eq!(
            json!([file["name"], file["mediaType"], file["size"]]),
            json!([name, kind, size]),
            "{reply}"
        );
    }
    alice.write("workspace/large.bin", vec![7; 10_000_001]);
    assert_has(alice.call("send_file", json!({"path": "large.bin"})).failure(), "over the limit");
}

#[test]
fn searches_skip_what_git_ignores_and_follow_no_link() {
    let (alice, _daemon) = with_files(&[
        (".gitignore", b"build/\n*.log\n"),
        ("README.md", b"before\ncall main(x)\nafter\n"),
        ("build/out.md", b"main built\n"),
        ("src/.gitignore", b"!kept.log\n"),
        ("src/deep/Main.rs", b"fn MAIN\n"),
        ("src/deep/lost.log", b"main\n"),
        ("src/kept.log", b"main\n"),
        ("tail/kept.log", b"main\n"),
    ]);
    symlink(".", alice.path("workspace/loop")).unwrap();
    let listed = ".gitignore (13 bytes)\nREADME.md (26 bytes)\nbuild/\nloop -> .\nsrc/\ntail/\n";
    for (tool, arguments, expected) in [
        ("list_files", json!({}), listed),
        ("list_files", json!({"path": "/"}), "skills/\nuploads/\nworkspace/\n"),
        ("find_files", json!({"pattern": "*.{md,log}"}), "README.md\nsrc/kept.log\n"),
        ("find_files", json!({"pattern": "main"}), "src/deep/Main.rs\n"),
        ("find_files", json!({"pattern": "deep/*", "path": "src"}), "src/deep/Main.rs\n"),
        ("find_files", json!({"pattern": "*", "path": "build"}), "build/out.md\n"),
        ("grep", json!({"pattern": "main"}), "README.md:2:call main(x)\nsrc/kept.log:1:main\n"),
        (
            "grep",
            json!({"pattern": "main", "glob": "*.rs", "ignoreCase": true}),
            "src/deep/Main.rs:1:fn MAIN\n",
        ),
        (
            "grep",
            json!({"pattern": "call", "context": 1}),
            "README.md-1-before\nREADME.md:2:call main(x)\nREADME.md-3-after\n",
        ),
    ] {
        assert_eq!(alice.call(tool, arguments.clone()).ok(), expected, "{tool} {arguments}");
    }
    assert_has(
        alice.call("grep", json!({"pattern": "main("})).ok(),
        "README.md:2:call main(x)\n[The pattern",
    );
    assert_has(alice.call("grep", json!({"pattern": "built"})).ok(), ".gitignore names was skipped");
    assert_has(alice.call("find_files", json!({"pattern": "[a"})).failure(), "glob is malformed");
}

#[test]
fn long_lists_and_long_lines_are_cut_with_a_note() {
    let line = format!("{}needle{}\n", "é".repeat(9000), "é".repeat(9000));
    let (alice, _daemon) = with_files(&[("line", line.as_bytes())]);
    for number in 0..400 {
        alice.write(&format!("workspace/many/{number:060}"), "hay\n");
    }
    for (tool, arguments) in [
        ("list_files", json!({"path": "many"})),
        ("find_files", json!({"pattern": "0"})),
        ("grep", json!({"pattern": "hay"})),
    ] {
        let text = alice.call(tool, arguments).ok();
        assert!((15_000..16_200).contains(&text.len()), "{tool}: {}", text.len());
        assert_has(text, "[Cut after ");
    }
    let found = alice.call("grep", json!({"pattern": "needle"})).ok();
    assert_eq!(found, format!("line:1:…{}needle{}…\n", "é".repeat(50), "é".repeat(147)));
}

#[test]
fn files_are_written_moved_and_deleted_without_losing_others() {
    let (alice, _daemon) = with_files(&[("keep", b"kept")]);
    let write = json!({"path": "a/b/ü.txt", "content": "new"});
    assert_eq!(alice.call("write_file", write).ok(), "Created a/b/ü.txt (3 bytes).\n");
    let relocate = |from, to| alice.call("move_file", json!({"from": from, "to": to}));
    assert_has(relocate("a/b/ü.txt", "keep").failure(), "already exists");
    assert_has(relocate("a", "a/b").failure(), "into itself");
    assert_has(relocate("absent", "x").failure(), "no such file");
    assert_eq!(relocate("a/b", "c/").ok(), "Moved a/b to c/b.\n");
    assert_eq!(stored(&alice, "c/b/ü.txt"), b"new");

    assert_has(alice.call("delete_file", json!({"path": "c"})).failure(), "set recursive");
    assert_has(alice.call("delete_file", json!({"path": ".", "recursive": true})).failure(), "whole mount");
    alice.call("delete_file", json!({"path": "c", "recursive": true})).ok();
    alice.call("delete_file", json!({"path": "a"})).ok();
    assert_eq!(alice.call("list_files", json!({})).ok(), "keep (4 bytes)\n");
    alice.call("delete_file", json!({"path": "keep"})).ok();
    assert_eq!(alice.call("list_files", json!({})).ok(), "(The folder is empty.)\n");
}

#[test]
fn a_folder_moves_between_mounts() {
    let alice = Alice::new();
    alice.write("workspace/old/a.txt", "a");
    alice.write("archive/index", "");
    alice.set("mounts", "archive = \"archive\"");
    for grant in ["read", "write"] {
        let only = format!("grants.{grant} = [\"workspace\"");
        alice.write("alice.toml", alice.read("alice.toml").replace(&only, &format!("{only}, \"archive\"")));
    }
    alice.call("move_file", json!({"from": "old", "to": "/archive"})).ok();
    assert_eq!(alice.read("archive/old/a.txt"), "a");
    assert!(!alice.path("workspace/old").exists());
}

#[test]
fn a_change_that_cannot_be_finished_shows_in_the_status() {
    let (alice, _daemon) = with_files(&[]);
    alice.call("write_file", json!({"path": "a", "content": "1"})).ok();
    assert!(!alice.run(&["status"]).stdout.contains("files: "));
    alice.write("data/journal/stuck.placing", "[");
    assert_has(alice.run(&["status"]).stdout, "stuck.placing is damaged");
}

#[test]
fn a_wrong_path_gets_advice() {
    let (alice, _daemon) = with_files(&[("dir/a", b"a")]);
    symlink(alice.path("SOUL.md"), alice.path("workspace/out")).unwrap();
    for (tool, path, advice) in [
        ("read_file", "absent", "List its folder"),
        ("read_file", "dir", "it is a folder"),
        ("read_file", "../SOUL.md", "Give a relative path"),
        ("read_file", "out", "not allowed"),
        ("list_files", "dir/a", "not a folder"),
        ("send_file", "dir", "it is a folder"),
        ("delete_file", "absent", "no such file"),
    ] {
        assert_has(alice.call(tool, json!({"path": path})).failure(), advice);
    }
    assert_has(alice.call("write_file", json!({"path": "new/", "content": ""})).failure(), "file name");
}

#[test]
fn a_gigabyte_log_is_read_and_searched_within_the_limits() {
    let (alice, _daemon) = with_files(&[]);
    // Fuel and memory stay as shipped. The time that it takes depends on what else the machine is doing.
    alice.replace("alice.toml", "limits.timeout = \"60s\"", "limits.timeout = \"10m\"");
    let block = "2024-05-01 10:00:00 INFO a request was served from the cache ok\n".repeat(1 << 14);
    let mut log = fs::File::create(alice.path("workspace/big.log")).unwrap();
    (0..1024).for_each(|_| log.write_all(block.as_bytes()).unwrap());
    log.write_all(b"ERROR disk full\nlast\n").unwrap();
    assert!(log.metadata().unwrap().len() > 1 << 30);
    let line = (1 << 24) + 1;

    assert_has(alice.call("read_file", json!({"path": "big.log"})).ok(), "startLine=251");
    let range = json!({"path": "big.log", "startLine": line, "endLine": line});
    assert_eq!(alice.call("read_file", range).ok(), "ERROR disk full\n");
    assert_eq!(alice.call("read_file", json!({"path": "big.log", "startLine": -1})).ok(), "last\n");
    let found = alice.call("grep", json!({"pattern": "error|fatal", "ignoreCase": true})).ok();
    assert_eq!(found, format!("big.log:{line}:ERROR disk full\n"));
    assert_has(alice.call("edit_file", edit("big.log", "last", "end")).failure(), "too large to edit");
    assert_eq!(alice.call("bash", json!({"command": "tail -n 1 big.log"})).ok(), "last\n");
}
