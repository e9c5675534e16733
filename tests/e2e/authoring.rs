//! What `alice addon new` and `build` do before any toolchain runs. `languages` has the rest.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::support::*;

/// An empty folder, on a machine whose only programs are those in its `bin/`.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn addon(&self, line: &str) -> Ran {
        let mut command = Command::new(BINARY);
        command.arg("addon").args(line.split(' ')).current_dir(&self.0).env_clear();
        command.env("PATH", self.0.path().join("bin")).env("HOME", self.0.path());
        finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    fn install(&self, program: &str, script: &str) {
        let path = self.0.path().join("bin").join(program);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn entries(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }
}

#[test]
fn a_refused_project_leaves_nothing_behind() {
    let desk = Desk::new();
    for (line, cause) in [
        ("new Tides --lang rust", "cannot name an addon"),
        ("new 2tides --lang ts", "cannot name an addon"),
        ("new tide--tables --lang c", "cannot name an addon"),
        ("new .. --lang c", "cannot name an addon"),
        ("new serde --lang rust", "choose another name"),
        ("new tides --lang c --kind skill", "no skill template for c; there is one for rust"),
        (
            "new tides --lang go",
            "no tool template for go; there is one for rust, python, js, ts, c. Or pass --kind program",
        ),
        (
            "new tides --lang python --kind program",
            "no program template for python; there is one for rust, c, go, zig",
        ),
        ("new echo --lang zig --kind program", "her shell has a `echo` of its own"),
        ("wit nowhere", "nowhere is not a folder"),
        ("build", "holds no addon's project"),
        ("build nowhere", "nowhere cannot be opened"),
        ("build --watch", "holds no addon's project"),
    ] {
        assert_has(desk.addon(line).failure(), cause);
        assert_eq!(desk.entries(), 0, "{line}");
    }
}

#[test]
fn a_new_project_replaces_no_folder_and_makes_no_home() {
    let desk = Desk::new();
    desk.addon("new tides --lang c").ok();
    let source = desk.0.path().join("tides/src/addon.c");
    fs::write(&source, "mine").unwrap();
    assert_has(desk.addon("new tides --lang c").failure(), "already exists");
    assert_eq!((fs::read_to_string(source).unwrap().as_str(), desk.entries()), ("mine", 1));
}

#[test]
fn a_project_carries_the_whole_of_its_sdk_and_template() {
    let js = [("js/src", "alice-sdk/src"), ("js/build", "alice-sdk/build")];
    let rust = [
        ("sdk/src", "alice-sdk/src"),
        ("sdk/macros/src", "alice-sdk/macros/src"),
        ("../runtime/documents/src", "alice-documents/src"),
    ];
    let python = [("python/alice_sdk", "alice_sdk"), ("python/alice_build", "alice_build")];
    for (lang, kinds, sdk) in [
        ("rust", "tool skill connector", &rust[..]),
        ("python", "tool skill connector", &python),
        ("ts", "tool skill connector", &js),
        ("js", "tool", &js),
        ("c", "tool program", &[]),
        ("rust", "program", &[]),
        ("go", "program", &[]),
        ("zig", "program", &[]),
    ] {
        for kind in kinds.split(' ') {
            let desk = Desk::new();
            desk.addon(&format!("new tide-tables --lang {lang} --kind {kind}")).ok();
            let project = desk.0.path().join("tide-tables");
            let vendored = sdk.iter().map(|(from, to)| (format!("guests/{from}"), format!("vendor/{to}")));
            for (from, to) in vendored.chain([(format!("guests/templates/{lang}/{kind}"), String::new())]) {
                for file in files_under(&repository().join(&from)) {
                    let path = project.join(&to).join(file.to_str().unwrap().trim_end_matches(".in"));
                    let text = fs::read_to_string(path).unwrap_or_else(|_| panic!("{from} has {file:?}"));
                    assert!(!to.is_empty() || !text.contains("my-addon"), "{from}/{file:?}");
                }
            }
        }
    }
}

