//! What the differential test cannot show of coreutils and findutils: excluded files, mounts and large inputs.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::*;

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

/// A home whose workspace has the folder `app`, with two excluded files among the others.
fn with_excluded_files() -> Alice {
    let alice = Alice::new();
    for file in ["main.py", ".env", "keys/id_rsa", "keys/readme"] {
        alice.write(&format!("workspace/app/{file}"), file);
    }
    alice
}

/// A home whose shell has the default fuel and memory, but time enough on any machine.
fn unhurried() -> Alice {
    let alice = Alice::new();
    let config = alice.read("alice.toml");
    let (before, shell) = config.split_once("\n[addons.shell]").unwrap();
    let shell = shell.replacen(r#"limits.timeout = "60s""#, r#"limits.timeout = "10m""#, 1);
    alice.write("alice.toml", format!("{before}\n[addons.shell]{shell}"));
    alice
}

fn mode(alice: &Alice, file: &str) -> u32 {
    fs::metadata(alice.path(file)).unwrap().permissions().mode() & 0o7777
}

#[test]
fn a_copy_names_the_excluded_files_that_it_left_out() {
    let alice = with_excluded_files();
    let _daemon = alice.start();
    let failure = bash(&alice, "cp -r app copy").failure();
    assert_has(&failure, "cp: 'app/.env' is excluded, so it was not copied");
    assert_has(&failure, "cp: 'app/keys/id_rsa' is excluded");
    assert_has(&failure, "[Exit status 1");
    assert_eq!(alice.read("workspace/copy/keys/readme"), "keys/readme");
    assert!(!alice.path("workspace/copy/.env").exists());
}

#[test]
fn a_move_to_another_mount_takes_everything_or_nothing() {
    let alice = with_excluded_files();
    alice.write("workspace/linked/file", "text");
    symlink("file", alice.path("workspace/linked/link")).unwrap();
    let _daemon = alice.start();
    let output = bash(&alice, "mv app linked /tmp; echo status $?; ls /tmp; echo end").ok();
    assert!(output.starts_with("status 1\nend\n"), "{output}");
    for obstacle in ["'app/.env' is excluded", "'app/keys/id_rsa' is excluded", "'linked/link' is a link"] {
        assert_has(&output, obstacle);
    }
    assert_eq!(alice.read("workspace/app/main.py"), "main.py");
    assert_eq!(alice.read("workspace/linked/link"), "text");
}

#[test]
fn other_commands_that_walk_a_folder_name_its_excluded_files() {
    let alice = with_excluded_files();
    alice.write("workspace/only/.env", "secret");
    let _daemon = alice.start();
    assert_has(bash(&alice, "du -s app").ok(), "du: 'app/.env' is excluded, so it is not counted");
    let before = mode(&alice, "workspace/app/.env");
    assert_has(bash(&alice, "chmod -R 700 app").ok(), "chmod: 'app/.env' is excluded");
    assert_eq!([mode(&alice, "workspace/app/main.py"), mode(&alice, "workspace/app/.env")], [0o700, before]);
    assert_eq!(bash(&alice, "find only -empty | wc -l").ok(), "0\n");
    assert_has(bash(&alice, "rm -rf app").failure(), "rm: cannot remove 'app/.env': it is excluded");
    assert_eq!(alice.read("workspace/app/.env"), ".env");
}

#[test]
fn a_link_that_cannot_be_copied_is_reported_and_the_rest_is_copied() {
    let alice = Alice::new();
    alice.write("workspace/folder/a", "1");
    alice.write("workspace/folder/z", "2");
    symlink("a", alice.path("workspace/folder/link")).unwrap();
    let _daemon = alice.start();
    for (options, target) in [("-a", "archived"), ("-r", "copied")] {
        assert_has(bash(&alice, &format!("cp {options} folder {target}")).failure(), "'link'");
        assert_eq!(alice.read(&format!("workspace/{target}/z")), "2");
    }
}

#[test]
fn a_mode_changes_only_once_approved_and_never_to_set_id() {
    let alice = Alice::new();
    alice.write("workspace/run.sh", "echo ran\n");
    let before = mode(&alice, "workspace/run.sh");
    let _daemon = alice.start();
    alice.run(&["call", "bash", &json!({"command": "chmod 755 run.sh"}).to_string()]).failure();
    assert_has(bash(&alice, "chmod 4755 run.sh").failure(), "chmod: changing permissions of 'run.sh'");
    assert_eq!(mode(&alice, "workspace/run.sh"), before);
    bash(&alice, "chmod 755 run.sh").ok();
    assert_eq!(mode(&alice, "workspace/run.sh"), 0o755);
}

#[test]
fn the_user_and_the_machine_are_the_sandboxs_own() {
    let alice = Alice::new();
    alice.write("workspace/file", "");
    let _daemon = alice.start();
    assert_eq!(
        bash(&alice, "whoami; id; stat -c %U:%G file; find file -printf '%u\\n'; uname -snm; nproc").ok(),
        "alice\nuid=1000(alice) gid=1000(alice) groups=1000(alice)\nalice:alice\nalice\nLinux sandbox wasm32\n1\n"
    );
}

#[test]
fn what_cannot_be_done_here_fails_and_says_why() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for (command, reason) in [
        ("date -s 2020-01-01", "cannot set date"),
        ("stat -f .", "not supported"),
        ("seq 3 | split --filter=cat", "--filter is not supported"),
        ("find . -fstype ext4", "-fstype is not available"),
        ("install -o root /dev/null file", "there is only alice"),
        (r"printf 'caf\351' | xargs touch", "not valid UTF-8"),
    ] {
        assert_has(bash(&alice, command).failure(), reason);
    }
}

