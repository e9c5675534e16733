//! The program `js`, through the shell.

use std::fs;

use serde_json::json;

use crate::support::*;

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

#[test]
fn scripts_print_what_node_prints() {
    let alice = Alice::new();
    let _daemon = alice.start();
    let cases = fs::read_to_string(repository().join("tests/e2e/js_scripts.txt")).unwrap();
    assert!(cases.matches("\n## ").count() > 10);
    for case in cases.split("\n## ").skip(1) {
        let (name, rest) = case.split_once('\n').unwrap();
        let (script, expected) = rest.split_once("==>\n").unwrap();
        alice.write("workspace/script.js", script);
        assert_eq!(
            bash(&alice, "TZ=Europe/Berlin js script.js").ok().trim_end(),
            expected.trim_end(),
            "{name}"
        );
    }
}

#[test]
fn it_takes_a_file_code_or_standard_input() {
    let alice = Alice::new();
    alice.write(
        "workspace/bin/args.js",
        "#!/usr/bin/env js\nconsole.log(process.argv.slice(1), require.main === module)",
    );
    let _daemon = alice.start();
    let lines = "require('readline').createInterface({ input: process.stdin }).on('line', (line) => console.log(line * 2))";
    for (command, expected) in [
        ("cd bin; js args.js -e 'a b'", "[ '/workspace/bin/args.js', '-e', 'a b' ] true"),
        (
            "TEA=green js -p '[process.env.TEA, process.argv[1], process.cwd()].join()' x",
            "green,x,/workspace",
        ),
        ("js -p 'await Promise.resolve(6 * 7)'", "42"),
        ("echo 'console.log(await 1, typeof require)' | js", "1 function"),
        (r#"echo '{"a": 2}' | js -p 'JSON.parse(fs.readFileSync(0)).a'"#, "2"),
        (&format!("seq 2 | js -e \"{lines}\""), "2\n4"),
        ("printf é | js -e 'for await (const chunk of process.stdin) console.log(chunk)'", "<Buffer c3 a9>"),
        ("js -e 'for (;;) console.log(1)' | head -n 1", "1"),
        (
            "js -e 'process.exitCode = 3'; echo $?; js -e 'console.log(1); process.exit(4); 0()'; echo $?",
            "3\n1\n4",
        ),
    ] {
        assert_eq!(bash(&alice, command).ok().trim_end(), expected, "{command}");
    }
}

#[test]
fn an_error_is_printed_with_its_place_and_what_is_absent_is_named() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for (script, expected) in [
        (
            "function brew() {\n  throw new TypeError('cold');\n}\nbrew();",
            "TypeError: cold\n    at brew (/workspace/a.js:2:",
        ),
        (
            "(async () => { await 1; throw new Error('late'); })(); setTimeout(() => {}, 1e6);",
            "Error: late\n    at ",
        ),
        ("import 'fs'; setTimeout(() => { throw 'word'; });", "Uncaught 'word'"),
        ("\nlet = = 1;", "at /workspace/a.js:2:"),
        ("require('lodash')", "Cannot find module 'lodash'"),
        ("import { exec } from 'node:child_process';", "Cannot find module 'node:child_process'"),
        ("require('fs').watch('.')", "fs.watch is not available"),
        ("(1).toLocaleString('de-DE')", "The locale de-DE is not available"),
        ("fetch('page')", "fetch is not defined"),
    ] {
        alice.write("workspace/a.js", script);
        let failure = bash(&alice, "js a.js").failure();
        assert_has(&failure, expected);
        assert_has(&failure, "[Exit status 1.]");
    }
}

#[test]
fn deep_recursion_is_an_error_that_a_script_can_catch() {
    let alice = Alice::new();
    let script = "
        let deep = []; for (let i = 0; i < 1e5; i++) deep = [deep];
        const call = () => 1 + call(), mapped = () => [1].map(mapped), text = { toString: () => `${text}` };
        const depth = (n) => n && 1 + depth(n - 1);
        for (const run of [call, mapped, () => `${text}`, () => String(deep), () => deep.flat(Infinity),
                () => JSON.parse('['.repeat(1e6)), () => eval('('.repeat(1e6)), () => eval('{'.repeat(1e6))])
            try { run(); } catch (error) { console.log(error.name); }
        console.log(depth(1000));";
    alice.write("workspace/a.js", script);
    assert_eq!(bash(&alice, "js a.js").ok().trim_end(), "RangeError\n".repeat(8) + "1000");
}

#[test]
fn a_script_calls_tools_and_gets_no_more_than_its_shell() {
    let alice = Alice::new();
    alice.write("workspace/.env", "KEY=hidden");
    let _daemon = alice.start();
    assert_eq!(
        bash(&alice, r#"js -p 'tool("calculate", { expression: "6 * 7" }).text'"#).ok().trim_end(),
        "42"
    );
    assert_has(bash(&alice, r#"js -e 'tool("absent")'"#).failure(), "absent");
    for (script, cause) in [
        ("fs.readFileSync('.env', 'utf8')", "EACCES"),
        ("require('./.env')", "EACCES"),
        ("fs.readFileSync('../../alice.toml', 'utf8')", "ENOENT"),
        ("tool('read_file', { path: '.env' }).text", ".env"),
    ] {
        let failure = bash(&alice, &format!("js -p \"{script}\"")).failure();
        assert!(failure.contains(cause) && !failure.contains("hidden"), "{failure}");
    }

    alice
        .model
        .push(Reply::call("bash", json!({"command": r#"js -e 'fs.writeFileSync("new.txt", "tea")'"#})));
    alice.run(&["ask", "write it"]);
    assert_eq!(alice.run(&["approvals", "--json"]).ok().matches("\"pending\"").count(), 1);
    assert!(!alice.path("workspace/new.txt").exists());
}
