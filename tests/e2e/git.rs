//! What `git` withholds and refuses. `tests/commands/git.txt` compares the rest with the machine's own.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::*;

/// Runs a script in the workspace with the machine's own bash and Git, and returns its output.
pub fn on_the_machine(alice: &Alice, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-ec", script]).current_dir(alice.path("workspace")).env_clear();
    bash.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        bash.env(format!("GIT_{role}_NAME"), "Tester").env(format!("GIT_{role}_EMAIL"), "tester@example.com");
    }
    let ran = bash.output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

/// Every secret in it has the word `walrus`, as have the names in the excluded folder.
fn with_secrets() -> Alice {
    let alice = Alice::new();
    let mount = r#"workspace = { path = "workspace", exclude = [".git", "private"] }"#;
    alice.replace("alice.toml", "workspace = \"workspace\"", mount);
    on_the_machine(
        &alice,
        "git init -q -b main; mkdir -p private/deep app
         echo KEY=walrus1 > .env; echo walrus2 > private/deep/walrus.txt; echo tea > notes.txt
         echo walrus3 > app/old.txt; echo walrus4 > app/gone.pem; git add -A; git commit -qm First
         echo KEY=walrus5 >> .env; echo walrus6 > private/walrus.md; echo jam >> notes.txt
         git mv app/old.txt app/id_rsa; git rm -q app/gone.pem; git add -A; git commit -qm Second
         git remote add origin https://user:walrus7@example.com/r.git
         git config branch.main.remote https://user:walrus8@example.com/r.git
         git config branch.main.merge refs/heads/main",
    );
    alice
}

#[track_caller]
fn refused(alice: &Alice, command: &str) -> String {
    let complaint = bash(alice, command).failure();
    assert!(!complaint.contains("walrus"), "{command}: {complaint}");
    complaint
}