#[test]
fn xargs_runs_commands_side_by_side() {
    let alice = Alice::new();
    let _daemon = alice.start();
    // Each job ends only after the other has started.
    let jobs = "echo a b b a | xargs -P2 -n2 sh -c 'touch /tmp/$0; until [ -e /tmp/$1 ]; do sleep 0.05; done; echo met'";
    assert_eq!(bash(&alice, jobs).ok(), "met\nmet\n");
}

#[test]
fn find_lists_every_one_of_100_000_files() {
    let alice = unhurried();
    for folder in 0..100 {
        let folder = alice.path(&format!("workspace/many/{folder}"));
        fs::create_dir_all(&folder).unwrap();
        (0..1000).for_each(|file| fs::write(folder.join(file.to_string()), "").unwrap());
    }
    let _daemon = alice.start();
    assert_eq!(bash(&alice, "find many -type f | wc -l").ok(), "100000\n");
}

#[test]
fn ordinary_work_on_a_csv_of_50_mb_fits_the_default_fuel_and_memory() {
    const ROWS: u64 = 1_000_000;
    let alice = unhurried();
    let mut csv = String::new();
    // 7919 shares no factor with ROWS, so the ids are 0..ROWS in another order.
    for id in (0..ROWS).map(|row| row * 7919 % ROWS) {
        writeln!(csv, "{id},city{},2024-05-01,customer number {id:08}", id % 4).unwrap();
    }
    assert!(csv.len() > 48_000_000);
    alice.write("workspace/big.csv", &csv);
    let _daemon = alice.start();
    for (command, expected) in [
        ("wc -l < big.csv; tail -n +2 big.csv | head -n -1 | wc -l", "1000000\n999998\n"),
        ("sort -t, -k1,1nr big.csv | head -n 1", "999999,city3,2024-05-01,customer number 00999999\n"),
        ("cut -d, -f2 big.csv | sort | uniq -c | tail -n 1", " 250000 city3\n"),
    ] {
        assert_eq!(bash(&alice, command).ok(), expected, "{command}");
    }
}
