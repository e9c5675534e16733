//! `python3`, `pytest` and `pip` in her shell. `tests/commands/python.txt` compares the interpreter with the
//! machine's.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use axum::http::{StatusCode, Uri};
use axum::response::Html;
use serde_json::json;
use tempfile::TempDir;

use crate::support::http::{Mirror, serve};
use crate::support::*;

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

fn unapproved(alice: &Alice, command: &str) -> Ran {
    alice.run(&["call", "bash", &json!({"command": command}).to_string()])
}

fn script(code: &str) -> String {
    format!("python3 - <<'END'\n{code}\nEND")
}

fn python(alice: &Alice, code: &str) -> Ran {
    bash(alice, &script(code))
}

fn names_in(alice: &Alice, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(alice.path(folder)).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Serves what `make_index.py` writes, and returns its folder and its address.
fn package_index() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let maker = repository().join("tests/e2e/python/make_index.py");
    assert!(Command::new("python3").arg(maker).arg(folder.path()).status().unwrap().success());
    let root = folder.path().to_owned();
    let file = move |uri: Uri| async move {
        let page = if uri.path().ends_with('/') { "index.html" } else { "" };
        fs::read(root.join(format!("{}{page}", &uri.path()[1..])))
            .map(Html)
            .map_err(|_| StatusCode::NOT_FOUND)
    };
    (folder, serve(axum::Router::new().fallback(file)))
}

/// Her shell reaches and trusts this host, and cannot ask for another.
fn granted(url: &str) -> Alice {
    let alice = Alice::new();
    alice.replace("alice.toml", "grants.ask_hosts = true", &format!("grants.http = [\"{url} as trusted\"]"));
    alice
}

#[test]
fn she_runs_pytest_mends_the_failure_and_runs_it_again() {
    let alice = Alice::new();
    alice.write("workspace/shop/prices.py", "def total(prices):\n    return sum(prices[1:])\n");
    alice.write(
        "workspace/shop/test_prices.py",
        "import pytest\nfrom prices import total\n\n\
         @pytest.mark.parametrize('prices, expected', [([], 0), ([2, 3], 5)])\n\
         def test_total(prices, expected):\n    assert total(prices) == expected\n",
    );
    let daemon = alice.start();
    for command in
        ["cd shop && pytest", "sed -i 's/\\[1:]//' shop/prices.py", "cd shop && python -m pytest -q"]
    {
        alice.model.push(Reply::call("bash", json!({"command": command})));
    }
    let turn = daemon.send("default", "Make the tests pass.");
    daemon.answer(&daemon.await_approval()["id"], true);
    assert_has(&daemon.await_turn(&turn, "done")["text"], "2 passed");

    let first = &alice.model.requests()[1].tool_results[0];
    for part in ["assert 3 == 5", "where 3 = total([2, 3])", "1 failed, 1 passed", "[Exit status 1.]"] {
        assert_has(first, part);
    }
    assert_eq!(names_in(&alice, "workspace/shop"), ["prices.py", "test_prices.py"]);
    assert_eq!(alice.events("effect.applied").len(), 1);
}

#[test]
fn pytests_fixtures_work_and_it_leaves_nothing_behind() {
    let alice = Alice::new();
    alice.write("workspace/p/test_fixtures.py", include_str!("python/fixtures.py"));
    let _daemon = alice.start();
    let report =
        unapproved(&alice, "cd p; python3 -m py_compile *.py; pytest -q; pytest -q --lf | tail -1").ok();
    for part in ["1 failed, 5 passed", "Captured stdout call", "\nfrom a child\n", "\n1 failed in "] {
        assert_has(&report, part);
    }
    assert!(!report.contains("unseen") && !report.contains("_alice"), "{report}");
}

#[test]
fn word_files_and_decks_are_byte_for_byte_those_of_native_python() {
    let alice = Alice::new();
    let _daemon = alice.start();
    assert_eq!(python(&alice, include_str!("python/office.py")).ok(), include_str!("python/office.txt"));
}

