//! Each line of `tests/commands/*.txt` runs in her shell and in the machine's bash, each on its own copy of
//! the same files. The output, the exit status and the files afterwards are compared.
//!
//! `ALICE_COMMANDS` names one file to run instead of all.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const MIN_COMMANDS: usize = 1000;
const MIN_AGREEMENT: f64 = 0.98;

#[derive(Debug, PartialEq)]
struct Effect {
    status: i32,
    stdout: String,
    /// Each path's mode and content.
    files: BTreeMap<PathBuf, (String, String)>,
}

fn machine(script: &str, folder: &Path, home: &Path) -> std::process::Output {
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("umask 022; {script}")]).current_dir(folder).stdin(Stdio::null()).env_clear();
    bash.envs([("LC_ALL", "C.UTF-8"), ("LANG", "C.UTF-8"), ("TZ", "UTC"), ("USER", "alice")]);
    bash.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("PYTHONDONTWRITEBYTECODE", "1")]);
    bash.env("HOME", home).env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap()
}

/// The files for the commands in `list`: those of `fixture.sh`, and of a script with the list's own name.
fn fixture(list: &Path) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let scripts = [repository().join("tests/commands/fixture.sh"), list.with_extension("sh")];
    for script in scripts.iter().filter(|script| script.exists()) {
        let made = machine(&format!("set -e; . {script:?}"), folder.path(), folder.path());
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    folder
}

fn snapshot(root: &Path) -> BTreeMap<PathBuf, (String, String)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        // The machine's `git status` rewrites the index.
        for path in paths.filter(|path| !path.ends_with(".git")) {
            let about = path.symlink_metadata().unwrap();
            let content = if about.is_file() { fs::read(&path).unwrap_or_default() } else { Vec::new() };
            let state = (format!("{:o}", about.permissions().mode()), content.escape_ascii().to_string());
            found.insert(path.strip_prefix(root).unwrap().to_owned(), state);
            pending.extend(about.is_dir().then_some(path));
        }
    }
    found
}

/// Makes `workspace` in a new folder, as a copy of the fixture.
fn copy_of(fixture: &Path) -> (TempDir, PathBuf) {
    let root = tempfile::Builder::new().prefix("root").tempdir().unwrap();
    let workspace = root.path().join("workspace");
    assert!(Command::new("cp").arg("-a").arg(fixture).arg(&workspace).status().unwrap().success());
    fs::set_permissions(&workspace, fs::Permissions::from_mode(0o755)).unwrap();
    (root, workspace)
}

/// Her `/workspace`, `/tmp` and home stand in a folder of the command's own.
fn on_the_machine(command: &str, fixture: &Path) -> Effect {
    let (root, workspace) = copy_of(fixture);
    let (prefix, home) = (root.path().to_str().unwrap(), root.path().join("home/alice"));
    fs::create_dir_all(&home).and_then(|()| fs::create_dir(root.path().join("tmp"))).unwrap();
    let is_in_a_path = |before: &str| before.ends_with(|c: char| c.is_alphanumeric() || "./_}".contains(c));
    let mut script = command.to_owned();
    for (at, _) in command.rmatch_indices('/').filter(|(at, _)| !is_in_a_path(&command[..*at])) {
        let name = command[at + 1..].split(|c: char| !c.is_alphanumeric()).next();
        if matches!(name, Some("tmp" | "workspace")) {
            script.insert_str(at, prefix);
        }
    }
    let ran = machine(&script, &workspace, &home);
    let stdout = String::from_utf8_lossy(&ran.stdout).replace(prefix, "");
    Effect { status: ran.status.code().unwrap_or(-1), stdout, files: snapshot(&workspace) }
}

/// Also returns the tool's whole text.
fn in_her_shell(alice: &Alice, command: &str, fixture: &Path) -> (Effect, String) {
    let (_root, workspace) = copy_of(fixture);
    let arguments = json!({"command": command}).to_string();
    let ran = alice.run(&[
        "call",
        "bash",
        &arguments,
        "--yes",
        "--json",
        "--workspace",
        workspace.to_str().unwrap(),
    ]);
    let outcome: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    let text = outcome["text"].as_str().unwrap();
    let stated =
        text.rsplit_once("[Exit status ").and_then(|(_, rest)| rest.split(['.', ',']).next()?.parse().ok());
    // A call that failed without a status met a limit or crashed.
    let status = if ran.code == Some(0) { 0 } else { stated.unwrap_or(-2) };
    let notes = ["[stderr]\n", "[Exit status ", "[Done, with no output.]", "\ndenied: "];
    let end = notes.iter().filter_map(|note| text.find(note)).min().unwrap_or(text.len());
    (Effect { status, stdout: text[..end].to_owned(), files: snapshot(&workspace) }, text.to_owned())
}

/// Returns whether her shell claimed success, and how it differs, if it does.
fn compare(alice: &Alice, command: &str, fixture: &Path) -> Option<(bool, String)> {
    let (theirs, (mut ours, text)) =
        (on_the_machine(command, fixture), in_her_shell(alice, command, fixture));
    // The tool starts its notes on a new line.
    if ours.stdout != text
        && ours.stdout.strip_suffix('\n') == Some(&theirs.stdout)
        && !theirs.stdout.ends_with('\n')
    {
        ours.stdout.pop();
    }
    let mut shown = format!(
        "{command}\n  bash {}: {:.600}\n  ours {}: {:.600}",
        theirs.status,
        format!("{:?}", theirs.stdout),
        ours.status,
        format!("{text:?}")
    );
    let paths: std::collections::BTreeSet<_> = theirs.files.keys().chain(ours.files.keys()).collect();
    for path in paths.into_iter().filter(|path| theirs.files.get(*path) != ours.files.get(*path)).take(3) {
        let [theirs, ours] = [&theirs, &ours].map(|effect| format!("{:?}", effect.files.get(path)));
        shown += &format!("\n  {path:?}: bash left {theirs:.200}, ours {ours:.200}");
    }
    (ours != theirs).then_some((ours.status == 0, shown))
}

#[test]
fn her_commands_do_what_the_machines_do_and_none_is_silently_wrong() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let only = std::env::var_os("ALICE_COMMANDS").map(PathBuf::from);
    let folder = repository().join("tests/commands");
    let all = files_under(&folder).into_iter().filter(|file| file.extension() == Some("txt".as_ref()));
    let lists = only.clone().map_or_else(|| all.map(|file| folder.join(file)).collect(), |only| vec![only]);

    let (mut count, mut differences) = (0, Vec::new());
    for list in lists {
        let (fixture, text) = (fixture(&list), fs::read_to_string(&list).unwrap());
        for command in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            count += 1;
            // A difference must show twice, since the minute may change between the two shells' runs.
            let compare = || compare(&alice, command, fixture.path());
            differences.extend(compare().and_then(|_| compare()));
        }
    }
    for (is_silent, shown) in &differences {
        println!("{} {shown}\n", if *is_silent { "SILENT" } else { "ALOUD" });
    }
    let silent = differences.iter().filter(|(is_silent, _)| *is_silent).count();
    println!("{} of {count} agree, and {silent} of the others exit with 0", count - differences.len());
    assert_eq!(silent, 0);
    assert!(1.0 - differences.len() as f64 / count as f64 >= MIN_AGREEMENT);
    assert!(only.is_some() || count >= MIN_COMMANDS);
}
