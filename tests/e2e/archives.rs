//! Her archive and text commands: archives exchanged with the machine's tools, and what they refuse to do.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A folder `tree` with a long path, a Unicode name, unusual modes and a fixed time.
const TREE: &str = r#"
    deep=tree/$(printf 'a-rather-long-folder-name/%.0s' {1..8})
    mkdir -p "$deep" tree/empty
    echo deep >"$deep/$(printf 'n%.0s' {1..120}).txt"
    echo schön >'tree/Grüße 日本.txt'
    printf '\0\377\r\n' >tree/data.bin
    seq 50000 >tree/numbers
    echo ls >tree/run.sh
    chmod 755 tree/run.sh; chmod 600 tree/data.bin; chmod 700 tree/empty
    find tree -exec touch --date '2024-05-01 12:00:01 UTC' {} +"#;

/// A workspace, in a folder of its own so that a write beside it shows.
struct Project {
    alice: Alice,
    root: TempDir,
}

impl Project {
    fn new(setup: &str) -> Self {
        let project = Self { alice: Alice::new(), root: tempfile::tempdir().unwrap() };
        fs::create_dir(project.root.path().join("workspace")).unwrap();
        project.machine(setup);
        project
    }

    #[track_caller]
    fn machine(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        bash.args(["-ec", &format!("umask 022; {script}")]).current_dir(self.root.path().join("workspace"));
        let ran = bash.env("LC_ALL", "C.UTF-8").output().unwrap();
        assert!(ran.status.success(), "{script}\n{}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    /// Whether the command succeeded, and the call's outcome.
    fn shell(&self, command: &str) -> (bool, Value) {
        let (arguments, folder) =
            (json!({"command": command}).to_string(), self.root.path().join("workspace"));
        let ran = self.alice.run(&[
            "call",
            "bash",
            &arguments,
            "--yes",
            "--json",
            "--workspace",
            folder.to_str().unwrap(),
        ]);
        let outcome: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        (ran.code == Some(0), outcome)
    }

    /// The text of a command that must succeed, with nothing denied.
    #[track_caller]
    fn succeeds(&self, command: &str) -> String {
        let (succeeded, outcome) = self.shell(command);
        assert!(succeeded && outcome["call"]["denials"] == json!([]), "{command}\n{outcome}");
        outcome["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn fails(&self, command: &str) -> String {
        let (succeeded, outcome) = self.shell(command);
        let text = outcome["text"].as_str().unwrap().to_owned();
        assert!(!succeeded && text.contains("[Exit status"), "{command}\n{text}");
        text
    }

    /// The names, modes, times and contents of `tree` in a folder.
    fn tree(&self, folder: &str) -> String {
        self.machine(&format!(
            "cd {folder}; find tree -printf '%p %m %Ts\\n' -type f -exec cksum {{}} + | sort"
        ))
    }
}

#[test]
fn archives_go_both_ways_with_names_modes_and_times() {
    let project = Project::new(TREE);
    let original = project.tree(".");
    for (pack, unpack) in [
        ("tar cf a tree", "tar xf ../a"),
        ("tar czf a tree", "tar xzf ../a"),
        ("tar cjf a tree", "tar xf ../a"),
        ("tar cJf a tree", "tar xf ../a"),
        ("tar c tree | gzip >a", "zcat <../a | tar x"),
        ("zip -qr a.zip tree; mv a.zip a", "unzip -q ../a"),
    ] {
        project.succeeds(pack);
        project.machine(&format!("mkdir theirs; cd theirs; {unpack}"));
        assert_eq!(project.tree("theirs"), original, "her {pack}");
        project.machine(&format!("rm a; {pack}"));
        project.succeeds(&format!("mkdir hers; cd hers; {unpack}"));
        assert_eq!(project.tree("hers"), original, "her {unpack}");
        project.machine("rm -r a theirs hers");
    }
    project.machine("tar --format=pax -cf a tree");
    project.succeeds("mkdir hers; tar xf a -C hers");
    assert_eq!(project.tree("hers"), original);
}

#[test]
fn an_entry_is_not_written_outside_the_folder() {
    let project = Project::new(
        "mkdir -p in out; echo x >above; echo y >in/fine
         (cd in; tar cPf ../up.tar ../above fine; zip -q ../up.zip ../above fine)
         tar cPf absolute.tar --transform 's|^|/workspace/|' above
         rm above",
    );
    for command in ["tar xf up.tar -C out", "unzip -o up.zip -d out"] {
        assert_has(project.fails(command), "../above: the name leads out of the folder");
        project.machine("test ! -e above; rm out/fine");
    }
    project.succeeds("tar xf absolute.tar -C out");
    project.machine("test ! -e above; test -f out/workspace/above");
}

#[test]
fn an_entry_is_not_written_through_a_link() {
    let project = Project::new(
        "mkdir door out elsewhere; echo x >door/file; tar cf a.tar door; zip -qr a.zip door; ln -s ../elsewhere out/door",
    );
    for command in ["tar xf a.tar -C out", "unzip -o a.zip -d out"] {
        assert_has(project.fails(command), "will not write through the link");
        project.machine("test ! -e elsewhere/file");
    }
}

#[test]
fn a_link_in_an_archive_is_reported_and_the_rest_is_unpacked() {
    let project = Project::new(
        "echo x >file; ln -s file link; tar cf a.tar link file; zip -qy a.zip link file; rm link file",
    );
    for command in ["tar xf a.tar", "unzip a.zip"] {
        assert_has(project.fails(command), "link: not extracted, because links");
        project.machine("test ! -L link; test ! -e link; rm file");
    }
}

#[test]
fn an_excluded_file_is_reported_and_stays_out() {
    let project =
        Project::new("mkdir app copy; echo KEY=hunter2 >app/.env; echo x | tee app/main >copy/main");
    for command in ["tar cf a.tar app", "zip -r a.zip app", "diff -r app copy"] {
        let text = project.fails(command);
        assert_has(&text, "app/.env");
        assert_has(&text, "because it is excluded");
    }
    assert_eq!(project.machine("tar tf a.tar; unzip -Z1 a.zip"), "app/\napp/main\napp/\napp/main\n");
    project.succeeds(
        "tar --exclude=.env -cf b.tar app && zip -r b.zip app -x '*/.env' && diff -r -x .env app copy",
    );
}

#[test]
fn a_damaged_archive_is_an_error() {
    let project = Project::new(
        "seq 50000 >numbers; tar cf whole.tar numbers; gzip -k whole.tar; zip -q0 a.zip numbers
         head -c 9000 whole.tar >cut.tar; head -c -4 whole.tar.gz >cut.tgz
         printf x | dd of=a.zip bs=1 seek=9000 conv=notrunc",
    );
    for command in [
        "tar xOf cut.tar >/dev/null",
        "tar tf cut.tar",
        "tar tf cut.tgz",
        "gunzip -f cut.tgz",
        "unzip -t a.zip",
    ] {
        project.fails(command);
    }
    assert_eq!(project.machine("wc -c <cut.tar"), "9000\n");
}

#[test]
fn a_patch_is_not_applied_outside_the_folder() {
    let project = Project::new(
        "mkdir in; echo a >above; printf -- '--- ../above\n+++ ../above\n@@ -1 +1 @@\n-a\n+b\n' >fix",
    );
    assert_has(project.fails("cd in; patch -p0 <../fix"), "the name leads out of the folder");
    assert_eq!(project.machine("cat above"), "a\n");
    project.succeeds("cd in; patch ../above ../fix");
    assert_eq!(project.machine("cat above"), "b\n");
}

#[test]
fn rg_follows_gitignore_without_touching_the_excluded_git_folder() {
    let project = Project::new(
        "mkdir -p repo/.git repo/src plain; echo '*.log' | tee repo/.gitignore >plain/.gitignore
         echo word | tee repo/.git/config repo/src/a.rs repo/src/b.log >plain/c.log",
    );
    assert_eq!(project.succeeds("rg -l word . | sort"), "./plain/c.log\n./repo/src/a.rs\n");
    assert_eq!(project.succeeds("cd repo/src; rg word"), "a.rs:word\n");
}

#[test]
fn awk_has_gawks_functions_and_counts_characters() {
    let project = Project::new("echo 'Grüße,\"a,b\",3000000000' >row.csv");
    let program = r#"BEGIN { FPAT = "[^,]*|\"[^\"]*\"" }
        { print length($1), toupper(substr($1, 3, 1)), $2, $3 * 2; printf "%d\n", 2^53
          match($3, /^(.)(0{3})/, m); print m[2], gensub(/(.),(.)/, "\\2\\1", "g", $2)
          n["b"]["x"] = 1; n["a"]["x"] = 2; asorti(n, keys); print keys[1], n[keys[1]]["x"] }"#;
    let expected = "5 Ü \"a,b\" 6000000000\n9007199254740992\n000 \"ba\"\na 2\n";
    assert_eq!(project.succeeds(&format!("awk '{program}' row.csv")), expected);
    assert_has(project.fails("awk -v FIELDWIDTHS=1 /a/ row.csv"), "FIELDWIDTHS is not supported");
}

#[test]
fn awk_ignores_case_while_ignorecase_is_set() {
    let project = Project::new("echo 'ERROR disk' >log");
    let tests = r#"print /error/, $1 == "error", index($0, "DISK"), split($0, parts, /r+/)"#;
    let command = format!("awk -v IGNORECASE=1 '{{ {tests}; IGNORECASE = 0; {tests} }}' log");
    assert_eq!(project.succeeds(&command), "1 1 7 3\n0 0 0 1\n");
}

#[test]
fn awk_reads_quoted_csv_fields() {
    let project = Project::new(r#"printf 'a,"b,""c""\nd",\r\n' >row.csv"#);
    assert_eq!(project.succeeds("awk --csv '{ print NF, $2 }' row.csv"), "3 b,\"c\"\nd\n");
}

#[test]
fn awk_edits_in_place_and_an_error_leaves_the_file() {
    let project = Project::new("seq 2 >a; seq 3 4 >b");
    assert_eq!(project.succeeds("awk -i inplace '{ print $1 * 2 } END { print NR }' a b"), "4\n");
    assert_eq!(project.machine("cat a; echo; cat b"), "2\n4\n\n6\n8\n");
    assert_has(project.fails("awk -i inplace '{ print 1 / ($1 - 4) }' a"), "division by zero");
    assert_has(project.fails("awk -i inplace '{ system(\"echo x\") }' a"), "not supported with -i inplace");
    assert_eq!(project.machine("cat a"), "2\n4\n");
}

#[test]
fn endless_recursion_is_an_error_and_not_a_crash() {
    let project = Project::new(":");
    assert_has(project.fails("awk 'function f(n) { return 1 + f(n) } BEGIN { f(1) }'"), "at most 2500 deep");
    assert_has(
        project.succeeds("printf 'define f(n) { return 1 + f(n) }\nf(1)\n' | bc"),
        "at most 2500 deep",
    );
}

#[test]
fn a_csv_of_50_mb_fits_the_default_fuel() {
    let project =
        Project::new("yes '2024-05-01,Ada Lovelace,19.5,Paris,paid by card..' | head -n 1000000 >big.csv");
    let command =
        "awk -F, '{s += $3} END {print s}' big.csv; sed 's/Paris/Lyon/' big.csv | grep -ci 'lyon,p.*d'";
    assert_eq!(project.succeeds(command), "19500000\n1000000\n");
}