#[test]
fn a_missing_toolchain_comes_with_what_to_install() {
    let desk = Desk::new();
    for (lang, advice) in [
        ("rust", "https://rustup.rs"),
        ("js", "Install Node 20.19"),
        ("ts", "Install Node 20.19"),
        ("c", "apt install clang lld wasi-libc"),
    ] {
        desk.addon(&format!("new in-{lang} --lang {lang}")).ok();
        let said = desk.addon(&format!("build in-{lang}")).failure();
        assert_has(&said, &format!("({lang})"));
        assert_has(&said, advice);
    }

    desk.install("node", "echo v20.9.0");
    assert_has(desk.addon("build in-ts").failure(), "Node v20.9.0 is too old. Install Node 20.19");
    desk.install("rustc", "echo /no/such/target");
    assert_has(desk.addon("build in-rust").failure(), "Add one with: rustup target add wasm32-wasip2");
    desk.install("clang", "exit 1");
    assert_has(desk.addon("build in-c").failure(), "this clang cannot build for WASI. On Debian");
}

#[test]
fn a_programs_missing_toolchain_comes_with_what_to_install() {
    let desk = Desk::new();
    for (lang, advice) in [
        ("rust", "https://rustup.rs"),
        ("c", "wasi-libc"),
        ("go", "https://go.dev"),
        ("zig", "https://ziglang.org"),
    ] {
        desk.addon(&format!("new in-{lang} --lang {lang} --kind program")).ok();
        assert_has(desk.addon(&format!("build in-{lang}")).failure(), advice);
    }
}

const COMPONENT_MANIFEST: &str =
    "[package]\nname = \"tides\" # mine\n\n[package.metadata.component]\npackage = \"component:tides\"\n";

#[test]
fn a_cargo_component_project_is_told_what_to_install() {
    let desk = Desk::new();
    fs::write(desk.0.path().join("Cargo.toml"), COMPONENT_MANIFEST).unwrap();
    assert_has(desk.addon("build").failure(), "cargo was not found. Install Rust from https://rustup.rs");
    desk.install("cargo", "exit 101");
    assert_has(desk.addon("build").failure(), "Install it with: cargo install --locked cargo-component");
    desk.install("cargo", "true");
    desk.install("rustc", "echo /no/such/target");
    assert_has(desk.addon("build").failure(), "Add one with: rustup target add wasm32-wasip1");
}

#[test]
fn the_wit_goes_into_any_project_and_keeps_what_its_manifest_has() {
    let desk = Desk::new();
    let (manifest, wit) = (desk.0.path().join("Cargo.toml"), desk.0.path().join("wit"));
    fs::write(&manifest, format!("{COMPONENT_MANIFEST}target = \"wasi:http/proxy@0.2.0\"\n")).unwrap();
    assert_has(desk.addon("wit").failure(), "names a registry's world");
    assert!(!wit.exists());

    let own = "[package.metadata.component.target.dependencies]\n\"wasi:io\" = \"0.2.3\"\n";
    fs::write(&manifest, format!("{COMPONENT_MANIFEST}{own}")).unwrap();
    for _ in 0..2 {
        desk.addon("wit").ok();
        assert_eq!(
            fs::read_to_string(&manifest).unwrap(),
            format!("{COMPONENT_MANIFEST}{own}\"alice:addon\" = {{ path = \"wit/deps/alice-addon\" }}\n")
        );
    }
    let world = "package a:b; world w { include alice:addon/pack@1.1.0; include wasi:http/proxy@0.2.12; }";
    fs::write(wit.join("world.wit"), world).unwrap();
    wit_parser::Resolve::default().push_dir(wit).unwrap();

    desk.addon("new tides --lang c").ok();
    assert_has(desk.addon("wit tides").failure(), "has this WIT already");
}