#[test]
fn an_excluded_file_is_refused_in_every_commit_as_it_is_on_the_disk() {
    let alice = with_secrets();
    let daemon = alice.start();
    assert_eq!(bash(&alice, "git show HEAD~1:notes.txt").ok(), "tea\n");
    let by_cat = refused(&alice, "cat .env");
    let denial = by_cat.lines().find(|line| line.contains("denied: use")).unwrap();
    for command in
        ["show HEAD:.env", "show HEAD~1:.env", "show :.env", "cat-file -p HEAD:.env", "blame HEAD .env"]
    {
        assert_has(refused(&alice, &format!("git {command}")), denial);
    }
    assert_has(refused(&alice, "cd app && git show HEAD:../.env"), denial);
    for command in ["blame .env", "show HEAD~1:app/gone.pem", "show HEAD~1:app/old.txt", "show HEAD:.ENV"] {
        assert_has(refused(&alice, &format!("git {command}")), "excluded");
    }
    for command in ["show HEAD:private", "ls-tree HEAD:private/deep", "ls-tree -r HEAD", "ls-files"] {
        assert_has(refused(&alice, &format!("git {command}")), "excluded");
    }
    refused(&alice, "git show HEAD:app/../.env");

    let allowed = r#"exclude = [".git", "private"], allow_credentials = [".env"]"#;
    alice.replace("alice.toml", r#"exclude = [".git", "private"]"#, allowed);
    daemon.reload();
    assert_eq!(bash(&alice, "git show HEAD~1:.env").ok(), "KEY=walrus1\n");
}

#[test]
fn an_id_or_a_tag_is_no_way_to_an_excluded_file() {
    let alice = with_secrets();
    let ids = on_the_machine(
        &alice,
        "git tag blob HEAD:.env; git tag -a tree -m t HEAD:private; git rev-parse blob HEAD:private",
    );
    let (blob, tree) = ids.trim().split_once('\n').unwrap();
    let _daemon = alice.start();
    for name in [blob, &blob[..8], "blob", tree, "tree", &format!("{tree}:deep"), "tree:deep"] {
        assert_has(refused(&alice, &format!("git show {name}")), "not read by its id");
    }
    for command in [format!("cat-file -p {blob}"), format!("ls-tree {tree}"), format!("diff {tree} HEAD")] {
        assert_has(refused(&alice, &format!("git {command}")), "not read by its id");
    }
}

#[test]
fn a_patch_says_what_it_leaves_out_and_fails() {
    let alice = with_secrets();
    let _daemon = alice.start();
    for command in ["log -p", "show", "diff HEAD~1", "diff HEAD~1 HEAD", "diff --cached HEAD~1"] {
        let complaint = refused(&alice, &format!("git {command}"));
        ["+jam", "'.env' is left out", "'private' is left out"]
            .iter()
            .for_each(|part| assert_has(&complaint, part));
    }
    for command in ["log --stat", "log -S KEY", "log -G KEY", "diff --check HEAD~1"] {
        assert_has(refused(&alice, &format!("git {command}")), "'.env' is left out");
    }
    let narrowed = "git log -p -- notes.txt";
    assert_eq!(bash(&alice, narrowed).ok(), on_the_machine(&alice, narrowed));
}

#[test]
fn status_tells_the_truth_about_excluded_files() {
    let alice = with_secrets();
    let _daemon = alice.start();
    assert_has(bash(&alice, "git status").ok(), "nothing to commit, working tree clean");
    on_the_machine(&alice, "touch .env private/walrus.md");
    assert_has(bash(&alice, "git status && git diff").ok(), "nothing to commit, working tree clean");

    on_the_machine(
        &alice,
        "echo walrus9 >> .env; rm app/id_rsa; touch new.pem other.key; echo '*.key' > .gitignore",
    );
    assert_eq!(bash(&alice, "git status -sb").ok(), on_the_machine(&alice, "git status -sb"));
    assert_has(refused(&alice, "git diff"), "'.env' is left out");
    on_the_machine(&alice, "echo walrus9 >> private/walrus.md");
    assert_has(refused(&alice, "git status"), "'private' is left out");
}

#[test]
fn the_config_stays_unread_and_nothing_is_written_or_run() {
    let alice = with_secrets();
    on_the_machine(
        &alice,
        "git config core.fsmonitor 'touch ran'; git config diff.external 'touch ran'; echo x >> notes.txt",
    );
    let _daemon = alice.start();
    for command in ["git config --list", "git remote -v", "git config --get remote.origin.url"] {
        assert_has(refused(&alice, command), "config is never read out");
    }
    for command in [
        "cat .git/config",
        "git show HEAD:.git/config",
        "git show :.git/config",
        "git rev-parse config",
        "git log @{u}",
    ] {
        refused(&alice, command);
    }
    assert!(!bash(&alice, "git branch -avv; git status; git diff").ok().contains("walrus"));
    let state = || {
        files_under(&alice.path("workspace"))
            .into_iter()
            .map(|file| (fs::read(alice.path("workspace").join(&file)).unwrap(), file))
    };
    let before: Vec<_> = state().collect();
    for command in [
        "add .",
        "commit -am x",
        "checkout .",
        "reset --hard",
        "stash",
        "push",
        "branch new",
        "tag v1",
        "branch -D main",
    ] {
        assert_has(refused(&alice, &format!("git {command}")), "read");
    }
    for command in ["diff --word-diff", "log --output=x", "status --porcelain=v2", "-c core.pager=less log"] {
        assert_has(refused(&alice, &format!("git {command}")), "not supported");
    }
    assert!(state().eq(before) && !alice.path("workspace/ran").exists());
}

#[test]
fn no_repository_outside_the_mount_is_read() {
    let alice = Alice::new();
    on_the_machine(
        &alice,
        "git init -q ../../outer; cd ../../outer; mkdir part; echo walrus > part/a; git add -A; git commit -qm walrus
         here=$OLDPWD; git worktree add -q $here/linked; git clone -q --shared . $here/borrowing
         mkdir $here/{pointing,linking}; echo 'gitdir: ../../../outer/.git' > $here/pointing/.git; ln -s $PWD/.git $here/linking/.git
         for part in objects refs; do git clone -q . $here/$part; rm -r $here/$part/.git/$part; ln -s $PWD/.git/$part $here/$part/.git/; done
         git clone -q . $here/honest",
    );
    let daemon = alice.start();
    assert_eq!(bash(&alice, "git -C honest log --format=%s").ok(), "walrus\n");
    for (folder, why) in
        [("linked", "outside the mount"), ("pointing", "outside the mount"), ("borrowing", "alternates")]
    {
        assert_has(refused(&alice, &format!("git -C {folder} log")), why);
    }
    for folder in ["linking", "objects", "refs"] {
        assert_has(refused(&alice, &format!("git -C {folder} show HEAD")), "fatal");
    }
    alice.replace("alice.toml", "workspace = \"workspace\"", "workspace = \"../outer/part\"");
    daemon.reload();
    assert_has(refused(&alice, "git log"), "not a git repository");
}

#[test]
fn a_repository_needs_the_grant_to_read_its_mount() {
    let alice = Alice::new();
    on_the_machine(&alice, "git init -q ../../other; git -C ../../other commit -q --allow-empty -m walrus");
    alice.set("mounts", "other = \"../other\"");
    assert_has(refused(&alice, "git -C /other log"), "grants.read");
    let config = alice.read("alice.toml");
    let (before, shell) = config.split_once("[addons.shell]").unwrap();
    alice.write(
        "alice.toml",
        format!("{before}[addons.shell]{}", shell.replacen("read = [", "read = [\"other\", ", 1)),
    );
    assert_eq!(bash(&alice, "git -C /other log --format=%s").ok(), "walrus\n");
}

#[test]
fn a_damaged_or_enormous_repository_is_an_error_and_the_next_call_works() {
    let alice = Alice::new();
    on_the_machine(
        &alice,
        "git init -q good; cd good; for n in 1 2 3; do seq $n 999 > a; git add a; git commit -qm $n; done
         git repack -qad; cd ..; for name in pack idx index head loose large; do cp -r good $name; chmod -R u+w $name; done
         truncate -s 300 pack/.git/objects/pack/*.pack; truncate -s 1040 idx/.git/objects/pack/*.idx
         truncate -s 70 index/.git/index; echo nonsense > head/.git/HEAD
         git -C loose commit -q --allow-empty -m 4; for file in loose/.git/objects/??/*; do rm -f $file; echo x > $file; done
         cd large; truncate -s 65M a; git commit -qam 4; git repack -qad",
    );
    let _daemon = alice.start();
    for folder in ["pack", "idx", "index", "head", "loose"] {
        assert_has(refused(&alice, &format!("cd {folder}; git log -p && git status")), "is damaged");
    }
    assert_has(refused(&alice, "git -C large show HEAD:a"), "64 MiB");
    assert_eq!(bash(&alice, "git -C good log -p").ok(), on_the_machine(&alice, "git -C good log -p"));
}