#[test]
fn workbooks_pdfs_and_yaml_go_both_ways() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let expected = "[('tea', 3), ('jam', '=B1*2')] 1\n'Grüße\\ntea 3\\n' 1\n{'open': [True, 1.5]}\n";
    assert_eq!(python(&alice, include_str!("python/formats.py")).ok(), expected);
    assert!(fs::read(alice.path("workspace/out.pdf")).unwrap().starts_with(b"%PDF-"));
}

#[test]
fn what_cannot_be_had_is_explained() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for (code, advice) in [
        ("import pandas", "cannot be had in this sandbox. Use csv"),
        ("from lxml import etree", "Use xml.etree.ElementTree"),
        ("from PIL import Image", "No module named 'PIL': it needs native code"),
        ("import ssl", "urllib.request and requests reach https://"),
        ("import venv", "pip installs into the workspace"),
        ("import threading; threading.Thread().start()", "no threads"),
        ("import queue; queue.Queue().get()", "would wait for ever"),
        ("import socket; socket.socket()", "no sockets"),
        ("from subprocess import *; Popen('cat', stdin=PIPE).wait()", "Use communicate()"),
        ("import os; os.stat('\\udcff')", "Error"),
    ] {
        let failure = python(&alice, code).failure();
        assert_has(&failure, advice);
        assert!(failure.contains("[Exit status 1.]") && !failure.contains("_alice"), "{failure}");
    }
    assert_eq!(python(&alice, "import importlib.util as u; print(u.find_spec('numpy'))").ok(), "None\n");
}

#[test]
fn it_cannot_leave_a_mount_or_read_an_excluded_file() {
    let alice = Alice::new();
    alice.write("workspace/p/.env", "KEY=hunter2");
    alice.write("workspace/p/a.txt", "a");
    symlink(alice.path("alice.toml"), alice.path("workspace/link")).unwrap();
    let _daemon = alice.start();
    assert_eq!(
        python(&alice, "import os; print(os.listdir('p'), open('p/a.txt').read())").ok(),
        "['a.txt'] a\n"
    );
    let outside = alice.path("alice.toml");
    for path in
        ["../alice.toml", "link", outside.to_str().unwrap(), "/usr/lib/python3.14/../../../alice.toml"]
    {
        let failure = python(&alice, &format!("print(open('{path}').read())")).failure();
        assert!(failure.contains("Error: [Errno") && !failure.contains("[addons"), "{failure}");
    }
    for code in ["open('p/.env').read()", "open('p/.env', 'w')", "import os; os.chmod('p/.env', 0o777)"] {
        assert_has(python(&alice, code).failure(), "PermissionError");
    }
    assert_eq!(alice.read("workspace/p/.env"), "KEY=hunter2");
}

#[test]
fn a_copy_or_an_archive_never_silently_lacks_a_hidden_file() {
    let alice = Alice::new();
    alice.write("workspace/p/inner/.env", "KEY=hunter2");
    let _daemon = alice.start();
    let run = |code: &str| python(&alice, &format!("import pathlib, shutil, tarfile\n{code}"));
    for code in [
        "shutil.copytree('p', '/tmp/q')",
        "shutil.move('p', '/tmp/q')",
        "shutil.make_archive('/tmp/q', 'zip', 'p')",
        "tarfile.open('/tmp/q', 'w').add('p')",
        "pathlib.Path('p').copy('/tmp/q')",
    ] {
        let failure = run(code).failure();
        assert!(failure.contains("inner/.env") && failure.contains("hidden from the sandbox"), "{failure}");
    }
    run("shutil.copytree('p', '/tmp/q', ignore=shutil.ignore_patterns('.env'))").ok();
    run("tarfile.open('/tmp/q', 'w').add('p', filter=lambda m: None if '.env' in m.name else m)").ok();
}

#[test]
fn a_write_waits_for_approval() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let command = script("open('made.txt', 'w').write('tea\\n')");
    assert_has(unapproved(&alice, &command).failure(), "+tea");
    assert!(!alice.path("workspace/made.txt").exists());
    bash(&alice, &command).ok();
    assert_eq!(alice.read("workspace/made.txt"), "tea\n");
}

