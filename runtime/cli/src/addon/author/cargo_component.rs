//! Rust projects that `cargo component` builds.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow, bail};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};
use wasm_encoder::{CustomSection, Section};
use wit_parser::{PackageMetadata, Resolve};

use super::language::{Folder, Kind, Language, Project};
use super::{rust, toolchain, wit};

const INSTALL: &str = "Install it with: cargo install --locked cargo-component";
const INSTALL_RUST: &str = "Install Rust from https://rustup.rs, then run: \
    rustup target add wasm32-wasip1 && cargo install --locked cargo-component";

pub struct CargoComponent;

impl Language for CargoComponent {
    fn name(&self) -> &'static str {
        "cargo-component"
    }

    /// Its projects come from `cargo component new`.
    fn template(&self, _: Kind) -> Option<Vec<Folder>> {
        None
    }

    fn sdk(&self) -> Vec<Folder> {
        Vec::new()
    }

    fn detect(&self, dir: &Path) -> bool {
        manifest(dir).is_some()
    }

    fn build(&self, project: &Project, out: &Path) -> Result<()> {
        let cargo_component = || {
            let mut cargo = Command::new("cargo");
            cargo.current_dir(&project.dir).arg("component");
            cargo
        };
        if !toolchain::output(cargo_component().arg("--version"), INSTALL_RUST)?.status.success() {
            bail!("this project needs cargo-component, which was not found. {INSTALL}");
        }
        if !rust::has_target(project, rust::PROGRAM_TARGET)? {
            bail!(
                "this Rust has no target for WASI. Add one with: rustup target add {}",
                rust::PROGRAM_TARGET
            );
        }
        let mut build = cargo_component();
        build.args(["build", "--release", "--message-format=json-render-diagnostics"]);
        if rust::is_component(&project.dir) {
            build.arg("--lib");
        }
        rust::copy_built(&mut build, out, "component").map_err(|error| advise(error, &project.dir))?;

        // Compilers drop doc comments, and they are what tells the model how to use an ordinary component.
        if let Some(docs) = doc_comments(&project.dir) {
            let mut component = std::fs::read(out)?;
            CustomSection { name: "package-docs".into(), data: docs.into() }.append_to(&mut component);
            std::fs::write(out, component)?;
        }
        Ok(())
    }
}

/// The project's `Cargo.toml`, if it has cargo-component's table.
fn manifest(dir: &Path) -> Option<DocumentMut> {
    let manifest: DocumentMut = std::fs::read_to_string(dir.join("Cargo.toml")).ok()?.parse().ok()?;
    component_table(&manifest).is_some().then_some(manifest)
}

fn component_table(manifest: &DocumentMut) -> Option<&Item> {
    manifest.get("package")?.get("metadata")?.get("component")
}

/// A key of `[package.metadata.component.target]`.
fn of_target(dir: &Path, key: &str) -> Option<Item> {
    component_table(&manifest(dir)?)?.get("target")?.get(key).cloned()
}

/// Adds what to do to the error of a project that names Alice's WIT and does not have it.
fn advise(error: anyhow::Error, dir: &Path) -> anyhow::Error {
    let files = std::fs::read_dir(dir.join("wit")).into_iter().flatten().flatten();
    let mut texts = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
    let is_listed = of_target(dir, "dependencies").is_some_and(|listed| listed.get(wit::PACKAGE).is_some());
    if is_listed || !texts.any(|text| text.contains("alice:addon/")) {
        return error;
    }
    anyhow!("{error}. To give the project the WIT of {}, run in it: alice addon wit", wit::PACKAGE)
}

/// Those of the project's own WIT, encoded. There are none if it needs packages that are not on the disk.
fn doc_comments(dir: &Path) -> Option<Vec<u8>> {
    let path = of_target(dir, "path");
    let mut resolve = Resolve::default();
    let (package, _) =
        resolve.push_path(dir.join(path.as_ref().and_then(Item::as_str).unwrap_or("wit"))).ok()?;
    PackageMetadata::extract(&resolve, package).encode().ok()
}

/// The project's `Cargo.toml` with these packages among its target's dependencies, since cargo-component does
/// not look in `wit/deps`. `None` for another kind of project.
pub fn with_dependencies(dir: &Path, packages: &[wit::Package]) -> Result<Option<String>> {
    let Some(mut manifest) = manifest(dir) else { return Ok(None) };
    let not_local = || {
        anyhow!(
            "`package.metadata.component.target` in Cargo.toml names a registry's world; take it out first"
        )
    };
    let component = manifest["package"]["metadata"]["component"].as_table_like_mut().ok_or_else(not_local)?;
    let target = table_in(component, "target").filter(|target| !target.contains_key("package"));
    let listed = target.and_then(|target| table_in(target, "dependencies")).ok_or_else(not_local)?;
    // It takes one version of each package, and those of WASI must match each other.
    let has_wasi =
        packages.iter().any(|package| package.name != wit::PACKAGE && listed.contains_key(&package.name));
    for package in packages.iter().filter(|package| package.name == wit::PACKAGE || !has_wasi) {
        listed.insert(&package.name, toml_edit::value(InlineTable::from_iter([("path", &package.folder)])));
    }
    Ok(Some(manifest.to_string()))
}

fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}
