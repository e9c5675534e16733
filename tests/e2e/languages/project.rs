//! A project from `alice addon new`, and its language's toolchain.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::*;

pub struct Project {
    pub name: String,
    pub dir: PathBuf,
    lang: &'static str,
    home: PathBuf,
    needs_wasi: bool,
}

/// A command with this machine's environment, and the toolchains that `make test-languages` installs.
pub fn with_toolchains(program: &str, home: &Path) -> Command {
    let installed = ["guest-rust/bin", "python-sdk/python/bin", "go/bin", "cargo-component/bin"]
        .map(|folder| test_cache().join(folder));
    let ours = installed.into_iter().chain(Path::new(BINARY).parent().map(Path::to_owned));
    let path = std::env::var_os("PATH").unwrap();
    let mut command = Command::new(program);
    command
        .env("PATH", std::env::join_paths(ours.chain(std::env::split_paths(&path))).unwrap())
        .env("ALICE_HOME", home)
        // Rust projects share their dependencies' builds, so no two may have one name.
        .env("CARGO_TARGET_DIR", test_cache().join("templates-target"))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

impl Project {
    /// It is named `PURPOSE-LANG`.
    pub fn new(alice: &Alice, lang: &'static str, kind: &str, purpose: &str) -> Self {
        let name = format!("{purpose}-{lang}");
        alice.run(&["addon", "new", &name, "--lang", lang, "--kind", kind]).ok();
        let dir = alice.folder.path().join(&name);
        if matches!(lang, "js" | "ts") {
            // In place of `npm install`, which takes most of a minute for each.
            let packages = test_cache().join("javascript/node_modules");
            assert!(packages.exists(), "run scripts/test-javascript --install first");
            std::os::unix::fs::symlink(packages, dir.join("node_modules")).unwrap();
        }
        Self { dir, name, lang, home: alice.home(), needs_wasi: kind == "program" }
    }

    /// The folder beside the home, where a command can start a project in Rust for WASI.
    pub fn outside(alice: &Alice) -> Self {
        let (dir, home) = (alice.folder.path().to_owned(), alice.home());
        Self { dir, name: String::new(), lang: "rust", home, needs_wasi: true }
    }

    /// One from `cargo component new`, with these flags.
    pub fn of_cargo_component(alice: &Alice, name: &str, flags: &str) -> Self {
        let outside = Self::outside(alice);
        outside.sh(&format!("cargo component new {flags} {name}")).ok();
        Self { dir: outside.dir.join(name), name: name.into(), ..outside }
    }

    /// Puts the files of a folder of the repository in place of the project's.
    pub fn overlay(&self, folder: &str) {
        let root = repository().join(folder);
        for file in files_under(&root) {
            let text = fs::read_to_string(root.join(&file)).unwrap();
            let path = self.dir.join(self.named(&file.to_string_lossy()));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, self.named(&text)).unwrap();
        }
    }

    fn named(&self, text: &str) -> String {
        text.replace("my-addon", &self.name).replace("my_addon", &self.name.replace('-', "_"))
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = with_toolchains("bash", &self.home);
        // Only this Rust has a standard library for WASI.
        let first = if self.needs_wasi {
            format!("PATH={:?}:$PATH; ", test_cache().join("wasi-rust/bin"))
        } else {
            String::new()
        };
        command.args(["-ec", &(first + line)]).current_dir(&self.dir);
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        finish(self.command(line).spawn().unwrap())
    }

    /// Runs the project's own test, as its README says to, and the checks that need a whole project.
    pub fn test(&self) {
        let line = match self.lang {
            "rust" => "cargo test",
            "python" => "pytest",
            "js" | "ts" => "npm test",
            "go" => "go test",
            "zig" => "zig test src/main.zig",
            _ => "make test",
        };
        assert_has(fs::read_to_string(self.dir.join("README.md")).unwrap(), line);
        self.sh(line).ok();
        let check = match self.lang {
            "rust" => "cargo clippy --all-targets -- -D warnings",
            "js" | "ts" => "npm run check",
            "go" => r#"go vet && test -z "$(gofmt -l .)""#,
            "zig" => "zig fmt --check src",
            _ => return,
        };
        self.sh(check).ok();
    }

    /// Returns the component's path.
    pub fn build(&self) -> String {
        let component = self.dir.canonicalize().unwrap().join(format!("{}.wasm", self.name));
        assert_eq!(self.sh("alice addon build").ok(), format!("{}\n", component.display()));
        component.display().to_string()
    }
}
