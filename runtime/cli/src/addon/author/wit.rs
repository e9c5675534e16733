//! The WIT that a project starts with, and `alice addon wit`, which gives it to any other project.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use wit_component::WitPrinter;

use super::cargo_component;
use super::language::{Folder, folder};

pub const PACKAGE: &str = "alice:addon";
pub const WASI_VERSION: &str = "0.2.12";

const OURS: Folder =
    folder!("wit/" => "wit/": "exports.wit", "imports.wit", "programs.wit", "repository.wit", "worlds.wit");

macro_rules! packages {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../../../../guests/bundled/wasi/", $name, ".wasm")))),*]
    };
}

/// Binary WIT packages, which `make guests` encodes from those that the host implements.
const WASI: [(&str, &[u8]); 7] = packages!("io", "clocks", "random", "filesystem", "sockets", "cli", "http");

/// Paths in a project, and their text.
pub fn files(wasi_version: &str) -> Result<Vec<(String, String)>> {
    let mut files: Vec<_> =
        OURS.files.iter().map(|(name, text)| (format!("{}{name}", OURS.to), (*text).to_owned())).collect();
    for (name, bytes) in WASI {
        let text = print(bytes)?.replace(WASI_VERSION, wasi_version);
        files.push((format!("wit/deps/wasi-{name}.wit"), text));
    }
    Ok(files)
}

fn print(package: &[u8]) -> Result<String> {
    let package = wit_component::decode(package)?;
    let mut printer = WitPrinter::default();
    printer.print(package.resolve(), package.package(), &[])?;
    Ok(printer.output.to_string())
}

/// A package as a dependency of a project's own WIT.
pub struct Package {
    pub name: String,
    /// Relative to the project.
    pub folder: String,
    files: Vec<(&'static str, String)>,
}

/// WASI's folders are named as `wkg` names them, so that a project never has one version twice.
fn dependencies() -> Result<Vec<Package>> {
    let files = OURS.files.iter().map(|(name, text)| (*name, (*text).to_owned())).collect();
    let mut packages = vec![Package { name: PACKAGE.into(), folder: "wit/deps/alice-addon".into(), files }];
    for (name, bytes) in WASI {
        packages.push(Package {
            name: format!("wasi:{name}"),
            folder: format!("wit/deps/wasi-{name}-{WASI_VERSION}"),
            files: vec![("package.wit", print(bytes)?)],
        });
    }
    Ok(packages)
}

pub fn add_to(dir: &Path) -> Result<()> {
    if !dir.is_dir() {
        bail!("{} is not a folder; name the project's", dir.display());
    }
    let own = std::fs::read_to_string(dir.join("wit/worlds.wit")).unwrap_or_default();
    if own.contains(&format!("package {PACKAGE}@")) {
        bail!("{} has this WIT already, as a project from `alice addon new` does", dir.display());
    }
    let packages = dependencies()?;
    let manifest = cargo_component::with_dependencies(dir, &packages)?;
    let unwritable = |error: std::io::Error| anyhow!("{} cannot be written: {error}", dir.display());
    for Package { folder, files, .. } in &packages {
        std::fs::create_dir_all(dir.join(folder)).map_err(unwritable)?;
        for (name, text) in files {
            std::fs::write(dir.join(folder).join(name), text).map_err(unwritable)?;
        }
    }
    tell!("Wrote {PACKAGE} and WASI {WASI_VERSION} in {}.", dir.join("wit/deps").display());
    if let Some(manifest) = manifest {
        std::fs::write(dir.join("Cargo.toml"), manifest).map_err(unwritable)?;
        tell!("Cargo.toml lists them under [package.metadata.component.target.dependencies].");
    }
    tell!("To make an addon, put this line in your world: include {PACKAGE}/tool@1.1.0;");
    Ok(())
}