#[test]
fn it_reaches_only_a_granted_host_and_posts_only_with_approval() {
    let (server, other) = (Mirror::start(), Mirror::start());
    let alice = granted(&server.url);
    let _daemon = alice.start();
    let fetch = |url: &str, data: &str| {
        script(&format!("from urllib.request import urlopen\nprint(urlopen('{url}/a?b', {data}).read())"))
    };
    assert_eq!(unapproved(&alice, &fetch(&server.url, "None")).ok(), "b'GET /a?b -'\n");
    assert_has(bash(&alice, &fetch(&other.url, "None")).failure(), "network rules do not allow");
    unapproved(&alice, &fetch(&server.url, "b'no'")).failure();
    assert_eq!(bash(&alice, &fetch(&server.url, "iter([b'y', b'es'])")).ok(), "b'POST /a?b - yes'\n");
    assert_eq!(server.seen(), ["GET /a?b -", "POST /a?b - yes"]);
    assert!(other.seen().is_empty());
}

#[test]
fn a_secret_goes_to_its_host_and_the_script_never_sees_it() {
    const SECRET: &str = "tea-for-two-0123456789";
    let server = Mirror::start();
    let mut alice = granted(&server.url);
    let secret =
        format!("secrets.key = {{ env = \"KEY\", host = \"{}\", header = \"X-Api-Key\" }}", server.url);
    alice.set("addons.shell", &secret);
    alice.env.push(("KEY".into(), SECRET.into()));
    let _daemon = alice.start();
    // Reversed, it would pass every later scrubber if the script had ever seen it.
    let code = format!(
        "import os, urllib.request as u\nprint(f'{{os.environ}} {{u.urlopen(\"{}\").read()}}'[::-1])",
        server.url
    );
    let seen: String = python(&alice, &code).ok().chars().rev().collect();
    assert!(seen.contains("HOME") && seen.contains("GET /") && !seen.contains(SECRET), "{seen}");
    assert_eq!(server.seen(), [format!("GET / {SECRET}")]);
}

#[test]
fn the_kill_switch_ends_a_script_and_its_child_and_nothing_is_written() {
    let server = Mirror::start();
    let alice = granted(&server.url);
    alice.replace("alice.toml", "fuel = 100_000_000_000\n", "fuel = 9_000_000_000_000_000\n");
    let daemon = alice.start();
    let code = format!(
        "import subprocess, urllib.request\nopen('made', 'w').close()\n\
         subprocess.Popen(['python3', '-c', 'while True: pass'])\nurllib.request.urlopen('{}')\nwhile True: pass",
        server.url
    );
    python(&alice, "").ok();
    alice.model.push(Reply::call("bash", json!({"command": script(&code)})));
    let turn = daemon.send("default", "spin");
    wait_until("the script runs", || !server.seen().is_empty());
    alice.run(&["kill"]).ok();
    daemon.await_turn(&turn, "cancelled");
    wait_until("no guest runs", || daemon.get("/health").ok()["runningGuests"] == 0);
    assert!(!alice.path("workspace/made").exists());
}

#[test]
fn a_script_calls_only_the_tools_that_are_granted() {
    let alice = Alice::new();
    alice.write("workspace/a.txt", "tea\n");
    alice.replace("alice.toml", "grants.tools = [\"*\"]", "grants.tools = [\"read_file\"]");
    let _daemon = alice.start();
    let code = "import alice\nprint([tool['name'] for tool in alice.tools()])\n\
                print('tea' in alice.tool('read_file', path='a.txt'))";
    assert_eq!(python(&alice, code).ok(), "['read_file']\nTrue\n");
    for call in ["'read_file', path='absent'", "'write_file', path='b.txt', content='x'"] {
        assert_has(python(&alice, &format!("import alice; alice.tool({call})")).failure(), "alice.ToolError");
    }
    assert!(!alice.path("workspace/b.txt").exists());
}

