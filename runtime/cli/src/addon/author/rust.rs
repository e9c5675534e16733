//! Rust projects, which plain cargo builds.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use toml_edit::DocumentMut;

use super::language::{Folder, Kind, Language, Project, folder};
use super::toolchain;

const INSTALL: &str = "Install Rust from https://rustup.rs, then run: rustup target add wasm32-wasip2";
const WASI_TARGET: &str = "wasm32-wasip2";
pub const PROGRAM_TARGET: &str = "wasm32-wasip1";
const BARE_TARGET: &str = "wasm32-unknown-unknown";

const WORKSPACE: &str = include_str!("../../../../../guests/Cargo.toml");
pub const COMMON: Folder = folder!("guests/templates/rust/common/" => "": ".gitignore");
const TOOL: Folder = folder!("guests/templates/rust/tool/" => "": "Cargo.toml.in", "README.md", "src/lib.rs");
const SKILL: Folder = folder!("guests/templates/rust/skill/" => "": "Cargo.toml.in", "README.md", "src/instructions.md", "src/lib.rs");
const CONNECTOR: Folder =
    folder!("guests/templates/rust/connector/" => "": "Cargo.toml.in", "README.md", "src/lib.rs");

/// Two folders deep, where its `../../wit` is the project's.
const SDK: Folder = folder!("guests/sdk/" => "vendor/alice-sdk/":
    "Cargo.toml",
    "examples/word_count.rs",
    "macros/Cargo.toml",
    "macros/src/lib.rs",
    "macros/src/tool.rs",
    "src/bindings.rs",
    "src/documents.rs",
    "src/export.rs",
    "src/failure.rs",
    "src/fs/error.rs",
    "src/fs/file.rs",
    "src/fs/mod.rs",
    "src/fs/path.rs",
    "src/glue.rs",
    "src/host.rs",
    "src/http/body.rs",
    "src/http/client.rs",
    "src/http/error.rs",
    "src/http/mod.rs",
    "src/http/server.rs",
    "src/lib.rs",
    "src/programs.rs",
    "src/random.rs",
    "src/repository.rs",
    "src/runtime.rs",
    "src/schema.rs",
    "src/time.rs",
    "src/tools.rs",
    "src/websocket.rs",
);

const DOCUMENTS: Folder = folder!("runtime/documents/" => "vendor/alice-documents/":
    "Cargo.toml",
    "src/approval.rs",
    "src/capabilities.rs",
    "src/chat.rs",
    "src/context.rs",
    "src/history.rs",
    "src/json.rs",
    "src/lib.rs",
    "src/manifest.rs",
    "src/markdown.rs",
    "src/services.rs",
    "src/tool.rs",
);

pub struct Rust;

impl Language for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn template(&self, kind: Kind) -> Option<Vec<Folder>> {
        let own = match kind {
            Kind::Tool => TOOL,
            Kind::Skill => SKILL,
            Kind::Connector => CONNECTOR,
            Kind::Program => return None,
        };
        Some(vec![COMMON, own])
    }

    fn sdk(&self) -> Vec<Folder> {
        vec![SDK, DOCUMENTS]
    }

    fn vendor(&self, path: &str, text: &str) -> Result<String> {
        if path.ends_with("/Cargo.toml") { standalone(text) } else { Ok(text.to_owned()) }
    }

    fn taken_names(&self) -> &'static [&'static str] {
        &["alice-documents", "alice-sdk", "alice-sdk-macros", "alloc", "core", "serde", "std", "test"]
    }

    fn detect(&self, dir: &Path) -> bool {
        dir.join("Cargo.toml").is_file()
    }

    fn build(&self, project: &Project, out: &Path) -> Result<()> {
        let mut cargo = cargo_build(project);
        cargo.arg("--lib");
        if has_target(project, WASI_TARGET)? {
            cargo.args(["--target", WASI_TARGET]);
        } else if has_target(project, BARE_TARGET)? {
            // This linker comes with rustc, and makes a component of what it links.
            cargo.args(["--target", BARE_TARGET, "--config"]);
            cargo.arg(format!("target.{BARE_TARGET}.linker='wasm-component-ld'")).arg("--config");
            cargo.arg(format!("target.{BARE_TARGET}.rustflags=['--cfg=getrandom_backend=\"custom\"']"));
        } else {
            bail!("this Rust has no target for WebAssembly. Add one with: rustup target add {WASI_TARGET}");
        }
        copy_built(&mut cargo, out, "component. Put crate-type = [\"cdylib\"] under [lib] in Cargo.toml")
    }
}

/// Whether the project builds a library as a component, whatever binaries it has beside it.
pub fn is_component(dir: &Path) -> bool {
    std::fs::read_to_string(dir.join("Cargo.toml")).is_ok_and(|manifest| manifest.contains("cdylib"))
}

pub fn build_program(project: &Project, out: &Path) -> Result<()> {
    for target in [PROGRAM_TARGET, WASI_TARGET] {
        if has_target(project, target)? {
            return copy_built(cargo_build(project).args(["--bins", "--target", target]), out, "program");
        }
    }
    bail!("this Rust has no target for WASI. Add one with: rustup target add {PROGRAM_TARGET}")
}

fn cargo_build(project: &Project) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(&project.dir).args(["build", "--release", "--message-format=json-render-diagnostics"]);
    cargo
}

/// Runs cargo, and copies what it built. `wanted` ends the error for a build that made no `.wasm`.
pub fn copy_built(cargo: &mut Command, out: &Path, wanted: &str) -> Result<()> {
    let built =
        component_in(&toolchain::read(cargo, INSTALL)?).ok_or_else(|| anyhow!("cargo made no {wanted}"))?;
    std::fs::copy(&built, out).map_err(|error| anyhow!("{} cannot be copied: {error}", built.display()))?;
    Ok(())
}

/// Asked in the project, which may choose its own toolchain.
pub fn has_target(project: &Project, target: &str) -> Result<bool> {
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc.current_dir(&project.dir).args(["--print", "target-libdir", "--target", target]);
    Ok(Path::new(&toolchain::read(&mut rustc, INSTALL)?).is_dir())
}

/// The last `.wasm` in cargo's messages, since a package is built after its dependencies.
fn component_in(messages: &str) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    let artifacts = messages.lines().rev().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    artifacts.flat_map(|artifact| artifact.filenames).find(|file| file.extension() == Some("wasm".as_ref()))
}

/// A crate's manifest, with what it inherits from the guests' workspace written out.
fn standalone(manifest: &str) -> Result<String> {
    let workspace: DocumentMut = WORKSPACE.parse()?;
    let mut manifest: DocumentMut =
        manifest.replace("../../runtime/documents", "../alice-documents").parse()?;
    manifest.remove("lints");
    manifest.remove("example");
    for section in ["package", "dependencies"] {
        for (key, value) in manifest[section].as_table_mut().into_iter().flat_map(|table| table.iter_mut()) {
            if value.get("workspace").is_some() {
                *value = workspace["workspace"][section][key.get()].clone();
            }
        }
        manifest[section].as_table_mut().into_iter().for_each(toml_edit::Table::fmt);
    }
    Ok(manifest.to_string())
}