#[test]
fn pip_installs_wheels_with_their_dependencies_once_approved() {
    let (_index, url) = package_index();
    let alice = granted(&url);
    let _daemon = alice.start();
    let pip = |words: &str| format!("export PIP_INDEX_URL={url}/simple; pip {words}");
    let versions = |names: &str| {
        let code = format!("import {names}; print(*(one.VERSION for one in [{names}]))");
        unapproved(&alice, &format!("mkdir /tmp/a; cd /tmp/a; python3 -c '{code}'"))
    };

    assert_has(unapproved(&alice, &pip("install tea")).failure(), ".python-packages/tea/__init__.py");
    assert_has(versions("tea").failure(), "No module named 'tea'");

    // The newest tea needs a newer leaf, so the resolver must go back.
    let said = bash(&alice, &pip("install 'tea[sweet]' leaf==1.0")).ok();
    assert_has(&said, "Requirement already satisfied: pyyaml");
    assert_has(&said, "Successfully installed leaf-1.0 sugar-1.0 tea-1.0");
    assert_eq!(versions("tea, leaf, sugar").ok(), "1.0 1.0 1.0\n");

    bash(&alice, &pip("install -U tea")).ok();
    assert_eq!(versions("tea, leaf").ok(), "2.0 2.0\n");
    assert_eq!(names_in(&alice, "workspace/.python-packages/leaf"), ["__init__.py", "since_2.py"]);
    assert_has(unapproved(&alice, "python3 -m pip freeze").ok(), "\nleaf==2.0\n");
    assert_has(unapproved(&alice, "pip3 show leaf").ok(), "Required-by: tea");

    bash(&alice, &pip("install 'packaging>=99'")).ok();
    assert_eq!(versions("packaging").ok(), "99.0\n");
    bash(&alice, "pip uninstall -y tea leaf sugar packaging").ok();
    assert_eq!(names_in(&alice, "workspace/.python-packages"), [""; 0]);
}

#[test]
fn pip_takes_a_requirements_file_a_local_wheel_and_a_target() {
    let (index, url) = package_index();
    let alice = granted(&url);
    alice.write(
        "workspace/r.txt",
        format!("--index-url {url}/simple\n\nLeaf<2 # old\nabsent; os_name == 'nt'\n"),
    );
    let wheel = "sugar-1.0-py3-none-any.whl";
    fs::copy(index.path().join("files").join(wheel), alice.path("workspace").join(wheel)).unwrap();
    let _daemon = alice.start();
    bash(&alice, &format!("pip install -q -r r.txt ./{wheel} --target lib")).ok();
    assert_eq!(
        names_in(&alice, "workspace/lib"),
        ["bin", "leaf", "leaf-1.0.dist-info", "sugar", "sugar-1.0.dist-info"]
    );

    let hashed =
        |digest: String| format!("echo ./{wheel} --hash=sha256:{digest} > /tmp/r; pip install -r /tmp/r");
    assert_has(bash(&alice, &hashed("00".into())).failure(), "a hash that the requirements file allows");
    bash(&alice, &hashed(format!("$(sha256sum {wheel} | cut -c-64)"))).ok();
}

#[test]
fn pip_refuses_by_name_and_installs_nothing() {
    let (_index, url) = package_index();
    let other = Mirror::start();
    let alice = granted(&url);
    let _daemon = alice.start();
    let before = names_in(&alice, "workspace");
    for (words, why) in [
        ("wrapper", "fast 1.0 needs native code"),
        ("leaf mislabelled", "mislabelled 1.0 needs native code"),
        ("pandas", "pandas needs native code, which cannot run in this sandbox. Use csv"),
        ("leaf old", "old 1.0 comes only as source"),
        ("leaf altered", "does not have the sha256 hash"),
        ("escaping", "is not a valid wheel"),
        ("keyed", "keyed/server.key"),
        ("leaf absent", "No matching distribution found for absent"),
        ("tea==2.0 leaf==1.0", "leaf==1.0 and leaf>=2 (for tea)"),
        (format!("leaf -i {}", other.url).as_str(), "network rules do not allow"),
    ] {
        let failure = bash(&alice, &format!("pip install -i {url}/simple {words}")).failure();
        assert_has(&failure, why);
        assert_has(&failure, "Nothing was installed.");
        assert_eq!(names_in(&alice, "workspace"), before);
    }
    assert!(other.seen().is_empty());
}
